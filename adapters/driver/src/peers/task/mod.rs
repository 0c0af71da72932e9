//! A task or thread of the caller's own, as a peer.

mod handle;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use unwedge_core::{Input, Limit, PeerKind, Policy, Step, Time};

use crate::engine::{Context, Effort, Kind, Ready, Session, Shared};
use crate::handle::Mailbox;
use crate::{Error, Peer, lock};
pub use handle::TaskHandle;
use handle::{ARMED, QUIET, REPORTED, TaskState};

/// A report is noticed within this share of the progress timeout.
const POLLS_A_TIMEOUT: u32 = 8;
/// The same, for a task that owes no progress.
const SERVICE_POLL: Duration = Duration::from_secs(10);

/// The first report after a silence wakes the loop. While reports keep coming, the loop polls.
struct WatchedTask {
    state: Arc<TaskState>,
    /// In nanoseconds, which take half the room of a `Duration`.
    poll_every: u64,
    next_poll: Option<Time>,
}

pub(crate) fn watch(shared: &Arc<Shared>, policy: &Policy) -> Result<(Peer, TaskHandle), Error> {
    let (guard, kind, state) =
        (shared.reserve(false)?, PeerKind::task(), Arc::<TaskState>::default());
    let timeout = policy.limit(Limit::ProgressTimeout, kind);
    let poll_every = timeout.map_or(SERVICE_POLL, |timeout| timeout / POLLS_A_TIMEOUT);
    let poll_every = poll_every.as_nanos().try_into().unwrap_or(u64::MAX);
    let task = WatchedTask { state: state.clone(), poll_every, next_poll: None };
    let mailbox = guard.mailbox();
    let peer = Session::start(guard, policy.clone(), kind, mailbox, Box::new(task))?;
    let handle = TaskHandle::new(state, peer.shared_mailbox());
    Ok((peer, handle))
}

impl Kind for WatchedTask {
    fn name(&self, _: &Mailbox) -> String {
        "task".into()
    }

    fn alarm(&self) -> Option<Time> {
        self.next_poll
    }

    fn service(&mut self, _: Ready, _: Effort, cx: &mut Context<'_>, _: &mut [u8]) {
        let (report, relaxed) = (&self.state.report, Ordering::Relaxed);
        if self.next_poll.take_if(|due| *due <= cx.now).is_some() {
            let _ = report.compare_exchange(QUIET, ARMED, relaxed, relaxed);
        }
        if report.compare_exchange(REPORTED, QUIET, relaxed, relaxed).is_ok() {
            self.next_poll = Some(cx.now + Duration::from_nanos(self.poll_every));
            cx.tell(Input::Progress);
        }
        let end = lock(&self.state.end);
        let (gone, ending) = (end.gone, end.ending);
        drop(end);
        if gone {
            cx.tell(ending.map_or(Input::Gone, Input::End));
        }
    }

    fn before_requests(&mut self, cx: &mut Context<'_>) {
        let end = lock(&self.state.end);
        let ending = end.ending.filter(|_| end.gone);
        drop(end);
        ending.into_iter().for_each(|ending| cx.tell(Input::End(ending)));
    }

    fn step(&mut self, step: Step, cx: &mut Context<'_>) -> usize {
        if step == Step::Dump {
            cx.tell(Input::Dumped);
            return 0;
        }
        self.state.step.fetch_max(
            if step == Step::Cancel { handle::CANCELLED } else { handle::KILLED },
            Ordering::Relaxed,
        );
        cx.mailbox.announce(|_| {});
        self.state.kill_if_due();
        0
    }

    /// The task may need the runtime, which the drop may be holding up.
    fn abandon(&mut self, cx: &mut Context<'_>) {
        cx.tell(Input::Gone);
    }
}
