//! Many requests, and many clients that send none.

use std::io::Write;
use std::iter::from_fn;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{PATIENCE, answer, await_reason, end, get, listener, vacant};
use crate::harness::Run;

#[test]
fn five_hundred_requests_at_once_make_one_connection_to_each_dependency() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let (address, silent) = (vacant(), [listener(), listener()]);
    let [web, cache] = silent.each_ref().map(|listener| listener.local_addr().unwrap());
    let flags = format!(
        "--health-addr {address} --require web=http://{web} --optional cache=redis://{cache}"
    );
    let run = Run::shell(&flags, "exec sleep 50").start();
    run.await_event("healthy");

    let mut clients: Vec<_> = (0..500).map(|_| TcpStream::connect(address).unwrap()).collect();
    let asked = Instant::now();
    for client in &mut clients {
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        client.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").unwrap();
    }
    assert_eq!(get(address, "/livez").0, 200);
    assert!(clients.into_iter().all(|client| answer(client).1["checks"]["web"] == "unreachable"));
    assert!(asked.elapsed() < Duration::from_secs(10));
    for listener in silent {
        listener.set_nonblocking(true).unwrap();
        assert_eq!(from_fn(|| listener.accept().ok()).count(), 1);
    }
    end(run);
}

#[test]
fn more_idle_clients_than_descriptors_starve_neither_a_probe_nor_the_supervisor() {
    let (address, dependency) = (vacant(), listener());
    let flags =
        format!("--health-addr {address} --require db=tcp://{}", dependency.local_addr().unwrap());
    let mut run = Run::shell(&flags, "exec sleep 50");
    let few = Rlimit { current: Some(96), maximum: Some(96) };
    // SAFETY: `setrlimit` is a bare system call.
    unsafe { run.command.pre_exec(move || Ok(setrlimit(Resource::Nofile, few)?)) };
    let run = run.start();
    await_reason(address, None);

    let _idle: Vec<_> = (0..200).map(|_| TcpStream::connect(address).unwrap()).collect();
    assert_eq!((get(address, "/livez").0, get(address, "/readyz").0), (200, 200));
    let ended = end(run);
    assert_eq!(ended.assert(143, "cancelled").events("step"), ["terminate"]);
}
