//! What counts as a plain command's progress. The busy limit tells progress from mere life.

use crate::harness::*;

/// Ticks for longer than the busy limit.
fn ticking() -> Command {
    command("tick 0.05 24", strict())
}

fn strict() -> PolicyBuilder {
    watchful().busy_limit(LIMIT * 2)
}

async fn ignored_lines_are_kept_but_are_only_life<R: Host>() {
    let ignored = command("tick 0.05 1000", strict()).ignore_output(|line| line == b"tick");
    let counted = ticking().ignore_output(|line| line == b"tock");
    let (ignored, counted) = zip(run::<R>(ignored), run::<R>(counted)).await;
    assert_eq!(ignored.verdict().limit, Some(Limit::BusyLimit));
    assert!(ignored.stdout().text().starts_with("tick\n"));
    assert!(counted.success());
}

async fn a_predicate_that_panics_harms_nobody<R: Host>() {
    let supervisor = supervisor::<R>();
    let bystander = Bystander::join(&supervisor).await;
    let peer = supervisor.spawn(ticking().ignore_output(|_| panic!("on purpose"))).unwrap();
    assert_eq!(ended(&peer).await.stdout().text(), "tick\n".repeat(24));
    bystander.assert_unharmed().await;
}

async fn a_file_is_progress_for_as_long_as_it_changes<R: Host>() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log");
    let script = format!("grow {} 0.05 20 hang", file.display());
    let outcome = run::<R>(command(&script, strict()).progress_file(&file)).await;
    assert_eq!((outcome.cause(), file.metadata().unwrap().len()), (Cause::Stuck, 20));
}

everywhere!(
    ignored_lines_are_kept_but_are_only_life,
    a_predicate_that_panics_harms_nobody,
    a_file_is_progress_for_as_long_as_it_changes,
);
