//! From a [`Command`] to a peer in the loop.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use unwedge_core::output::{Filter, Meaningless};
use unwedge_core::{Limit, PeerKind, Policy};

use super::alive::Prober;
use super::hook::Hook;
use super::notifications::{self, Manager, Notifications};
use super::progress_file::ProgressFile;
use super::prompts::Prompts;
use super::rpc_server::RpcServer;
use super::running::Running;
use super::stdio::file::OutputFile;
use super::stdio::reader::OutputReader;
use super::stdio::{Route, Supply};
use super::tree_guard::TreeGuard;
use crate::engine::{Kind, Session, Shared, SlotGuard, Source};
use crate::handle::{Capture, Keyboard, Link, Mailbox, Protocol, StdinWriter};
use crate::peers::control::native::{Native, RemoteRole};
use crate::process::Spawned;
use crate::sys::{Ends, Pipe, Setting, Spec, Standard, Wiring};
use crate::{Command, Error, Output, Peer, Stdin};

pub(crate) fn spawn(
    shared: &Arc<Shared>,
    mut command: Command,
    protocol: Option<Box<dyn Protocol>>,
) -> Result<Peer, Error> {
    let kind = command.kind()?;
    if command.terminal.is_some() {
        command.stderr = Some(Output::with_stdout());
    }
    if command.rpc.is_some() {
        (command.stdin, command.stdout) = (Stdin::piped(), Some(Output::discard()));
    }
    if !shared.os.has_threads() {
        command.do_without_threads()?;
    }
    let policy = command.settled_policy();
    let manager =
        command.stands_in.then(|| Manager::inherited(&policy, kind, command.restarts)).flatten();
    command.fit_launch_to(&policy, kind, manager.is_some());
    let guard = shared.reserve(false)?;
    let output_files = command.output_files(&policy, kind);

    let [stdout_filter, stderr_filter] = command.filters();
    let (stdout_wiring, stdout) = prepare(Standard::Stdout, command.stdout, stdout_filter, &guard);
    let (stderr_wiring, stderr) = prepare(Standard::Stderr, command.stderr, stderr_filter, &guard);
    let writers = [&stdout, &stderr].into_iter().filter_map(OutputReader::writer);
    command.launch.threads.extend(writers.filter_map(|writer| writer.thread()));
    let (stdin_wiring, input) = match command.stdin.0 {
        Supply::Unset if command.terminal.is_some() => (Wiring::Pipe, None),
        Supply::Unset | Supply::Null => (Wiring::Null, None),
        Supply::Inherit => (Wiring::Inherit, None),
        Supply::Piped => (Wiring::Pipe, None),
        Supply::Bytes(bytes) => (Wiring::Pipe, Some(bytes)),
        Supply::File(file) => (Wiring::Given(file.try_clone()?), None),
    };
    let progress_timeout = policy.limit(Limit::ProgressTimeout, kind);
    let paths = Some(command.progress_files).filter(|paths| !paths.is_empty());
    let file = paths.map(|paths| Box::new(ProgressFile::new(paths, progress_timeout)));
    let watched = command.watched.iter().map(|&pid| shared.os.find_process(pid));
    let watched = watched.collect::<Result<_, _>>()?;
    let (terminate, child_first) = (command.launch.terminate, command.launch.child_first);
    let program =
        Path::new(&command.launch.program).file_name().filter(|_| shared.journal.is_some());
    let program = program.map(|name| name.to_string_lossy().into());

    let stdio = [stdin_wiring, stdout_wiring, stderr_wiring];
    let notify = command.notify || manager.is_some();
    let Command { launch, terminal, control, .. } = command;
    let spec = Spec { launch, stdio, terminal, control, notify };
    let Spawned { process, ends: Ends { mut stdio, channel, notify } } = shared.os.spawn(spec)?;

    // From here on, an error drops the tree, which kills it.
    let tree = TreeGuard::new(process);
    let mut rpc_pipes = [None, None];
    if command.rpc.is_some() {
        rpc_pipes[0] = attach(stdio[0].take(), &guard, Source::Stdin)?;
        rpc_pipes[1] = attach(stdio[1].take(), &guard, Source::Stdout)?;
    }
    let (mut child, mut mailbox) = connect(&guard, tree, [stdout, stderr], stdio, input)?;
    if let Some(channel) = attach(channel, &guard, Source::Channel)? {
        let protocol = match protocol {
            Some(mut protocol) => {
                protocol.attach(guard.registration(Source::Outgoing).waker);
                protocol
            }
            None => Native::boxed(RemoteRole::Worker, shared.max_frame)?,
        };
        mailbox.link = Some(Box::new(Link::new(channel, protocol).into()));
    }
    if let (Some(_), Some(mut stdin)) = (terminal, mailbox.stdin()) {
        stdin.keyboard = Some(Keyboard::new(guard.registration(Source::Stdin).waker));
        let path = stdin.terminal().and_then(|terminal| terminal.path());
        child.prompts = Some(Box::new(Prompts::new(path, shared.os.now())));
    }
    mailbox.state().wants_messages = !command.stands_in;
    child.notify = attach(notify, &guard, Source::Notify)?
        .map(|socket| Box::new(Notifications { socket, judged: command.notify, manager }));
    child.prober = command.alive.map(|ask| Box::new(Prober::new(ask)));
    child.output_files = output_files;
    child.progress_file = file;
    (child.examination.watched, child.examination.is_alone) = (watched, command.stands_in);
    (child.stands_in, child.program) = (command.stands_in, program);
    child.hook = command.hook.map(|launch| Box::new(Hook::new(*launch)));
    (child.terminate, child.child_first, child.dump) =
        (terminate, child_first, command.dump_signal);
    let child: Box<dyn Kind> = match command.rpc {
        Some(link) => RpcServer::start(child, link, rpc_pipes, &policy, &guard),
        None => child,
    };
    Session::start(guard, policy, kind, mailbox, child)
}

