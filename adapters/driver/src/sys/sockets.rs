//! The sockets of a network namespace, and which two are the ends of one connection.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;

/// One TCP socket. An IPv4 address is never in its IPv6 form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TcpSocket {
    /// Its inode, or zero if no process has it, as before it is accepted.
    pub inode: u64,
    /// Names it, and is never given to another.
    pub cookie: u64,
    /// Its state.
    pub state: TcpState,
    /// Its own address.
    pub local: SocketAddr,
    /// That of the other end.
    pub remote: SocketAddr,
    /// Bytes that have arrived and have not been read.
    pub unread: u64,
    /// Bytes that the other end has acknowledged.
    pub acked: u64,
    /// Bytes that have arrived.
    pub received: u64,
    /// Segments with data that it has sent, and that it has received.
    pub segments: (u32, u32),
    /// How long ago it last sent data.
    pub sent_ms_ago: u32,
    /// How long ago it last received data.
    pub received_ms_ago: u32,
    /// How long ago it last received an acknowledgement.
    pub acked_ms_ago: u32,
}

/// The states of TCP that matter here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TcpState {
    /// It waits for clients.
    Listening,
    /// It is in its handshake.
    Connecting,
    /// It is past that.
    Open,
}

/// TCP sockets, by inode and by address.
#[derive(Debug, Default)]
pub struct TcpTable {
    sockets: Vec<TcpSocket>,
    by_inode: HashMap<u64, usize>,
    by_addresses: HashMap<(SocketAddr, SocketAddr), usize>,
    listeners: HashMap<u16, Vec<usize>>,
}

impl FromIterator<TcpSocket> for TcpTable {
    fn from_iter<T: IntoIterator<Item = TcpSocket>>(sockets: T) -> Self {
        let mut table = Self { sockets: sockets.into_iter().collect(), ..Self::default() };
        for (place, socket) in table.sockets.iter().enumerate() {
            table.by_inode.insert(socket.inode, place);
            if socket.state == TcpState::Listening {
                table.listeners.entry(socket.local.port()).or_default().push(place);
            } else {
                table.by_addresses.insert((socket.local, socket.remote), place);
            }
        }
        table.by_inode.remove(&0);
        table
    }
}

impl TcpTable {
    pub(crate) fn get(&self, inode: u64) -> Option<&TcpSocket> {
        self.by_inode.get(&inode).map(|&place| &self.sockets[place])
    }

    /// The other end, if it is in this namespace too.
    pub(crate) fn peer(&self, socket: &TcpSocket) -> Option<&TcpSocket> {
        self.by_addresses.get(&(socket.remote, socket.local)).map(|&place| &self.sockets[place])
    }

    /// The socket that takes connections to `address`.
    pub(crate) fn listener(&self, address: SocketAddr) -> Option<&TcpSocket> {
        let mut on_port = self.listeners.get(&address.port())?.iter().map(|&it| &self.sockets[it]);
        on_port.find(|it| it.local.ip() == address.ip() || it.local.ip().is_unspecified())
    }

    /// Whether this is a server's end of a connection.
    pub(crate) fn is_accepted(&self, socket: &TcpSocket) -> bool {
        socket.state == TcpState::Open && self.listener(socket.local).is_some()
    }
}

/// One Unix socket that keeps connections.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnixSocket {
    /// Its inode.
    pub inode: u64,
    /// Whether it waits for clients.
    pub listening: bool,
    /// The name of a listener, and of each socket that it has accepted.
    pub path: Option<PathBuf>,
    /// The inode of the other end, or zero.
    pub peer: u64,
    /// Bytes that have arrived and have not been read.
    pub unread: u64,
    /// For a listener, the inodes of the clients that it has yet to accept.
    pub pending: Vec<u64>,
}

/// Unix sockets, by inode.
#[derive(Debug, Default)]
pub struct UnixTable {
    by_inode: HashMap<u64, UnixSocket>,
    /// For each client that has not been accepted, its listener.
    pending: HashMap<u64, u64>,
}

impl FromIterator<UnixSocket> for UnixTable {
    fn from_iter<T: IntoIterator<Item = UnixSocket>>(sockets: T) -> Self {
        let mut table = Self::default();
        for socket in sockets.into_iter().filter(|socket| socket.inode != 0) {
            table.pending.extend(socket.pending.iter().map(|&client| (client, socket.inode)));
            table.by_inode.insert(socket.inode, socket);
        }
        table
    }
}

impl UnixTable {
    pub(crate) fn get(&self, inode: u64) -> Option<&UnixSocket> {
        self.by_inode.get(&inode)
    }

    /// The listener that has yet to accept this client.
    pub(crate) fn pending_at(&self, client: u64) -> Option<&UnixSocket> {
        self.get(*self.pending.get(&client)?)
    }
}
