//! Linux: starts the runner under the strongest confinement that this machine allows.

mod connections;
mod landlock;
mod mounts;
mod namespaces;
mod privileges;
mod procfs;
mod seccomp;
mod system;

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::process::{self, Pid, Signal, WaitOptions};

pub use procfs::{cpu_time, guarded_ports, listeners, memory, memory_by_thread, processes};

use self::mounts::Folders;
use self::namespaces::Isolation;
use crate::error::Doing;
use crate::inside::Setup;
use crate::lease::Lease;
use crate::plan::Plan;
use crate::policy::Policy;
use crate::wire::{self, Ready};
use crate::{Enforcement, Level, View};

/// This path works even after the binary is upgraded or removed.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Makes this process the parent of every descendant whose own parent exits.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Forks a runner that calls `serve` once it is confined. The leases must outlive it.
pub fn start_runner(
    plan: &Plan,
    serve: impl FnOnce(Setup) -> io::Result<()>,
) -> io::Result<(Pid, Vec<Lease>)> {
    let settings = &plan.settings;
    let levels: &[Level] = match (plan.view, settings.enabled, settings.namespaces) {
        (View::Scratch, _, false) => return Err(io::Error::other("`sandbox.namespaces` is off")),
        (View::Scratch, true, true) => &[Level::Namespaces],
        (View::Live, true, true) => &[Level::Namespaces, Level::Landlock, Level::Unavailable],
        (View::Live, true, false) => &[Level::Landlock, Level::Unavailable],
        (_, false, _) => &[Level::Off],
    };
    let policy = Policy::new(plan, system::rules());
    let tiller = process::getppid();
    let mut failures = Vec::new();
    for &level in levels {
        let isolation =
            (level == Level::Namespaces || plan.view == View::Scratch).then(|| Isolation::new(plan));
        let folders = isolation.as_ref().map(|_| Folders::lease(plan)).transpose()?;
        let mut policy = policy.clone();
        match level {
            Level::Namespaces => system::add_mount_rules(plan, &mut policy),
            Level::Landlock => policy = system::without_mounts(policy),
            _ => {}
        }
        let (verdict, report) = UnixStream::pair()?;
        let started = match namespaces::fork(isolation.as_ref()).doing("create namespaces") {
            Ok(None) => {
                drop(verdict);
                let attempt = Attempt { plan, level, isolation: isolation.zip(folders.as_ref()), tiller };
                let served = attempt.report(policy, report).and_then(|mut setup| {
                    setup.ready.enforcement.reason = (!failures.is_empty()).then(|| failures.join("; "));
                    serve(setup)
                });
                std::process::exit(served.is_err().into())
            }
            Ok(Some(runner)) => {
                drop(report);
                await_verdict(runner, verdict).map(|calls| (runner, calls))
            }
            Err(error) => Err(error),
        };
        match started {
            Ok((runner, calls)) => {
                if let Some(calls) = calls {
                    connections::supervise(calls, plan, policy)?;
                }
                return Ok((runner, folders.map_or(Vec::new(), Folders::into_leases)));
            }
            Err(error) => failures.push(error.to_string()),
        }
    }
    Err(io::Error::other(failures.join("; ")))
}

/// Waits for a runner's set-up. It may hand over the file on which its system calls arrive.
fn await_verdict(runner: Pid, mut verdict: UnixStream) -> io::Result<Option<OwnedFd>> {
    let (_, calls) = wire::receive_start(&verdict, &mut [0; size_of::<usize>()])?;
    let mut body = Vec::new();
    verdict.read_to_end(&mut body)?;
    let verdict = serde_json::from_slice(&body).unwrap_or_else(|_| Err("the runner crashed".to_owned()));
    if verdict.is_err() {
        process::waitpid(Some(runner), WaitOptions::empty())?;
    }
    verdict.map(|()| calls).map_err(io::Error::other)
}

/// One try at confinement, made in a child so that a failure halfway leaves the keeper as it was.
struct Attempt<'a> {
    plan: &'a Plan,
    level: Level,
    isolation: Option<(Isolation, &'a Folders)>,
    tiller: Option<Pid>,
}

impl Attempt<'_> {
    fn report(self, policy: Policy, report: UnixStream) -> io::Result<Setup> {
        let result = self.confine(policy);
        let calls = result.as_ref().ok().and_then(|(_, calls)| calls.as_ref()).map(AsFd::as_fd);
        wire::send(&report, &result.as_ref().map(drop).map_err(ToString::to_string), calls)?;
        result.map(|(setup, _)| setup)
    }

    fn confine(self, mut policy: Policy) -> io::Result<(Setup, Option<OwnedFd>)> {
        let Self { plan, level, .. } = self;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        adopt_orphans()?;
        let mut pid = std::process::id();
        if let Some((isolation, folders)) = &self.isolation {
            // Until /proc is mounted anew, it shows the id that Tiller sees.
            pid = std::fs::read_link("/proc/self")?.to_string_lossy().parse().map_err(io::Error::other)?;
            isolation.enter()?;
            mounts::build(plan, &mut policy, folders)?;
        }
        let mut unguarded = policy.protected.clone();
        let (enforcement, calls) = match level {
            Level::Namespaces => {
                unguarded.retain(|path| path.is_symlink() || policy.access(path).writable());
                privileges::limit_commands(plan)?;
                let abi = landlock::restrict(&policy)?;
                (system::with_namespaces(abi), seccomp::install(&seccomp::always())?)
            }
            Level::Landlock => {
                unguarded.retain(|path| path.parent().is_some_and(|parent| policy.access(parent).writable()));
                privileges::limit_runner(plan)?;
                let abi = landlock::restrict(&policy)?
                    .ok_or_else(|| io::Error::other("the kernel has no Landlock"))?;
                let ours = [Some(process::getpid()), process::getppid(), self.tiller];
                let rules = [
                    seccomp::always(),
                    seccomp::without_namespaces(plan.open_network, ours.iter().flatten()),
                ];
                (system::with_landlock(abi, &policy), seccomp::install(&rules.concat())?)
            }
            _ => {
                unguarded.clear();
                (Enforcement::nothing(level), None)
            }
        };
        Ok((Setup { ready: Ready { pid, enforcement, policy }, unguarded, launcher: Vec::new() }, calls))
    }
}

/// The result of a system call that rustix does not wrap.
fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}
