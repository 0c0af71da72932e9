//! Reads any bytes as calls into a supervisor, and makes them on four: one left alone, one that is
//! restored from its own checkpoint now and then, and one recorded in each mode.

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use unwedge_core::journal::{Fact, Mode, Options};
use unwedge_core::{Checkpoint, Command, Input, PeerId, PeerKind, Policy, Supervisor, Time};

use super::calls::{input, kind, policy, span};
use super::tape::{Tape, convert, play, restore};

const MAX_PEERS: usize = 4;

/// Returns the delta journal and the full one.
pub fn check(bytes: &[u8]) -> [Vec<u8>; 2] {
    let mut source = Unstructured::new(bytes);
    let every = source.int_in_range(1..=200).unwrap_or(1);
    let mut run = Run {
        plain: Supervisor::new(),
        restored: Supervisor::new(),
        tapes: [Mode::Delta, Mode::Full]
            .map(|mode| Tape::new(Options::new().mode(mode).checkpoint_every(every))),
        now: Time::ZERO,
        peers: Vec::new(),
        commands: Vec::new(),
    };
    while !source.is_empty() && run.act(&mut source).is_ok() {}
    run.finish()
}

struct Run {
    plain: Supervisor,
    restored: Supervisor,
    tapes: [Tape; 2],
    now: Time,
    peers: Vec<PeerId>,
    commands: Vec<(PeerId, Command)>,
}

impl Run {
    fn act(&mut self, source: &mut Unstructured<'_>) -> Result<()> {
        match source.int_in_range(0..=15)? {
            action if action == 0 || self.peers.is_empty() => {
                self.add(&policy(source)?, kind(source)?.0);
            }
            1 | 2 => (0..source.int_in_range(1..=24)?).for_each(|_| self.wake()),
            3 => self.now += span(source)?,
            4 | 5 => self.restore(),
            6 if source.ratio(1, 16)? => self.drain(span(source)?),
            6..=8 => self.chatter(source)?,
            _ => {
                let peer = *source.choose(&self.peers)?;
                let ping = self.commands.iter().rev().find_map(|entry| match *entry {
                    (id, Command::Ping(number)) if id == peer => Some(number),
                    _ => None,
                });
                self.tell(peer, input(source, ping.unwrap_or(0))?);
            }
        }
        Ok(())
    }

    /// The sort of calls that a delta journal merges.
    fn chatter(&mut self, source: &mut Unstructured<'_>) -> Result<()> {
        let input = *source.choose(&[Input::Progress, Input::Output, Input::Life])?;
        let pace = span(source)?.min(Duration::from_secs(10)) / 16;
        for turn in 0..source.int_in_range(1..=12)? {
            self.now += pace * (1 + turn % 3);
            self.tell(*source.choose(&self.peers)?, input);
            if turn % 4 == 3 {
                self.timeout();
            }
        }
        Ok(())
    }

    fn add(&mut self, policy: &Policy, kind: PeerKind) {
        if self.plain.len() < MAX_PEERS {
            let added = self.plain.add(self.now, policy, kind);
            assert_eq!(self.restored.add(self.now, policy, kind), added);
            for Tape { recorder, core, .. } in &mut self.tapes {
                assert_eq!(recorder.add(core, self.now, policy, kind, "peer"), added);
            }
            self.peers.extend(added);
            self.compare();
        }
    }

    fn tell(&mut self, peer: PeerId, input: Input) {
        self.plain.handle(self.now, peer, input);
        self.restored.handle(self.now, peer, input);
        self.tapes.iter_mut().for_each(|t| t.recorder.handle(&mut t.core, self.now, peer, input));
        self.compare();
    }

    fn drain(&mut self, within: Duration) {
        self.plain.drain(self.now, within);
        self.restored.drain(self.now, within);
        self.tapes.iter_mut().for_each(|t| t.recorder.drain(&mut t.core, self.now, within));
        self.compare();
    }

    fn wake(&mut self) {
        self.now = self.now.max(self.plain.poll_timeout().unwrap_or(self.now));
        self.timeout();
    }

    fn timeout(&mut self) {
        self.plain.handle_timeout(self.now);
        self.restored.handle_timeout(self.now);
        self.tapes.iter_mut().for_each(|t| t.recorder.handle_timeout(&mut t.core, self.now));
        self.compare();
    }

    fn restore(&mut self) {
        let saved = Checkpoint::from_bytes(&self.restored.checkpoint().to_bytes()).unwrap();
        assert_eq!(saved, self.plain.checkpoint());
        self.restored = Supervisor::restore(&saved, saved.time()).unwrap();
    }

    fn compare(&mut self) {
        loop {
            let command = self.plain.poll_command();
            assert_eq!(self.restored.poll_command(), command, "a restore changed a decision");
            self.tapes.iter_mut().for_each(|tape| assert_eq!(tape.core.poll_command(), command));
            match command {
                Some(command) => self.commands.push(command),
                None => return,
            }
        }
    }

    fn finish(mut self) -> [Vec<u8>; 2] {
        let state = self.plain.checkpoint();
        if !self.peers.is_empty() {
            let unclosed = self.tapes[0].bytes().to_vec();
            assert_eq!(restore(&unclosed, Mode::Delta).as_ref(), Ok(&state));
            let converted = convert(&unclosed, Mode::Full).unwrap();
            assert_eq!(restore(&converted, Mode::Full).as_ref(), Ok(&state));
        }
        let [delta, full] = self.tapes.map(Tape::close);
        assert_eq!(commands(&delta), self.commands);
        self.commands.retain(|(_, command)| {
            matches!(command, Command::Verdict(_) | Command::Step(_) | Command::Outcome(_))
        });
        let converted =
            [convert(&delta, Mode::Full).unwrap(), convert(&full, Mode::Delta).unwrap()];
        for journal in converted.iter().chain([&full]) {
            assert_eq!(commands(journal), self.commands);
        }
        for journal in converted.iter().chain([&full, &delta]) {
            assert_eq!(restore(journal, Mode::Delta).as_ref(), Ok(&state));
        }
        [delta, full]
    }
}

/// The commands in a journal, all of which must verify.
fn commands(journal: &[u8]) -> Vec<(PeerId, Command)> {
    let entries = play(journal, Mode::Delta).unwrap().entries.into_iter();
    let commands = entries.filter_map(|entry| match entry.fact {
        Fact::Command(command) => Some((entry.peer.unwrap(), command)),
        Fact::Mismatch { .. } | Fact::StateMismatch | Fact::Lost => panic!("{entry:?}"),
        _ => None,
    });
    commands.collect()
}
