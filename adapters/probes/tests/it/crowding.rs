//! The stand-alone server under slow, idle and oversized requests.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use unwedge_probes::{Endpoints, Monitor, Server};

use crate::{PATIENCE, eventually};

fn server() -> Server {
    Server::bind("127.0.0.1:0", Endpoints::new("api", &Monitor::default())).unwrap()
}

fn send(server: &Server, request: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(server.local_addr()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The server may close before it has read an oversized request.
    let _ = stream.write_all(request);
    stream
}

/// What the server sends before it closes the connection, which it must.
fn reply(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    if let Err(error) = stream.read_to_string(&mut reply) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    reply
}

#[test]
fn bad_clients_are_closed_and_hold_up_nobody() {
    let server = server();
    let idle = send(&server, b"");
    let slow = send(&server, b"GET /livez HTTP/1.1\r\nHost:");
    let huge = send(&server, &[&b"GET /livez HTTP/1.1\r\nX: "[..], &[b'x'; 100_000]].concat());
    let noise = send(&server, b"\0\x01\x02\r\n\r\n");
    let endless = send(&server, b"GET /livez HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n");

    let good = reply(send(&server, b"GET /readyz HTTP/1.0\r\n\r\n"));
    assert!(good.ends_with("{\"status\":\"ready\",\"service\":\"api\",\"checks\":{}}\n"), "{good}");
    assert!(reply(endless).contains("200 OK"));
    assert!(reply(noise).contains("400"));
    for refused in [huge, idle, slow] {
        assert!(!reply(refused).contains("200 OK"));
    }
}

#[test]
fn head_gives_the_length_of_get_and_no_body() {
    let server = server();
    let head = reply(send(&server, b"HEAD /livez HTTP/1.1\r\nHost: x\r\n\r\n"));
    assert!(head.contains("content-length: 35\r\n") && head.ends_with("\r\n\r\n"), "{head}");
}

#[test]
fn a_port_in_use_is_refused_until_its_server_is_dropped() {
    let first = server();
    let address = first.local_addr();
    let bind = || Server::bind(address, Endpoints::new("api", &Monitor::default()));
    assert_eq!(bind().unwrap_err().kind(), ErrorKind::AddrInUse);
    drop(first);
    eventually(|| bind().is_ok());
}
