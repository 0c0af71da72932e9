//! When requests fail, when the server is probed, and what the supervisor is told of it.

use alloc::string::String;
use core::mem;
use core::time::Duration;

use super::limits::Limits;
use super::{BACKLOG, Protocol, Proxy, Stage};
use crate::Input;
use crate::rpc::requests::{Request, Role};
use crate::rpc::{FailedRequest, RequestLimit, compose};
use crate::time::{NEVER, nanos, reached};

/// Requests are held for this many pong timeouts of doubt. A lifeless server is convicted in one.
const HOLD: u64 = 3;

/// Gives the text with which a request is failed.
type Explain<'a> = &'a mut dyn FnMut(&FailedRequest) -> String;

#[derive(Debug)]
pub(super) struct Watch {
    limits: Limits,
    /// The proxy's clock, and the server's own time when that was last advanced.
    now: u64,
    own: u64,
    /// What the server was doing when the supervisor was last told.
    waits_on_client: bool,
    told: Standing,
    news: News,
    has_answered: bool,
    has_been_called: bool,
    last_output: u64,
    probe_outstanding: bool,
    /// For how long it has owed something since its last answer.
    unanswered_for: u64,
    /// Whether the client has given up on a request in that time.
    abandoned: bool,
    /// While its unread input holds the client up: how much it has taken, and when it last took any.
    unread: Option<(u64, u64)>,
    in_doubt_since: Option<u64>,
    holds_until: Option<u64>,
}

/// What the supervisor takes the server to owe, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Nothing,
    Progress(u64),
    Life(u64),
}

/// What the supervisor has yet to hear.
#[derive(Debug, Default)]
struct News {
    ready: bool,
    life: bool,
    refused_handshake: bool,
}

impl Watch {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            now: 0,
            own: 0,
            waits_on_client: false,
            told: Standing::Nothing,
            news: News::default(),
            has_answered: false,
            has_been_called: false,
            last_output: 0,
            probe_outstanding: false,
            unanswered_for: 0,
            abandoned: false,
            unread: None,
            in_doubt_since: None,
            holds_until: None,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn holds(&self) -> bool {
        self.holds_until.is_some()
    }

    pub fn is_unresponsive(&self) -> bool {
        self.probe_outstanding || self.in_doubt_since.is_some()
    }

    pub fn note_output(&mut self) {
        (self.last_output, self.news.life) = (self.now, true);
    }

    pub fn note_refused_handshake(&mut self) {
        self.news.refused_handshake = true;
    }

    pub fn note_request(&mut self, role: Role) {
        self.has_been_called |= role == Role::Call;
    }

    /// The client has cancelled a request whose last progress was at `progress_at`.
    ///
    /// A client whose own timeout is shorter than ours would otherwise hide a wedged server.
    pub fn note_abandoned(&mut self, progress_at: u64) {
        self.abandoned |= progress_at != NEVER;
    }
}

impl Proxy {
    /// Does whatever has fallen due by the server's own time `now`, once its output has been read.
    ///
    /// Call it soon after the client has sent anything, because that starts the clocks of its
    /// requests. `explain` gives the text with which a request is failed.
    pub fn handle_timeout(&mut self, now: Duration, explain: Explain<'_>) {
        self.advance(now);
        if !self.is_watching() {
            return;
        }
        let Watch { limits, now, .. } = self.server.watch;
        let overdue = |request: &Request| Some(limits.due(request)).filter(|it| reached(it.0, now));
        self.fail_requests(|request| Some(overdue(request)?.1), explain);
        if reached(self.doubt_due(), now) {
            self.doubt();
        }
        if self.server.watch.holds_until.take_if(|until| *until <= now).is_some()
            && self.stage == Stage::Serving
        {
            self.release_held();
        }
        if reached(self.probe_due(), now) {
            self.probe();
        }
    }

