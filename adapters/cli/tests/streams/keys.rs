//! A key goes only to its own provider's probe, and never into what we say or report.

use unwedge_tests::provider::{Provider, scene};

use crate::run;

const KEYS: [(&str, &str); 2] =
    [("OPENAI_API_KEY", "secret-of-openai"), ("ANTHROPIC_API_KEY", "secret-of-anthropic")];

/// Stalls before the first byte, and gives the secrets that the probe was sent.
fn secrets_sent(dialect: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let provider = Provider::play(&scene("no_headers"));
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
fn gemini_gets_either_of_googles_variables() {
    let keys = [("GOOGLE_API_KEY", "secret-of-google"), ("GEMINI_API_KEY", "secret-of-gemini")];
    assert_eq!(secrets_sent("gemini", &keys), ["x-goog-api-key: secret-of-gemini"]);
    assert_eq!(
        secrets_sent("gemini-interactions", &keys[..1]),
        ["x-goog-api-key: secret-of-google"]
    );
    assert_eq!(secrets_sent("cohere", &KEYS), [""; 0]);
}

#[test]
fn a_dialect_that_auto_recognised_sends_no_providers_key_to_another_host() {
    for (own, expected) in [(None, 0), (Some(("UNWEDGE_PROBE_KEY", "secret-of-ours")), 1)] {
        let provider = Provider::play(&scene("model_gone"));
        let variables: Vec<_> = KEYS.into_iter().chain(own).collect();
        let words = ["--dialect", "auto", "--progress-timeout", "1s", "--", "cat"];
        assert_eq!(run(&words, &variables, Some(&provider)).report["had_content"], true);
        let request = provider.probes().remove(0);
        assert_eq!(request.matches("secret").count(), expected, "{request}");
        assert_eq!(request.matches("secret-of-ours").count(), expected, "{request}");
    }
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

#[test]
fn no_part_of_a_key_survives_the_cut_of_a_long_message() {
    let key = "Zq-XéXYXYXYXY";
    for kept in 1..=key.len() {
        let padding = ".".repeat(4096 - kept);
        let script = format!(r#"printf '{{"error":"{padding}%s was refused"}}' "$A_KEY""#);
        let ran = run(&["--dialect", "auto", "--", "sh", "-c", &script], &[("A_KEY", key)], None);
        assert_eq!(ran.report["stream_message"], padding + "***", "{kept}");
        assert!(ran.stderr.contains(".***\""), "{kept}");
    }
}

#[test]
fn keys_that_overlap_are_masked_whole_and_a_short_message_keeps_its_end() {
    let keys = [("A_KEY", "sk-12345678"), ("B_KEY", "sk-12345678-and-more")];
    let script = r#"printf '{"error":"%s is not among the keys"}' "$B_KEY""#;
    let ran = run(&["--dialect", "auto", "--", "sh", "-c", script], &keys, None);
    assert_eq!(ran.report["stream_message"], "*** is not among the keys");
}
