//! A waker that only remembers that it was woken. A task that is not woken is not polled, so a
//! lost wake-up shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

pub(super) struct Flag {
    raised: Arc<Raised>,
    pub waker: Waker,
}

struct Raised(AtomicBool);

impl Flag {
    /// It starts raised, since a new task is polled once.
    pub fn new() -> Self {
        let raised = Arc::new(Raised(true.into()));
        Self { waker: raised.clone().into(), raised }
    }

    pub fn is_raised(&self) -> bool {
        self.raised.0.load(Ordering::Relaxed)
    }

    /// Lowers it, and says whether it was raised.
    pub fn take(&self) -> bool {
        self.is_raised() && self.raised.0.swap(false, Ordering::Relaxed)
    }
}

impl Wake for Raised {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