    /// Obeys [`Command::FailRequests`](crate::Command::FailRequests): the server shows no life.
    pub fn handle_silence(&mut self, now: Duration, explain: Explain<'_>) {
        self.advance(now);
        let Watch { limits, now, .. } = self.server.watch;
        let overdue = |it: &Request| reached(it.progress_at().saturating_add(limits.progress), now);
        if self.is_watching() {
            self.fail_requests(|it| overdue(it).then_some(RequestLimit::ProgressTimeout), explain);
        }
    }

    /// The next thing to tell the supervisor. Take them all after each call that has a time.
    pub fn poll_input(&mut self) -> Option<Input> {
        if mem::take(&mut self.server.watch.news.refused_handshake) {
            return Some(Input::ProtocolError);
        }
        self.server.requests.stamp(self.server.watch.now);
        self.server.watch.waits_on_client = self.waits_on_client();
        let standing = self.standing();
        let watch = &mut self.server.watch;
        match (mem::replace(&mut watch.told, standing), standing) {
            // After its standing, or a slow start would end in a moment of Busy.
            (told, _) if told == standing && mem::take(&mut watch.news.ready) => Some(Input::Ready),
            (told, _) if told == standing => {
                let life = mem::take(&mut watch.news.life) && told != Standing::Nothing;
                life.then_some(Input::Life)
            }
            (_, Standing::Nothing) => Some(Input::Idle),
            // A journal stores a run of these as one record.
            (Standing::Progress(_), Standing::Progress(at)) if at == watch.now => {
                Some(Input::Progress)
            }
            (_, Standing::Progress(at)) => {
                Some(Input::AnswerOwed(Duration::from_nanos(watch.now - at)))
            }
            (_, Standing::Life(_)) => {
                Some(Input::AnswerOverdue(Duration::from_nanos(watch.unanswered_for)))
            }
        }
    }

