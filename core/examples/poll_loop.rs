//! The bare core, driven from a hand-written poll(2) loop, with no runtime and no driver.
//!
//! `cargo run -p unwedge-core --example poll_loop`
//!
//! The core decides and the loop does the I/O: it reports facts, carries out commands, and sleeps
//! no longer than it is told to. The peers are threads at the far ends of socket pairs.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use unwedge_core::wire::{Channel, Frame};
use unwedge_core::{Command, Ending, Input, PeerId, PeerKind, Policy, Step, Supervisor, Time};

struct Link {
    name: &'static str,
    id: PeerId,
    /// `None` once it has been closed.
    socket: Option<UnixStream>,
    channel: Channel,
}

fn main() -> Result<(), Box<dyn Error>> {
    // `Instant` stops during suspend on Linux. Read CLOCK_BOOTTIME if deadlines must count that.
    let epoch = Instant::now();
    let now = || Time::ZERO + epoch.elapsed();
    let policy = Policy::builder()
        .progress_timeout(Duration::from_secs(1))
        .cancel_grace(Duration::from_millis(500))
        .build()?;

    let (mut core, mut links) = (Supervisor::new(), Vec::new());
    for (name, pongs) in [("slow", 6), ("frozen", 0)] {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        thread::spawn(move || worker(theirs, pongs));
        let id = core.add(now(), &policy, PeerKind::socket())?;
        links.push(Link { name, id, socket: Some(ours), channel: Channel::new() });
    }

    loop {
        // Every socket is read on every turn, which is also the last look that `Look` asks for.
        for link in &mut links {
            let id = link.id;
            link.read(|input| core.handle(now(), id, input));
        }
        core.handle_timeout(now());
        while let Some((id, command)) = core.poll_command() {
            let link = links.iter_mut().find(|link| link.id == id).ok_or("an unknown peer")?;
            match command {
                Command::Ping(number) => link.channel.send(&Frame::Ping(number))?,
                Command::Verdict(verdict) => println!("{}: {}", link.name, verdict.health),
                Command::Step(Step::Cancel) => link.channel.send(&Frame::Cancel)?,
                Command::Step(step) => {
                    println!("{}: taking the step {step}", link.name);
                    link.socket = None;
                    core.handle(now(), id, Input::Gone);
                }
                Command::Outcome(outcome) => println!("{}: {}", link.name, outcome.cause),
                _ => {}
            }
        }
        if core.is_empty() {
            return Ok(());
        }
        links.iter_mut().for_each(Link::write);

        let sleep = core.poll_timeout().map(|due| Timespec::try_from(due.since(now())));
        let mut sockets: Vec<_> = links.iter().filter_map(Link::interest).collect();
        match poll(&mut sockets, sleep.transpose()?.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

impl Link {
    fn interest(&self) -> Option<PollFd<'_>> {
        let unsent = if self.channel.unsent() > 0 { PollFlags::OUT } else { PollFlags::empty() };
        Some(PollFd::new(self.socket.as_ref()?, PollFlags::IN | unsent))
    }

    /// One read a turn, so that a peer that floods cannot starve the others.
    fn read(&mut self, mut tell: impl FnMut(Input)) {
        let (Some(socket), mut buffer) = (&mut self.socket, [0; 16 * 1024]) else { return };
        match socket.read(&mut buffer) {
            Ok(length @ 1..) => self.channel.receive(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Ok(0) | Err(_) => {
                self.socket = None;
                return tell(Input::Eof);
            }
        }
        loop {
            match self.channel.poll_frame() {
                Ok(Some(frame)) => frame.input().into_iter().for_each(&mut tell),
                Ok(None) => return,
                Err(_) => return tell(Input::ProtocolError),
            }
        }
    }

    /// A socket that is full is tried again, and one that has closed is reported by `read`.
    fn write(&mut self) {
        let _ = self.socket.as_mut().map(|socket| flush(&mut self.channel, socket));
    }
}

fn flush(channel: &mut Channel, socket: &mut UnixStream) -> io::Result<()> {
    while !channel.pending().is_empty() {
        let written = socket.write(channel.pending())?;
        channel.advance(written);
    }
    Ok(())
}

/// Answers this many pings and then gives its result. With none, it freezes after its Hello.
fn worker(mut socket: UnixStream, mut pongs: u32) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (mut channel, mut buffer) = (Channel::new(), [0; 256]);
    flush(&mut channel, &mut socket)?;
    if pongs == 0 {
        thread::sleep(Duration::from_secs(30));
    }
    while pongs > 0 {
        let length @ 1.. = socket.read(&mut buffer)? else { return Ok(()) };
        channel.receive(&buffer[..length]);
        while let Some(frame) = channel.poll_frame()? {
            pongs -= u32::from(matches!(frame, Frame::Ping(_)));
        }
        flush(&mut channel, &mut socket)?;
    }
    channel.send(&Frame::Result(Ending::Completed, "done".into()))?;
    Ok(flush(&mut channel, &mut socket)?)
}
