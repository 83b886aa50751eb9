//! A stand-in for a vendor's folder, which only confined runs ever use.
//!
//! The real folder holds hooks, settings and plugins that later run with the user's rights, and any release may
//! add another kind. So the real one is read-only, but for a list of entries that hold data alone, and the
//! program's variable is pointed at a folder of Tiller's that links to what it needs.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tiller_agent::executor::Paths;
use tiller_core::settings::ExecutorSettings;

use crate::known::Known;
use crate::{Variables, shell};

/// The stand-in is filled from inside the sandbox, where a link that was planted in it can do no harm.
/// A program that saves its login by renaming a new file replaces the link, and `save` carries that over.
const FUNCTIONS: &str = r#"link() { [ -L "$2" ] || rm -rf -- "$2"; ln -sfn -- "$1" "$2"; }
copy() { rm -f -- "$2"; cp -- "$1" "$2"; }
save() { if [ -f "$2" ] && [ ! -L "$2" ] && [ "$2" -nt "$1" ]; then cat -- "$2" >"$1"; fi; }
"#;

/// Of the entries that are shown, those that may say how to reach a model.
const ENDPOINTS: [&str; 3] = ["settings.json", ".env", "custom_providers"];

pub struct Folder {
    /// The variable that moves it.
    pub variable: &'static str,
    /// What that stands for when unset, from the home folder.
    pub default: &'static str,
    /// The vendor's own folder in there, if the variable names its parent.
    pub within: &'static str,
    pub entries: &'static [(Share, &'static [&'static str])],
}

impl Folder {
    /// Where the user has it.
    pub fn real(&self, variables: &Variables) -> Option<PathBuf> {
        let variable =
            |name: &str| variables.get(OsStr::new(name)).filter(|it| !it.is_empty()).map(PathBuf::from);
        variable(self.variable).or_else(|| Some(variable("HOME")?.join(self.default)))
    }
}

#[derive(Clone, Copy)]
pub enum Share {
    /// Linked, and read-only.
    Shown,
    /// The program writes to it, so it gets a fresh copy at each start.
    Copied,
    /// A file that is really written, since a refreshed token voids the old one.
    Login,
    /// A folder that is really written, so that the vendor's own tools find the session.
    Records,
}

#[derive(Default)]
pub struct StandIn {
    /// Fills it. The program's command follows.
    pub script: String,
    pub env: Vec<(OsString, OsString)>,
    paths: Paths,
    /// The folders that must exist.
    needed: Vec<PathBuf>,
    saves: String,
}

impl StandIn {
    pub fn plan(root: PathBuf, known: &Known, settings: &ExecutorSettings, variables: &Variables) -> Self {
        let mut plan = Self { script: FUNCTIONS.into(), ..Self::default() };
        for name in &settings.private {
            plan.point(name, &root, "");
        }
        for folder in known.folders {
            let own = plan.point(folder.variable, &root, folder.within);
            folder.real(variables).inspect(|real| plan.fill(folder, real, &own, settings.bare));
        }
        let saves = std::mem::take(&mut plan.saves);
        plan.script += &shell::line(["trap", &saves, "EXIT"]);
        plan.paths.writable.push(root.clone());
        plan.needed.push(root);
        plan
    }

    pub fn prepare(self) -> io::Result<Paths> {
        self.needed
            .iter()
            .try_for_each(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
        Ok(self.paths)
    }

    fn point(&mut self, variable: &str, root: &Path, within: &str) -> PathBuf {
        // Some programs take a lock beside their folder, so each has a parent that can be written.
        let own = root.join(variable.to_lowercase());
        self.script += &shell::line([Path::new("mkdir"), Path::new("-p"), &own.join(within)]);
        self.env.push((variable.into(), own.clone().into()));
        own
    }

    fn fill(&mut self, folder: &Folder, real: &Path, own: &Path, is_bare: bool) {
        let step = |function: &str, from: &Path, to: &Path| shell::line([Path::new(function), from, to]);
        if folder.variable.starts_with("XDG_") {
            // Its commands inherit the variable, and their tools keep their files there too.
            let neighbours =
                fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.file_name());
            for name in neighbours.filter(|name| name != folder.within) {
                self.script += &step("link", &real.join(&name), &own.join(&name));
            }
        }
        let (real, own) = (real.join(folder.within), own.join(folder.within));
        for &(share, names) in folder.entries {
            for name in names {
                let (from, to) = (real.join(name), own.join(name.trim_start_matches("../")));
                match share {
                    Share::Records => self.needed.push(from.clone()),
                    _ if !from.exists() => continue,
                    Share::Shown if is_bare && !ENDPOINTS.contains(name) => continue,
                    Share::Login => {
                        self.script += &step("save", &from, &to);
                        self.saves += &step("save", &from, &to);
                    }
                    Share::Shown | Share::Copied => {}
                }
                self.script +=
                    &step(if matches!(share, Share::Copied) { "copy" } else { "link" }, &from, &to);
                match share {
                    Share::Records | Share::Login => self.paths.writable.push(from),
                    Share::Shown | Share::Copied => self.paths.readable.push(from),
                }
            }
        }
        self.paths.readable.push(real);
    }
}
