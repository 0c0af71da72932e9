//! Scripts for peers: mostly honest work, with faults mixed in at a rate that the seed chooses.

use bytes::Bytes;
use unwedge_core::stream::BuiltIn;
use unwedge_core::wire::{Event, EventKind, Frame, Hello, Usage};
use unwedge_core::{Limit, Policy};

use super::events;
use super::tempo::Tempo;
use crate::Script;
use crate::entropy::Entropy;
use crate::fault::Fault;
use crate::history::Deed;
use crate::script::Form;
use crate::script::act::{Act, Answers, KillAction, Task};
use crate::script::speech::Piece;
use crate::span::{NEVER, duration};
use crate::world::MAX_FRAME;

pub(super) fn form(entropy: &mut Entropy<'_>) -> Form {
    let form = entropy.pick(&[
        Form::Worker,
        Form::Command,
        Form::Socket,
        Form::Service,
        Form::Worker,
        Form::Stream(BuiltIn::Auto),
    ]);
    if form.dialect().is_some() { Form::Stream(entropy.pick(&events::DIALECTS)) } else { form }
}

pub(super) fn script(
    entropy: &mut Entropy<'_>,
    form: Form,
    tempo: &Tempo,
    policy: &Policy,
) -> Script {
    let mischief = entropy.pick(&[0, 10, 10, 35]);
    let mut author = Author { entropy, tempo, mischief };
    let mut script = author.temperament(Script::of(form));
    script = author.start(script);
    for _ in 0..author.entropy.below(9) {
        script = author.act(script);
    }
    script = author.end(script);

    let dumps = policy.limit(Limit::DumpWait, form.kind()).is_some() && form.is_process();
    let (entropy, setup) = (author.entropy, &mut script.setup);
    setup.piped_stdin = entropy.percent(40);
    setup.shares_group = entropy.percent(12);
    setup.leaks_channel = entropy.percent(30);
    setup.dump_signal = dumps && entropy.percent(50);
    setup.hook = (dumps && entropy.percent(50))
        .then(|| [Act::Sleep(tempo.span(entropy)), Act::Exit(0)].into());
    setup.kill_action = entropy.maybe(50, |entropy| KillAction {
        takes: [0, tempo.span(entropy), tempo.short(entropy), NEVER][entropy.below(4) as usize],
        succeeds: !entropy.percent(20),
    });
    setup.child_first = entropy.percent(20);
    setup.keeper = form.is_process() && entropy.percent(45);
    script
}

struct Author<'a, 'bytes> {
    entropy: &'a mut Entropy<'bytes>,
    tempo: &'a Tempo,
    /// How many acts in a hundred are faults.
    mischief: u64,
}

impl Author<'_, '_> {
    fn span(&mut self) -> std::time::Duration {
        duration(self.tempo.span(self.entropy))
    }

    /// How it takes pings and the ladder.
    fn temperament(&mut self, mut script: Script) -> Script {
        if script.form.has_channel() && self.entropy.percent(30) {
            let late = Answers::After(self.tempo.short(self.entropy));
            let answers = [Answers::Never, late, Answers::Twice, Answers::Wrongly];
            script = script.then(Act::Answer(self.entropy.pick(&answers)));
        }
        if self.entropy.percent(50) {
            script = script.on_cancel(|handler| self.farewell(handler));
        }
        match self.entropy.below(16) {
            0..=6 => script,
            7..=10 => script.on_terminate(|handler| self.farewell(handler)),
            11..=13 => script.ignore_terminate(),
            14 => script.unkillable(),
            _ => script.then(Act::ChangeUser),
        }
    }

    fn farewell(&mut self, mut script: Script) -> Script {
        if script.form == Form::Service && self.entropy.percent(50) {
            script = script.declare_wait(self.span());
        }
        if self.entropy.percent(70) {
            script = script.sleep(self.span());
        }
        self.leave(script)
    }

    /// Its result, its EOF and its exit: each or not, and with or without time between them.
    fn leave(&mut self, mut script: Script) -> Script {
        if let Some(dialect) = script.form.dialect()
            && self.entropy.percent(60)
        {
            script = script.write(events::last(self.entropy, dialect));
            if self.entropy.percent(40) {
                script = script.sleep(self.span());
            }
        }
        for next in [Script::finish, Script::hang_up] {
            if script.form.has_channel() && self.entropy.percent(55) {
                script = next(script);
                if self.entropy.percent(40) {
                    script = script.sleep(self.span());
                }
            }
        }
        if self.entropy.percent(15) { script } else { script.exit(self.entropy.below(3) as i32) }
    }

