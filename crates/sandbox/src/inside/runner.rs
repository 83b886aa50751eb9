//! The runner: starts each command, reports its exit, and asks every process to end when Tiller hangs up.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::environment::Environment;
use super::guard::Guard;
use super::{Process, Setup, tree};
use crate::error::Doing;
use crate::plan::Plan;
use crate::wire::{self, Ended, GRACE, Inbox, Listeners, Reach, Reply, Request};
use crate::{Blocked, CommandId, Exit, platform};

/// Linux refuses a single argument of 128 KiB.
const LONGEST_ARGUMENT: usize = 100 << 10;
/// How often the limits are checked while anything runs.
const PATROL: Duration = Duration::from_millis(250);

struct Runner<'a> {
    plan: &'a Plan,
    replies: &'a UnixStream,
    /// The program that runs a script, and its first arguments.
    shell: Vec<OsString>,
    environment: Environment,
    guard: Guard,
    /// The commands that still have a process.
    groups: HashMap<CommandId, Group>,
    /// When the limits are next checked. `None` while nothing runs.
    patrol: Option<Instant>,
    /// Restored paths that wait for a command to be reported with.
    restored: Vec<PathBuf>,
    /// The socket and the variables of the next command, if it is piped.
    pipe: Option<Pipe>,
}

struct Pipe {
    socket: Option<OwnedFd>,
    env: Vec<(OsString, OsString)>,
}

struct Group {
    shell: Pid,
    job: bool,
    reported: bool,
    limit: Option<Blocked>,
    /// Its processes when it was asked to end. They may be orphans by the time of the kill.
    doomed: HashSet<Pid>,
}

pub fn serve(
    plan: &Plan,
    setup: Setup,
    rejected: File,
    requests: UnixStream,
    replies: &UnixStream,
) -> io::Result<()> {
    let mut runner = Runner {
        plan,
        replies,
        shell: setup.launcher.into_iter().chain([find_bash().into()]).collect(),
        environment: Environment::new(plan, &setup.ready),
        guard: Guard::new(setup.unguarded, rejected),
        groups: HashMap::new(),
        patrol: None,
        restored: Vec::new(),
        pipe: None,
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut exits = signal(SignalKind::child())?;
        let mut inbox = Inbox::new(requests)?;
        let (sender, mut requests) = mpsc::unbounded_channel();
        tokio::spawn(
            async move { while inbox.next().await.is_ok_and(|request| sender.send(request).is_ok()) {} },
        );
        wire::send(replies, &Reply::Ready(Ok(setup.ready)), None)?;
        loop {
            let patrol = tokio::time::sleep_until(runner.patrol.unwrap_or_else(Instant::now));
            tokio::select! {
                request = requests.recv() => match request {
                    Some((request, file)) => runner.obey(request, file),
                    None => break,
                },
                _ = exits.recv() => runner.reap(),
                () = patrol, if runner.patrol.is_some() => runner.enforce_limits(),
            }
        }
        for signal in [Signal::TERM, Signal::KILL] {
            let all_gone = async {
                runner.signal_all(signal);
                while runner.patrol.is_some() && exits.recv().await.is_some() {
                    runner.reap();
                }
            };
            // The keeper deals with whatever outlasts this.
            let _ = tokio::time::timeout(GRACE, all_gone).await;
        }
        Ok(())
    })
}

