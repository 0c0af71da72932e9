//! What the client sends.

use alloc::format;
use alloc::string::String;

use bytes::Bytes;

use super::held::HeldMessage;
use super::{Protocol, Proxy, Stage};
use crate::rpc::compose::FailureForm;
use crate::rpc::framing::Piece;
use crate::rpc::id::Id;
use crate::rpc::message::{self, Fate, Message, NotJson};
use crate::rpc::requests::{Request, Role, shorten};
use crate::rpc::server_requests::Addressee;
use crate::rpc::skim::Envelope;
use crate::stream::json::Raw;

/// The requests that do a server's own work, which it may report on if it is given a token.
const REPORTABLE: [&str; 3] = ["tools/call", "resources/read", "prompts/get"];

impl Proxy {
    /// Takes bytes from the client.
    pub fn handle_client_bytes(&mut self, mut bytes: &[u8]) {
        loop {
            let holds = self.holds();
            let Some(piece) = self.from_client.next(&mut bytes) else { return };
            self.client_piece(piece, holds);
        }
    }

    /// The client will send no more.
    pub fn handle_client_end(&mut self) {
        let holds = self.holds();
        if let Some(piece) = self.from_client.finish() {
            self.client_piece(piece, holds);
        }
    }

    pub(super) fn release_held(&mut self) {
        while let Some(HeldMessage { bytes, body, .. }) = self.held.pop() {
            self.send(bytes, body);
        }
    }

    pub(super) fn refuse_held(&mut self, why: &str) {
        while let Some(HeldMessage { bytes, body, .. }) = self.held.pop() {
            self.refuse_message(&bytes, body, why);
        }
    }

    fn client_piece(&mut self, piece: Piece, holds: bool) {
        let (bytes, body) = match piece {
            Piece::Message { bytes, body } => (bytes, Some(body)),
            Piece::Stray(bytes) => (bytes, None),
            Piece::Part { bytes, first, last, envelope } => {
                return self.client_part(bytes, (first, last), envelope);
            }
        };
        if !holds {
            return self.send(bytes, body);
        }
        self.hold(bytes, body);
        if let Some(why) = self.refusal.clone() {
            self.refuse_held(&why);
        }
    }

    fn hold(&mut self, bytes: Bytes, body: Option<usize>) {
        let protocol = self.options.protocol;
        let text = body.and_then(|body| str::from_utf8(&bytes[body..]).ok());
        let id = match text.and_then(Message::parse) {
            Some(Message::Request { id, .. }) => Id::new(id),
            // The server may need these in order to go on.
            Some(Message::Response { .. }) => return self.send(bytes, body),
            Some(Message::Notification { method, params }) => {
                match message::cancelled(protocol, &method, params).and_then(Id::new) {
                    Some(id) if self.server.requests.find(&id).is_some() => {
                        return self.send(bytes, body);
                    }
                    Some(id) if self.held.cancel(&id) => {
                        if protocol == Protocol::Lsp {
                            self.answer(&id, FailureForm::Cancelled, "not_sent", "cancelled");
                        }
                        return;
                    }
                    // It has had its answer.
                    Some(_) if !self.held.has_any_without_id() => return,
                    _ => None,
                }
            }
            _ => None,
        };
        self.held.push(HeldMessage { bytes, body, id });
    }

    fn send(&mut self, bytes: Bytes, body: Option<usize>) {
        let protocol = self.options.protocol;
        let judge = |text: &str, message: Message<'_>, alone| self.judge(text, message, alone);
        let kept = match body.map(|body| (body, message::filter(protocol, &bytes, body, judge))) {
            Some((_, Ok(kept))) => kept,
            Some((body, Err(NotJson))) => match Envelope::of(&bytes[body..]) {
                // The server may accept it or not, so its silence proves nothing.
                Envelope { id: Some(id), method: Some(method), .. } => {
                    let mut request = self.request(id, &method);
                    request.role = Role::Untimed;
                    self.follow(request);
                    Some(bytes)
                }
                envelope => (!self.is_for_nobody(&envelope)).then_some(bytes),
            },
            None => Some(bytes),
        };
        if let Some(bytes) = kept.filter(|_| self.stage != Stage::Absent) {
            self.server.to.push(bytes);
        }
    }

    /// Takes note of a message that could not be read in full, if it is an answer.
    fn is_for_nobody(&mut self, envelope: &Envelope) -> bool {
        let addressee = envelope.answers().map(|id| self.server_requests.answer(id));
        matches!(addressee, Some(Addressee::Nobody))
    }

    fn refuse_message(&mut self, bytes: &Bytes, body: Option<usize>, why: &str) {
        let Some(body) = body else { return };
        let text = format!("{why}\nThis request was not sent to any server.");
        let read = message::filter(self.options.protocol, bytes, body, |json, message, alone| {
            let Message::Request { id, method, params } = message else {
                return self.judge(json, message, alone);
            };
            if let Some(id) = Id::new(id) {
                let [meta, task] = params.members(["_meta", "task"]);
                let typed = self.handshake.note_meta(meta);
                self.answer(&id, self.form(&method, task.is_present(), typed), "not_sent", &text);
            }
            Fate::Swallow
        });
        if read.is_err()
            && let Envelope { id: Some(id), method: Some(method), .. } =
                Envelope::of(&bytes[body..])
        {
            let request = self.request(id, &method);
            self.answer(&request.id, request.form, "not_sent", &text);
        }
    }

