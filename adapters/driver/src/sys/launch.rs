//! The description of a child to start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Dispositions, OwnedHandle, Pipe, Setting, Signal, TerminalSize};

/// The variable that names a child's control channel.
pub const CONTROL_FD: &str = "UNWEDGE_CONTROL_FD";

/// A child to start. Every descriptor in it must be close-on-exec, and is closed by the launch.
#[derive(Debug)]
pub struct Launch {
    /// A path, or a name to look for in the child's PATH (in ours, if it has none).
    pub program: OsString,
    /// The name that it is to see itself by, if that is not `program`.
    pub arg0: Option<OsString>,
    /// The arguments after the program's name.
    pub args: Vec<OsString>,
    /// Variables to set, or with `None` to remove. The last change to a name wins.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Variables to set to the child's own id. With any, the child is forked, which is slower.
    pub own_pid: Vec<String>,
    /// What it changes of itself, in order. With any, it is forked too.
    pub settings: Vec<Setting>,
    /// Start from an empty environment instead of ours.
    pub env_clear: bool,
    /// Where it starts. A relative `program` is relative to this.
    pub cwd: Option<PathBuf>,
    /// Its stdin, stdout and stderr. `None` inherits ours.
    pub stdio: [Option<OwnedHandle>; 3],
    /// Its end of the control channel, which [`CONTROL_FD`] will name.
    pub control: Option<OwnedHandle>,
    /// Hold the tree with a keeper. Only Linux and macOS have one; elsewhere this is ignored.
    pub keeper: Option<Keeper>,
    /// Leave the child in our process group, and signal its tree process by process.
    pub share_group: bool,
    /// What a keeper sends to the tree if we die.
    pub terminate: Signal,
    /// Whether a keeper then sends that to the child first, and to the rest once it has exited.
    pub child_first: bool,
    /// How long a keeper then waits before it kills.
    pub orphan_grace: Duration,
    /// What the child leaves behind when it exits by itself is meant to live on.
    pub keep_leftovers: bool,
    /// A socket in a folder of its own, both of which a keeper removes if we die.
    pub notify_socket: Option<PathBuf>,
    /// The signals that it starts with blocked and ignored, for a caller that has changed its own.
    ///
    /// `None` means [`Dispositions::current`]. Without a keeper a signal stays ignored only if we
    /// ignore it too, and with one SIGCHLD never does.
    pub dispositions: Option<Dispositions>,
    /// Threads to start before the child, for [`spawn_thread`](crate::sys::spawn_thread) to use.
    pub threads: Vec<&'static str>,
    /// It is a hook or a probe, so our other descendants are not its orphans if its keeper dies.
    pub is_helper: bool,
    /// Use neither pidfds nor /proc, as on other systems.
    pub portable: bool,
}

impl Launch {
    /// Runs `program` in a group of its own, with all else inherited.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            arg0: None,
            args: Vec::new(),
            env: Vec::new(),
            own_pid: Vec::new(),
            settings: Vec::new(),
            env_clear: false,
            cwd: None,
            stdio: [None, None, None],
            control: None,
            keeper: None,
            share_group: false,
            terminate: Signal::TERM,
            child_first: false,
            orphan_grace: Duration::from_secs(5),
            keep_leftovers: false,
            notify_socket: None,
            dispositions: None,
            threads: Vec::new(),
            is_helper: false,
            portable: false,
        }
    }
}

/// A way to start keepers, which hold a child's whole tree.
///
/// A keeper is a small process that stands between the supervisor and one child. It removes
/// the tree if the supervisor dies, even by SIGKILL. On Linux, descendants that call `setsid` or
/// fork twice stay within its reach. On macOS it holds those that it has traced. Elsewhere a child
/// is started without one. The child's [`Containment`](crate::Containment) says which it was.
#[doc(alias = "subreaper")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keeper {
    /// `None` stands for this program.
    pub(crate) program: Option<Arc<Path>>,
}

/// A child to start.
#[derive(Debug)]
pub struct Spec {
    /// The program and its terms, with no descriptors yet.
    pub launch: Launch,
    /// Its stdin, stdout and stderr.
    pub stdio: [Wiring; 3],
    /// If so, its stdin and stdout are a new terminal of this size in place of pipes.
    pub terminal: Option<TerminalSize>,
    /// Whether it gets a control channel.
    pub control: bool,
    /// Whether it gets an sd_notify socket.
    pub notify: bool,
}

/// What one of a child's standard streams is connected to.
#[derive(Debug)]
pub enum Wiring {
    /// Ours.
    Inherit,
    /// The null device.
    Null,
    /// A new pipe.
    Pipe,
    /// Our end and the child's of something that is already open.
    Ends(OwnedHandle, OwnedHandle),
    /// Something that is already open, of which we keep nothing.
    Given(OwnedHandle),
    /// Whatever its stdout is.
    ItsStdout,
    /// Our stderr.
    OurStderr,
}

/// Our ends of what a child is connected to.
#[derive(Debug)]
pub struct Ends {
    /// Its stdin, stdout and stderr, where they are pipes.
    pub stdio: [Option<Box<dyn Pipe>>; 3],
    /// Its control channel.
    pub channel: Option<Box<dyn Pipe>>,
    /// Its sd_notify socket, from which each read is one datagram.
    pub notify: Option<Box<dyn Pipe>>,
}
