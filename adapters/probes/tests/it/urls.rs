//! Which URLs are refused, and what is said of them.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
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
        ("redis://:1#hunter2@localhost", "percent-encoded"),
        ("redis://localhost?password=hunter2&db=first", "[/DB]"),
        ("redis+unix://:hunter2@host/redis.sock", "/PATH"),
        ("redis+sentinel://:hunter2@localhost/main", "unknown scheme `redis+sentinel`"),
        ("rediss://:hunter2@localhost?ssl_ca_certs=/no/such.pem", "ssl_ca_certs /no/such.pem"),
        ("sqlite+pysqlcipher://:hunter2@/app.db", "unknown scheme"),
        ("host=localhost password='a hunter2", "NAME=VALUE"),
        ("host=localhost password=a hunter2", "NAME=VALUE"),
        ("Host=localhost;Password=hunter2", "NAME=VALUE"),
        ("token=hunter2", "no scheme"),
        ("postgres://u:hunter2@localhost?ssl=maybe", "`ssl`"),
        ("postgres://u:1/?hunter2@localhost/db", "percent-encoded"),
        ("postgres://u@localhost?password=x&hunter2", "percent-encoded"),
        ("postgres://u:hunter2@localhost?port=x", "`port`"),
        ("postgres://u:hunter2@localhost?hostaddr=elsewhere", "`hostaddr`"),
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
        "postgresql+psycopg_async://u:hunter2@:5432/db?a_frameworks_own_option=1\n",
        "jdbc:postgresql://localhost/db?user=u&password=hunter2&ApplicationName=a",
        "postgresql://",
        "postgres://localhost?gssencmode=prefer&sslcertmode=allow&ssl_min_protocol_version=TLSv1.2",
        "sslmode=disable  password = 'hunter2 \\' x=y'",
        "redis://localhost",
        "redis://:hunter2@/0?health_check_interval=2",
        "redis://u:hunter2@[::1]:6380/3",
        "HTTP://u:hunter2@localhost?full",
        "tcp://[::1]:80",
    ] {
        let probe = Probe::from_url(url).unwrap_or_else(|error| panic!("{url}: {error}"));
        assert!(!format!("{probe:?}").contains("hunter2"));
    }
}

#[test]
fn an_option_that_security_rests_on_is_refused_by_name_in_either_form() {
    for option in [
        "gssencmode=require",
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "sslcrl=crl.pem",
        "sslkey=me.key",
        "sslcertmode=require",
        "ssl_min_protocol_version=TLSv1.3",
        "service=billing",
        "sslmdoe=require",
        "slmode=require",
    ] {
        let name = format!("`{}`", option.split_once('=').unwrap().0);
        for url in [format!("postgres://localhost?{option}"), format!("host=localhost {option}")] {
            let error = Probe::from_url(&url).unwrap_err().to_string();
            assert!(error.contains(&name), "{url}: {error}");
        }
    }
}

const STARTS: &[&str] = &["postgres://", "redis://", "unix:", "sqlite+a://", "host=", "file:"];
const PIECES: &[&str] = &[
    "/",
    ":",
    "@",
    "?",
    "&",
    "=",
    "#",
    ",",
    "[",
    "]",
    "%",
    "%ff",
    "'",
    "\\",
    " ",
    "é",
    "1",
    "host",
    "ssl",
    "port=",
    "hostaddr=",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_url_panics_or_has_its_password_repeated(
        start in select(STARTS),
        pieces in prop::collection::vec(select(PIECES), 0..12),
    ) {
        let login = if start.ends_with("//") { "u:hunter2@" } else { "" };
        let url = format!("{start}{login}{}", pieces.concat());
        let shown = format!("{:?}", Probe::from_url(&url));
        prop_assert!(!shown.contains("hunter2"), "{url}: {shown}");
    }
}
