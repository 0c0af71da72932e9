//! A key goes from the environment into one header, and nowhere else.

use unwedge_probes::ModelProbe;

use super::server::{diagnose, serve};

/// Cargo sets this for tests, which saves changing the environment of a threaded process.
const VARIABLE: &str = "CARGO_PKG_NAME";
const KEY: &str = env!("CARGO_PKG_NAME");

#[test]
fn a_key_is_sent_as_each_provider_wants_it_and_never_shown() {
    let echo = format!(r#"{{"error":{{"message":"Incorrect API key provided: {KEY}"}}}}"#);
    let (url, requests) = serve(&[(401, echo.as_str()); 5]);
    let imitation = format!("{url}/v1beta/openai/");
    let url = format!("{url}/?key={KEY}");
    for (probe, header) in [
        (ModelProbe::openai(&url, "m"), "authorization: Bearer"),
        (ModelProbe::anthropic(&url, "m"), "x-api-key:"),
        (ModelProbe::ollama(&url, "m"), "authorization: Bearer"),
        (ModelProbe::gemini(&url, "m"), "x-goog-api-key:"),
        (ModelProbe::gemini(&imitation, "m"), "authorization: Bearer"),
    ] {
        let probe = probe.unwrap().key_variable(VARIABLE);
        let shown = format!("{probe:?} {:?}", diagnose(&probe));
        assert!(requests.recv().unwrap().contains(&format!("{header} {KEY}\r\n")));
        assert!(shown.contains("401") && !shown.contains(KEY), "{shown}");
    }
}

#[test]
fn an_unset_variable_sends_no_key() {
    let (url, requests) = serve(&[(200, r#"{"id":"m"}"#)]);
    diagnose(&ModelProbe::openai(&url, "m").unwrap().key_variable("NO_SUCH_VARIABLE_IS_SET"));
    assert!(!requests.recv().unwrap().contains("authorization"));
}
