//! Which URLs are refused, and what is said of them.

use unwedge_probes::Probe;

#[test]
fn a_refusal_names_the_fault_and_never_the_password() {
    for (url, fault) in [
        ("mysql://u:hunter2@localhost/db", "unknown scheme `mysql`"),
        ("u:hunter2@localhost", "no scheme"),
        ("localhost:5432", "no scheme"),
        ("", "no scheme"),
        ("tcp://localhost", "tcp://HOST:PORT"),
        ("tcp://localhost:65536", "tcp://HOST:PORT"),
        ("http://u:hunter2@localhost:port/", "http://HOST"),
        ("http://", "http://HOST"),
        ("redis://:hunter2/x@localhost", "percent-encoded"),
        ("redis://:hunter2@localhost/first", "[/DB]"),
        ("postgres://u:x@hunter2@localhost", "percent-encoded"),
        ("postgres://u:hunter2@localhost:port", "`port`"),
        ("postgres://u:hunter2@localhost?sslmode=maybe", "`sslmode`"),
        ("postgres://u:hunter2@localhost?colour=red", "`colour`"),
        ("postgres://u:hunter2@/db", "no host"),
        ("postgres://u:hunter2@:5432/db", "no host"),
        ("postgres://u:1/?hunter2@localhost/db", "percent-encoded"),
        ("postgres://u@localhost?password=x&hunter2", "percent-encoded"),
        ("postgres://u:hunter2@localhost?port=x", "`port`"),
        ("postgres://u:hunter2@localhost?hostaddr=127.0.0.2", "`hostaddr`"),
        ("postgres://u:hunter2@localhost?sslcert=me.crt", "`sslcert`"),
    ] {
        let error = Probe::from_url(url).unwrap_err();
        assert!(error.to_string().contains(fault), "{url}: {error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{url}: {error}");
    }
}

#[test]
fn the_usual_forms_are_accepted() {
    for url in [
        "postgresql://u:hunter2%40@localhost:5432/db?sslmode=disable&connect_timeout=5",
        "postgres://u@localhost,[::1]:5433/db?password=hunter2",
        "postgres:///db?host=/run/postgresql",
        "POSTGRESQL://u:hunter2@localhost/db?schema=public&pgbouncer=true&connection_limit=1",
        "postgres://u:hunter2?@localhost/db?pool_max_conns=9&target_session_attrs=primary&",
        "redis://localhost",
        "redis://u:hunter2@[::1]:6380/3",
        "HTTP://u:hunter2@localhost?full",
        "tcp://[::1]:80",
    ] {
        let probe = Probe::from_url(url).unwrap_or_else(|error| panic!("{url}: {error}"));
        assert!(!format!("{probe:?}").contains("hunter2"));
    }
}
