//! What a command leaves running, as a peer of its own.

use crate::harness::*;

fn keeping() -> PolicyBuilder {
    watchful().keep_background_jobs(true)
}

async fn jobs_outlive_the_command_and_its_limits_and_go_with_a_drain<R: Host>() {
    for contain in containments() {
        let (supervisor, tether) = (supervisor::<R>(), Tether::new());
        let script = format!("{tether} fork [ hang ] say started exit 3");
        let peer = supervisor.spawn(contain(command(&script, keeping()))).unwrap();
        let outcome = peer.wait().await;
        assert_eq!((outcome.exit(), outcome.last_step()), (Some(Exit::Code(3)), None));
        assert_eq!((&*outcome.stdout().text(), outcome.leftovers().len()), ("started\n", 1));

        let jobs = peer.take_background_jobs().unwrap();
        assert!(peer.take_background_jobs().is_none());
        drop(peer);
        assert!(within(3 * LIMIT, jobs.wait()).await.is_none());
        assert_eq!(jobs.snapshot().await.unwrap().tree()[0].pid(), outcome.leftovers()[0]);
        assert_eq!(supervisor.peers(), 1);
        supervisor.drain(PATIENCE).await;
        assert_eq!(jobs.outcome().unwrap().cause(), Cause::Cancelled);
        tether.assert_free();
    }
}

async fn their_later_output_comes_through_the_new_handle<R: Host>() {
    let cases = containments().into_iter().flat_map(|contain| [(contain, false), (contain, true)]);
    for (contain, terminal) in cases {
        let folder = tempfile::tempdir().unwrap();
        let script = "(for n in $(seq 600); do test -e go && break; sleep 0.05; done; echo late) & echo early";
        let command = shell(script, keeping()).current_dir(folder.path());
        let command = if terminal { command.terminal(TerminalSize::default()) } else { command };
        let peer = start::<R>(contain(command.stdout(Output::piped().and_capture(100))));
        let jobs = {
            let mut lines = peer.take_stdout().unwrap().bounded_lines(80);
            assert_eq!(lines.next().await.unwrap().text(), "early");
            assert_eq!(lines.next().await, None);
            peer.take_background_jobs().unwrap()
        };
        std::fs::write(folder.path().join("go"), "").unwrap();
        assert_eq!(
            jobs.take_stdout().unwrap().bounded_lines(80).next().await.unwrap().text(),
            "late"
        );
        let outcome = ended(&jobs).await;
        assert_eq!((outcome.cause(), outcome.exit()), (Cause::Exited, Some(Exit::Unknown)));
        assert_eq!(outcome.stdout().text().trim_end(), "late");
    }
}

async fn jobs_that_nobody_takes_go_with_the_last_handle<R: Host>() {
    let (supervisor, tether) = (supervisor::<R>(), Tether::new());
    let command = command(&format!("{tether} fork [ setsid hang ]"), keeping());
    let peer = supervisor.spawn(containments()[1](command)).unwrap();
    assert!(peer.wait().await.success() && !tether.is_free());
    drop(peer);
    until("they are removed", || supervisor.peers() == 0).await;
    tether.assert_free();
}

async fn a_command_that_leaves_nothing_or_is_removed_has_none<R: Host>() {
    for script in ["exit 0", "fork [ hang ] hang"] {
        let tether = Tether::new();
        let peer = start::<R>(command(&format!("{tether} {script}"), keeping()));
        ended(&peer).await;
        assert!(peer.take_background_jobs().is_none());
        tether.assert_free();
    }
}

async fn a_worker_cannot_keep_them<R: Host>() {
    assert!(
        misuse(supervisor::<R>().spawn(controlled("exit 0", keeping()))).contains("plain command")
    );
}

async fn a_stream_that_they_have_closed_is_at_its_end<R: Host>() {
    let command = shell("exec >/dev/null; sleep 50 &", keeping());
    let peer = start::<R>(command.stdout(Output::piped()));
    peer.wait().await;
    let jobs = peer.take_background_jobs().unwrap();
    let mut lines = jobs.take_stdout().unwrap().bounded_lines(80);
    assert_eq!(within(PATIENCE / 2, lines.next()).await, Some(None));
    assert!(jobs.outcome().is_none());
    jobs.stop();
    jobs.wait().await;
}

everywhere!(
    jobs_outlive_the_command_and_its_limits_and_go_with_a_drain,
    their_later_output_comes_through_the_new_handle,
    jobs_that_nobody_takes_go_with_the_last_handle,
    a_command_that_leaves_nothing_or_is_removed_has_none,
    a_worker_cannot_keep_them,
    a_stream_that_they_have_closed_is_at_its_end,
);