impl Runner<'_> {
    fn reply(&self, reply: &Reply, file: Option<OwnedFd>) {
        // If Tiller is gone, the end of its requests says so next.
        let _ = wire::send(self.replies, reply, file.as_ref().map(AsFd::as_fd));
    }

    fn obey(&mut self, request: Request, file: Option<OwnedFd>) {
        match request {
            Request::Run { id, script, job, reach } => {
                // While nothing runs, a change to the protected files is a person's.
                if self.patrol.is_none() {
                    self.guard.save();
                }
                match self.start(&script, reach, file) {
                    Ok(shell) => {
                        self.groups.insert(
                            id,
                            Group { shell, job, reported: false, limit: None, doomed: HashSet::new() },
                        );
                        self.patrol.get_or_insert(Instant::now() + PATROL);
                    }
                    Err(error) => {
                        let busy = self.patrol.is_some();
                        self.reply(&Reply::Ended { id, result: Err(error.to_string()), busy }, None);
                    }
                }
            }
            Request::Pipe { env } => self.pipe = Some(Pipe { socket: file, env }),
            Request::Signal { id, force } => {
                let Some(group) = self.groups.get_mut(&id) else { return };
                let ours =
                    |process: &Process| process.group == group.shell || group.doomed.contains(&process.pid);
                let members: HashSet<_> =
                    tree::descendants().into_iter().filter(ours).map(|it| it.pid).collect();
                tree::signal(
                    group.shell,
                    members.iter().copied(),
                    if force { Signal::KILL } else { Signal::TERM },
                );
                group.doomed = if force { HashSet::new() } else { members };
            }
            Request::AcceptProtected => self.guard.save(),
            Request::Socket { ipv6 } => {
                let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
                // An answer with no socket tells Tiller that none could be made.
                let socket = rustix::net::socket(family, SocketType::STREAM, None).ok();
                self.reply(&Reply::Answer(Vec::new()), socket);
            }
            Request::Listeners => self.reply(&Reply::Answer(self.listeners()), None),
        }
    }

    fn start(&mut self, script: &str, reach: Reach, output: Option<OwnedFd>) -> io::Result<Pid> {
        let received =
            |file: Option<OwnedFd>| file.ok_or_else(|| io::Error::other("too many files are open"));
        let (pipe, output) = (self.pipe.take(), received(output)?);
        let mut bash = Command::new(&self.shell[0]);
        if self.shell.len() == 1 {
            bash.arg0("bash");
        }
        bash.args(&self.shell[1..]).args(["--norc", "-c", "--"]);
        if script.len() <= LONGEST_ARGUMENT || pipe.is_some() {
            bash.arg(script).stdin(Stdio::null());
        } else {
            let mut file = tempfile::tempfile_in(&self.plan.temp)?;
            write!(file, "exec </dev/null; {script}")?;
            file.rewind()?;
            bash.arg(r#"eval "$(cat)""#).stdin(file);
        }
        bash.envs(self.environment.variables(reach)).current_dir(&self.plan.workspace).process_group(0);
        bash.stdout(output.try_clone()?).stderr(output);
        if let Some(Pipe { socket, env }) = pipe {
            let socket = received(socket)?;
            bash.stdin(socket.try_clone()?).stdout(socket).envs(env);
        }
        let shell = bash.spawn();
        Ok(Pid::from_child(&shell.doing(format_args!("run bash in {}", self.plan.workspace.display()))?))
    }

    /// Reports the shells that have exited, and whether any process is left.
    fn reap(&mut self) {
        if self.patrol.is_none() {
            return;
        }
        let mut ended = Vec::new();
        let children = loop {
            let (pid, status) = match process::wait(WaitOptions::NOHANG) {
                Ok(Some(child)) => child,
                none => break none.is_ok(),
            };
            let exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
            let group = self.groups.iter_mut().find(|(_, group)| group.shell == pid && !group.reported);
            if let (Some((&id, group)), Some(exit)) = (group, exit) {
                group.reported = true;
                ended.push((id, group.job, Ended { exit, limit: group.limit.take(), restored: Vec::new() }));
            }
        };
        // The id of an empty group may be given to a stranger.
        self.groups.retain(|_, group| {
            (children && !group.doomed.is_empty()) || process::test_kill_process_group(group.shell).is_ok()
        });
        let busy = children || !self.groups.is_empty();
        if !busy || !ended.is_empty() {
            self.restored.extend(self.guard.restore());
        }
        if !busy {
            self.patrol = None;
            if ended.is_empty() {
                self.reply(&Reply::Idle, None);
            }
        }
        for (id, job, mut ended) in ended {
            if !job {
                ended.restored = std::mem::take(&mut self.restored);
            }
            self.reply(&Reply::Ended { id, result: Ok(ended), busy }, None);
        }
    }

    fn enforce_limits(&mut self) {
        let processes = tree::descendants();
        if let Some((limit, worst)) = tree::over_limit(&processes, &self.plan.settings) {
            let members = processes.iter().filter(|process| process.group == worst);
            tree::signal(worst, members.map(|process| process.pid), Signal::KILL);
            if let Some(group) = self.groups.values_mut().find(|group| group.shell == worst) {
                group.limit = Some(limit);
            }
        }
        self.patrol = Some(Instant::now() + PATROL);
        self.reap();
    }

    fn signal_all(&self, signal: Signal) {
        if self.patrol.is_none() {
            return;
        }
        let mut groups: HashMap<_, _> = self.groups.values().map(|group| (group.shell, Vec::new())).collect();
        for process in tree::descendants() {
            groups.entry(process.group).or_default().push(process.pid);
        }
        groups.into_iter().for_each(|(group, members)| tree::signal(group, members, signal));
    }

    fn listeners(&self) -> Listeners {
        let lasting = self.groups.iter().filter(|(_, group)| group.job || group.reported);
        let lasting: HashMap<_, _> = lasting.map(|(&id, group)| (group.shell, id)).collect();
        if lasting.is_empty() {
            return Vec::new();
        }
        let owned = |process: Process| Some((*lasting.get(&process.group)?, process.pid));
        platform::listeners(tree::descendants().into_iter().filter_map(owned))
    }
}

/// Looked up once, because a long PATH would otherwise be searched for each command.
fn find_bash() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join("bash"));
    candidates.find(|bash| bash.is_absolute() && bash.is_file()).unwrap_or_else(|| "/bin/bash".into())
}
