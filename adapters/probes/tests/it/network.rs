//! The network probes, against a listener that the test answers by hand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_lite::future::{block_on, poll_once};
use unwedge_probes::{Probe, ReadinessBuilder};

use crate::{PATIENCE, eventually, patient, verdict};

/// A listener, and a probe of `url` with `HERE` standing for its address.
fn listen(url: &str) -> (TcpListener, ReadinessBuilder) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace("HERE", &listener.local_addr().unwrap().to_string());
    (listener, patient(Probe::from_url(&url).unwrap()))
}

fn accept(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let mut accepted = None;
    eventually(|| listener.accept().map(|(stream, _)| accepted = Some(stream)).is_ok());
    let stream = accepted.unwrap();
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn head(stream: &TcpStream) -> Vec<String> {
    BufReader::new(stream).lines().map(Result::unwrap).take_while(|l| !l.is_empty()).collect()
}

#[test]
fn http_wants_200_to_399_and_sends_the_urls_credentials() {
    for (status, expected) in [
        (200, "ok"),
        (204, "ok"),
        (302, "ok"),
        (399, "ok"),
        (400, "unreachable"),
        (503, "unreachable"),
    ] {
        let (listener, builder) = listen("http://me:a%20b@HERE/up?full");
        let asking = thread::spawn(|| verdict(&builder.build().unwrap()));
        let mut stream = accept(&listener);
        let head = head(&stream);
        assert_eq!(head[0], "GET /up?full HTTP/1.1");
        assert!(head.contains(&format!("host: {}", listener.local_addr().unwrap())));
        assert!(head.contains(&"authorization: Basic bWU6YSBi".into()));
        // The body never comes, which holds up neither the answer nor, for long, the close.
        write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: 9\r\n\r\n").unwrap();
        assert_eq!(asking.join().unwrap(), expected);
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn five_hundred_requests_make_one_connection() {
    let (listener, builder) = listen("http://HERE");
    let readiness = builder.build().unwrap();
    let mut checks: Vec<_> = (0..500).map(|_| Box::pin(readiness.check())).collect();
    assert!(checks.iter_mut().all(|check| block_on(poll_once(check)).is_none()));

    let mut stream = accept(&listener);
    head(&stream);
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    assert!(checks.into_iter().all(|check| block_on(check).is_ready()));
    assert!(listener.accept().is_err());
}

#[test]
fn a_cancelled_request_still_ends_its_postgres_session_in_good_order() {
    let (listener, builder) = listen("postgres://me@HERE/db?sslmode=disable");
    let readiness = builder.build().unwrap();
    assert!(block_on(poll_once(readiness.check())).is_none());
    let mut stream = accept(&listener);
    drop(readiness);

    let mut exchange = |tag_length: usize, reply: &[u8]| {
        let mut header = vec![0; tag_length + 4];
        stream.read_exact(&mut header).unwrap();
        let length = u32::from_be_bytes(header[tag_length..].try_into().unwrap());
        let mut body = vec![0; length as usize - 4];
        stream.read_exact(&mut body).unwrap();
        stream.write_all(reply).unwrap();
        (header[0], body)
    };
    exchange(0, b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I");
    assert_eq!(exchange(1, b"C\0\0\0\x0dSELECT 1\0Z\0\0\0\x05I"), (b'Q', b"SELECT 1\0".into()));
    assert_eq!(exchange(1, b"").0, b'X');
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn postgres_options_override_the_rest_of_the_url_as_in_libpq() {
    for url in [
        "postgres://me%40corp@127.0.0.1:DECOY/db?port=PORT",
        "postgres://me%40corp@localhost:DECOY/db?host=127.0.0.1&port=PORT",
        "postgres://me%40corp@/db?host=/nowhere,127.0.0.1&port=DECOY,PORT",
        "postgres://127.0.0.1:PORT/db?user=me@corp",
    ] {
        let [decoy, listener] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let port = |listener: &TcpListener| listener.local_addr().unwrap().port().to_string();
        let url = url.replace("DECOY", &port(&decoy)).replace("PORT", &port(&listener));
        let probe = Probe::from_url(&format!("{url}&sslmode=disable")).unwrap();
        let readiness = patient(probe).build().unwrap();
        readiness.refresh();
        let mut startup = [0; 512];
        let length = accept(&listener).read(&mut startup).unwrap();
        let startup = String::from_utf8_lossy(&startup[..length]);
        assert!(startup.contains("\0user\0me@corp\0database\0db\0"), "{url}: {startup:?}");
    }
}

#[test]
fn a_server_that_accepts_and_says_nothing_is_unreachable_and_hung_up_on() {
    for url in ["http://HERE", "redis://HERE", "redis://:pw@HERE", "postgres://me@HERE"] {
        let (listener, builder) = listen(url);
        let readiness = builder.probe_timeout(Duration::from_millis(500)).build().unwrap();
        assert_eq!(verdict(&readiness), "unreachable", "{url}");
        accept(&listener).read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn a_server_that_quotes_the_password_does_not_get_it_logged() {
    let (listener, builder) = listen("redis://:hunter2@HERE");
    let (tell, told) = mpsc::channel();
    let readiness = builder.on_change(move |c| drop(tell.send(c.to_string()))).build().unwrap();
    readiness.refresh();
    let mut stream = accept(&listener);
    assert!(stream.read(&mut [0; 512]).unwrap() > 0);
    stream.write_all(b"-ERR unknown command 'AUTH', with args: 'hunter2'\r\n").unwrap();
    let line = told.recv_timeout(PATIENCE).unwrap();
    assert!(line.contains("unreachable") && !line.contains("hunter2"), "{line}");
}

#[test]
fn tcp_follows_the_listener() {
    let (listener, builder) = listen("tcp://HERE");
    let readiness = builder.build().unwrap();
    assert_eq!(verdict(&readiness), "ok");
    drop(listener);
    eventually(|| verdict(&readiness) == "unreachable");
}

#[test]
fn a_name_that_cannot_be_resolved_is_unreachable() {
    // No label may be this long, so the resolver fails without sending a query.
    let probe = Probe::from_url(&format!("tcp://{}.invalid:1", "x".repeat(70))).unwrap();
    assert_eq!(verdict(&patient(probe).build().unwrap()), "unreachable");
}