    /// How much more of the server's own time may pass before [`handle_timeout`](Self::handle_timeout).
    /// Ask once the inputs have been taken.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let watch = &self.server.watch;
        let first = [self.probe_due(), self.doubt_due(), watch.holds_until.unwrap_or(NEVER)];
        let requests = self.server.requests.owed().map(|request| watch.limits.due(request).0);
        let due = requests.chain(first).min().filter(|due| *due != NEVER && self.is_watching())?;
        Some(Duration::from_nanos(due.saturating_sub(watch.now)))
    }

    pub(super) fn advance(&mut self, own: Duration) {
        let watch = &mut self.server.watch;
        let passed = nanos(own).min(NEVER - 1).saturating_sub(watch.own);
        watch.own += passed;
        if !watch.waits_on_client {
            watch.now += passed;
        }
        if watch.told != Standing::Nothing {
            watch.unanswered_for += passed;
        }
        let taken = self.server.to.written();
        let unread = watch.unread.filter(|(before, _)| *before == taken);
        watch.unread =
            (self.server.to.size() >= BACKLOG).then(|| unread.unwrap_or((taken, watch.now)));
        self.server.requests.stamp(watch.now);
    }

    /// The server has answered something, or reported progress.
    pub(super) fn note_answer(&mut self) {
        let watch = &mut self.server.watch;
        if watch.is_unresponsive() {
            self.server.requests.clear_doubt();
        }
        watch.news.ready |= !mem::replace(&mut watch.has_answered, true);
        (watch.probe_outstanding, watch.abandoned, watch.unanswered_for) = (false, false, 0);
        (watch.unread, watch.in_doubt_since, watch.holds_until) = (None, None, None);
        if self.stage == Stage::Serving {
            self.release_held();
        }
    }

    fn is_watching(&self) -> bool {
        matches!(self.stage, Stage::Replaying | Stage::Serving) && !self.waits_on_client()
    }

    fn waits_on_client(&self) -> bool {
        let oldest = self.server.requests.owed().next();
        // One that awaits an answer reads its input. Otherwise that answer could never be read.
        self.server.to.size() < BACKLOG
            && oldest.is_some_and(|oldest| self.server_requests.excuses(oldest.number()))
    }

    fn standing(&self) -> Standing {
        let (requests, watch) = (&self.server.requests, &self.server.watch);
        match watch.in_doubt_since {
            _ if watch.waits_on_client => Standing::Nothing,
            Some(since) if requests.owed().all(|request| request.sent_in_doubt) => {
                Standing::Life(since)
            }
            _ => requests.quiet_since().map_or(Standing::Nothing, Standing::Progress),
        }
    }

    fn fail_requests(
        &mut self,
        limit: impl Fn(&Request) -> Option<RequestLimit>,
        explain: Explain<'_>,
    ) {
        while let Some((request, limit)) = self.server.requests.fail(&limit) {
            let text = explain(&request.failed(limit, self.server.watch.now));
            if request.role == Role::Replay {
                self.refuse(&text);
            } else {
                self.answer(&request.id, request.form, limit.as_str(), &text);
            }
            if request.role == Role::Call {
                let reason = ["unwedge: ", limit.as_str()].concat();
                self.server.to.push(compose::cancel(self.options.protocol, &request.id, &reason));
            } else {
                // A late answer will do for a probe, and any other request could come too early.
                self.server.watch.probe_outstanding = true;
            }
            self.doubt();
        }
    }

    fn doubt(&mut self) {
        let watch = &mut self.server.watch;
        if watch.in_doubt_since.is_none() {
            watch.in_doubt_since = Some(watch.now);
            let until = watch.now.saturating_add(watch.limits.pong.saturating_mul(HOLD));
            let may_be_replaced = self.options.restarts && !watch.limits.observe_only;
            watch.holds_until = may_be_replaced.then_some(until);
        }
        self.probe();
    }

    /// When a server has been unresponsive for a progress timeout, though no request has failed.
    fn doubt_due(&self) -> u64 {
        let watch = &self.server.watch;
        let progress = watch.limits.progress;
        if watch.in_doubt_since.is_some() || progress == NEVER {
            return NEVER;
        }
        let deaf = watch.unread.map_or(NEVER, |(_, since)| since.saturating_add(progress));
        if !watch.abandoned || self.server.requests.owed().next().is_none() {
            return deaf;
        }
        deaf.min(watch.now.saturating_add(progress.saturating_sub(watch.unanswered_for)))
    }

    /// Probes begin one pong timeout before life is needed, and repeat each ping interval.
    fn probe_due(&self) -> u64 {
        let watch = &self.server.watch;
        let Limits { progress, pong, ping_interval, .. } = watch.limits;
        if !self.can_probe() {
            return NEVER;
        }
        if watch.in_doubt_since.is_some() {
            return watch.now;
        }
        if progress == NEVER {
            return NEVER;
        }
        if watch.abandoned && watch.unanswered_for >= ping_interval {
            return watch.now;
        }
        let quiet_since = self.server.requests.quiet_since().unwrap_or(NEVER);
        let from = quiet_since.saturating_add(progress.saturating_sub(pong).max(ping_interval));
        from.max(watch.last_output.saturating_add(ping_interval))
    }

    /// A request that comes before the handshake has been answered can settle a server's era.
    fn can_probe(&self) -> bool {
        let watch = &self.server.watch;
        !watch.probe_outstanding
            && (watch.has_answered || watch.has_been_called)
            && self.server.requests.owed().all(|request| request.role == Role::Call)
    }

    fn probe(&mut self) {
        if !self.can_probe() {
            return;
        }
        let (protocol, id) = (self.options.protocol, self.names.next());
        let (method, params) = match protocol {
            Protocol::Mcp => self.handshake.probe(),
            // A server must refuse a `$/` request that it does not know, and that is an answer.
            Protocol::Lsp => ("$/unwedge/ping", "{}".into()),
        };
        self.server.to.push(compose::request(protocol, &id, method, &params));
        self.server.watch.probe_outstanding = true;
    }
}
