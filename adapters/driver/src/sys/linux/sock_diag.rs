//! Asking the kernel for the sockets of our network namespace, as sock_diag(7) describes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use unwedge_core::Time;

use super::inspection::own_cpu;
use super::parse;
use crate::lock;
use crate::sys::now;
use crate::sys::source::{TcpSocket, TcpTable, UnixTable};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TIME_WAIT: u32 = 1 << 6;
const CLOSED: u32 = 1 << 7;
/// The twelve states of TCP, which Unix sockets borrow.
const ALL_STATES: u32 = 0xfff;
/// The kernel fills at most this much in one datagram.
const DATAGRAM: usize = 32 * 1024;

/// A table serves every tree for this many times what it cost to make, so that many trees do not
/// each pay for all the sockets of the others.
const REUSE: u32 = 20;
/// Counters that are older than this would blur the time between two inspections.
const OLDEST: Duration = Duration::from_millis(250);

type Shared<T> = Mutex<Option<(Time, Arc<T>)>>;

pub(super) fn tcp() -> Option<Arc<TcpTable>> {
    static TABLE: Shared<TcpTable> = Mutex::new(None);
    shared(&TABLE, || Some(inet(ALL_STATES & !(TIME_WAIT | CLOSED), 0, 0)?.into_iter().collect()))
}

pub(super) fn unix() -> Option<Arc<UnixTable>> {
    static TABLE: Shared<UnixTable> = Mutex::new(None);
    const NAME_PEER_PENDING_QUEUES: u32 = 0x01 | 0x04 | 0x08 | 0x10;
    let mut request = [0; 24];
    request[0] = libc::AF_UNIX as u8;
    request[4..8].copy_from_slice(&ALL_STATES.to_ne_bytes());
    request[12..16].copy_from_slice(&NAME_PEER_PENDING_QUEUES.to_ne_bytes());
    shared(&TABLE, || Some(dump(&request, parse::unix_socket)?.into_iter().collect()))
}

pub(super) fn past_clients(port: u16) -> Vec<u16> {
    // Whichever end closed first is the one that lingers.
    let servers = inet(TIME_WAIT, port, 0).into_iter().flatten().map(|it| it.remote.port());
    let clients = inet(TIME_WAIT, 0, port).into_iter().flatten();
    let local =
        clients.filter(|it| it.remote.ip().is_loopback() || it.remote.ip() == it.local.ip());
    servers.chain(local.map(|it| it.local.port())).collect()
}

fn shared<T>(slot: &Shared<T>, make: impl FnOnce() -> Option<T>) -> Option<Arc<T>> {
    let mut slot = lock(slot);
    if slot.as_ref().is_none_or(|(until, _)| *until <= now()) {
        let (began, cpu) = (now(), own_cpu());
        let table = make().map(Arc::new);
        *slot =
            table.map(|table| (began + (own_cpu().saturating_sub(cpu) * REUSE).min(OLDEST), table));
    }
    slot.as_ref().map(|(_, table)| table.clone())
}

/// The TCP sockets in `states`, with these ports unless they are zero.
fn inet(states: u32, local_port: u16, remote_port: u16) -> Option<Vec<TcpSocket>> {
    const WITH_INFO: u8 = 1 << 1;
    let of_family = |family: i32| {
        let mut request = [0; 56];
        request[..3].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8, WITH_INFO]);
        request[4..8].copy_from_slice(&states.to_ne_bytes());
        request[8..10].copy_from_slice(&local_port.to_be_bytes());
        request[10..12].copy_from_slice(&remote_port.to_be_bytes());
        dump(&request, parse::tcp_socket)
    };
    let mut sockets = of_family(libc::AF_INET)?;
    sockets.extend(of_family(libc::AF_INET6).unwrap_or_default());
    Some(sockets)
}

/// `None` where the kernel lacks the module, or a sandbox refuses netlink.
fn dump<T>(request: &[u8], read: fn(&[u8]) -> Option<T>) -> Option<Vec<T>> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let socket = net::socket_with(family, SocketType::DGRAM, flags, protocol).ok()?;
    let length = (16 + request.len() as u32).to_ne_bytes();
    let flags = ((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes();
    let message =
        [&length[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &flags, &[0; 8], request].concat();
    net::send(&socket, &message, SendFlags::empty()).ok()?;

    // The kernel makes each datagram as the one before it is read, so none is ever waited for.
    let (mut found, mut buffer) = (Vec::new(), vec![0; DATAGRAM]);
    loop {
        let (length, _) = net::recv(&socket, &mut buffer[..], RecvFlags::empty()).ok()?;
        let datagram = parse::datagram(&buffer[..length]).filter(|_| length > 0)?;
        found.extend(datagram.sockets.into_iter().filter_map(read));
        if datagram.done {
            return Some(found);
        }
    }
}
