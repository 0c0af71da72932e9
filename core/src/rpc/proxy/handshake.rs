//! What the client has shown of its era of MCP, which decides how a server is greeted and probed.

use alloc::borrow::ToOwned;
use alloc::format;
use alloc::string::String;

use crate::stream::json::Raw;

const META_KEYS: [&str; 3] = [
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientCapabilities",
    "io.modelcontextprotocol/clientInfo",
];

#[derive(Debug, Default)]
pub(super) struct Handshake {
    /// The parameters of the client's `initialize`, until a server has accepted them.
    offered: Option<String>,
    accepted: Option<String>,
    /// Whether the client has sent `notifications/initialized`.
    pub initialized: bool,
    /// From 2026-07-28 on, each request says who its client is. These are the latest values.
    meta: [String; 3],
    /// Whether a server has accepted such a request. A client may try one on any server.
    meta_accepted: bool,
}

impl Handshake {
    pub fn offer(&mut self, params: Raw<'_>) {
        self.offered = Some(params.json().into());
        (self.meta, self.meta_accepted) = Default::default();
    }

    /// Notes the `_meta` of a request, and says whether it is of the era without `initialize`.
    pub fn note_meta(&mut self, meta: Raw<'_>) -> bool {
        let values = meta.members(META_KEYS);
        if values[0].is_present() {
            for (kept, value) in self.meta.iter_mut().zip(values) {
                value.json().clone_into(kept);
            }
        }
        values[0].is_present()
    }

    /// A server has answered a request with this method, and not with an error.
    pub fn note_success(&mut self, method: &str) {
        if method == "initialize" {
            self.accepted = self.offered.take().or(self.accepted.take());
        }
        self.meta_accepted = self.has_meta();
    }

    /// Whether a server has accepted the client's `initialize`.
    pub fn has_session(&self) -> bool {
        self.accepted.is_some()
    }

    pub fn has_meta(&self) -> bool {
        !self.meta[0].is_empty()
    }

    /// The method and parameters with which to greet a server that replaces another.
    pub fn replay(&self) -> Option<(&'static str, String)> {
        match &self.accepted {
            Some(params) => Some(("initialize", params.clone())),
            None => self.meta_accepted.then(|| self.probe()),
        }
    }

    /// A request that any server of the client's era answers at once.
    pub fn probe(&self) -> (&'static str, String) {
        if self.accepted.is_some() || !self.has_meta() {
            return ("ping", String::new());
        }
        let mut members = String::new();
        for (key, value) in META_KEYS.iter().zip(&self.meta).filter(|(_, it)| !it.is_empty()) {
            members += &format!(r#","{key}":{value}"#);
        }
        ("server/discover", format!(r#"{{"_meta":{{{}}}}}"#, &members[1..]))
    }
}
