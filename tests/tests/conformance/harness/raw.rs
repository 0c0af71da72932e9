//! The far end of a loopback connection, with no library behind it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

use unwedge_driver::runtime::Transport;
use unwedge_driver::wire::{Channel, Frame, WireError};
use unwedge_driver::{Peer, PolicyBuilder, Supervisor};

use super::{Host, unblock};

pub const HELLO: &[u8] = b"\0\0\0\x0f\0\x01unwedge\x01\x01\x80\x80\x80\x08\0\0";

/// A frame of any kind, with any body.
pub fn envelope(kind: u16, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes()[..], &kind.to_be_bytes(), body].concat()
}

/// A loopback listener and its address.
pub fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub struct Raw(pub TcpStream);

impl Raw {
    pub fn connect(address: SocketAddr) -> Self {
        Self(TcpStream::connect(address).unwrap())
    }

    /// A connection: the end for the library, and this one.
    pub fn pair<R: Host>() -> (impl Transport<R>, Self) {
        let (listener, address) = listener();
        let raw = Self::connect(address);
        let (ours, _) = listener.accept().unwrap();
        ours.set_nonblocking(true).unwrap();
        (R::tcp(ours), raw)
    }

    /// A supervised connection that has already sent `bytes`.
    pub fn attach<R: Host>(
        supervisor: &Supervisor<R>,
        policy: PolicyBuilder,
        bytes: &[u8],
    ) -> (Peer, Self) {
        let (ours, raw) = Self::pair::<R>();
        raw.send(bytes);
        (supervisor.attach(ours, &policy.build().unwrap()).unwrap(), raw)
    }

    pub fn send(&self, bytes: &[u8]) {
        (&self.0).write_all(bytes).unwrap();
    }

    pub fn shut_down(&self) {
        self.0.shutdown(Shutdown::Write).unwrap();
    }

    /// Sends `bytes` up to `times` times from a thread, which returns whether all were taken.
    pub fn repeat(&self, bytes: Vec<u8>, times: usize) -> JoinHandle<bool> {
        let mut stream = self.0.try_clone().unwrap();
        thread::spawn(move || (0..times).all(|_| stream.write_all(&bytes).is_ok()))
    }

    /// Reads until the connection closes: the frames, and the reason if it was refused.
    pub async fn heard(mut self) -> (Vec<Frame>, Option<String>) {
        let bytes = unblock(move || {
            let mut bytes = Vec::new();
            // A close that leaves something of ours unread is a reset, which ends it as well.
            let _ = self.0.read_to_end(&mut bytes);
            bytes
        });
        let (mut channel, mut frames) = (Channel::new(), Vec::new());
        channel.receive(&bytes.await);
        loop {
            match channel.poll_frame() {
                Ok(Some(frame)) => frames.push(frame),
                Ok(None) => return (frames, None),
                Err(WireError::Refused(why)) => return (frames, Some(why)),
                Err(error) => panic!("{error}"),
            }
        }
    }
}
