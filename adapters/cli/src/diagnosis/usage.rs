//! What a tree is busy with, and what could not be seen of it.

use std::time::Duration;

use unwedge_driver::Snapshot;
use unwedge_driver::diagnosis::{Unseen, Usage};

use super::{bytes, listed, named};
use crate::duration::show;

/// What it had lately been doing, if that was anything.
pub fn usage(snapshot: &Snapshot) -> Vec<String> {
    let diagnosis = snapshot.diagnosis();
    let repeats = diagnosis.output_repeats.then(|| "its output only repeats".to_owned());
    let busy = diagnosis.usage.filter(|usage| usage.is_life).map(|usage| {
        let (cpu, window) = (percent(usage.cpu, usage.window), show(usage.window));
        if usage.is_polling {
            let rate = (usage.wakeups as f64 / usage.window.as_secs_f64()).ceil();
            format!("it is probably polling: {rate} wake-ups a second and {cpu} of a core in the last {window}")
        } else {
            format!("in the last {window} it {}", deeds(usage).join(", "))
        }
    });
    repeats.into_iter().chain(busy).collect()
}

fn deeds(usage: Usage) -> Vec<String> {
    let amounts = [
        (usage.read, "read", ""),
        (usage.written, "wrote", ""),
        (usage.network, "moved", " over TCP"),
        (usage.appended, "added", " to files"),
        (usage.piped, "took", " from pipes"),
    ];
    let mut deeds = vec![format!("used {} of a core", percent(usage.cpu, usage.window))];
    let done = amounts.into_iter().filter(|(amount, ..)| *amount > 0);
    deeds.extend(done.map(|(amount, verb, rest)| format!("{verb} {}{rest}", bytes(amount))));
    if usage.delegated_cpu >= usage.window / 100 {
        let share = percent(usage.delegated_cpu, usage.window);
        deeds.push(format!("had other processes use {share} of a core for it"));
    }
    deeds
}

fn percent(cpu: Duration, window: Duration) -> String {
    let percent = 100.0 * cpu.div_duration_f64(window);
    format!("{percent:.*}%", usize::from(percent < 10.0))
}

/// One line for each source that the system refused.
pub fn unseen(snapshot: &Snapshot) -> Vec<String> {
    let diagnosis = snapshot.diagnosis();
    let others = || diagnosis.waits.iter().flat_map(|wait| &wait.others);
    let name = |pid: u32| {
        let waiter = diagnosis.waits.iter().find(|it| it.pid == pid).map(|it| &it.name);
        let name = waiter.or_else(|| others().find(|it| it.pid == pid).map(|it| &it.name));
        name.map_or_else(|| format!("process {pid}"), |name| named(name, pid))
    };
    let (mut lines, mut hidden, mut elsewhere) = (Vec::new(), Vec::new(), Vec::new());
    for unseen in &diagnosis.unseen {
        match *unseen {
            Unseen::Process(pid) => hidden.push(name(pid)),
            Unseen::NetworkNamespace(pid) => elsewhere.push(name(pid)),
            Unseen::Processes => {
                lines.push("processes, so nothing but output counts as life".into())
            }
            Unseen::SystemCalls => lines
                .push("some system calls (no right to trace), so those waits are guesses".into()),
            Unseen::Sockets => {
                lines.push("sockets (no sock_diag), so traffic and servers are unknown".into())
            }
            Unseen::TimedOut => lines.push("its waits, because reading them took too long".into()),
            other => lines.push(other.as_str().replace('_', " ")),
        }
    }
    if !hidden.is_empty() {
        lines.push(format!(
            "the files and sockets of {} (another user's, or undumpable)",
            listed(hidden)
        ));
    }
    if !elsewhere.is_empty() {
        lines.push(format!("the sockets of {} (another network namespace)", listed(elsewhere)));
    }
    lines.into_iter().map(|what| format!("could not see {what}")).collect()
}