    fn start(&mut self, mut script: Script) -> Script {
        if self.entropy.percent(25) {
            script = script.sleep(self.span());
        }
        if !script.form.has_channel() || !self.entropy.percent(self.mischief) {
            return if self.entropy.percent(5) { script } else { script.ready() };
        }
        let (mut hello, mut deed) = (Hello::default(), Deed::Breach);
        hello.max_version = 9;
        match self.entropy.below(4) {
            0 | 1 => (hello.offers, deed) = (vec!["telepathy".into()], Deed::Ready),
            2 => hello.needs = vec!["telepathy".into()],
            _ => hello.min_version = 7,
        }
        let hello = Piece::frame(&Frame::Hello(hello), deed);
        script.then(Act::Note(Fault::VersionSkew)).then(Act::Greet(hello))
    }

    fn end(&mut self, script: Script) -> Script {
        let beat = duration(self.tempo.short(self.entropy));
        match self.entropy.below(10) {
            0..=3 => self.leave(script),
            4 => script,
            5 => script.then(Act::Answer(self.entropy.pick(&[Answers::Never, Answers::Deaf]))),
            6 => script.answer_pings(None).compute(duration(NEVER)),
            7..=9 if script.form.dialect().is_some() => {
                script.forever(|each| self.speak(each).sleep(beat))
            }
            7 => script.forever(|each| each.idle().await_work().compute(beat).progress()),
            8 => script.forever(|each| each.declare_wait(2 * beat).sleep(beat)),
            _ => script.forever(|each| each.progress().heartbeat().sleep(beat)),
        }
    }

    fn act(&mut self, script: Script) -> Script {
        if self.entropy.percent(self.mischief) {
            return self.fault(script);
        }
        match self.entropy.below(19) {
            0..=3 => self.speak(script).sleep(self.span()),
            4..=6 => self.speak(script),
            7 => script.sleep(self.span()),
            8 | 9 => script.compute(self.span()),
            10 => script.output(self.entropy.pick(&[1, 100, 5000])),
            11 => script.declare_wait(self.span()).sleep(self.span()),
            12 => script.answer_pings(self.entropy.pick(&[None, Some(duration(0))])),
            13 if self.entropy.percent(60) => self.flood(script),
            13 => script.then(Act::Poll),
            14..=16 => self.task(script),
            _ => script.fork(|child| self.descendant(child, 2)),
        }
    }

    fn task(&mut self, script: Script) -> Script {
        let tasks = if self.entropy.percent(60) { Task::WORK } else { Task::LOOKALIKES };
        let span = self.tempo.span(self.entropy).saturating_mul(self.entropy.between(1, 3));
        script.then(Act::Task(self.entropy.pick(&tasks), span))
    }

    fn speak(&mut self, script: Script) -> Script {
        let event = |text| Frame::Event(Event::new(EventKind::DELTA).with_text(text));
        let piece = match (script.form, self.entropy.below(10)) {
            (Form::Command, _) => return script.progress(),
            (Form::Stream(dialect), 0..=4) => return script.write(events::content(dialect)),
            (Form::Stream(_), 5..=7) => return script.write(events::KEEP_ALIVE),
            (Form::Stream(dialect), _) => {
                let event = events::content(dialect);
                let (first, rest) = event.split_at(self.entropy.between(1, 10) as usize);
                return script.write(first).sleep(self.span()).write(rest);
            }
            (Form::Service, 0..=3) => return script.heartbeat(),
            (Form::Service, 4) => return script.ready(),
            (Form::Service, 5) => Piece::datagram("RELOADING=1", Deed::Reloading),
            (Form::Service, 6) => Piece::datagram("STOPPING=1", Deed::Stopping),
            (Form::Service, 7) => {
                let period = self.entropy.below(5) * self.tempo.unit;
                Piece::datagram(&format!("WATCHDOG_USEC={}", period / 1000), Deed::Watchdog(period))
            }
            (Form::Service, 8) => Piece::datagram("WATCHDOG=trigger", Deed::Trigger),
            (Form::Service, _) => Piece::datagram("STATUS=Working", Deed::Noise),
            (_, 0..=2) => return script.progress(),
            (_, 3) => Piece::frame(&event("token"), Deed::Progress),
            (_, 4) => Piece::frame(&Frame::TunnelBody("body".into()), Deed::Progress),
            (_, 5) => Piece::frame(&event(""), Deed::Life),
            (_, 6) => Piece::frame(&Frame::Usage(Usage::default()), Deed::Life),
            (_, 7) => Piece::frame(&Frame::Message("note".into()), Deed::Life),
            _ => return script.idle(),
        };
        script.say(piece)
    }

