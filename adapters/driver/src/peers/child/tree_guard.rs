//! A tree that cannot be lost on the way to an outcome.

use crate::process::Process;

/// A process that is destroyed if it is dropped before it is released.
pub(crate) struct TreeGuard {
    process: Option<Box<dyn Process>>,
    /// For an adopted child: collects its status through the type that spawned it.
    pub reap: Option<Box<dyn FnOnce() + Send>>,
}

impl TreeGuard {
    pub fn new(process: Box<dyn Process>) -> Self {
        Self { process: Some(process), reap: None }
    }

    pub fn process(&mut self) -> &mut dyn Process {
        self.process.as_deref_mut().expect("only `release` takes it, and that consumes the tree")
    }

    pub fn release(mut self) {
        self.process.take().into_iter().for_each(Process::release);
    }
}

impl Drop for TreeGuard {
    fn drop(&mut self) {
        self.process.take().into_iter().for_each(Process::destroy);
        self.reap.take().into_iter().for_each(|reap| reap());
    }
}
