//! What a caller is told about a process tree.

use std::fmt;
use std::time::Duration;

/// One process of a tree, as it was when we looked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    pub(crate) command: String,
    /// The arguments that begin within `command`, whole and with a NUL between them.
    pub(crate) args: String,
    pub(crate) state: u8,
    pub(crate) wait_channel: Option<String>,
    pub(crate) cpu: Duration,
}

impl Member {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The id of its parent.
    pub fn parent(&self) -> u32 {
        self.parent
    }

    /// The start of its command line, or else its name. The process chooses this text, so escape
    /// it before showing it, as `Display` does.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// The same text, as separate arguments. The last may have been cut short.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.args[..self.command.len()].split('\0')
    }

    /// What it is doing: `running`, `sleeping`, `uninterruptible`, `stopped`, `traced`, `zombie`
    /// or `unknown`. More words may be added.
    pub fn state(&self) -> &'static str {
        match self.state {
            b'R' => "running",
            b'S' | b'I' => "sleeping",
            b'D' => "uninterruptible",
            b'T' => "stopped",
            b't' => "traced",
            b'Z' | b'X' => "zombie",
            _ => "unknown",
        }
    }

    /// The kernel function in which its main thread sleeps, such as `pipe_read`, if that is known.
    pub fn wait_channel(&self) -> Option<&str> {
        self.wait_channel.as_deref()
    }

    /// The CPU time that it has used itself, on all of its threads.
    pub fn cpu(&self) -> Duration {
        self.cpu
    }
}

/// One line, safe for a terminal: `4012 sleeping in pipe_read, 0.02s of CPU: cat`.
impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.pid, self.state())?;
        if let Some(channel) = &self.wait_channel {
            write!(f, " in {channel}")?;
        }
        write!(f, ", {:.2}s of CPU: ", self.cpu.as_secs_f64())?;
        self.command.chars().try_for_each(|c| match c {
            '"' | '\'' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Which of a child's descendants could be found and removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Containment {
    /// All of them, whatever they did: a keeper held the tree.
    Tree,
    /// The child's process group, and every descendant that could still be traced to a member.
    GroupAndTraced,
    /// Every descendant that could still be traced to a member. There was no group to signal.
    Traced,
    /// The child's process group. Other processes could not be seen.
    Group,
    /// Only the child itself. It had no group of its own, and other processes could not be seen.
    Child,
}

impl Containment {
    /// The word that reports use: `tree`, `group_and_traced`, `traced`, `group` or `child`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Tree => "tree",
            Self::GroupAndTraced => "group_and_traced",
            Self::Traced => "traced",
            Self::Group => "group",
            Self::Child => "child",
        }
    }
}

impl fmt::Display for Containment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Something that weakens the supervision of a child, which goes on with what is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Degradation {
    /// Processes cannot be inspected, so use of CPU and I/O is not seen and descendants are not
    /// traced.
    Hidden,
    /// We may not signal the member with this id, which usually runs as another user.
    NotPermitted(u32),
    /// The keeper was killed, so the tree was killed too, as far as it could be found.
    KeeperLost,
    /// The system does not let a keeper take in orphans, so the child has none.
    NoSubreaper,
}

impl fmt::Display for Degradation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hidden => f.write_str(
                "cannot inspect processes in /proc, so CPU and I/O do not count as life \
                 and descendants are not traced",
            ),
            Self::NotPermitted(pid) => write!(f, "not permitted to signal process {pid}"),
            Self::NoSubreaper => f.write_str(
                "this system refuses subreapers, so there is no keeper: a daemon can escape, \
                 and the processes outlive a supervisor that is killed",
            ),
            Self::KeeperLost => {
                f.write_str("the keeper was killed, so what could be found of its tree was too")
            }
        }
    }
}

/// Degradations on their way to the caller, who hears of each kind once.
#[derive(Debug, Default)]
pub(crate) struct Degradations {
    noted: Vec<Degradation>,
    told: usize,
}

impl Degradations {
    pub(crate) fn note(&mut self, new: Degradation) {
        let kind = std::mem::discriminant;
        if !self.noted.iter().any(|old| kind(old) == kind(&new)) {
            self.noted.push(new);
        }
    }

    pub(crate) fn next(&mut self) -> Option<Degradation> {
        let next = *self.noted.get(self.told)?;
        self.told += 1;
        Some(next)
    }
}
