//! `--dialect` and its probe: the child's stdout is a model's stream.

use std::env;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Map, Value, json};
use unwedge_driver::blocking::block_on;
use unwedge_driver::stream::{
    BuiltIn, Conclusion, Diagnosis, Finding, PROBE_TIMEOUT, PendingAnswer, ProviderProbe,
    StreamEnding, Target,
};
use unwedge_driver::{Cause, Command, Event, Outcome};

use crate::status::Failure;

/// Holds the probe's key, in place of the provider's usual variable.
const KEY: &str = "UNWEDGE_PROBE_KEY";
const HEADING: &str = "Model streams";

#[derive(Debug, Args)]
pub struct StreamArgs {
    /// Judge it by its stdout alone, read as a model's stream; the progress timeout is then 300s
    #[arg(long, value_name = "NAME", value_parser = dialects(), help_heading = HEADING)]
    #[arg(conflicts_with_all = ["control", "notify", "watchdog", "progress_file", "ignore_output"])]
    pub dialect: Option<BuiltIn>,
    /// On a stall, ask the provider at this base URL whether it has the model
    #[arg(long, value_name = "BASE", requires_all = ["dialect", "probe_model"])]
    #[arg(help_heading = HEADING)]
    probe_url: Option<String>,
    /// The model to ask about; the key is in UNWEDGE_PROBE_KEY or the provider's usual variable
    #[arg(long, value_name = "NAME", requires = "probe_url", help_heading = HEADING)]
    probe_model: Option<String>,
}

fn dialects() -> impl TypedValueParser<Value = BuiltIn> {
    PossibleValuesParser::new(BuiltIn::ALL.iter().map(|dialect| dialect.as_str()))
        .try_map(|name| name.parse::<BuiltIn>())
}

impl StreamArgs {
    pub fn apply(&self, child: Command) -> Command {
        match self.dialect {
            Some(dialect) => child.dialect(dialect).env_remove(KEY),
            None => child,
        }
    }

    /// The probe that suits a stream in this dialect, if one was asked for.
    #[cfg(feature = "model")]
    fn probe(&self, dialect: Option<BuiltIn>) -> Option<Result<Box<dyn ProviderProbe>, Failure>> {
        use unwedge_probes::{ModelProbe, ModelProbeError};

        let (base, model) = (self.probe_url.as_ref()?, self.probe_model.as_ref()?);
        let probe = match dialect {
            Some(BuiltIn::OpenAiChat | BuiltIn::OpenAiResponses) => ModelProbe::openai(base, model),
            Some(BuiltIn::Anthropic) => ModelProbe::anthropic(base, model),
            Some(BuiltIn::Ollama) => ModelProbe::ollama(base, model),
            // Most providers answer as OpenAI does, but one that we cannot name must not get its key.
            _ => ModelProbe::openai(base, model).map(ModelProbe::without_key),
        };
        let own_key = env::var_os(KEY).is_some();
        Some(match probe {
            Ok(probe) => Ok(Box::new(if own_key { probe.key_variable(KEY) } else { probe })),
            Err(error @ ModelProbeError::EmptyModel) => {
                Err(Failure::ours(format!("--probe-model: {error}")))
            }
            Err(error) => Err(Failure::ours(format!("--probe-url: {error}"))),
        })
    }

    #[cfg(not(feature = "model"))]
    fn probe(&self, _: Option<BuiltIn>) -> Option<Result<Box<dyn ProviderProbe>, Failure>> {
        let lacking = |_| Err(Failure::ours("--probe-url: this build lacks the `model` feature"));
        self.probe_url.as_ref().and(self.probe_model.as_ref()).map(lacking)
    }
}

/// Starts the probe when the stream stalls, and sums up once the child is gone.
pub struct Stream<'a> {
    args: &'a StreamArgs,
    asked: Option<(Target, PendingAnswer)>,
}

impl<'a> Stream<'a> {
    /// Refuses a probe that could never be sent. The URL may hold a key, so it is not repeated.
    pub fn new(args: &'a StreamArgs) -> Result<Self, Failure> {
        args.probe(args.dialect).transpose()?;
        Ok(Self { args, asked: None })
    }

    pub fn event(&mut self, event: &Event) {
        if let Event::Probe { dialect, .. } = event
            && let Some(Ok(probe)) = self.args.probe(*dialect)
        {
            self.asked = Some((probe.target(), probe.ask(PROBE_TIMEOUT)));
        }
    }

    /// Adds our keys to `report`, and gives what there is to say. It waits for the probe.
    pub fn finish(self, outcome: &Outcome, report: &mut Map<String, Value>) -> Vec<String> {
        let Some(conclusion) = outcome.stream() else { return Vec::new() };
        let mut conclusion = conclusion.clone();
        conclusion.message = conclusion.message.map(without_keys);
        let probed = self.asked.map(|(target, answer)| {
            let diagnosis = target.diagnose(&block_on(answer));
            (target, diagnosis)
        });
        let diagnosis = probed.as_ref().map(|(_, diagnosis)| diagnosis);
        let keys = [
            ("stream", json!(conclusion.ending.as_str())),
            ("stream_message", json!(conclusion.message)),
            ("had_content", json!(conclusion.had_content)),
            ("provider_health", json!(diagnosis.map(|found| found.health().as_str()))),
            ("probe", json!(diagnosis.map(|found| found.finding.as_str()))),
            ("probe_error", json!(diagnosis.and_then(|found| found.error.as_ref()))),
        ];
        report.extend(keys.map(|(key, value)| (key.into(), value)));

        let ending = needs_saying(&conclusion).then(|| conclusion.to_string());
        ending.into_iter().chain(probed.map(|(target, found)| explain(&target, &found))).collect()
    }
}

/// A stall, and a cut that we made ourselves, were told as they happened.
fn needs_saying(conclusion: &Conclusion) -> bool {
    match conclusion.ending {
        StreamEnding::Failed => true,
        StreamEnding::Truncated => matches!(conclusion.cause, Cause::Exited | Cause::Completed),
        _ => false,
    }
}

fn explain(target: &Target, diagnosis: &Diagnosis) -> String {
    let model = target.model();
    let evidence = match (diagnosis.finding, &diagnosis.error) {
        (_, Some(error)) => format!("the probe failed: {error}"),
        (Finding::Available, _) => format!("the provider has the model {model:?}"),
        (Finding::Unavailable, _) => format!("the provider does not have the model {model:?}"),
        (Finding::Timeout, _) => format!("the provider did not answer within {PROBE_TIMEOUT:?}"),
        (Finding::Unsupported, _) => "the server has no list of models; check --probe-url".into(),
        _ => format!("the provider does not say whether it has the model {model:?}"),
    };
    format!("{}: {evidence}", diagnosis.health())
}

/// A provider that refuses a key may quote it.
fn without_keys(message: String) -> String {
    // Local servers are given placeholders such as `x`, which would match all over the message.
    const SHORTEST: usize = 8;
    let is_key = |name: &str| name.ends_with("_KEY") || name.ends_with("_TOKEN");
    let keys = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_key));
    keys.filter_map(|(_, key)| key.into_string().ok())
        .filter(|key| key.trim().len() >= SHORTEST)
        .fold(message, |message, key| message.replace(key.trim(), "***"))
}
