//! What a provider sends and when, and what must come of it.
//!
//! Time is in ticks, so that a scene can be played on a real clock or a virtual one.

use std::time::Duration;

use unwedge_driver::stream::{BuiltIn, Conclusion, ProviderHealth, StreamEnding};
use unwedge_driver::{Limit, Policy};

/// The progress timeout of every scene, in ticks.
pub const PROGRESS_TIMEOUT: u32 = 10;
/// The busy limit of every scene. The defaults for streams are in the same ratio.
pub const BUSY_LIMIT: u32 = 60;
/// Well past every limit.
const FOR_EVER: u32 = 400;

const DELTA: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n";
const EMPTY_DELTA: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n";
const KEEP_ALIVE: &str = ": keep-alive\n\n";
const USAGE: &str = "data: {\"choices\":[],\"usage\":{\"total_tokens\":7}}\n\n";
const ARGUMENTS: &str =
    "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"function\":{\"arguments\":\"é\"}}]}}]}\n\n";
const REASONING: &str = "data: {\"choices\":[{\"delta\":{\"reasoning_content\":\"é\"}}]}\n\n";
const ERROR: &str = "data: {\"error\":{\"message\":\"overloaded\"}}\n\n";
const DONE: &str = "data: [DONE]\n\n";

/// One response, and its right result.
#[derive(Clone, Debug)]
pub struct Scene {
    /// What happens in it.
    pub name: &'static str,
    /// How it is to be read.
    pub dialect: BuiltIn,
    /// Each piece of the body, with its tick. With none, not even headers are sent.
    pub cues: Vec<(u32, Vec<u8>)>,
    /// Whether the server closes after the last piece. If not, it holds the connection open.
    pub closes: bool,
    /// How the server answers a probe.
    pub catalogue: Catalogue,
    /// The deadline to watch it under.
    pub deadline: Option<u32>,
    /// How it must end.
    pub ending: StreamEnding,
    /// The tick at which it must end.
    pub ends_at: u32,
    /// The limit that must lapse.
    pub limit: Option<Limit>,
    /// Whether any of the answer arrives.
    pub had_content: bool,
}

/// What a provider says when asked for the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Catalogue {
    /// That it has it.
    Present,
    /// That it does not.
    Absent,
    /// Nothing.
    Frozen,
}

/// The scene with this name.
pub fn scene(name: &str) -> Scene {
    scenes().into_iter().find(|scene| scene.name == name).expect("there is such a scene")
}

/// Every scene.
pub fn scenes() -> Vec<Scene> {
    use StreamEnding::{Completed, Failed, Stalled, Truncated};

    let at_busy_limit = |scene: Scene| scene.ends(Stalled, BUSY_LIMIT).by(Limit::BusyLimit);
    let falls_silent = |name| {
        Scene::new(name).send(0, DELTA).ends(Stalled, PROGRESS_TIMEOUT).by(Limit::ProgressTimeout)
    };
    let (thought, long) = (3 * PROGRESS_TIMEOUT, BUSY_LIMIT + PROGRESS_TIMEOUT);
    vec![
        at_busy_limit(Scene::new("keep_alives").send(0, DELTA).repeat(FOR_EVER, KEEP_ALIVE)),
        at_busy_limit(Scene::new("empty_deltas").send(0, DELTA).repeat(FOR_EVER, EMPTY_DELTA)),
        Scene::new("thinks_and_then_answers")
            .repeat(thought, KEEP_ALIVE)
            .send(thought, DELTA)
            .send(thought, DONE)
            .close()
            .ends(Completed, thought),
        Scene::new("s3_fragments").fragments(long).send(long, DONE).close().ends(Completed, long),
        Scene::new("s4_closes").send(0, DELTA).send(1, DELTA).close().ends(Truncated, 1),
        Scene::new("s5_error").send(0, DELTA).send(1, ERROR).send(1, DONE).close().ends(Failed, 1),
        Scene { had_content: false, ..Scene::new("error_at_once").send(0, ERROR) }.ends(Failed, 0),
        Scene::new("holds_open").send(0, DELTA).send(1, DONE).ends(Completed, 1),
        Scene { had_content: false, ..Scene::new("no_headers") }
            .ends(Stalled, PROGRESS_TIMEOUT)
            .by(Limit::StartupTimeout),
        Scene { deadline: Some(long), ..Scene::new("one_token").repeat(FOR_EVER, DELTA) }
            .ends(Truncated, long)
            .by(Limit::Deadline),
        at_busy_limit(Scene::new("unchanged_usage").send(0, DELTA).repeat(FOR_EVER, USAGE)),
        Scene { catalogue: Catalogue::Frozen, ..falls_silent("s9_frozen") },
        Scene {
            catalogue: Catalogue::Absent,
            dialect: BuiltIn::Auto,
            ..falls_silent("model_gone")
        },
    ]
}

