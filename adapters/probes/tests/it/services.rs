//! Real PostgreSQL and Redis servers, each started on loopback in a folder of its own.
//! `.ci/services` installs them and runs these tests.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use unwedge_probes::{Probe, Readiness};

use crate::{eventually, patient, verdict};

/// `nobody`. PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

struct Service {
    folder: TempDir,
    port: u16,
    running: Option<Child>,
}

impl Service {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { folder, port, running: None }
    }

    /// `line`, which `timeout` ends within a minute whatever becomes of the test.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(["-s", "KILL", "60"]).args(self.fill(line).split_whitespace());
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null());
        if geteuid().is_root() {
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        command
    }

    fn fill(&self, text: &str) -> String {
        let folder = self.folder.path().to_str().unwrap();
        text.replace("{port}", &self.port.to_string()).replace("{folder}", folder)
    }

    fn run(&self, line: &str) {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Starts a server that writes its pid to `server.pid`.
    fn start(&mut self, line: &str) {
        let _ = fs::remove_file(self.path("server.pid"));
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        self.running = Some(self.command(line).stderr(log).spawn().unwrap());
    }

    fn signal(&self, signal: Signal) {
        let pid = fs::read_to_string(self.path("server.pid")).unwrap().trim().parse().unwrap();
        assert!(pid > 1);
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }

    fn stop(&mut self) {
        if let Some(mut child) = self.running.take() {
            // `timeout` passes this on, with a SIGCONT.
            let _ = kill_process(Pid::from_child(&child), Signal::INT);
            let _ = child.wait();
        }
    }

    fn path(&self, name: impl AsRef<Path>) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    fn verdict_of(&self, url: &str) -> &'static str {
        verdict(&patient(Probe::from_url(&self.fill(url)).unwrap()).build().unwrap())
    }

    /// Takes the server from ok through shut down and frozen to ok again, and leaves it running.
    fn cycle(&mut self, line: &str, url: &str) {
        let probe = Probe::from_url(&self.fill(url)).unwrap();
        let readiness = Readiness::builder().require("it", probe).build().unwrap();
        let becomes = |expected, when| {
            eventually(|| verdict(&readiness) == expected);
            println!("{}: {when}: {expected}", &url[..url.find(':').unwrap()]);
        };
        self.start(line);
        becomes("ok", "started");
        self.stop();
        becomes("unreachable", "shut down");
        self.start(line);
        becomes("ok", "restarted");

        self.signal(Signal::STOP);
        let frozen = Instant::now();
        becomes("unreachable", "frozen");
        assert!(frozen.elapsed().as_secs() >= 1, "it was refused, so the server was not frozen");
        assert_eq!(self.verdict_of("tcp://127.0.0.1:{port}"), "ok");
        self.signal(Signal::CONT);
        becomes("ok", "continued");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
#[ignore = "needs redis-server; run .ci/services"]
fn redis_goes_from_ok_through_shut_down_and_frozen_to_ok() {
    let mut redis = Service::new();
    redis.cycle(
        "redis-server --bind 127.0.0.1 --port {port} --pidfile server.pid --requirepass s3cr@t",
        "redis://:s3cr%40t@127.0.0.1:{port}/2",
    );
    assert_eq!(redis.verdict_of("redis://default:s3cr%40t@localhost:{port}"), "ok");
    assert_eq!(redis.verdict_of("redis://:wrong@127.0.0.1:{port}"), "unreachable");
    assert_eq!(redis.verdict_of("redis://127.0.0.1:{port}"), "unreachable");
}

#[test]
#[ignore = "needs initdb, postgres and openssl; run .ci/services"]
fn postgres_goes_from_ok_through_shut_down_and_frozen_to_ok() {
    let mut postgres = Service::new();
    fs::write(postgres.path("password"), "s3cr@t").unwrap();
    postgres.run("initdb -D data -U app --pwfile password -A scram-sha-256 --no-sync --no-locale");
    for name in ["server", "other"] {
        postgres.run(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
             -keyout data/{name}.key -out data/{name}.crt"
        ));
    }
    postgres.cycle(
        "postgres -D data -h 127.0.0.1 -p {port} -k {folder} -l -F \
         -c external_pid_file={folder}/server.pid",
        "postgres://app:s3cr%40t@127.0.0.1:{port}/postgres",
    );

    let verified = "sslmode=verify-full&sslrootcert={folder}/data";
    let chained = "sslmode=verify-ca&sslrootcert={folder}/data";
    for (rest, expected) in [
        ("localhost:{port}/postgres?sslmode=disable", "ok"),
        ("localhost:{port}/postgres?sslmode=require", "ok"),
        (&format!("localhost:{{port}}/postgres?{verified}/server.crt"), "ok"),
        (&format!("localhost:{{port}}/postgres?{verified}/other.crt"), "unreachable"),
        (&format!("127.0.0.1:{{port}}/postgres?{verified}/server.crt"), "unreachable"),
        (&format!("127.0.0.1:{{port}}/postgres?{chained}/server.crt"), "ok"),
        (&format!("127.0.0.1:{{port}}/postgres?{chained}/other.crt"), "unreachable"),
        ("127.0.0.1:{port}/postgres?sslmode=require&sslrootcert={folder}/data/server.crt", "ok"),
        ("localhost:{port}/postgres?sslmode=require&channel_binding=require", "ok"),
        ("localhost:{port}/postgres?sslmode=disable&channel_binding=require", "unreachable"),
        ("/postgres?host={folder}&port={port}", "ok"),
        ("/postgres?host={folder}&port={port}&sslmode=require", "ok"),
        ("localhost:{port}/absent", "unreachable"),
    ] {
        let url = format!("postgres://app:s3cr%40t@{rest}");
        assert_eq!(postgres.verdict_of(&url), expected, "{rest}");
    }
    assert_eq!(postgres.verdict_of("postgres://app:no@localhost:{port}/postgres"), "unreachable");
}

#[test]
#[ignore = "needs initdb, postgres and openssl; run .ci/services"]
fn postgres_is_reached_whatever_certificate_it_has_where_libpq_would_not_look() {
    let mut postgres = Service::new();
    fs::write(postgres.path("password"), "s3cret").unwrap();
    postgres.run("initdb -D data -U app --pwfile password -A scram-sha-256 --no-sync --no-locale");
    postgres
        .run("openssl req -newkey rsa:2048 -nodes -subj /CN=db -keyout data/server.key -out csr");
    for (signing, option) in [
        // Up to OpenSSL 3.1, this makes a certificate of version 1.
        ("x509 -req -in csr -signkey data/server.key", "sslmode=require"),
        ("req -x509 -in csr -key data/server.key -sha384", "channel_binding=require"),
        ("req -x509 -in csr -key data/server.key -sha512", "channel_binding=require"),
    ] {
        postgres.run(&format!("openssl {signing} -out data/server.crt"));
        postgres.start("postgres -D data -h 127.0.0.1 -p {port} -k {folder} -l -F");
        let url = "postgres://app:s3cret@127.0.0.1:{port}/postgres";
        eventually(|| postgres.verdict_of(&format!("{url}?sslmode=disable")) == "ok");
        assert_eq!(postgres.verdict_of(&format!("{url}?{option}")), "ok", "{signing}");
        postgres.stop();
    }
}
