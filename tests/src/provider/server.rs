//! Plays a scene over HTTP on loopback, to one client and its probe.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::{Catalogue, Scene, scenes};

/// A tick of the real clock.
pub const TICK: Duration = Duration::from_millis(100);

/// Runs `test` on every scene, all at once, since they spend their time waiting.
pub fn play_each(test: impl Fn(&Scene, &Provider) + Sync) {
    thread::scope(|threads| {
        for scene in scenes() {
            let (test, thread) = (&test, thread::Builder::new().name(scene.name.into()));
            let play = move || test(&scene, &Provider::play(&scene));
            thread.spawn_scoped(threads, play).expect("a thread starts");
        }
    });
}

/// A server that answers any path with `/models` in it as a probe, and any other with its scene.
#[derive(Debug)]
pub struct Provider {
    address: SocketAddr,
    log: Arc<Log>,
}

#[derive(Debug, Default)]
struct Log {
    probes: Mutex<Vec<String>>,
    hung_up: AtomicBool,
    over: AtomicBool,
}

impl Provider {
    /// Starts to listen. The scene's time begins with each request.
    pub fn play(scene: &Scene) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a listener has an address");
        let (scene, log) = (scene.clone(), Arc::<Log>::default());
        let shared = log.clone();
        thread::spawn(move || {
            let sockets = listener.incoming().flatten();
            for socket in sockets.take_while(|_| !shared.over.load(Ordering::SeqCst)) {
                let (scene, log) = (scene.clone(), shared.clone());
                thread::spawn(move || serve(&socket, &scene, &log));
            }
        });
        Self { address, log }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its base URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Starts the scene on a connection that carries the body alone, for `cat` to stand in for curl.
    pub fn body(&self) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).expect("it listens");
        socket.write_all(b"GET /\r\n\r\n").expect("it reads");
        socket
    }

    /// The head of each probe's request.
    pub fn probes(&self) -> Vec<String> {
        self.log.probes.lock().expect("no holder panics").clone()
    }

    /// Whether the scene's connection has closed.
    pub fn has_hung_up(&self) -> bool {
        self.log.hung_up.load(Ordering::SeqCst)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.log.over.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        drop(TcpStream::connect(self.address));
    }
}

fn serve(mut socket: &TcpStream, scene: &Scene, log: &Log) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    if !head.contains("/models") {
        drop(perform(socket, scene, head.contains("HTTP/")));
        log.hung_up.store(true, Ordering::SeqCst);
        return Ok(());
    }
    log.probes.lock().expect("no holder panics").push(head);
    let (status, body) = match scene.catalogue {
        Catalogue::Present => (200, r#"{"id":"smol"}"#),
        Catalogue::Absent => (404, r#"{"error":{"code":"model_not_found"}}"#),
        Catalogue::Frozen => return hold(socket),
    };
    write!(socket, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn perform(mut socket: &TcpStream, scene: &Scene, with_head: bool) -> io::Result<()> {
    let start = Instant::now();
    if with_head && !scene.cues.is_empty() {
        // With no length and no chunks, every close is a clean one.
        socket.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
    }
    for (tick, piece) in &scene.cues {
        thread::sleep((TICK * *tick).saturating_sub(start.elapsed()));
        socket.write_all(piece)?;
    }
    if scene.closes { Ok(()) } else { hold(socket) }
}

fn hold(mut socket: &TcpStream) -> io::Result<()> {
    io::copy(&mut socket, &mut io::sink()).map(drop)
}
