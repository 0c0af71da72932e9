//! A loopback server with fixed replies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use unwedge_core::stream::{Diagnosis, ProviderProbe};
use unwedge_probes::ModelProbe;

/// Answers one request with each of `replies` in turn. Gives its URL and the requests.
pub fn serve(replies: &[(u16, &str)]) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let replies: Vec<_> =
        replies.iter().map(|(status, body)| (*status, body.to_string())).collect();
    let (seen, requests) = channel();
    thread::spawn(move || {
        for (status, body) in replies {
            let mut socket = BufReader::new(listener.accept().unwrap().0);
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") && socket.read_line(&mut request).unwrap() > 0 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length = length.map_or(0, |length| length.parse().unwrap());
            socket.by_ref().take(length).read_to_string(&mut request).unwrap();
            let _ = seen.send(request);
            let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len());
            socket.get_mut().write_all((head + &body).as_bytes()).unwrap();
        }
    });
    (url, requests)
}

pub fn diagnose(probe: &ModelProbe) -> Diagnosis {
    diagnose_within(probe, Duration::from_secs(30))
}

pub fn diagnose_within(probe: &ModelProbe, timeout: Duration) -> Diagnosis {
    probe.target().diagnose(&futures_lite::future::block_on(probe.ask(timeout)))
}
