//! Whether the process at the other end of a connection serves it alone, and who spoke last.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use unwedge_core::life::{Exchange, Service};

use super::resolve::{Blocked, awaited};
use super::view::View;
use crate::diagnosis::{ConnectionState, Direction, Resource};
use crate::sys::Stat;
use crate::sys::source::{Call, Object, TcpSocket, UnixSocket};

/// Births and packets are dated by two coarse clocks, which are read some time apart.
const TICKS_MS: u32 = 100;

/// What has been learnt of the servers that a tree waits for.
#[derive(Debug, Default)]
pub(super) struct Servers {
    known: BTreeMap<(u32, u64), Server>,
    /// Whether each has other clients, and what it waits to read, as of this pass.
    crowded: HashMap<u32, bool>,
    listening: HashMap<u32, Option<HashSet<u32>>>,
    /// The ages of its descendants, in milliseconds.
    ages: HashMap<u32, Vec<u32>>,
}

#[derive(Debug, Default)]
struct Server {
    /// Whether it has been seen with another client. Short ones are missed by most passes.
    shared: bool,
    past_clients: Option<BTreeSet<u16>>,
}

impl Servers {
    /// Ends a pass, and forgets the servers that it did not meet.
    pub fn end_pass(&mut self) {
        let met = std::mem::take(&mut self.crowded);
        self.known.retain(|(pid, _), _| met.contains_key(pid));
        self.listening.clear();
        self.ages.clear();
    }

    /// Whom `far` serves, as the other end of this wait.
    pub fn service(&mut self, view: &View<'_>, wait: &Blocked, far: &Stat) -> Service {
        let Some(Object::Socket(inode)) = wait.object else { return Service::Dedicated };
        match wait.on {
            Resource::Tcp { state, .. } => {
                let socket = view.tcp().and_then(|table| table.get(inode));
                socket.map_or(Service::Client, |socket| self.over_tcp(view, socket, state, far))
            }
            Resource::Unix { state, .. } => {
                let socket = view.unix().and_then(|table| table.get(inode));
                socket.map_or(Service::Client, |socket| self.over_unix(view, socket, state, far))
            }
            _ => Service::Dedicated,
        }
    }

    fn over_tcp(
        &mut self,
        view: &View<'_>,
        socket: &TcpSocket,
        state: ConnectionState,
        far: &Stat,
    ) -> Service {
        let Some(table) = view.tcp().filter(|table| !table.is_accepted(socket)) else {
            return Service::Client;
        };
        let peer = table.peer(socket);
        let mut exchange = Exchange {
            unread: state != ConnectionState::Open || peer.is_some_and(|peer| peer.unread > 0),
            server_listens: None,
            child_started_ms_ago: None,
            segments: Some(socket.segments),
            sent_ms_ago: socket.sent_ms_ago,
            received_ms_ago: socket.received_ms_ago,
            acked_ms_ago: socket.acked_ms_ago,
        };
        let listener = table.listener(socket.remote).map(|it| Object::Socket(it.inode));
        let accepts = listener.is_some_and(|it| !view.descriptors(far.pid).of(&it).is_empty());
        if !self.is_shared(view, far, accepts.then_some(socket.remote.port())) {
            return Service::Dedicated;
        }
        if exchange.by_counters().is_none() {
            exchange.server_listens = peer.and_then(|peer| self.listens(view, far, peer.inode));
            let ages = self.ages.entry(far.pid).or_insert_with(|| descendants_ages(view, far));
            let is_younger = |age: &u32| *age <= socket.sent_ms_ago.saturating_add(TICKS_MS);
            exchange.child_started_ms_ago = ages.iter().copied().filter(is_younger).max();
        }
        Service::Shared(exchange)
    }

    fn over_unix(
        &mut self,
        view: &View<'_>,
        socket: &UnixSocket,
        state: ConnectionState,
        far: &Stat,
    ) -> Service {
        let peer = view.unix().and_then(|table| table.get(socket.peer));
        let is_pair = peer.is_some_and(|peer| peer.path.is_none());
        if socket.path.is_some() && is_pair {
            return Service::Client;
        }
        if is_pair || !self.is_shared(view, far, None) {
            return Service::Dedicated;
        }
        Service::Shared(Exchange {
            unread: state != ConnectionState::Open || peer.is_some_and(|peer| peer.unread > 0),
            server_listens: self.listens(view, far, socket.peer),
            ..Exchange::default()
        })
    }

    /// `port` is one on which it accepts connections itself.
    fn is_shared(&mut self, view: &View<'_>, far: &Stat, port: Option<u16>) -> bool {
        let server = self.known.entry((far.pid, far.born)).or_default();
        *self.crowded.entry(far.pid).or_insert_with(|| {
            server.shared = server.shared || has_other_clients(view, far);
            // One that has not run has had no client, and to ask takes four more dumps.
            if let Some(port) = port.filter(|_| !server.shared && view.has_run(far.pid)) {
                let now: BTreeSet<_> = view.source.past_clients(port).into_iter().collect();
                server.shared = server.past_clients.as_ref().is_some_and(|old| !now.is_subset(old));
                server.past_clients = Some(now);
            }
            server.shared
        })
    }

    /// Whether the server waits to read its end of the connection.
    fn listens(&mut self, view: &View<'_>, far: &Stat, end: u64) -> Option<bool> {
        let read = self.listening.entry(far.pid).or_insert_with(|| {
            let threads = view.threads(far);
            // An event loop that is at work for somebody is not in its wait, but it still listens.
            let calls = threads.iter().map(|thread| &thread.call).chain([&Call::SomeEpoll]);
            let fds = calls.flat_map(|call| awaited(view, far.pid, call));
            let read = fds.filter(|(_, way)| *way == Direction::Read).map(|(fd, _)| fd);
            threads.iter().all(|thread| !thread.guessed).then(|| read.collect())
        });
        let descriptors = view.descriptors(far.pid);
        let ends = descriptors.of(&Object::Socket(end));
        read.as_ref().map(|read| ends.iter().any(|fd| read.contains(fd)))
    }
}

fn descendants_ages(view: &View<'_>, far: &Stat) -> Vec<u32> {
    let age = |process: &Stat| view.source.age(process)?.as_millis().try_into().ok();
    view.family(*far)[1..].iter().filter_map(age).collect()
}

/// Whether it or a descendant has a client that is neither of the tree nor of its own family.
fn has_other_clients(view: &View<'_>, far: &Stat) -> bool {
    let family = view.family(*far);
    let sockets = |it: &Stat| view.descriptors(it.pid).sockets().collect::<Vec<_>>();
    let its_own: HashSet<_> = family.iter().flat_map(sockets).collect();
    let is_stranger = |client: Option<u64>| {
        client.is_none_or(|it| {
            !its_own.contains(&it) && view.members_with(&Object::Socket(it)).is_empty()
        })
    };
    its_own.iter().any(|&inode| {
        if let Some((table, socket)) = view.tcp().and_then(|table| Some((table, table.get(inode)?)))
        {
            return table.is_accepted(socket) && is_stranger(table.peer(socket).map(|it| it.inode));
        }
        let socket = view.unix().and_then(|table| table.get(inode));
        socket.is_some_and(|it| it.path.is_some() && it.peer != 0 && is_stranger(Some(it.peer)))
    })
}