/// Gives a child's tree and standard streams their registrations.
pub(super) fn connect(
    guard: &SlotGuard,
    mut tree: TreeGuard,
    mut readers: [OutputReader; 2],
    [stdin, stdout, stderr]: [Option<Box<dyn Pipe>>; 3],
    input: Option<bytes::Bytes>,
) -> Result<(Box<Running>, Mailbox), Error> {
    tree.process().attach(&guard.registration(Source::Process))?;
    readers[0].connect(attach(stdout, guard, Source::Stdout)?, tree.process())?;
    readers[1].connect(attach(stderr, guard, Source::Stderr)?, tree.process())?;
    let stdin = attach(stdin, guard, Source::Stdin)?.map(|pipe| StdinWriter::new(pipe, input));
    let mut mailbox = guard.mailbox();
    mailbox.is_child = true;
    readers.iter().for_each(|reader| reader.open_queue(&mailbox));
    (mailbox.pid, mailbox.stdin) =
        (Some(tree.process().pid()), stdin.map(|it| Box::new(it.into())));
    Ok((Box::new(Running::new(tree, readers)), mailbox))
}

fn attach(
    mut pipe: Option<Box<dyn Pipe>>,
    guard: &SlotGuard,
    source: Source,
) -> Result<Option<Box<dyn Pipe>>, Error> {
    if let Some(pipe) = &mut pipe {
        pipe.attach(&guard.registration(source))?;
    }
    Ok(pipe)
}

pub(super) fn prepare(
    which: Standard,
    output: Option<Output>,
    filter: Option<Box<dyn Filter>>,
    guard: &SlotGuard,
) -> (Wiring, OutputReader) {
    let Output { route, ends, on_close, capture } = output.unwrap_or_default();
    let wiring = match (&route, ends) {
        (Route::Inherit | Route::File, _) => Wiring::Inherit,
        (Route::Stdout, _) => Wiring::ItsStdout,
        (_, Some((ours, theirs))) => Wiring::Ends(ours, theirs),
        (_, None) => Wiring::Pipe,
    };
    let source = if which == Standard::Stdout { Source::Stdout } else { Source::Stderr };
    let mut reader = OutputReader::new(which, route, filter, &guard.registration(source));
    reader.on_close = on_close.map(|action| Box::new((action, None)));
    reader.capture = capture.map(|limit| Box::new(Capture::new(limit)));
    (wiring, reader)
}

impl Command {
    /// Its policy, with room on the ladder for a dump that was asked for.
    fn settled_policy(&self) -> Policy {
        static DEFAULT: LazyLock<Policy> = LazyLock::new(Policy::default);
        let policy = match &self.policy {
            Some(policy) => policy.clone(),
            None if self.notify => {
                Policy::builder().service().build().expect("the defaults suit a service")
            }
            None => DEFAULT.clone(),
        };
        let policy = if self.rpc.is_some() { policy.for_rpc_server() } else { policy };
        policy.with_room_for_dump(self.dump_signal.is_some(), self.hook.is_some())
    }

    fn fit_launch_to(&mut self, policy: &Policy, kind: PeerKind, managed: bool) {
        let launch = &mut self.launch;
        launch.keep_leftovers = policy.keeps_leftovers();
        launch.orphan_grace = policy.limit(Limit::Grace, kind).unwrap_or_default();
        if self.terminal.is_some()
            && (launch.keep_leftovers || policy.for_background_jobs().is_some())
        {
            // The exit of a session's leader hangs up its foreground group, and `cmd &` is in that.
            Setting::IgnoreHangUp.add_to(&mut launch.settings);
        }
        if let Some(hook) = &mut self.hook {
            hook.keeper = hook.keeper.take().or_else(|| launch.keeper.clone());
            (hook.orphan_grace, hook.is_helper) = (launch.orphan_grace, true);
        }
        if self.notify {
            let inherited = notifications::inherited_watchdog().filter(|_| managed);
            let period = policy.limit(Limit::Watchdog, kind).or(inherited);
            let micros = period.map(|period| period.as_micros().max(1).to_string().into());
            // Without an id, any process of the tree may send heartbeats.
            launch.env.extend([("WATCHDOG_USEC".into(), micros), ("WATCHDOG_PID".into(), None)]);
        }
        if self.stands_in {
            let ids = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"].into_iter();
            launch.own_pid.extend(ids.filter(|id| notifications::names_us(id)).map(Into::into));
        }
        if !launch.own_pid.is_empty() {
            // This names us too, and a client does without it.
            launch.env.push(("LISTEN_PIDFDID".into(), None));
        }
    }

    fn output_files(&self, policy: &Policy, kind: PeerKind) -> Vec<OutputFile> {
        // The output of a peer that is pinged is also the life that it needs within the pong timeout.
        let pinged = self.control || self.alive.is_some() || self.rpc.is_some();
        let limit = if pinged { Limit::PongTimeout } else { Limit::ProgressTimeout };
        let outputs = [(Standard::Stdout, &self.stdout), (Standard::Stderr, &self.stderr)];
        (outputs.into_iter())
            .filter(|(_, output)| matches!(output, Some(Output { route: Route::File, .. })))
            .map(|(which, _)| OutputFile::new(which, policy.limit(limit, kind)))
            .collect()
    }

    fn filters(&mut self) -> [Option<Box<dyn Filter>>; 2] {
        if let Some(stream) = self.stream_filter.take() {
            return [Some(stream), Some(Box::new(Meaningless))];
        }
        [self.lines.filter(), self.lines.filter()]
    }
}
