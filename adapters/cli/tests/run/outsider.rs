//! A process that is not part of the wrapped command, for it to wait for.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;

use unwedge_tests::{fixture, steps};

use crate::harness::detached;

/// A fixture, which is killed when this is dropped.
pub struct Outsider(pub Child);

impl Outsider {
    /// Returns once it has done the steps of `first`, and is going on to those of `then`.
    pub fn start(folder: impl AsRef<Path>, first: &str, then: &str) -> Self {
        let mut command = detached(fixture().to_str().unwrap());
        command.current_dir(folder).args(steps(&format!("{first} say ready {then}")));
        let mut outsider = Self(command.spawn().unwrap());
        let mut line = String::new();
        BufReader::new(outsider.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        outsider
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// As a message names it.
    pub fn name(&self) -> String {
        format!("fixture[{}]", self.pid())
    }

    #[track_caller]
    pub fn assert_unharmed(&mut self) {
        assert_eq!(self.0.try_wait().unwrap(), None);
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
