//! What the server sends.

use core::time::Duration;

use bytes::Bytes;

use super::{Protocol, Proxy, Stage};
use crate::rpc::compose;
use crate::rpc::framing::Piece;
use crate::rpc::id::Id;
use crate::rpc::message::{self, Fate, Message, NotJson};
use crate::rpc::requests::Role;
use crate::rpc::server_requests::ServerRequest;
use crate::rpc::skim::Envelope;
use crate::stream::json::Raw;

impl Proxy {
    /// Takes bytes from the server's stdout, at its own time `now`.
    pub fn handle_server_bytes(&mut self, now: Duration, mut bytes: &[u8]) {
        self.advance(now);
        self.server.watch.note_output();
        while let Some(piece) = self.server.from.next(&mut bytes) {
            self.server_piece(piece);
        }
    }

    /// The server's stdout has closed. This may be said more than once.
    pub fn handle_server_end(&mut self) {
        self.handle_leaving();
        match self.server.from.finish() {
            // After part of a frame, the client could not find our answers.
            Some(Piece::Stray(_)) if !self.server.requests.is_empty() => {}
            Some(piece) => self.server_piece(piece),
            None => {}
        }
    }

    fn server_piece(&mut self, piece: Piece) {
        match piece {
            Piece::Message { bytes, body } => self.server_frame(bytes, body),
            Piece::Stray(bytes) => self.to_client.push(bytes),
            Piece::Part { bytes, first, last, envelope } => {
                if first {
                    let is_late =
                        |id| self.server.requests.has_failed(id) || self.names.is_ours(id);
                    self.server.drops_parts = envelope.answers().is_some_and(is_late);
                }
                if !self.server.drops_parts {
                    self.to_client.push_part(bytes, last);
                }
                if last {
                    self.skimmed(envelope);
                }
            }
        }
    }

    fn server_frame(&mut self, bytes: Bytes, body: usize) {
        let protocol = self.options.protocol;
        let judge = |text: &str, message: Message<'_>, _| self.server_message(text, message);
        let kept = message::filter(protocol, &bytes, body, judge).unwrap_or_else(|NotJson| {
            matches!(self.skimmed(Envelope::of(&bytes[body..])), Fate::Pass).then_some(bytes)
        });
        if let Some(bytes) = kept {
            self.to_client.push(bytes);
        }
    }

    fn skimmed(&mut self, envelope: Envelope) -> Fate {
        if let Some(id) = envelope.answers() {
            return self.server_answer(id, envelope.has_error);
        }
        if let Envelope { id: Some(id), method: Some(method), .. } = envelope {
            self.server_request(id, None, &method);
        }
        Fate::Pass
    }

    fn server_message(&mut self, text: &str, message: Message<'_>) -> Fate {
        match message {
            Message::Response { id, failed } => {
                Id::new(id).map_or(Fate::Pass, |id| self.server_answer(&id, failed))
            }
            Message::Request { id: raw, method, .. } => {
                let Some(id) = Id::new(raw) else { return Fate::Pass };
                let alias = self.server_requests.is_orphaned(&id).then(|| self.names.next());
                let changed = alias.as_ref().map(|alias| message::with_id(text, raw, alias));
                self.server_request(id, alias, &method);
                changed.map_or(Fate::Pass, Fate::Replace)
            }
            Message::Notification { method, params } => self.server_notice(text, &method, params),
            Message::Other => Fate::Pass,
        }
    }

    fn server_answer(&mut self, id: &Id, failed: bool) -> Fate {
        let request = self.server.requests.remove(id);
        let is_late = request.is_none() && self.server.requests.take_failed(id);
        let is_ours = self.names.is_ours(id);
        // A server is sent no probe until it has answered the replay.
        if is_ours && self.stage == Stage::Replaying {
            // Without `initialize` there is no session to refuse, and discovery is optional.
            if failed && self.handshake.has_session() {
                self.handle_leaving();
                self.refuse("unwedge: the server was restarted, and refused the handshake.");
                self.server.watch.note_refused_handshake();
                return Fate::Swallow;
            }
            if self.handshake.initialized && !failed {
                self.server.to.push(compose::initialized());
            }
            (self.stage, self.refusal) = (Stage::Serving, None);
        }
        if let Some(request) = request.filter(|request| request.role != Role::Replay)
            && !failed
            && self.options.protocol == Protocol::Mcp
        {
            self.handshake.note_success(&request.method);
        }
        self.note_answer();
        if is_ours || is_late { Fate::Swallow } else { Fate::Pass }
    }

    fn server_request(&mut self, id: Id, alias: Option<Id>, method: &str) {
        let requests = &self.server.requests;
        let excuses_up_to = match requests.owed().next() {
            _ if method == "ping" => 0,
            // It asks on behalf of one of these. A client that gives that up may never answer.
            Some(_) => requests.latest(),
            None => u64::MAX,
        };
        self.server_requests.add(ServerRequest { id, alias, excuses_up_to });
    }

    fn server_notice(&mut self, text: &str, method: &str, params: Raw<'_>) -> Fate {
        let protocol = self.options.protocol;
        if let Some((token, count)) = message::progress(protocol, method, params) {
            // MCP demands a count. In LSP, a partial result or a report needs none.
            if (count.is_some() || protocol == Protocol::Lsp)
                && self.server.requests.report(&token, count, self.server.watch.now())
            {
                self.note_answer();
            }
            if self.names.is_ours(&token) {
                return Fate::Swallow;
            }
        } else if let Some(raw) = message::cancelled(protocol, method, params)
            && let Some(alias) = Id::new(raw).and_then(|id| self.server_requests.cancel(&id))
        {
            return Fate::Replace(message::with_id(text, raw, &alias));
        }
        Fate::Pass
    }
}
