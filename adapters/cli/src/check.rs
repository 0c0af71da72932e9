//! `unwedge check`: the exec probe.

use std::path::PathBuf;

use clap::Args;
use unwedge_driver::health;

use crate::status::{Failure, Status};

/// Docker takes 1 for unhealthy, and reserves 2.
const UNHEALTHY: Status = Status::Code(1);

#[derive(Debug, Args)]
pub struct CheckArgs {
    /// The file that `unwedge run --health-file` keeps
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Ask whether it is ready, and not only alive
    #[arg(long)]
    ready: bool,
}

pub fn check(args: &CheckArgs) -> Result<Status, Failure> {
    health::check(&args.file)
        .and_then(|record| if args.ready { record.require_ready() } else { Ok(()) })
        .map(|()| Status::SUCCESS)
        .map_err(|why| Failure {
            message: format!("{}: {why}", args.file.display()),
            status: UNHEALTHY,
        })
}
