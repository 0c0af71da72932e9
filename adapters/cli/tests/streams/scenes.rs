//! Every scene gives its status, its words and its report.

use serde_json::json;
use unwedge_driver::Limit;
use unwedge_driver::stream::StreamEnding;
use unwedge_tests::provider::{BUSY_LIMIT, PROGRESS_TIMEOUT, TICK, play_each};

use crate::run;

#[test]
fn through_the_command() {
    play_each(|scene, provider| {
        let span = |ticks: u32| format!("{}ms", (TICK * ticks).as_millis());
        let words = format!(
            "--dialect {} --progress-timeout {} --busy-limit {} --deadline {} --cancel-grace 1s -- cat",
            scene.dialect,
            span(PROGRESS_TIMEOUT),
            span(BUSY_LIMIT),
            scene.deadline.map_or("off".into(), span),
        );
        let ran = run(&words.split(' ').collect::<Vec<_>>(), &[], Some(provider));

        let status = match (scene.limit, scene.ending) {
            (Some(_), _) => 124,
            (None, StreamEnding::Completed) => 0,
            (None, _) => 123,
        };
        assert_eq!(ran.status, status, "{}", ran.stderr);
        scene.assert_passed_through(&ran.stdout);
        let health = scene.health().map(|health| health.as_str());
        for (key, value) in [
            ("stream", json!(scene.ending.as_str())),
            ("stream_message", json!(scene.message())),
            ("had_content", json!(scene.had_content)),
            ("provider_health", json!(health)),
        ] {
            assert_eq!(ran.report[key], value, "{key} in {}", ran.report);
        }
        if scene.limit.is_some() {
            assert_eq!(ran.report["limit"], json!(scene.limit.map(Limit::as_str)));
        }
        assert_eq!(provider.probes().len(), usize::from(health.is_some()));
        let said = health.or(scene.message()).or((status == 123).then_some("truncated"));
        assert!(ran.stderr.contains(said.unwrap_or_default()), "{}", ran.stderr);
    });
}

#[test]
fn a_child_that_completes_and_exits_is_as_if_unwrapped() {
    let script = r#"echo meter >&2; echo '{"done":true}'; exit 7"#;
    let ran = run(&["--dialect", "auto", "--", "sh", "-c", script], &[], None);
    assert_eq!((ran.status, &*ran.stderr, &*ran.stdout), (7, "meter\n", &b"{\"done\":true}\n"[..]));
    assert_eq!(ran.report["stream"], "completed");
}

#[test]
fn stderr_on_the_same_file_does_not_reach_the_dialect() {
    let script = r#"printf 'data: [DO'; printf meter >&2; printf 'NE]\n\n'"#;
    let outer = r#"exec "$0" run --dialect openai-chat -- sh -c "$1" 2>&1"#;
    let ran = run(&["--", "sh", "-c", outer, env!("CARGO_BIN_EXE_unwedge"), script], &[], None);
    assert_eq!(ran.status, 0);
}
