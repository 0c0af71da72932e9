//! A key goes only to its own provider's probe, and never into what we say or report.

use unwedge_tests::provider::{Provider, scene};

use crate::run;

const KEYS: [(&str, &str); 2] =
    [("OPENAI_API_KEY", "secret-of-openai"), ("ANTHROPIC_API_KEY", "secret-of-anthropic")];

/// Stalls before the first byte, and gives the secrets that the probe was sent.
fn secrets_sent(dialect: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let provider = Provider::play(&scene("s7_no_headers"));
    let words = ["--dialect", dialect, "--startup-timeout", "200ms", "--", "cat"];
    let ran = run(&words, variables, Some(&provider));
    assert!(!format!("{}{}", ran.stderr, ran.report).contains("secret"));
    let request = provider.probes().remove(0);
    request.lines().filter(|line| line.contains("secret")).map(String::from).collect()
}

#[test]
fn the_dialect_picks_the_key() {
    assert_eq!(secrets_sent("openai-chat", &KEYS), ["authorization: Bearer secret-of-openai"]);
    assert_eq!(secrets_sent("anthropic", &KEYS), ["x-api-key: secret-of-anthropic"]);
    assert_eq!(secrets_sent("auto", &KEYS), [""; 0]);
}

#[test]
fn our_own_variable_takes_its_place() {
    let variables = [KEYS[0], ("UNWEDGE_PROBE_KEY", "secret-of-ours\n")];
    for dialect in ["openai-chat", "gemini"] {
        assert_eq!(secrets_sent(dialect, &variables), ["authorization: Bearer secret-of-ours"]);
    }
}

#[test]
fn a_providers_message_loses_the_key_that_it_quotes_and_its_control_characters() {
    let script = r#"printf '{"error":"\\u001b[2J bad key %s"}' "$OPENAI_API_KEY""#;
    let ran = run(&["--dialect", "auto", "--", "sh", "-c", script], &KEYS, None);
    assert_eq!((ran.status, &ran.report["stream_message"]), (123, &"\x1b[2J bad key ***".into()));
    assert!(ran.stderr.contains("bad key ***") && !ran.stderr.contains('\x1b'), "{}", ran.stderr);
}

#[test]
fn a_providers_message_loses_a_token_too() {
    let script = r#"printf '{"error":"bad %s"}' "$HF_TOKEN""#;
    let ran =
        run(&["--dialect", "auto", "--", "sh", "-c", script], &[("HF_TOKEN", KEYS[0].1)], None);
    assert_eq!(ran.report["stream_message"], "bad ***");
}
