//! The child's output and, where there is one, the person at the terminal.

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use unwedge_driver::{Command, Exit, Limit, Outcome, Output, Peer, PeerKind, Policy, Signal, Step};

use crate::os::terminal::{Screen, Terminal};
use crate::os::{descriptors, signals};

/// How long after Ctrl-Z a SIGSTOP is taken for the child's answer to it.
const ANSWER_TO_STOP: Duration = Duration::from_secs(2);
/// Time for what the child wrote as it stopped to reach the screen before the shell's prompt.
const SETTLE: Duration = Duration::from_millis(30);

#[derive(Debug)]
pub struct Console {
    terminal: Option<Terminal>,
    screens: Vec<Screen>,
    stop_requested: Mutex<Option<Instant>>,
}

impl Console {
    pub fn open() -> Self {
        Self { terminal: Terminal::open(), screens: Vec::new(), stop_requested: Mutex::new(None) }
    }

    /// Whether Ctrl-Z stops us only once it has stopped the child, which takes a keeper to see.
    pub fn follows_stops(&self) -> bool {
        self.terminal.is_some() && cfg!(target_os = "linux")
    }

    /// Routes the child's output to ours. Streams that are one file share one pipe, unless stdout
    /// is `judged` as a model's stream.
    pub fn connect(&mut self, mut child: Command, judged: bool) -> Command {
        // At a terminal it must be in our group for the keyboard to reach it. Elsewhere a group of
        // its own keeps a signal to our group from reaching it twice.
        child.launch_mut().share_group = self.terminal.is_some();
        let unread = judged && descriptors::was_closed(io::stdout());
        let stdout = if unread { Output::discard() } else { self.output(io::stdout()) };
        let merged = !judged && descriptors::outputs_are_one_file();
        let stderr = if merged { Output::with_stdout() } else { self.output(io::stderr()) };
        child.stdout(stdout).stderr(stderr)
    }

    fn output(&mut self, ours: impl AsFd) -> Output {
        if descriptors::was_closed(&ours) {
            return Output::inherit();
        }
        // With no pseudo-terminal to be had, a pipe still carries every byte.
        let Ok(Some((screen, output))) = Screen::open(ours.as_fd()) else {
            return Output::forward();
        };
        self.screens.push(screen);
        output
    }

    /// Starts the threads that watch our readers, and that keep a prompt from counting as silence.
    pub fn attend(self: &Arc<Self>, peer: Peer, policy: &Policy) -> io::Result<()> {
        if descriptors::is_pipe(io::stdout()) || descriptors::is_pipe(io::stderr()) {
            let peer = peer.clone();
            let watch = move || watch_readers(&peer);
            thread::Builder::new().name("unwedge-readers".into()).spawn(watch)?;
        }
        if self.terminal.is_none() {
            return Ok(());
        }
        let pong_timeout =
            policy.limit(Limit::PongTimeout, PeerKind::command()).unwrap_or_default();
        let period = (pong_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
        let console = self.clone();
        let watch = move || console.watch_for_prompts(&peer, period);
        thread::Builder::new().name("unwedge-terminal".into()).spawn(watch).map(drop)
    }

    fn watch_for_prompts(&self, peer: &Peer, period: Duration) {
        let Some(terminal) = &self.terminal else { return };
        let mut waiting = false;
        loop {
            let next = Instant::now() + period;
            while let Some(left) = next.checked_duration_since(Instant::now()) {
                terminal.relay_keys(&self.screens, left);
            }
            let was_waiting =
                std::mem::replace(&mut waiting, terminal.awaits_a_person(&self.screens));
            if waiting && !was_waiting {
                peer.pause();
            } else if was_waiting && !waiting {
                peer.note_progress();
                peer.resume();
            }
        }
    }

    pub fn resize(&self, peer: &Peer) {
        // The terminal has told the tree already, but it may have asked for the size before we
        // had copied it.
        if self.screens.iter().filter(|screen| screen.copy_size()).count() > 0 {
            peer.signal_tree(Signal::WINCH);
        }
    }

    pub fn expect_stop(&self) {
        if let Ok(mut requested) = self.stop_requested.lock() {
            *requested = Some(Instant::now());
        }
    }

    /// Continues what Ctrl-Z has stopped, if the child itself was not. No shell sees such a stop,
    /// and a stopped process cannot be interrupted.
    pub fn call_off_stop(&self, peer: &Peer) {
        if self.take_stop_request().is_some() {
            peer.signal_tree(Signal::CONT);
        }
    }

    fn take_stop_request(&self) -> Option<Instant> {
        self.stop_requested.lock().ok()?.take()
    }

    /// Stops when job control has stopped the child, so that the shell sees its job stop. A child
    /// that is merely frozen is left for the supervisor to judge.
    pub fn follow_stop(&self, signal: Signal, peer: &Peer) {
        let answers = self.take_stop_request().is_some_and(|at| at.elapsed() < ANSWER_TO_STOP);
        if self.follows_stops() && (signal == Signal::TSTP || (signal == Signal::STOP && answers)) {
            thread::sleep(SETTLE);
            self.screens.iter().for_each(Screen::copy_modes);
            signals::suspend(Signal::TSTP);
            // `fg` has done this too, but a SIGCONT to us alone has not.
            peer.signal(Signal::CONT);
        }
    }

    /// Whether the child has the terminal in a state in which our words would be lost or garbled.
    pub fn is_taken_over(&self) -> bool {
        self.screens.iter().any(Screen::is_taken_over)
    }

    pub fn finish(&self, outcome: &Outcome) {
        self.screens.iter().for_each(Screen::copy_modes);
        let killed = matches!(outcome.exit(), None | Some(Exit::Signal(_)));
        let removed = outcome.cause() != unwedge_driver::Cause::Exited || killed;
        if removed && outcome.last_step().is_some_and(|step| step != Step::Cancel) {
            self.screens.iter().for_each(Screen::restore);
            self.terminal.iter().for_each(Terminal::restore);
        }
    }
}

/// Closes the child's pipe as soon as ours has no reader. Otherwise its next write would succeed,
/// and one that writes no more after that would never learn.
fn watch_readers(peer: &Peer) {
    let streams = [
        (rustix::stdio::stdout(), Peer::close_stdout as fn(&Peer)),
        (rustix::stdio::stderr(), Peer::close_stderr),
    ];
    let (mut pipes, mut closers): (Vec<_>, Vec<_>) =
        streams.into_iter().filter(|(fd, _)| descriptors::is_pipe(fd)).unzip();
    while !pipes.is_empty() {
        let Some(unread) = descriptors::await_unread(&pipes) else { return };
        pipes.remove(unread);
        closers.remove(unread)(peer);
    }
}
