//! A model is available or unavailable only on the provider's own word.

use std::net::TcpListener;
use std::time::Duration;

use unwedge_core::stream::Finding::{self, *};
use unwedge_probes::{ModelProbe, ModelProbeError};

use super::server::{diagnose, diagnose_within, serve};

type Make = fn(&str, &str) -> Result<ModelProbe, ModelProbeError>;

const BARE_404: (u16, &str) = (404, "404 page not found");
const LLAMA_404: (u16, &str) =
    (404, r#"{"error":{"message":"File Not Found","type":"not_found_error","code":404}}"#);
const LLAMA_LIST: (u16, &str) = (200, include_str!("llama-models.json"));

/// Checks the finding, and gives the requests that led to it.
#[track_caller]
fn assert_finds(make: Make, model: &str, replies: &[(u16, &str)], finding: Finding) -> Vec<String> {
    let (url, requests) = serve(replies);
    let diagnosis = diagnose(&make(&url, model).unwrap().without_key());
    assert_eq!(diagnosis.finding, finding, "{diagnosis:?}");
    requests.try_iter().collect()
}

#[test]
fn openai_says_whether_a_model_exists() {
    let requests = assert_finds(ModelProbe::openai, "m", &[(200, r#"{"id":"m"}"#)], Available);
    assert!(requests[0].starts_with("GET /v1/models/m HTTP/1.1"));
    let absent = (404, r#"{"error":{"code":"model_not_found"}}"#);
    assert_finds(ModelProbe::openai, "m", &[absent], Unavailable);
}

#[test]
fn vllm_is_believed_only_for_what_it_lists() {
    let replies = [(404, r#"{"detail":"Not Found"}"#), (200, r#"{"data":[{"id":"org/m"}]}"#)];
    let requests = assert_finds(ModelProbe::openai, "org/m", &replies, Available);
    assert!(requests[1].starts_with("GET /v1/models HTTP/1.1"));
    assert_finds(ModelProbe::openai, "m", &replies, Unknown);
}

#[test]
fn llama_cpp_serves_any_name_unless_it_is_a_router() {
    for make in [ModelProbe::openai as Make, ModelProbe::anthropic] {
        assert_finds(make, "smol", &[LLAMA_404, LLAMA_LIST], Available);
        assert_finds(make, "other", &[LLAMA_404, LLAMA_LIST], Available);
    }
    let router = r#"{"data":[{"id":"a","owned_by":"llamacpp","status":{"value":"loaded"}}]}"#;
    assert_finds(ModelProbe::openai, "other", &[LLAMA_404, (200, router)], Unknown);
}

#[test]
fn anthropic_resolves_an_alias() {
    let dated = (200, r#"{"type":"model","id":"claude-x-20250101"}"#);
    let requests = assert_finds(ModelProbe::anthropic, "claude-x", &[dated], Available);
    assert!(requests[0].contains("anthropic-version: 2023-06-01"));
    let absent = r#"{"type":"error","error":{"type":"not_found_error","message":"model: x"}}"#;
    assert_finds(ModelProbe::anthropic, "x", &[(404, absent)], Unavailable);
    let no_route = absent.replace("model: x", "no route /v1/models/x");
    assert_finds(ModelProbe::anthropic, "x", &[(404, &no_route), BARE_404], Unsupported);
}

#[test]
fn ollama_is_asked_to_show_the_model_as_it_was_spelt() {
    let requests =
        assert_finds(ModelProbe::ollama, "Smol", &[(200, r#"{"details":{}}"#)], Available);
    assert!(
        requests[0].starts_with("POST /api/show ") && requests[0].ends_with(r#"{"model":"Smol"}"#)
    );
    let absent = (404, r#"{"error":"model 'smol:latest' not found"}"#);
    assert_finds(ModelProbe::ollama, "smol", &[absent], Unavailable);
}

#[test]
fn a_bare_404_or_a_page_that_is_not_the_api_proves_nothing() {
    for make in [ModelProbe::openai as Make, ModelProbe::anthropic, ModelProbe::ollama] {
        assert_finds(make, "m", &[BARE_404; 2], Unsupported);
        for page in ["<html>", "{}", "[1]", r#"{"id":"m","details":{},"error":"down"}"#] {
            assert_finds(make, "m", &[(200, page); 2], Unknown);
        }
    }
}

#[test]
fn a_refusal_or_a_fault_is_an_error_whatever_its_body() {
    for status in [302, 401, 429, 500, 503] {
        let body = r#"{"id":"m","error":{"code":"model_not_found"}}"#;
        assert_finds(ModelProbe::openai, "m", &[(status, body)], Error);
    }
}

#[test]
fn a_frozen_server_that_still_accepts_times_out() {
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let probe = ModelProbe::openai(&format!("http://{}", frozen.local_addr().unwrap()), "m");
    let diagnosis = diagnose_within(&probe.unwrap().without_key(), Duration::from_millis(200));
    assert_eq!((diagnosis.finding, diagnosis.health().as_str()), (Timeout, "health_unknown"));
}

#[test]
fn a_bad_base_or_an_empty_model_is_refused() {
    for base in ["", "localhost:8080", "ftp://h", "http://", "http://h:99999", "http://a b"] {
        assert_eq!(ModelProbe::openai(base, "m").unwrap_err(), ModelProbeError::Url, "{base}");
    }
    assert_eq!(ModelProbe::ollama("http://h", " ").unwrap_err(), ModelProbeError::EmptyModel);
    let refusal = ModelProbe::openai("HTTPS://h", "m").err();
    assert_eq!(refusal, (!cfg!(feature = "tls")).then_some(ModelProbeError::NoTls));
}

#[test]
fn an_error_code_at_the_top_level_is_read_too() {
    let absent = (404, r#"{"message":"No such model","code":"model_not_found"}"#);
    assert_finds(ModelProbe::openai, "m", &[absent], Unavailable);
}

#[test]
fn gemini_describes_a_model_lists_it_or_says_that_it_has_none() {
    for model in ["g", "models/g"] {
        let described = (200, r#"{"name":"models/g"}"#);
        let requests = assert_finds(ModelProbe::gemini, model, &[described], Available);
        assert!(requests[0].starts_with("GET /v1beta/models/g HTTP/1.1"));
    }
    let list = (200, r#"{"models":[{"name":"models/f"},{"name":"models/g"}],"nextPageToken":"t"}"#);
    for make in [ModelProbe::gemini as Make, ModelProbe::openai] {
        assert_finds(make, "g", &[BARE_404, list], Available);
        assert_finds(make, "h", &[BARE_404, list], Unknown);
    }
    let absent = r#"{"error":{"code":404,"message":"models/h is not found","status":"NOT_FOUND"}}"#;
    assert_finds(ModelProbe::gemini, "h", &[(404, absent)], Unavailable);
    let no_route = absent.replace("models/h", "/v9/models/h");
    assert_finds(ModelProbe::gemini, "h", &[(404, &no_route), BARE_404], Unsupported);
}
