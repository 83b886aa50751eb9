//! The machine's hardware, and how busy it is. Whatever is absent or unreadable is left out.

mod nvidia;
mod sysfs;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
use tiller_core::units::{Size, count};

use crate::HostError;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub cpu: Cpu,
    pub memory: Space,
    /// The disk that holds Tiller's data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Space>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<Gpu>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nvme: Vec<Drive>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cpu {
    pub name: String,
    /// Those that this process may use.
    pub cores: usize,
    /// The load average over the last minute.
    pub load: f64,
}

/// Memory or disk, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub total: u64,
    pub free: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// Absent where the GPU has none of its own, and shares the machine's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Space>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_percent: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub celsius: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drive {
    pub name: String,
    pub celsius: i32,
}

pub async fn status(data_dir: &Path) -> Result<Status, HostError> {
    let unsupported = |error: sysinfo::Error| HostError::Hardware(error.to_string());
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()));
    let system = system.map_err(unsupported)?;
    let cpu = Cpu {
        name: system.cpus().first().map_or("", |cpu| cpu.brand().trim()).into(),
        cores: std::thread::available_parallelism().map_or(system.cpus().len(), usize::from),
        load: System::load_average().map_err(unsupported)?.one,
    };

    let sys = Path::new("/sys");
    let mut gpus = nvidia::gpus().await;
    gpus.extend(sysfs::amd_gpus(sys));
    if cfg!(all(target_os = "macos", target_arch = "aarch64")) {
        gpus.push(Gpu { name: cpu.name.clone(), ..Gpu::default() });
    }
    Ok(Status { cpu, memory: memory(&system), disk: disk(data_dir), gpus, nvme: sysfs::nvme_drives(sys) })
}

/// The bytes of memory that can still be had, where that is known.
pub fn free_memory() -> Option<u64> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    System::new_with_specifics(wanted).ok().map(|system| memory(&system).free)
}

/// In a container, the limit is what counts.
fn memory(system: &System) -> Space {
    let machine = Space { total: system.total_memory(), free: system.available_memory() };
    match system.cgroup_limits() {
        Some(limits) if limits.total_memory < machine.total => Space {
            total: limits.total_memory,
            free: limits.total_memory.saturating_sub(limits.rss).min(machine.free),
        },
        _ => machine,
    }
}

/// The disk that holds `folder`, or will once it is made.
pub fn disk(folder: &Path) -> Option<Space> {
    let disk = folder.ancestors().flat_map(rustix::fs::statvfs).next()?;
    Some(Space { total: disk.f_blocks * disk.f_frsize, free: disk.f_bavail * disk.f_frsize })
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} free of {}", Size(self.free), Size(self.total))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = [
            Some(self.name.clone()),
            self.busy_percent.map(|busy| format!("{busy}% busy")),
            Some(self.memory.map_or("unified memory".into(), |memory| memory.to_string())),
            self.celsius.map(|celsius| format!("{celsius}°C")),
        ];
        f.write_str(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cpu { name, cores, load } = &self.cpu;
        write!(f, "CPU     {name}, {}, load {load:.2}", count(*cores, "core"))?;
        write!(f, "\nMemory  {}", self.memory)?;
        self.disk.iter().try_for_each(|disk| write!(f, "\nDisk    {disk}"))?;
        self.gpus.iter().try_for_each(|gpu| write!(f, "\nGPU     {gpu}"))?;
        self.nvme.iter().try_for_each(|drive| write!(f, "\nNVMe    {}, {}°C", drive.name, drive.celsius))
    }
}
