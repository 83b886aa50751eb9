//! Processes, sockets and mounts, as /proc shows them. They come and go while they are listed, so an error
//! here only means that one has gone.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Pid;

use crate::CommandId;
use crate::inside::Process;
use crate::wire::Listeners;

fn text(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number: &i32| number > 0)?)
}

pub fn processes() -> Vec<Process> {
    let process = |entry: fs::DirEntry| {
        let id = pid(entry.file_name().to_str()?)?;
        let stat = text(entry.path().join("stat"));
        // The name before the last parenthesis may hold anything.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
        Some(Process { pid: id, parent: pid(fields.next()?)?, group: pid(fields.next()?)? })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process).collect()
}

/// Resident bytes, apart from mapped files, which processes share and the kernel can drop.
pub fn memory(pid: Pid) -> u64 {
    let pages: Vec<u64> = text(format!("/proc/{pid}/statm")).split(' ').flat_map(str::parse).collect();
    let [_, resident, files, ..] = pages[..] else { return 0 };
    resident.saturating_sub(files) * rustix::param::page_size() as u64
}

/// The [`memory`] of all that the threads of a process have started, by the threads' names.
pub fn memory_by_thread(process: u32) -> HashMap<String, u64> {
    fn threads(process: impl std::fmt::Display) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten().map(|it| it.path())
    }
    let mut sums = HashMap::new();
    for top in threads(process) {
        let (mut sum, mut parents) = (0, vec![top.clone()]);
        while let Some(thread) = parents.pop() {
            for child in text(thread.join("children")).split_whitespace().filter_map(pid) {
                sum += memory(child);
                parents.extend(threads(child));
            }
        }
        if sum > 0 {
            *sums.entry(text(top.join("comm")).trim_end().into()).or_default() += sum;
        }
    }
    sums
}

/// The CPU time of a process, and of the children that it has waited for.
pub fn cpu_time(pid: Pid) -> Duration {
    let stat = text(format!("/proc/{pid}/stat"));
    let fields = stat.rsplit_once(')').unwrap_or_default().1.split_whitespace();
    let ticks: u64 = fields.skip(11).take(4).flat_map(str::parse::<u64>).sum();
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

/// The process that a thread belongs to.
pub fn process_of(thread: u32) -> Option<Pid> {
    pid(text(format!("/proc/{thread}/status")).lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim())
}

/// How many threads the whole machine runs.
pub fn threads() -> Option<u64> {
    text("/proc/loadavg").split(['/', ' ']).nth(4)?.parse().ok()
}

/// The inode of the socket that a link in /proc/PID/fd stands for.
pub fn socket_inode(link: &Path) -> Option<u64> {
    fs::read_link(link).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// The listening TCP sockets of this network, with their inodes.
pub fn tcp_listeners() -> impl Iterator<Item = (SocketAddr, u64)> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    // Listeners come first, so the first line that is not one ends the table.
    tables.flat_map(|table| BufReader::new(table).lines().skip(1).map_while(|line| tcp_listener(&line.ok()?)))
}

fn tcp_listener(line: &str) -> Option<(SocketAddr, u64)> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, _, "0A", _, _, _, _, _, inode, ..] = fields[..] else { return None };
    let (address, port) = local.split_once(':')?;
    let words = (0..address.len() / 8).flat_map(|word| u32::from_str_radix(&address[word * 8..][..8], 16));
    let bytes: Vec<_> = words.flat_map(u32::to_ne_bytes).collect();
    let address = (<[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from))
        .or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from))
        .ok()?;
    Some(((address, u16::from_str_radix(port, 16).ok()?).into(), inode.parse().ok()?))
}

/// The host's ports that commands are kept from unless they are granted.
pub fn guarded_ports() -> Vec<u16> {
    tcp_listeners().map(|(address, _)| address.port()).collect()
}

/// Where these processes listen.
pub fn listeners(processes: impl Iterator<Item = (CommandId, Pid)>) -> Listeners {
    let mut owners = HashMap::new();
    for (id, pid) in processes {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        owners.extend(files.filter_map(|file| Some((socket_inode(&file.path())?, id))));
    }
    if owners.is_empty() {
        return Vec::new();
    }
    tcp_listeners().filter_map(|(address, inode)| Some((*owners.get(&inode)?, address))).collect()
}

/// The names and inodes of this network's Unix sockets that wait for peers. An abstract name starts with `@`.
pub fn unix_sockets() -> Vec<(String, u64)> {
    let socket = |line: &str| {
        let fields: Vec<_> = line.splitn(7, ' ').collect();
        // An accepted stream has its listener's name, but not its flag.
        let [_, _, _, flags, kind, _, rest] = fields[..] else { return None };
        let (inode, name) =
            rest.trim_start().split_once(' ').filter(|_| flags == "00010000" || kind == "0002")?;
        Some((name.into(), inode.parse().ok()?))
    };
    text("/proc/net/unix").lines().filter_map(socket).collect()
}

pub fn mount_points() -> Vec<PathBuf> {
    let table = text("/proc/self/mountinfo");
    table.lines().filter_map(|line| Some(line.split(' ').nth(4)?.replace("\\040", " ").into())).collect()
}
