//! What each signal that we receive leads to, and the death of our parent.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use unwedge_driver::internal::spawn_thread;
use unwedge_driver::{Peer, Signal};

use super::console::Console;
use super::health::{DrainController, Stop};
use super::job_control::JobControl;
use crate::os::job;
use crate::os::parent::Parent;
use crate::os::signals::{self, Origin, Received, Signals};

pub const SIGNALS_THREAD: &str = "unwedge-signals";
pub const PARENT_THREAD: &str = "unwedge-parent";

/// GNU `timeout` signals us and then our group, and `make` passes on what its group was sent. What
/// comes this soon after a stop signal, and before we have acted on that, is the same request.
const ECHO: Duration = Duration::from_millis(20);

pub struct Forwarder {
    pub peer: Peer,
    pub console: Arc<Console>,
    pub job_control: Arc<JobControl>,
    pub drain: DrainController,
    /// The signals that start the ladder, besides SIGTERM.
    pub stop_signals: Vec<Signal>,
}

impl Forwarder {
    /// Starts the threads that take signals and watch `parent`. The child has just been started.
    pub fn start(self, signals: Signals, parent: Option<Parent>) -> io::Result<()> {
        if let Some(parent) = parent {
            let (drain, peer) = (self.drain.clone(), self.peer.clone());
            spawn_thread(PARENT_THREAD, move || {
                parent.await_exit();
                drain.stop(&peer, Stop::ParentDied);
            })?;
        }
        // These may have come before there was a child for the terminal to send them to.
        let mut early = signals.pending();
        let take = move || {
            loop {
                let received = signals.wait();
                if let Some(stop) = self.stop_request(&received) {
                    thread::sleep(ECHO);
                    signals.discard(received.signal);
                    self.drain.stop(&self.peer, stop);
                } else {
                    self.pass_on(&received, early.contains(&received.signal));
                }
                early.retain(|other| *other != received.signal);
            }
        };
        spawn_thread(SIGNALS_THREAD, take).map(drop)
    }

    fn stop_request(&self, &Received { signal, origin }: &Received) -> Option<Stop> {
        match origin {
            _ if signal != Signal::TERM && !self.stop_signals.contains(&signal) => None,
            Origin::Ourselves => None,
            // A window that changes size asks nobody to stop.
            Origin::Terminal if signal == Signal::WINCH => None,
            Origin::Process(sender) if job::stat(sender).is_some_and(|it| it.is_keeper) => {
                Some(Stop::Relayed(signal))
            }
            _ => Some(Stop::Signal(signal)),
        }
    }

    fn pass_on(&self, &Received { signal, origin }: &Received, early: bool) {
        let Self { peer, console, job_control, .. } = self;
        match signal.number() {
            libc::SIGCHLD => {
                // Orphans come to us as PID 1, or if the keeper is killed.
                unwedge_driver::internal::reap_orphans();
                return unwedge_driver::internal::recheck(peer);
            }
            _ if origin == Origin::Ourselves => return,
            libc::SIGWINCH | libc::SIGCONT => console.resize(peer),
            libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU => job_control.expect_stop(signal, peer),
            libc::SIGINT | libc::SIGQUIT => job_control.call_off_stop(peer),
            _ => {}
        }
        let arrived = |child| match origin {
            Origin::Terminal => !early && signals::terminal_reaches(child, signal),
            // It has signalled its group, which is ours, as an editor does at Ctrl-Z.
            Origin::Process(sender) => sender == child && job::shares_our_group(child),
            _ => false,
        };
        match signal {
            _ if peer.pid().is_some_and(arrived) => {}
            Signal::CONT if job_control.is_resuming() => {}
            // It was probably sent to our group. A shell that alone gets it carries on, and
            // every program is used to its whole group getting it, from Ctrl-C.
            Signal::INT => peer.signal_group(signal),
            _ => peer.signal(signal),
        }
    }
}
