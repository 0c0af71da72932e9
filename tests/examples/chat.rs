//! Streams a chat completion through reqwest, and says how it ended.
//!
//!     cargo run -p unwedge-tests --example chat -- http://127.0.0.1:8080 MODEL PROMPT [SECONDS]
//!
//! `SECONDS` is the progress timeout. The body goes to stdout as it arrived.

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use unwedge_probes::ModelProbe;
use unwedge_tokio::Policy;
use unwedge_tokio::stream::{self, BuiltIn, StreamError};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    tokio::runtime::Runtime::new()?.block_on(chat())
}

async fn chat() -> Result<ExitCode, Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [base, model, prompt, rest @ ..] = args.as_slice() else {
        return Err("usage: chat BASE_URL MODEL PROMPT [SECONDS]".into());
    };
    let seconds = rest.first().map_or(Ok(300), |seconds| seconds.parse())?;
    let policy = Policy::builder().progress_timeout(Duration::from_secs(seconds)).build()?;

    let question = serde_json::json!({
        "model": model,
        "messages": [{ "role": "user", "content": prompt }],
        "stream": true,
        "temperature": 0,
        "max_tokens": 400,
    });
    let request = reqwest::Client::new()
        .post(format!("{base}/v1/chat/completions"))
        .header("content-type", "application/json")
        .body(question.to_string());

    let watch = stream::watch(&policy, BuiltIn::OpenAiChat).probe(ModelProbe::openai(base, model)?);
    let mut body = match watch.send(request.send(), reqwest::Response::bytes_stream).await {
        Ok(body) => body,
        Err(error) => return Ok(explain(error).await),
    };
    loop {
        match body.chunk().await {
            Ok(Some(bytes)) => std::io::stdout().write_all(&bytes)?,
            Ok(None) => break,
            Err(error) => return Ok(explain(error).await),
        }
    }
    eprintln!("the stream completed");
    Ok(ExitCode::SUCCESS)
}

async fn explain(mut error: StreamError) -> ExitCode {
    eprintln!("{error}");
    if let Some(source) = error.source() {
        eprintln!("because: {source}");
    }
    // The connection is already closed. A gateway could fail over now, and log this later.
    if let Some(diagnosis) = error.diagnosis().await {
        eprintln!("{} (the probe found: {})", diagnosis.health(), diagnosis.finding);
    }
    ExitCode::FAILURE
}
