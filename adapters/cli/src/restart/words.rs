//! How an attempt ended and what follows it, in one line.

use unwedge_core::restart::{Action, Decision, Finish, Reason, RestartPolicy};
use unwedge_driver::{Cause, Ending, Exit, Outcome, Signal};

use crate::duration::show;

/// Words to follow the command's name, such as `was stuck on attempt 1 of 3; restarting in 1.1s`,
/// unless the decision is what anyone would expect. With no `outcome`, it could not be started.
pub fn explain(
    decision: &Decision,
    policy: &RestartPolicy,
    outcome: Option<&Outcome>,
) -> Option<String> {
    let (attempt, reason) = (decision.attempt().number(), decision.end().reason());
    let next = match decision.action() {
        Action::Restart { delay, .. } if delay.is_zero() => "restarting".into(),
        Action::Restart { delay, .. } => format!("restarting in {}", show(delay)),
        Action::Finish(Finish::Survivors) => "not restarting it while part of it still runs".into(),
        Action::Finish(Finish::CrashLoop) => format!(
            "giving up after {} failures in a row, each within {} of working; \
             to go on for longer, set --max-restarts",
            decision.failures(),
            show(policy.stable_after()),
        ),
        _ if attempt == 1 || reason == Reason::Succeeded => return None,
        Action::Finish(Finish::MaxRestarts) => "no restarts are left".into(),
        Action::Finish(Finish::CannotStart) => "giving up".into(),
        Action::Finish(Finish::NotCovered) => {
            "only `--restart failure` or `always` would restart that".into()
        }
        _ => return None,
    };
    let of = policy.max_restarts().map(|most| format!(" of {}", u64::from(most) + 1));
    let ended = outcome.map_or("could not be started".into(), ended);
    Some(format!("{ended} on attempt {attempt}{}; {next}", of.unwrap_or_default()))
}

fn ended(outcome: &Outcome) -> String {
    match (outcome.cause(), outcome.ending(), outcome.exit()) {
        (Cause::Stuck, ..) => "was stuck".into(),
        (Cause::Deadline, ..) => "passed its deadline".into(),
        (Cause::Dead, ..) => "lost its channel".into(),
        (Cause::ProtocolError, ..) => "broke the protocol".into(),
        (Cause::Exited, _, Some(Exit::Code(code))) if code != 0 => {
            format!("exited with status {code}")
        }
        (Cause::Exited, _, Some(Exit::Signal(number))) => match Signal::from_number(number) {
            Some(signal) => format!("died of {}", crate::run::name(signal)),
            None => format!("died of signal {number}"),
        },
        (_, Some(Ending::Completed), _) => "gave its result".into(),
        (_, Some(ending), _) => format!("gave a {ending} result"),
        (.., Some(Exit::Code(code))) => format!("exited with status {code}"),
        _ => "ended".into(),
    }
}
