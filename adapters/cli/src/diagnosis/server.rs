//! What the threads of a server that does not answer are waiting for.

use unwedge_driver::Snapshot;
use unwedge_driver::diagnosis::{Resource, Wait};

use super::{is_member, named};

/// More servers than this are left to the JSON.
const MOST_SERVERS: usize = 3;

/// The threads that wait on locks while another thread of their process waits for clients.
///
/// The chain of waits leaves these out, because the idle threads of a pool wait in the same way.
/// They matter only once the server has left a request unanswered.
pub fn server_locks(snapshot: &Snapshot) -> Vec<String> {
    let waits = &snapshot.diagnosis().waits;
    let listens =
        |pid| waits.iter().any(|it| it.pid == pid && matches!(it.on, Resource::Listener { .. }));
    let on_lock = |wait: &&Wait| matches!(wait.on, Resource::ThreadLock { holder: None, .. });
    let line = |wait: &Wait| {
        let server = named(&wait.name, wait.pid);
        match wait.threads {
            1 => format!("another thread of {server} waits on a lock"),
            threads => format!("{threads} other threads of {server} wait on locks"),
        }
    };
    let of_server = |wait: &&Wait| listens(wait.pid) && is_member(snapshot, wait);
    waits.iter().filter(on_lock).filter(of_server).take(MOST_SERVERS).map(line).collect()
}