impl Scene {
    /// The policy to watch it under, where a tick is this long.
    pub fn policy(&self, tick: Duration) -> Policy {
        let policy = Policy::builder()
            .progress_timeout(tick * PROGRESS_TIMEOUT)
            .busy_limit(tick * BUSY_LIMIT)
            .deadline(self.deadline.map(|ticks| tick * ticks));
        policy.build().expect("the limits agree")
    }

    /// What a probe must conclude, if the scene calls for one.
    pub fn health(&self) -> Option<ProviderHealth> {
        (self.ending == StreamEnding::Stalled).then_some(match self.catalogue {
            Catalogue::Present => ProviderHealth::RequestStalled,
            Catalogue::Absent => ProviderHealth::ProviderUnhealthy,
            Catalogue::Frozen => ProviderHealth::HealthUnknown,
        })
    }

    /// The provider's message, if it fails.
    pub fn message(&self) -> Option<&'static str> {
        (self.ending == StreamEnding::Failed).then_some("overloaded")
    }

    /// Checks how a watch ended. One that completed has no conclusion to show.
    #[track_caller]
    pub fn assert_ended(&self, conclusion: Option<&Conclusion>) {
        let Some(conclusion) = conclusion else {
            return assert_eq!(StreamEnding::Completed, self.ending, "{}", self.name);
        };
        let Conclusion { ending, verdict, message, had_content, .. } = conclusion;
        assert_eq!(
            (*ending, verdict.limit, message.as_deref(), *had_content),
            (self.ending, self.limit, self.message(), self.had_content),
            "{}",
            self.name
        );
    }

    /// Checks that `received` is the body, unchanged, at least as far as its first piece; and all
    /// of it if it completed.
    #[track_caller]
    pub fn assert_passed_through(&self, received: &[u8]) {
        let body: Vec<u8> = self.cues.iter().flat_map(|(_, piece)| piece).copied().collect();
        let least = match self.ending {
            StreamEnding::Completed => body.len(),
            _ => self.cues.first().map_or(0, |(_, piece)| piece.len()),
        };
        assert!(body.starts_with(received) && received.len() >= least, "{}", self.name);
    }

    pub(super) fn new(name: &'static str) -> Self {
        Self {
            name,
            dialect: BuiltIn::OpenAiChat,
            cues: Vec::new(),
            closes: false,
            catalogue: Catalogue::Present,
            deadline: None,
            ending: StreamEnding::Completed,
            ends_at: 0,
            limit: None,
            had_content: true,
        }
    }

    pub(super) fn send(mut self, tick: u32, piece: impl AsRef<[u8]>) -> Self {
        self.cues.push((tick, piece.as_ref().into()));
        self
    }

    pub(super) fn repeat(self, ticks: u32, piece: impl AsRef<[u8]>) -> Self {
        (0..ticks).fold(self, |scene, tick| scene.send(tick, &piece))
    }

    /// An event a tick, each split one byte later than the last.
    fn fragments(self, ticks: u32) -> Self {
        (0..ticks).fold(self, |scene, tick| {
            let event = [ARGUMENTS, REASONING][tick as usize % 2].as_bytes();
            let (head, tail) = event.split_at(1 + tick as usize % (event.len() - 1));
            scene.send(tick, head).send(tick + 1, tail)
        })
    }

    pub(super) fn close(self) -> Self {
        Self { closes: true, ..self }
    }

    pub(super) fn ends(self, ending: StreamEnding, ends_at: u32) -> Self {
        Self { ending, ends_at, ..self }
    }

    fn by(self, limit: Limit) -> Self {
        Self { limit: Some(limit), ..self }
    }
}
