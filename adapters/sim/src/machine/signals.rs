//! What a signal does to a process.

use unwedge_core::Exit;
use unwedge_driver::Signal;
use unwedge_driver::internal::Fault as Refusal;

use super::Machine;
use super::actor::Actor;
use super::table::Role;
use crate::fault::Fault;
use crate::history::{Fact, Target};
use crate::script::act::Program;
use crate::span::NEVER;

#[derive(Debug, Default)]
pub(super) struct Dispositions {
    pub on_terminate: Option<Program>,
    pub ignores_terminate: bool,
    pub unkillable: bool,
    pub other_user: bool,
    pub dies_of_dump: bool,
    dump_pending: bool,
    terminate_pending: bool,
    kill_pending: bool,
}

impl Actor {
    /// Acts on its pending signals, and returns the exit if one of them is fatal.
    pub fn take_signals(&mut self) -> Option<Exit> {
        if self.signals.kill_pending {
            return Some(Exit::Signal(Signal::KILL.number()));
        }
        if self.signals.dump_pending {
            return Some(Exit::Signal(Signal::QUIT.number()));
        }
        // A stopped process leaves SIGTERM pending until it is continued.
        if self.stopped_until.is_none() && std::mem::take(&mut self.signals.terminate_pending) {
            match self.signals.on_terminate.clone() {
                Some(handler) => self.divert(handler),
                None => return Some(Exit::Signal(Signal::TERM.number())),
            }
        }
        None
    }
}

impl Machine {
    /// Delivers a signal that the supervisor or a keeper has sent on behalf of `peer`.
    pub(super) fn deliver(
        &mut self,
        peer: usize,
        place: usize,
        signal: i32,
    ) -> Result<(), Refusal> {
        if self.muted {
            return Ok(());
        }
        let process = &mut self.table.processes[place];
        if process.actor.signals.other_user {
            process.refused = true;
            self.chronic(peer, Fault::DeniedSignal);
            return Err(Refusal::Denied);
        }
        let target = match process.role {
            _ if process.peer != Some(peer) => Target::Stranger,
            Role::Hook => Target::Hook,
            Role::Keeper => Target::Keeper,
            _ => Target::Member,
        };
        if signal == 0 || (!process.is_alive() && target != Target::Stranger) {
            return Ok(());
        }
        let pid = process.pid;
        self.record(peer, Fact::Signal { pid, signal, target });
        let Actor { signals, stopped_until, .. } = self.actor(place);
        match Signal::from_number(signal) {
            _ if signals.unkillable => self.chronic(peer, Fault::Unkillable),
            Some(Signal::KILL) => signals.kill_pending = true,
            Some(Signal::TERM) if signals.ignores_terminate => {
                self.fault(peer, Fault::IgnoredTerminate);
            }
            Some(Signal::TERM) => signals.terminate_pending = true,
            Some(Signal::STOP) => *stopped_until = Some(NEVER),
            Some(Signal::CONT) => *stopped_until = None,
            // Any other is a dump signal.
            _ => signals.dump_pending = signals.dies_of_dump,
        }
        self.table.wake(place);
        Ok(())
    }
}
