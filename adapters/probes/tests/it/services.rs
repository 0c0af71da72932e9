//! Real PostgreSQL and Redis servers, each started on loopback in a folder of its own.
//! `.ci/services` installs them and runs these tests.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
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
        ("localhost:{port}/postgres?ssl=true", "ok"),
        ("localhost:{port}/postgres?sslmode=no-verify", "ok"),
        ("localhost:{port}/postgres?sslaccept=strict", "unreachable"),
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

#[test]
#[ignore = "needs redis-server and openssl; run .ci/services"]
fn redis_is_reached_by_the_urls_that_applications_have() {
    let (mut redis, tls_port) = (Service::new(), Service::new().port);
    redis.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cache \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
         -keyout key -out crt",
    );
    redis.start(&format!(
        "redis-server --bind 127.0.0.1 --port {{port}} --unixsocket {{folder}}/sock \
         --requirepass s3cr@t --user app on >other +ping --tls-port {tls_port} \
         --tls-cert-file crt --tls-key-file key --tls-auth-clients no"
    ));
    eventually(|| redis.verdict_of("valkey://:s3cr%40t@127.0.0.1:{port}") == "ok");
    for (url, expected) in [
        ("redis://127.0.0.1:{port}?password=s3cr%40t&db=3&socket_timeout=1", "ok"),
        ("redis://127.0.0.1:{port}?username=app&password=other", "ok"),
        ("redis://127.0.0.1:{port}?password=wrong", "unreachable"),
        ("redis://127.0.0.1:{port}?password=s3cr%40t&db=99", "unreachable"),
        ("redis://:s3cr%40t@:{port}/0", "ok"),
        ("unix://:s3cr%40t@{folder}/sock?db=1", "ok"),
        ("unix:{folder}/sock?pass=s3cr%40t", "ok"),
        ("redis+unix://{folder}/sock?user=app&pass=other", "ok"),
        ("redis+socket://:s3cr%40t@{folder}/sock?virtual_host=1", "ok"),
        ("valkey+unix://:s3cr%40t@{folder}/sock", "ok"),
        ("redis://:s3cr%40t@{folder}/sock", "ok"),
        ("unix://{folder}/sock", "unreachable"),
        ("valkeys://:s3cr%40t@localhost:{tls}?ssl_ca_certs={folder}/crt", "ok"),
        ("rediss://:s3cr%40t@127.0.0.1:{tls}?ssl_ca_certs={folder}/crt", "unreachable"),
        ("rediss://:s3cr%40t@localhost:{tls}", "unreachable"),
        ("rediss://:s3cr%40t@localhost:{tls}?ssl_cert_reqs=CERT_NONE", "ok"),
        ("redis+tls://:s3cr%40t@localhost:{tls}/#insecure", "ok"),
        ("redis://:s3cr%40t@localhost:{tls}?ssl=true&ssl_cert_reqs=none", "ok"),
    ] {
        assert_eq!(
            redis.verdict_of(&url.replace("{tls}", &tls_port.to_string())),
            expected,
            "{url}"
        );
    }
}

#[test]
#[ignore = "needs initdb and postgres; run .ci/services"]
fn postgres_is_reached_by_the_urls_that_applications_have() {
    let mut postgres = Service::new();
    fs::write(postgres.path("password"), "a b:c").unwrap();
    postgres.run("initdb -D data -U app --pwfile password -A scram-sha-256 --no-sync --no-locale");
    for (name, mode) in [("private", 0o600), ("public", 0o644)] {
        let lines = "# A comment.\n*:*:*:other:wrong\nlocalhost:{port}:*:app:a b\\:c\n";
        fs::write(postgres.path(name), postgres.fill(lines)).unwrap();
        fs::set_permissions(postgres.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    // It has no certificate, so whatever asks for TLS must fail.
    postgres.start("postgres -D data -h 127.0.0.1 -p {port} -k {folder},/tmp -F");
    let login = "//app:a%20b:c@localhost:{port}/postgres";
    eventually(|| postgres.verdict_of(&format!("postgres:{login}")) == "ok");
    for (url, expected) in [
        ("postgresql+psycopg:{login}", "ok"),
        ("postgresql+asyncpg:{login}?prepared_statement_cache_size=0&ssl=prefer", "ok"),
        ("postgres:{login}?gssencmode=disable&sslsni=0&connect_timeout=1&ssl=false", "ok"),
        ("postgres:{login}?ssl=true", "unreachable"),
        ("postgres:{login}?sslmode=disable&ssl=true", "unreachable"),
        ("postgres:{login}?sslmode=require&ssl=false", "unreachable"),
        ("postgres:{login}?sslaccept=strict", "unreachable"),
        ("postgres:{login}?options=-c%20no_such_setting=1", "unreachable"),
        ("jdbc:postgresql://localhost:{port}/postgres?user=app&password=a%20b:c", "ok"),
        ("postgresql:///postgres?port={port}&user=app&password=a%20b:c", "ok"),
        (
            "postgresql://app:a%20b:c@/postgres?host=127.0.0.1:{port}&host={folder}/none",
            "unreachable",
        ),
        ("postgresql://app:a%20b:c@/postgres?host=127.0.0.1:{port}&host=127.0.0.1:1", "ok"),
        ("postgresql://app@localhost:{port}/postgres?passfile={folder}/private", "ok"),
        ("postgresql://app:@:{port}/postgres?passfile={folder}/private", "ok"),
        ("postgresql://app@localhost:{port}/postgres?passfile={folder}/public", "unreachable"),
        ("postgresql://app@127.0.0.1:{port}/postgres?passfile={folder}/private", "unreachable"),
        ("host=localhost port={port} user=app password='a b:c' dbname = postgres", "ok"),
        ("host={folder} port={port} user=app password=a\\ b:c dbname=postgres", "ok"),
        (
            "host=db.invalid hostaddr=127.0.0.1 port={port} user=app password='a b:c' dbname=postgres",
            "ok",
        ),
        ("host=localhost port={port} user=app password=wrong dbname=postgres", "unreachable"),
    ] {
        assert_eq!(postgres.verdict_of(&url.replace("{login}", login)), expected, "{url}");
    }
}
