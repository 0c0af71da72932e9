//! What a peer says and what is decided about it, as it happens.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use unwedge_core::rpc::FailedRequest;
use unwedge_core::stream::BuiltIn;
use unwedge_core::wire::Frame;
use unwedge_core::{Cause, Step, Verdict};

use crate::diagnosis::{Diagnosis, words};
use crate::{Member, Signal};

/// One item of [`Peer::events`](crate::Peer::events).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The peer's health changed.
    #[non_exhaustive]
    Verdict {
        /// Its health, and the times behind that.
        verdict: Verdict,
        /// For a child that is Stuck or past its deadline, what its tree was doing.
        snapshot: Option<Snapshot>,
    },
    /// A step of the ladder was taken.
    #[non_exhaustive]
    Step {
        /// The step.
        step: Step,
        /// Why the peer is being removed. `None` only if it has ended meanwhile.
        cause: Option<Cause>,
        /// How many processes it signalled.
        signalled: usize,
    },
    /// A child's stream has stalled. Probe its provider if you can; nothing waits for that.
    #[non_exhaustive]
    Probe {
        /// The built-in dialect that it was being read in. `Auto` means that none was recognised.
        dialect: Option<BuiltIn>,
    },
    /// A request to an [MCP or LSP server](crate::rpc) passed a limit, and was answered in its place.
    #[non_exhaustive]
    RequestFailed {
        /// The request, and the limit.
        request: Box<FailedRequest>,
        /// What the server's tree was doing.
        snapshot: Option<Snapshot>,
    },
    /// Bytes from stdout, under [`Output::stream`](crate::Output::stream).
    Stdout(Bytes),
    /// Bytes from stderr, under [`Output::stream`](crate::Output::stream).
    Stderr(Bytes),
    /// A worker reported progress, with this note. One with an empty note also comes each time that
    /// [`Worker::next_job`](crate::Worker::next_job) takes a job.
    Progress(String),
    /// A worker sent the application's own bytes.
    Message(Bytes),
    /// A worker sent a model event, a usage count, a tunnel frame, a frame about jobs or its result.
    Frame(Frame),
    /// An sd_notify service described its state.
    Status(String),
    /// An sd_notify service began to shut down of its own accord.
    Stopping,
    /// The child was stopped by this signal, as by Ctrl-Z. Only a keeper sees this at once.
    Suspended(Signal),
    /// The child has begun to wait for input at its [terminal](crate::Command::terminal), after all
    /// the output before this. On macOS it comes only for a password prompt.
    #[non_exhaustive]
    AwaitingInput {
        /// Whether it reads a line and does not show it, as for a password.
        secret: bool,
    },
    /// Supervision is weaker than was asked for, in the way described. Each is said once.
    Warning(String),
}

impl Event {
    /// About how much memory it holds.
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        let payload = match self {
            Self::Stdout(bytes) | Self::Stderr(bytes) | Self::Message(bytes) => bytes.len(),
            Self::Progress(text) | Self::Status(text) | Self::Warning(text) => text.len(),
            Self::Frame(Frame::Event(event)) => event.text.len() + event.message.len(),
            Self::Frame(Frame::TunnelStart(head)) => {
                head.headers.iter().map(|(name, value)| 64 + name.len() + value.len()).sum()
            }
            Self::Frame(
                Frame::Result(_, bytes)
                | Frame::Answer(_, _, bytes)
                | Frame::TunnelBody(bytes)
                | Frame::TunnelEnd(bytes)
                | Frame::TunnelError(bytes),
            ) => bytes.len(),
            Self::Verdict { snapshot: Some(snapshot), .. }
            | Self::RequestFailed { snapshot: Some(snapshot), .. } => {
                256 * (snapshot.tree().len() + snapshot.diagnosis().waits.len())
            }
            _ => 0,
        };
        size_of::<Self>() + payload
    }

    /// Whether it is the peer's data, and not news about the peer that later news supersedes.
    #[inline]
    pub(crate) fn is_data(&self) -> bool {
        match self {
            Self::Frame(Frame::Usage(_) | Frame::TunnelUsage(_)) => false,
            Self::Stdout(_) | Self::Stderr(_) | Self::Message(_) | Self::Frame(_) => true,
            _ => false,
        }
    }
}

/// What a child's tree was doing when it was convicted, or at [`Peer::snapshot`](crate::Peer::snapshot).
///
/// It displays as the sentences that the command prints, one to a line, such as `sh[7] waits for
/// flock[8], which waits for a lock on /run/x`. They hold no control character from the child.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<Facts>);

#[derive(Debug)]
struct Facts {
    tree: Vec<Member>,
    last_output: Vec<u8>,
    diagnosis: Diagnosis,
    probe_error: Option<String>,
}

impl Snapshot {
    pub(crate) fn new(
        tree: Vec<Member>,
        last_output: Vec<u8>,
        diagnosis: Diagnosis,
        probe_error: Option<String>,
    ) -> Self {
        Self(Arc::new(Facts { tree, last_output, diagnosis, probe_error }))
    }

    /// Who waited for whom, and on what.
    pub fn diagnosis(&self) -> &Diagnosis {
        &self.0.diagnosis
    }

    /// The processes of the tree.
    pub fn tree(&self) -> &[Member] {
        &self.0.tree
    }

    /// Up to the last KiB of stdout and stderr. These are the child's raw bytes: escape them
    /// before you show them.
    pub fn last_output(&self) -> &[u8] {
        &self.0.last_output
    }

    /// Under [`Command::alive`](crate::Command::alive), why the last probe failed, unless probes
    /// have only been slow since. It may quote the server: escape it before you show it.
    pub fn probe_error(&self) -> Option<&str> {
        self.0.probe_error.as_deref()
    }

    /// Who waits for whom, in sentences. `tree` is what the tree is called, such as `this command`.
    pub(crate) fn sentences(&self, tree: &str) -> Vec<String> {
        words::chain(self.diagnosis(), self.tree().iter().map(Member::pid), tree)
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentences("this command").join("\n"))
    }
}