    fn judge(&mut self, text: &str, message: Message<'_>, alone: bool) -> Fate {
        let protocol = self.options.protocol;
        match message {
            Message::Request { id, method, params } => {
                let changed = Id::new(id)
                    .and_then(|id| self.client_request(id, &method, params, alone.then_some(text)));
                return changed.map_or(Fate::Pass, Fate::Replace);
            }
            Message::Notification { method, params } => {
                self.handshake.initialized |= method == "notifications/initialized";
                if let Some(id) = message::cancelled(protocol, &method, params).and_then(Id::new) {
                    self.client_cancel(&id);
                }
            }
            Message::Response { id: raw, .. } => {
                match Id::new(raw).map(|id| self.server_requests.answer(&id)) {
                    Some(Addressee::Nobody) => return Fate::Swallow,
                    Some(Addressee::ServerAs(id)) => {
                        return Fate::Replace(message::with_id(text, raw, &id));
                    }
                    Some(Addressee::Server) | None => {}
                }
            }
            Message::Other => {}
        }
        Fate::Pass
    }

    /// Follows a request. If its `text` is given, that may be returned with a token added.
    fn client_request(
        &mut self,
        id: Id,
        method: &str,
        params: Raw<'_>,
        text: Option<&str>,
    ) -> Option<String> {
        if !self.server.requests.has_room() {
            return None;
        }
        let (mut request, mut changed) = (self.request(id, method), None);
        if self.options.protocol == Protocol::Lsp {
            request.tokens = params.members(["workDoneToken", "partialResultToken"]).map(Id::new);
        } else {
            let [meta, name, task] = params.members(["_meta", "name", "task"]);
            let typed = self.handshake.note_meta(meta);
            if method == "initialize" {
                self.handshake.offer(params);
                // A client falls back to this when a server of the old era ignores its discovery.
                self.server.requests.stop_timing("server/discover");
            }
            request.form = self.form(method, task.is_present(), typed);
            request.name = Some(shorten(&name.text())).filter(|name| !name.is_empty());
            request.tokens[0] = Id::new(meta.members(["progressToken"])[0]);
            if request.tokens[0].is_none() && REPORTABLE.contains(&method) {
                let token = self.names.next();
                changed = text.and_then(|text| message::with_token(text, params, meta, &token));
                request.tokens[0] = Some(token);
            }
        }
        self.follow(request);
        changed
    }

    fn follow(&mut self, request: Request) {
        self.server.watch.note_request(request.role);
        self.server.requests.add(request);
    }

    fn client_cancel(&mut self, id: &Id) {
        let Some(request) = self.server.requests.find(id) else { return };
        if request.is_owed() {
            self.server.watch.note_abandoned(request.progress_at());
        }
        match self.options.protocol {
            Protocol::Mcp => drop(self.server.requests.remove(id)),
            // It must still be answered.
            Protocol::Lsp => (request.role, request.form) = (Role::Untimed, FailureForm::Cancelled),
        }
    }

    fn client_part(&mut self, bytes: Bytes, (first, last): (bool, bool), envelope: Envelope) {
        if first {
            self.drops_client_parts = self.stage != Stage::Serving;
            if !self.drops_client_parts {
                self.release_held();
            }
        }
        if !self.drops_client_parts {
            self.server.to.push_part(bytes, last);
        }
        match envelope {
            _ if !last => {}
            Envelope { id: Some(id), method: Some(method), .. } => {
                let request = self.request(id, &method);
                if self.drops_client_parts {
                    let text = "unwedge: there was no server to take all of this request, \
                                and it was too long to hold for the next one";
                    self.answer(&request.id, request.form, "not_sent", text);
                } else {
                    self.follow(request);
                }
            }
            _ => _ = self.is_for_nobody(&envelope),
        }
    }

    fn request(&self, id: Id, method: &str) -> Request {
        let role = match (self.options.protocol, method) {
            (_, "initialize") | (Protocol::Mcp, "server/discover") => Role::Handshake,
            (Protocol::Mcp, "ping" | "subscriptions/listen" | "tasks/result") => Role::Untimed,
            _ => Role::Call,
        };
        let form = self.form(method, false, self.handshake.has_meta());
        let mut request = Request::new(id, method, role, form);
        request.sent_in_doubt = self.server.watch.is_unresponsive();
        request
    }

    fn form(&self, method: &str, is_task: bool, typed: bool) -> FailureForm {
        // A call that asks for a task expects the task, and not a tool's result.
        if self.options.protocol == Protocol::Mcp && method == "tools/call" && !is_task {
            FailureForm::ToolResult { typed }
        } else {
            FailureForm::Error
        }
    }
}
