//! What it costs to watch a large tree that says nothing, and that a talkative one costs nothing.
//!
//! This program is also the tree's members, and the server that they are connected to.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use unwedge_core::{Health, Input, PeerKind, Policy, Sample, Supervisor, Time};

use crate::Result;
use crate::command::unwedge;
use crate::measure::Scale;
use crate::table::{Row, Table, Target};

/// Says which helper this program is to be.
pub const ROLE: &str = "UNWEDGE_BENCH_ROLE";

const SOCKETS_EACH: usize = 10;
/// The longest progress timeout that helpers which live for a minute can see out.
const TIMEOUT: Duration = Duration::from_secs(48);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let unwedge = unwedge(scale)?;
    let timeout = if scale == Scale::Full { TIMEOUT } else { Duration::from_secs(1) };
    // A tree is read about as often in a progress timeout of any length.
    let readings = inspections(DEFAULT_TIMEOUT)? / inspections(timeout)?;
    let share = |processes| -> Result<f64> {
        let cpu = cpu_until_convicted(&unwedge, scale.of(processes), timeout)?;
        Ok(100.0 * readings * cpu.div_duration_f64(DEFAULT_TIMEOUT))
    };
    let (small, large, unit) = (share(100)?, share(1000)?, "% of a core");
    let work = "A quiet tree of 100 processes and 1,000 sockets";
    table.add(Row { work, unit, ours: small, beside: None, target: Target::AtMost(0.5) });
    let work = "A quiet tree of 1,000 processes and 10,000 sockets";
    let beside = Some(("ten of the smaller", 10.0 * small));
    table.add(Row { work, unit, ours: large, beside, target: Target::RatioAtMost(1.5) });
    let (work, ours) =
        ("A child that prints twice a second", samples_of_a_talker(&unwedge, scale)?);
    table.add(Row { work, unit: "samples", ours, beside: None, target: Target::AtMost(0.0) });
    Ok(())
}

/// How often a tree that does nothing is inspected before it is convicted.
fn inspections(timeout: Duration) -> Result<f64> {
    let (mut core, mut now, mut count) = (Supervisor::new(), Time::ZERO, 0.0);
    let peer =
        core.add(now, &Policy::builder().progress_timeout(timeout).build()?, PeerKind::command())?;
    while core.health(peer) != Some(Health::Stuck) {
        match core.poll_command() {
            Some((_, unwedge_core::Command::Sample)) => {
                core.handle(now, peer, Input::Sample(Sample::default()))
            }
            Some((_, unwedge_core::Command::Inspect)) => count += 1.0,
            Some(_) => {}
            None => {
                now = core.poll_timeout().ok_or("a watched peer has a timer")?;
                core.handle_timeout(now);
            }
        }
    }
    Ok(count)
}

/// The command's own CPU time from the tree's last output, through its verdict and diagnosis.
fn cpu_until_convicted(unwedge: &Path, processes: usize, timeout: Duration) -> Result<Duration> {
    let mut server =
        Command::new(env::current_exe()?).env(ROLE, "server").stdout(Stdio::piped()).spawn()?;
    let mut address = String::new();
    BufReader::new(server.stdout.take().ok_or("no pipe")?).read_line(&mut address)?;
    let mut run = Command::new(unwedge)
        .args(["run", "--observe-only", "--progress-timeout", &timeout.as_secs().to_string(), "--"])
        .args(["sh", "-c", r#"for i in $(seq "$1"); do "$0" & done; wait"#])
        .arg(env::current_exe()?)
        .arg(processes.to_string())
        .env(ROLE, address.trim())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (stdout, stderr) = run.stdout.take().zip(run.stderr.take()).ok_or("no pipes")?;
    let (mut stdout, mut stderr) = (BufReader::new(stdout).lines(), BufReader::new(stderr).lines());
    let connected = stdout.by_ref().take(processes).count();
    let (before, began) = (cpu(run.id())?, Instant::now());
    let verdict = stderr.next().transpose()?.unwrap_or_default();
    let (used, took) = (cpu(run.id())? - before, began.elapsed());
    kill_process(Pid::from_child(&run), Signal::TERM)?;
    stderr.for_each(drop);
    run.wait().and_then(|_| server.kill()).and_then(|()| server.wait())?;
    if connected < processes || !verdict.contains("is stuck") || took < timeout / 2 {
        return Err(format!("the tree was not watched to its verdict: {verdict}").into());
    }
    Ok(used)
}

/// With that of its threads that have ended.
fn cpu(pid: u32) -> Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only through its pointer.
    let read = unsafe {
        libc::clock_getcpuclockid(pid.try_into()?, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    if read {
        Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
    } else {
        Err("no CPU clock".into())
    }
}

fn samples_of_a_talker(unwedge: &Path, scale: Scale) -> Result<f64> {
    let journal = env::temp_dir().join(format!("unwedge-bench-{}.journal", std::process::id()));
    let script = format!("for i in $(seq {}); do echo; sleep 0.5; done", scale.of(20));
    let mut run = Command::new(unwedge);
    run.arg("run").arg("--journal").arg(&journal).args(["--", "sh", "-c", &script]).output()?;
    let replay = Command::new(unwedge).args(["replay", "--json"]).arg(&journal).output()?;
    fs::remove_file(journal)?;
    Ok(String::from_utf8(replay.stdout)?.matches(r#""event":"sample""#).count() as f64)
}

/// Is the server, or a member that waits on its connections to the address `role`.
pub fn play(role: &str) -> Result {
    // SAFETY: the call takes no pointers.
    unsafe { libc::alarm(60) };
    if role == "server" {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        // SAFETY: as above. A thousand members connect at once.
        unsafe { libc::listen(listener.as_raw_fd(), 4096) };
        println!("{}", listener.local_addr()?);
        return Ok(listener.incoming().collect::<std::io::Result<Vec<_>>>().map(drop)?);
    }
    let sockets =
        (0..SOCKETS_EACH).map(|_| TcpStream::connect(role)).collect::<std::io::Result<Vec<_>>>()?;
    let watch = |socket: &TcpStream| libc::pollfd {
        fd: socket.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let mut watched: Vec<_> = sockets.iter().map(watch).collect();
    println!("connected");
    // SAFETY: the pointer is good for that many entries.
    unsafe { libc::poll(watched.as_mut_ptr(), SOCKETS_EACH as _, -1) };
    Ok(())
}
