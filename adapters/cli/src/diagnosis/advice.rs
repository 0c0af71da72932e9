//! The way out that fits the case.

use unwedge_driver::Snapshot;
use unwedge_driver::diagnosis::{
    ConnectionState, Diagnosis, Direction, Locked, ProcessState, Relation, Resource, Runtime, Wait,
};

use super::{is_member, named, rank};

/// Why the advice is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapse<'a> {
    /// Somebody asked, and the tree lives on.
    Asked,
    /// It showed no life. This flag would give it longer.
    Silence(&'a str),
    /// It showed life and got nothing done, or ran out of time. This flag would give it longer.
    Overrun(&'a str),
}

/// One line, or none if there is nothing better to say than the flag.
pub fn advice(snapshot: &Snapshot, lapse: Lapse<'_>, serves_rpc: bool) -> Option<String> {
    let diagnosis = snapshot.diagnosis();
    let usage =
        diagnosis.usage.filter(|usage| usage.is_life && !matches!(lapse, Lapse::Silence(_)));
    let longer = |condition: &str| match lapse {
        Lapse::Asked => String::new(),
        Lapse::Silence(flag) | Lapse::Overrun(flag) => format!("; if {condition}, raise {flag}"),
    };
    if !diagnosis.deadlock.is_empty() {
        return Some(deadlock(snapshot, lapse));
    }
    if diagnosis.output_repeats || usage.is_some_and(|usage| usage.is_polling) {
        return Some(format!(
            "check that what it waits for can still happen{}",
            longer("it is only slow")
        ));
    }
    if usage.is_some() {
        let advice = match serves_rpc {
            true => "if it is at work, have it report progress",
            false => "if it is at work, have it print as it goes or give it a --progress-file",
        };
        return match lapse {
            Lapse::Overrun(flag) if flag != "--deadline" => {
                Some(format!("{advice}, or raise {flag}"))
            }
            _ => None,
        };
    }
    // Such a server always waits for its next request.
    let is_stdin = |wait: &Wait| {
        matches!(wait.on, Resource::Pipe { fd: 0, .. } | Resource::Unix { fd: 0, .. })
    };
    let matters = |wait: &&Wait| is_member(snapshot, wait) && !(serves_rpc && is_stdin(wait));
    let mut waits: Vec<_> = diagnosis.waits.iter().filter(matters).collect();
    waits.sort_by_key(|wait| rank(wait));
    let of_wait = waits.into_iter().find_map(|wait| for_wait(wait, lapse, &longer));
    of_wait.or_else(|| diagnosis.locked.first().map(|locked| dump(locked, snapshot, lapse)))
}

fn for_wait(wait: &Wait, lapse: Lapse<'_>, longer: &dyn Fn(&str) -> String) -> Option<String> {
    let outside = wait.others.iter().find(|other| other.relation != Relation::Member);
    if outside.is_none() && !wait.others.is_empty() {
        return None;
    }
    if let Some(other) = wait
        .others
        .iter()
        .find(|it| it.state == ProcessState::Stopped && it.relation == Relation::Outside)
    {
        return Some(format!(
            "{} is stopped; `kill -CONT {}` continues it",
            named(&other.name, other.pid),
            other.pid
        ));
    }
    let watch = match lapse {
        Lapse::Asked => String::new(),
        _ => "; if a local process does its work, name that with --watch-pid".into(),
    };
    Some(match &wait.on {
        Resource::Stopped if lapse == Lapse::Asked => format!("`kill -CONT {}` continues it", wait.pid),
        Resource::Stopped => format!("find what stopped it, such as a debugger{}", longer("it is meant to stand that long")),
        Resource::Uninterruptible { .. } => "check the disk or the network mount that it uses, and the kernel's log".into(),
        Resource::Terminal { direction: Direction::Read, .. } if lapse == Lapse::Asked => {
            "it is waiting for somebody to type".into()
        }
        Resource::Terminal { direction: Direction::Read, .. } => {
            "nobody answered its prompt; give it the answer in a flag or a variable, or turn its prompts off".into()
        }
        Resource::Terminal { .. } => "the terminal is not taking output; Ctrl-Q undoes Ctrl-S".into(),
        Resource::Pipe { fd: 0, direction: Direction::Read, .. } | Resource::Unix { fd: 0, path: None, .. } => {
            format!("if it needs no input, run it with </dev/null{}", longer("its input is that slow"))
        }
        Resource::Pipe { direction: Direction::Write, .. } => "its output is not being read; look at the reader".into(),
        Resource::FifoOpen { .. } => "start the program that is meant to open the other end".into(),
        Resource::FileLock { .. } => match outside {
            Some(holder) if holder.relation != Relation::Outside => {
                "its own caller holds that lock, and will not let go while it waits; take the lock only once".into()
            }
            Some(holder) => {
                let holder = named(&holder.name, holder.pid);
                format!("see whether {holder} still needs that lock{}", longer("it is meant to queue that long"))
            }
            None => format!("`lslocks`, run as root, names the holder{}", longer("it is meant to queue that long")),
        },
        Resource::Tcp { state: ConnectionState::Connecting, .. } => {
            "check the address, and any firewall on the way, and give it a timeout for connecting".into()
        }
        Resource::Tcp { local: false, .. } => {
            format!("give its request a timeout{}", longer("the server is meant to take that long"))
        }
        Resource::Tcp { .. } | Resource::Unix { path: Some(_), .. } => match outside {
            Some(server) => {
                let advice = format!("`unwedge why {}` shows what the other end is doing", server.pid);
                advice + &longer("it is meant to take that long")
            }
            None => format!("look at that server{watch}"),
        },
        _ => return None,
    })
}

fn deadlock(snapshot: &Snapshot, lapse: Lapse<'_>) -> String {
    let Diagnosis { waits, deadlock, .. } = snapshot.diagnosis();
    let has = |wanted: fn(&Resource) -> bool| {
        waits.iter().any(|it| deadlock.contains(&it.pid) && wanted(&it.on))
    };
    let remedy = if has(|on| matches!(on, Resource::Pipe { direction: Direction::Write, .. })) {
        "read a child's output before waiting for it to exit".into()
    } else if has(|on| matches!(on, Resource::FileLock { .. })) {
        "take each lock once, and always in the same order".into()
    } else if has(|on| matches!(on, Resource::Pipe { .. })) {
        "close the end of the pipe that is no longer written".into()
    } else if has(|on| matches!(on, Resource::ThreadLock { holder: Some(_), .. })) {
        format!("to see where, {}", how_to_dump(Runtime::Native, deadlock[0], snapshot, lapse))
    } else {
        "one of them has to speak first".into()
    };
    format!("more time will not help; {remedy}")
}

fn dump(locked: &Locked, snapshot: &Snapshot, lapse: Lapse<'_>) -> String {
    format!("to see which locks, {}", how_to_dump(locked.runtime, locked.pid, snapshot, lapse))
}

fn how_to_dump(runtime: Runtime, pid: u32, snapshot: &Snapshot, lapse: Lapse<'_>) -> String {
    let command = |pid: &str| match runtime {
        Runtime::Python => format!("py-spy dump --pid {pid}"),
        Runtime::Java => format!("jstack {pid}"),
        Runtime::Ruby => format!("rbspy snapshot --pid {pid}"),
        Runtime::DotNet => format!("dotnet-stack report -p {pid}"),
        _ => format!("gdb -p {pid} -batch -ex \"thread apply all bt\""),
    };
    match (runtime, lapse) {
        (Runtime::Go, Lapse::Asked) => {
            format!("run `kill -QUIT {pid}`, which prints its goroutines and ends it")
        }
        (_, Lapse::Asked) => format!("run `{}`", command(&pid.to_string())),
        (Runtime::Go | Runtime::Java, _) => "add --dump-signal QUIT".into(),
        _ if snapshot.tree().first().is_some_and(|child| child.pid() == pid) => {
            format!("add --on-stuck '{}'", command("$UNWEDGE_STUCK_PID"))
        }
        _ => format!("run `{}` on it from an --on-stuck hook", command("PID")),
    }
}
