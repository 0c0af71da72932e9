//! The worker's side.

mod backlog;
mod pairs;
mod python;
mod supervisor_loss;
