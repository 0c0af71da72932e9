//! What each signal that we receive leads to.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use unwedge_driver::{Peer, Signal};

use super::console::Console;
use super::health::Steward;
use crate::os::signals::{self, Received, Signals};

/// GNU `timeout` signals us and then our group, and `make` passes on what its group was sent. What
/// comes this soon after a SIGTERM, and before we have acted on that, is the same request.
const ECHO: Duration = Duration::from_millis(20);

/// Starts the thread that takes signals. The child has just been started.
pub fn start(
    signals: Signals,
    peer: Peer,
    console: Arc<Console>,
    steward: Steward,
) -> io::Result<()> {
    // These may have come before there was a child for the terminal to send them to.
    let mut early = signals.pending();
    let take = move || {
        loop {
            let Received { signal, from_terminal } = signals.wait();
            if signal == Signal::TERM {
                thread::sleep(ECHO);
                signals.discard(signal);
            }
            let was_early = early.contains(&signal);
            early.retain(|other| *other != signal);
            act(signal, from_terminal && !was_early, &peer, &console, &steward);
        }
    };
    thread::Builder::new().name("unwedge-signals".into()).spawn(take).map(drop)
}

fn act(signal: Signal, from_terminal: bool, peer: &Peer, console: &Console, steward: &Steward) {
    match signal {
        Signal::TERM => steward.stop(peer),
        Signal::WINCH | Signal::CONT => console.resize(peer),
        // Orphans come to us as PID 1, or if the keeper is killed.
        _ if signal.number() == libc::SIGCHLD => unwedge_driver::os::reap_orphans(),
        _ => {
            match signal {
                Signal::TSTP => console.expect_stop(),
                Signal::INT | Signal::QUIT => console.call_off_stop(peer),
                _ => {}
            }
            let arrived = |child| from_terminal && signals::terminal_reaches(child, signal);
            match signal {
                _ if peer.pid().is_some_and(arrived) => {}
                // It was probably sent to our group. A shell that alone gets it carries on, and
                // every program is used to its whole group getting it, from Ctrl-C.
                Signal::INT => peer.signal_group(signal),
                _ => peer.signal(signal),
            }
        }
    }
}
