//! A task: what the agent is given, and what is kept from it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use tiller_core::change::State;
use tiller_core::id::Digest;
use tiller_core::units::Size;
use tiller_workspace::snapshot::is_cache;

use crate::Error;

/// For one folder of a task's files, which is held in memory.
const MAX_FILES: Size = Size::mib(64);

#[derive(Default)]
pub struct Task {
    pub name: String,
    pub prompt: String,
    /// The check that the agent's turn is judged by. `None` detects it.
    pub check: Option<String>,
    /// The one that decides whether the task is solved.
    pub hidden_check: String,
    /// The repository and the commit whose files lie under `start`.
    pub commit: Option<(PathBuf, String)>,
    pub start: Files,
    /// Laid over the agent's work for the hidden check.
    pub hidden: Files,
    /// Source files whose tests, but not whose code, are laid over the agent's work too.
    pub hidden_inline: Files,
    /// It is empty if none is known.
    pub solution: Files,
}

pub type Files = BTreeMap<PathBuf, File>;

#[derive(Clone)]
pub enum File {
    Plain(Vec<u8>),
    Executable(Vec<u8>),
    Link(Vec<u8>),
    Absent,
}

impl File {
    /// `None` for a folder, or for anything else that is neither a file nor a link.
    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let about = match path.symlink_metadata() {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Some(Self::Absent)),
            about => about.map_err(at(path))?,
        };
        Ok(Some(match about.permissions().mode() & 0o100 {
            _ if about.is_symlink() => {
                Self::Link(fs::read_link(path).map_err(at(path))?.into_os_string().into_vec())
            }
            _ if !about.is_file() => return Ok(None),
            _ if about.len() > MAX_FILES.0 => return Err(at(path)(format!("larger than {MAX_FILES}"))),
            0 => Self::Plain(fs::read(path).map_err(at(path))?),
            _ => Self::Executable(fs::read(path).map_err(at(path))?),
        }))
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Plain(bytes) | Self::Executable(bytes) | Self::Link(bytes) => Some(bytes),
            Self::Absent => None,
        }
    }

    pub fn state(&self) -> State {
        match self {
            Self::Plain(bytes) => State::File { content: Digest::of(bytes), mode: 0o644 },
            Self::Executable(bytes) => State::File { content: Digest::of(bytes), mode: 0o755 },
            Self::Link(target) => State::Link { target: Digest::of(target) },
            Self::Absent => State::Absent,
        }
    }
}

/// Names the file in a complaint about a suite.
pub fn at<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |problem| Error::usage(format!("{}: {}", path.display(), problem.to_string().trim()))
}

/// Everything under a folder, but for caches and git's own files. One that does not exist holds nothing.
pub fn files_in(top: &Path) -> Result<Files, Error> {
    let (mut files, mut size) = (Files::new(), 0);
    let mut folders = Vec::from_iter(top.is_dir().then(PathBuf::new));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(top.join(&folder)).map_err(at(&top.join(&folder)))? {
            let entry = entry.map_err(at(top))?;
            let name = entry.file_name();
            match File::read(&entry.path())? {
                _ if name == ".git" => {}
                Some(file) => {
                    size += file.bytes().unwrap_or_default().len() as u64;
                    files.insert(folder.join(name), file);
                }
                None if entry.path().is_dir() && !is_cache(&name) => folders.push(folder.join(name)),
                None => {}
            }
            if size > MAX_FILES.0 {
                return Err(at(top)(format!("its files take more than {MAX_FILES}")));
            }
        }
    }
    Ok(files)
}

/// A path that a suite gives for one of a task's files.
pub fn inside(path: &Path) -> Result<PathBuf, String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let is_plain = |part: Component| matches!(part, Component::Normal(name) if name != ".git");
    match parts.clone().all(is_plain) && parts.clone().next().is_some() {
        true => Ok(parts.collect()),
        false => Err(format!("`{}` is not a path inside the task", path.display())),
    }
}

/// A task's TOML file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    prompt: String,
    check: Option<String>,
    hidden_check: String,
    #[serde(default)]
    start: BTreeMap<PathBuf, String>,
    #[serde(default)]
    hidden: BTreeMap<PathBuf, String>,
    #[serde(default)]
    solution: BTreeMap<PathBuf, String>,
}

impl Task {
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        // A file's line endings are its editor's, and not those of the scripts that it holds.
        let text = text.replace("\r\n", "\n");
        let written: Written = toml_edit::de::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        if written.prompt.trim().is_empty() || written.hidden_check.trim().is_empty() {
            return Err("`prompt` and `hidden_check` must not be empty".into());
        }
        let files = |inline: BTreeMap<PathBuf, String>| {
            let file = |(path, text): (PathBuf, String)| Ok((inside(&path)?, File::Plain(text.into())));
            inline.into_iter().map(file).collect::<Result<Files, String>>()
        };
        Ok(Self {
            name: name.into(),
            prompt: written.prompt.trim().into(),
            check: written.check,
            hidden_check: written.hidden_check,
            start: files(written.start)?,
            hidden: files(written.hidden)?,
            solution: files(written.solution)?,
            ..Self::default()
        })
    }

    /// Reads `NAME.toml`, and the folders `NAME/start`, `NAME/hidden` and `NAME/solution` beside it.
    pub fn read(name: &str, file: &Path) -> Result<Self, Error> {
        let text = crate::settings::text_within(file, MAX_FILES)?;
        let mut task = Self::parse(name, &text).map_err(at(file))?;
        let parts =
            [("start", &mut task.start), ("hidden", &mut task.hidden), ("solution", &mut task.solution)];
        for (folder, files) in parts {
            files.extend(files_in(&file.with_extension("").join(folder))?);
        }
        Ok(task)
    }
}
