//! What a server's reply proves about a model.
//!
//! Absence needs the provider's own word for it. A bare 404 may be a wrong base URL, and a list
//! that lacks a name may be paged, or may spell it otherwise.

use serde_json::Value;
use unwedge_core::stream::Finding;

use super::{Api, Reply};

/// Reads the reply to `GET /v1/models/{id}`. `None` means that it settles nothing.
pub(super) fn retrieved(api: Api, reply: &Reply, model: &str) -> Option<Finding> {
    match reply {
        Reply::Found(entry) => {
            // Anthropic answers for an alias with the model that it stands for.
            let resolved = api == Api::Anthropic && entry["type"] == "model";
            let named = id_of(entry).as_str().is_some_and(|id| resolved || names(id, model));
            (named && entry["error"].is_null()).then_some(Finding::Available)
        }
        Reply::Missing(body) => {
            let error = &body["error"];
            let absent = match api {
                Api::Anthropic => {
                    error["type"] == "not_found_error" && is_about_a_model(&error["message"])
                }
                Api::Gemini => {
                    error["status"] == "NOT_FOUND" && is_about_a_model(&error["message"])
                }
                // Cerebras does not wrap its error.
                _ => error["code"] == "model_not_found" || body["code"] == "model_not_found",
            };
            absent.then_some(Finding::Unavailable)
        }
    }
}

/// Reads the reply to `GET /v1/models`.
pub(super) fn listed(reply: &Reply, model: &str) -> Finding {
    let Reply::Found(body) = reply else { return Finding::Unsupported };
    let entries = [&body["data"], &body["models"], body].into_iter().find_map(Value::as_array);
    let entries = entries.map_or(&[][..], Vec::as_slice);
    let has_model = |entry: &Value| {
        let aliases = entry["aliases"].as_array().into_iter().flatten();
        aliases.chain([id_of(entry)]).filter_map(Value::as_str).any(|id| names(id, model))
    };
    // llama.cpp serves its one model under any name. As a router, it gives each entry a status.
    let serves_any_name =
        matches!(entries, [only] if only["owned_by"] == "llamacpp" && only["status"].is_null());
    if body.get("error").is_none_or(Value::is_null)
        && (serves_any_name || entries.iter().any(has_model))
    {
        Finding::Available
    } else {
        Finding::Unknown
    }
}

/// Reads the reply to Ollama's `POST /api/show`, which resolves case and `:latest` itself.
pub(super) fn shown(reply: &Reply) -> Finding {
    const DESCRIPTIONS: [&str; 5] =
        ["details", "model_info", "modelfile", "template", "capabilities"];

    match reply {
        Reply::Found(body) => {
            let described = DESCRIPTIONS.iter().any(|member| !body[member].is_null());
            if described && body["error"].is_null() { Finding::Available } else { Finding::Unknown }
        }
        Reply::Missing(body) => match body["error"].as_str() {
            Some(error) if error.contains("not found") && is_about_a_model(&body["error"]) => {
                Finding::Unavailable
            }
            Some(_) => Finding::Unknown,
            None => Finding::Unsupported,
        },
    }
}

/// Gemini and Cohere have only a `name`. Where there is an `id` too, the name is for display.
fn id_of(entry: &Value) -> &Value {
    entry.get("id").unwrap_or(&entry["name"])
}

/// Whether `id` is `model` as a server spells it: Gemini adds a prefix, and Ollama a tag.
fn names(id: &str, model: &str) -> bool {
    [Some(id), id.strip_prefix("models/"), id.strip_suffix(":latest")].contains(&Some(model))
}

/// Whether an error's message speaks of a model, and not of a route that has the word in it.
fn is_about_a_model(message: &Value) -> bool {
    let message = message.as_str().unwrap_or_default().to_ascii_lowercase();
    message.contains("model") && !message.contains("/models")
}
