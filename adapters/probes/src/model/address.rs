//! From a base URL, as people write them, to the URL of a route.

use std::fmt::Write;

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Api;
use crate::client::Origin;

/// A model's name is one segment of the path, even where it has slashes.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// The root of an API. It may hold a password or a key, so it has no `Debug`.
#[derive(Clone)]
pub(super) struct Base {
    root: String,
    /// In lower case.
    host: String,
    /// The query with its question mark, such as Azure's `?api-version=…`.
    query: String,
}

impl Base {
    pub(super) fn parse(url: &str, api: Api) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let host = Origin::of(&uri).ok()?.host.to_ascii_lowercase();
        let path = uri.path().trim_end_matches('/');
        let (path, suffix) = match api {
            Api::Ollama => (path.trim_end_matches("/v1").trim_end_matches("/api"), "/api"),
            _ if path.split('/').any(is_version) => (path, ""),
            // Preview models are not in its `v1`.
            Api::Gemini => (path, "/v1beta"),
            _ => (path, "/v1"),
        };
        Some(Self {
            root: format!("{}://{}{path}{suffix}", uri.scheme()?, uri.authority()?),
            host,
            query: uri.query().map(|query| format!("?{query}")).unwrap_or_default(),
        })
    }

    pub(super) fn is_https(&self) -> bool {
        self.root.starts_with("https:")
    }

    pub(super) fn host(&self) -> &str {
        &self.host
    }

    /// Whether it is the root under which Gemini imitates OpenAI, down to the key's header.
    pub(super) fn imitates_openai(&self) -> bool {
        self.root.ends_with("/openai")
    }

    pub(super) fn join(&self, route: &[&str]) -> String {
        let mut url = self.root.clone();
        for segment in route {
            let _ = write!(url, "/{}", utf8_percent_encode(segment, SEGMENT));
        }
        url + &self.query
    }
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_may_be_written_with_or_without_its_version() {
        for (api, base, url) in [
            (Api::OpenAi, "http://h", "http://h/v1/a%2Fb%3F"),
            (Api::OpenAi, "http://h:1/v1/", "http://h:1/v1/a%2Fb%3F"),
            (Api::OpenAi, "https://h/api?x=1", "https://h/api/v1/a%2Fb%3F?x=1"),
            (Api::OpenAi, "https://h/v1beta/openai", "https://h/v1beta/openai/a%2Fb%3F"),
            (Api::Ollama, "http://h/", "http://h/api/a%2Fb%3F"),
            (Api::Ollama, "http://h/api", "http://h/api/a%2Fb%3F"),
            (Api::Ollama, "http://h/v1", "http://h/api/a%2Fb%3F"),
        ] {
            assert_eq!(Base::parse(base, api).unwrap().join(&["a/b?"]), url);
        }
    }
}
