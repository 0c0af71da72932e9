//! What each signal that we receive leads to.

use std::sync::Arc;
use std::{io, thread};

use unwedge_driver::{Peer, Signal};

use super::console::Console;
use super::health::Steward;
use crate::os::signals::{self, Received, Signals};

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
            if signal == Signal::TSTP {
                console.expect_stop();
            }
            let arrived = |child| from_terminal && signals::terminal_reaches(child, signal);
            if !peer.pid().is_some_and(arrived) {
                peer.signal(signal);
            }
        }
    }
}
