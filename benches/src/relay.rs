//! Passing a child's output on: `unwedge run -- dd | reader` beside `dd | cat | reader`.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use crate::Result;
use crate::command::{find, unwedge};
use crate::measure::{Scale, medians, rate};
use crate::table::{Row, Table, Target};

/// What `cat` reads and writes at a time.
const BLOCK: usize = 128 * 1024;

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let (unwedge, dd, cat) = (unwedge(scale)?, find("dd")?, find("cat")?);
    let blocks = scale.of((2 << 30) / BLOCK);
    let args = format!("if=/dev/zero status=none bs={BLOCK} count={blocks}");

    let mut ours = || {
        speed(blocks * BLOCK, || {
            let mut command = Command::new(&unwedge);
            command.args(["run", "--"]).arg(&dd).args(args.split(' '));
            Ok(vec![command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?])
        })
    };
    let mut theirs = || {
        speed(blocks * BLOCK, || {
            let mut dd = Command::new(&dd).args(args.split(' ')).stdout(Stdio::piped()).spawn()?;
            let pipe = dd.stdout.take().ok_or("dd has no pipe")?;
            Ok(vec![dd, Command::new(&cat).stdin(pipe).stdout(Stdio::piped()).spawn()?])
        })
    };
    let [[ours], [theirs]] = medians(scale.of(7), [&mut ours, &mut theirs])?;
    table.add(Row {
        work: "Relaying 2 GiB of output to a pipe",
        unit: "MiB/s",
        ours,
        beside: Some(("`cat`", theirs)),
        target: Target::RatioAtLeast(1.0),
    });
    Ok(())
}

/// Starts a pipeline and reads all that it writes. Returns MiB a second.
fn speed(expected: usize, pipeline: impl FnOnce() -> Result<Vec<Child>>) -> Result<[f64; 1]> {
    let (start, mut buffer, mut received) = (Instant::now(), vec![0; BLOCK], 0);
    let mut stages = pipeline()?;
    let mut pipe = stages.last_mut().and_then(|last| last.stdout.take()).ok_or("no pipe")?;
    while let length @ 1.. = pipe.read(&mut buffer)? {
        received += length;
    }
    for mut stage in stages {
        let status = stage.wait()?;
        if !status.success() || received != expected {
            return Err(format!("{received} of {expected} bytes came; {status}").into());
        }
    }
    Ok([rate(received, start) / f64::from(1 << 20)])
}
