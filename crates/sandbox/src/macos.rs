//! macOS: each command is started through `sandbox-exec`, with the policy as its profile.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Pid;

use crate::inside::{Process, Setup};
use crate::lease::Lease;
use crate::plan::Plan;
use crate::policy::{Access, Policy};
use crate::wire::{Listeners, Ready};
use crate::{CommandId, Enforcement, Level, View};

const LAUNCHER: &str = "/usr/bin/sandbox-exec";
/// The last rule that matches decides, so the policy's rules follow these, parents first.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write* network* appleevent-send lsopen job-creation signal)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
(allow signal (target same-sandbox))
(allow file-write* (regex #"^/dev/(null|zero|ptmx|tty.*|fd/.*|dtracehelper)$"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const OPEN_NETWORK: &str =
    r#"(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))"#;

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// macOS gives every orphan to launchd, so only process groups tie them to their commands.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn start_runner(
    plan: &Plan,
    serve: impl FnOnce(Setup) -> io::Result<()>,
) -> io::Result<(Pid, Vec<Lease>)> {
    if plan.view == View::Scratch {
        return Err(io::Error::other("macOS has no overlay file system"));
    }
    let mut policy = Policy::new(plan, []);
    policy.without_layers();
    let mut launcher = launcher(&policy, plan.open_network);
    let works = || Command::new(LAUNCHER).args(&launcher[1..]).arg("/usr/bin/true").output();
    let enforcement = match plan.settings.enabled.then(works) {
        None => Enforcement::nothing(Level::Off),
        Some(Ok(tried)) if tried.status.success() => Enforcement::new(
            Level::Seatbelt,
            &[
                "commands write only to the workspace, a private temp folder and caches of Tiller's",
                ".git and .tiller are read-only",
                "credentials, Tiller's own files and the host's Unix sockets are out of reach",
                "the network is the loopback, plus what you grant",
            ],
            &[
                "every port on the host's loopback is reachable",
                "a process that leaves its process group and its parent outlives the session",
                "there is no scratch view for running the check on earlier files",
            ],
        ),
        Some(failed) => {
            let reason = failed.map_or_else(|error| error.to_string(), |tried| text(&tried.stderr));
            Enforcement { reason: Some(reason), ..Enforcement::nothing(Level::Unavailable) }
        }
    };
    if !enforcement.confined() {
        launcher.clear();
    }
    // SAFETY: the keeper has one thread, so the child inherits no held lock.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Pid::from_raw(pid).map(|runner| Ok((runner, Vec::new()))).unwrap_or_else(|| {
            let ready = Ready { pid: std::process::id(), enforcement, policy };
            std::process::exit(serve(Setup { ready, unguarded: Vec::new(), launcher }).is_err().into())
        }),
    }
}

/// Paths go in as parameters, so that none is ever read as part of the profile.
fn launcher(policy: &Policy, open_network: bool) -> Vec<OsString> {
    let mut profile = format!("{BASE}{}\n", if open_network { OPEN_NETWORK } else { "" });
    let mut arguments = vec![OsString::from(LAUNCHER)];
    let rules = policy.rules.iter().map(|(path, &access)| (path.as_path(), access));
    let rules: Vec<(&Path, _)> =
        rules.chain(policy.protected.iter().map(|path| (path.as_path(), Access::Read))).collect();
    for (index, (path, access)) in rules.into_iter().enumerate() {
        let under = format!("(subpath (param \"P{index}\"))");
        profile += &match access {
            // Metadata stays readable, or no path through a hidden folder would resolve.
            Access::Hidden => format!("(deny file-read-data file-write* network* {under})\n"),
            Access::Read => format!("(allow file-read-data {under})\n(deny file-write* {under})\n"),
            _ => format!("(allow file-read-data file-write* network* {under})\n"),
        };
        arguments.push(format!("-DP{index}={}", path.display()).into());
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().into()
}

/// What a system tool prints. One that fails has nothing to list.
fn ask(program: &str, arguments: &[&str]) -> String {
    Command::new(program).args(arguments).output().map(|output| text(&output.stdout)).unwrap_or_default()
}

pub fn processes() -> Vec<Process> {
    let own = std::process::id() as i32;
    let process = |line: &str| match line.split_whitespace().flat_map(str::parse).collect::<Vec<i32>>()[..] {
        // `ps` itself is in the keeper's group, and no command is.
        [_, parent, group] if parent == own && group == rustix::process::getpgrp().as_raw_pid() => None,
        [pid, parent, group] => Some(Process {
            pid: Pid::from_raw(pid)?,
            parent: Pid::from_raw(parent)?,
            group: Pid::from_raw(group)?,
        }),
        _ => None,
    };
    ask("/bin/ps", &["-axo", "pid=,ppid=,pgid="]).lines().filter_map(process).collect()
}

pub fn memory(pid: Pid) -> u64 {
    ask("/bin/ps", &["-o", "rss=", "-p", &pid.to_string()]).parse::<u64>().map_or(0, |kib| kib << 10)
}

/// macOS does not say which thread started a process.
pub fn memory_by_thread(_process: u32) -> std::collections::HashMap<String, u64> {
    std::collections::HashMap::new()
}

/// The CPU time of a process, and of the children that it has waited for.
pub fn cpu_time(pid: Pid) -> std::time::Duration {
    let clock = ask("/bin/ps", &["-S", "-o", "time=", "-p", &pid.to_string()]);
    let seconds = clock.split(':').flat_map(str::parse::<f64>).fold(0.0, |sum, part| sum * 60.0 + part);
    std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

pub fn listeners(processes: impl Iterator<Item = (CommandId, Pid)>) -> Listeners {
    let mut found = Vec::new();
    for (id, pid) in processes {
        let table = ask("/usr/sbin/lsof", &["-anP", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p", &pid.to_string()]);
        let addresses =
            table.lines().filter_map(|line| line.strip_prefix('n')?.replace('*', "0.0.0.0").parse().ok());
        found.extend(addresses.map(|address| (id, address)));
    }
    found
}

/// The host's ports that commands are kept from: none, since the loopback is shared.
pub fn guarded_ports() -> Vec<u16> {
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_rules_come_later_and_paths_stay_out_of_the_profile() {
        let rules = [("/store/a \"tree\"", Access::Write), ("/store", Access::Hidden)];
        let policy =
            Policy { rules: rules.map(|(path, access)| (path.into(), access)).into(), ..Policy::default() };
        let arguments = launcher(&policy, false);
        assert_eq!(arguments[1..3], ["-DP0=/store", "-DP1=/store/a \"tree\""]);
        let profile = arguments[4].to_str().unwrap();
        assert!(profile.ends_with("(allow file-read-data file-write* network* (subpath (param \"P1\")))\n"));
        assert!(!profile.contains("store"));
    }
}