    fn flood(&mut self, script: Script) -> Script {
        static LARGE: [u8; 40_000] = [0; 40_000];
        let (piece, times) = match (script.form, self.entropy.below(6)) {
            (Form::Service, 0) => (Piece::datagram("WATCHDOG=1", Deed::Heartbeat), 100),
            (Form::Worker | Form::Socket, 0) => (Piece::frame(&Frame::Ping(1), Deed::Noise), 500),
            (Form::Worker | Form::Socket, 1) => {
                (Piece::frame(&Frame::Progress("working".repeat(20)), Deed::Progress), 1500)
            }
            (Form::Worker, 2) | (Form::Socket, _) => {
                (Piece::frame(&Frame::Message(Bytes::from_static(&LARGE)), Deed::Life), 12)
            }
            _ => (Piece::output(LARGE.len()), 12),
        };
        script.then(Act::Note(Fault::Flood)).then(Act::Say(piece, times))
    }

    fn fault(&mut self, script: Script) -> Script {
        let choice = self.entropy.below(if script.form.has_channel() { 14 } else { 3 });
        let say = |script: Script, fault, piece| script.then(Act::Note(fault)).say(piece);
        let split = |entropy: &mut Entropy<'_>, rest_after| Act::Split {
            frame: Piece::frame(&Frame::Progress("half".into()), Deed::Progress),
            first: entropy.between(1, 10) as usize,
            rest_after,
        };
        match choice {
            0 => script.then(Act::Stop(self.tempo.span(self.entropy))),
            1 => self.flood(script),
            2 => script.then(Act::CloseOutput),
            3 | 4 => script.answer_pings(self.span()),
            5 => script.then(Act::Answer(Answers::Twice)),
            6 => script.then(Act::Answer(Answers::Wrongly)),
            7 => script.then(Act::Answer(Answers::Deaf)),
            8 => say(script, Fault::UnknownKind, Piece::forged(3, 999, b"new", Deed::Noise)),
            9 | 10 => {
                let delay = self.tempo.span(self.entropy);
                script.then(Act::Note(Fault::TrickledFrame)).then(split(self.entropy, Some(delay)))
            }
            11 => script.then(Act::Note(Fault::TruncatedFrame)).then(split(self.entropy, None)),
            12 => say(
                script,
                Fault::OversizedFrame,
                Piece::forged(MAX_FRAME + 1, 6, b"", Deed::Breach),
            ),
            // A pong whose number never ends, or a note that is not text.
            _ => {
                let (kind, body) = self.entropy.pick(&[(4, [0xff, 0xff]), (6, [1, 0xff])]);
                say(script, Fault::Garbage, Piece::forged(2, kind, &body, Deed::Breach))
            }
        }
    }

    fn descendant(&mut self, mut script: Script, generations: u32) -> Script {
        script = match self.entropy.below(12) {
            0..=3 => script,
            4 | 5 => script.then(Act::DieOfDump),
            6 | 7 => script.on_terminate(|handler| handler.sleep(self.span()).exit(0)),
            8 | 9 => script.ignore_terminate(),
            10 => script.unkillable(),
            _ => script.then(Act::ChangeUser),
        };
        for _ in 0..self.entropy.below(4) {
            script = match self.entropy.below(7) {
                0 => script.sleep(self.span()),
                1 | 2 => script.compute(self.span()),
                3 => script.output(10),
                4 => script.escape(),
                5 if generations > 0 => {
                    script.fork(|child| self.descendant(child, generations - 1))
                }
                _ => script.then(Act::Stop(self.tempo.span(self.entropy))),
            };
        }
        if self.entropy.percent(50) { script.exit(0) } else { script }
    }
}
