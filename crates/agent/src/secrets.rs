//! Keeping secrets from the model, the log and the screen: learning them, and masking events.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use tiller_core::event::Event;
use tiller_core::message::ToolCall;
use tiller_core::path::WorkPath;
use tiller_core::report::{CheckReport, CheckStatus};
use tiller_guard::secret::{self, Secrets};
use tiller_workspace::snapshot::{CACHE_MARKERS, is_cache};
use tiller_workspace::text::Text;
use tokio::sync::oneshot;

/// The search for `.env` files goes outwards from the top, and stops after this many names.
const MAX_NAMES: usize = 300_000;
const MAX_DOTENV_BYTES: u64 = 1 << 20;

/// The project's `.env` files, which are read again whenever they change.
pub struct Dotenvs {
    secrets: Secrets,
    read_at: HashMap<PathBuf, Option<(SystemTime, u64)>>,
    deeper: Option<oneshot::Receiver<Vec<PathBuf>>>,
}

impl Dotenvs {
    /// Learns from those at the top now, and looks for the rest while the model thinks.
    pub fn find(workspace: &Path, secrets: &Secrets) -> Self {
        let (done, deeper) = oneshot::channel();
        let mut folders = VecDeque::new();
        let (mut dotenvs, mut names) = Self::at_top(workspace, secrets, &mut folders);
        dotenvs.deeper = Some(deeper);
        if !folders.is_empty() {
            std::thread::spawn(move || {
                let mut found = Vec::new();
                while let Some(folder) = folders.pop_front().filter(|_| names < MAX_NAMES) {
                    names += list(&folder, &mut folders, &mut found);
                }
                // Nobody waits for this if no tool is ever called.
                drop(done.send(found));
            });
        }
        dotenvs
    }

    /// Also gives the folders that are left to search, and the count of names seen.
    fn at_top(workspace: &Path, secrets: &Secrets, folders: &mut VecDeque<PathBuf>) -> (Self, usize) {
        let mut dotenvs = Self { secrets: secrets.clone(), read_at: HashMap::new(), deeper: None };
        let mut top = vec![workspace.join(".env")];
        let names = list(workspace, folders, &mut top);
        dotenvs.learn(top);
        (dotenvs, names)
    }

    /// Call this before showing anything that may come from the project's files.
    pub async fn refresh(&mut self) {
        let found = match &mut self.deeper {
            // With no folder to search, nothing is sent.
            Some(deeper) => deeper.await.unwrap_or_default(),
            None => Vec::new(),
        };
        self.deeper = None;
        self.learn(found);
    }

    fn learn(&mut self, more: Vec<PathBuf>) {
        self.read_at.extend(more.into_iter().map(|path| (path, None)));
        for (path, read_at) in &mut self.read_at {
            // What Tiller cannot read, no tool can show either.
            let about =
                path.metadata().ok().filter(|about| about.is_file() && about.len() <= MAX_DOTENV_BYTES);
            let now = about.and_then(|about| Some((about.modified().ok()?, about.len())));
            if now.is_some() && std::mem::replace(read_at, now) != now {
                learn(&self.secrets, &std::fs::read(path).unwrap_or_default());
            }
        }
    }
}

/// Learns from the `.env` files in a workspace's top folder.
pub fn learn_top_dotenvs(workspace: &Path, secrets: &Secrets) {
    Dotenvs::at_top(workspace, secrets, &mut VecDeque::new());
}

pub fn is_dotenv(path: &WorkPath) -> bool {
    path.as_path().file_name().and_then(|name| name.to_str()).is_some_and(secret::is_dotenv)
}

pub fn learn(secrets: &Secrets, dotenv: &[u8]) {
    if let Some(text) = Text::of(dotenv) {
        secrets.learn_dotenv(&String::from_utf8_lossy(&text.body));
    }
}

/// Sorts one folder's entries into folders to search and `.env` files, and counts them.
fn list(folder: &Path, folders: &mut VecDeque<PathBuf>, found: &mut Vec<PathBuf>) -> usize {
    let entries: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_NAMES).collect();
    let names: Vec<_> = entries.iter().map(|entry| entry.file_name()).collect();
    let is_built = names.iter().any(|name| CACHE_MARKERS.iter().any(|marker| name == marker));
    for (entry, name) in entries.iter().zip(&names) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            folders.extend((!is_built && name != ".git" && !is_cache(name)).then(|| entry.path()));
        } else if name.to_str().is_some_and(secret::is_dotenv) {
            found.push(entry.path());
        }
    }
    entries.len()
}

fn mask(secrets: &Secrets, text: &mut String) {
    if let std::borrow::Cow::Owned(masked) = secrets.mask(text) {
        *text = masked;
    }
}

/// Masks every text of an event. Paths stay as they are, since an undo needs them.
pub fn mask_event(secrets: &Secrets, event: &mut Event) {
    let texts: Vec<&mut String> = match event {
        Event::SessionStarted { system, .. } => vec![system],
        Event::TurnStarted { prompt, check, .. } => [prompt].into_iter().chain(check).collect(),
        // An exploration's results are masked before its model is sent them.
        Event::Replied { reply, .. } | Event::Explored { reply, .. } => {
            reply.calls.iter_mut().for_each(|call| mask_call(secrets, call));
            vec![&mut reply.text, &mut reply.reasoning]
        }
        Event::ToolAnswered { result, .. } => vec![&mut result.text],
        Event::Finding { text } | Event::Planned { plan: text } => vec![text],
        Event::Steered { text } | Event::ModeSet { text, .. } => vec![text],
        Event::Faulted { error } => vec![error],
        Event::Decided { action, reason, .. } => vec![action, reason],
        Event::Compacted { summary, .. } => summary.iter_mut().collect(),
        Event::Checked {
            command, report: CheckReport { status: CheckStatus::CouldNotRun(why), .. }, ..
        } => vec![command, why],
        Event::Checked { command, .. } => vec![command],
        // A result also goes to the caller, so its parts are masked as it is put together.
        Event::TurnEnded { .. } => Vec::new(),
        Event::Forked { .. } | Event::Rewound { .. } | Event::Deferred => Vec::new(),
        // They are read from a turn's answer, which is masked already.
        Event::Reviewed(_) | Event::Judged(_) => Vec::new(),
        // Only other executors have hooks.
        Event::Hooked { .. } => Vec::new(),
        Event::Captured { .. } | Event::Changed { .. } | Event::Restored { .. } => Vec::new(),
    };
    texts.into_iter().for_each(|text| mask(secrets, text));
}

/// Arguments are masked value by value, because JSON's escapes would hide a secret and a mask could break them.
pub fn mask_call(secrets: &Secrets, call: &mut ToolCall) {
    call.defect.iter_mut().for_each(|defect| mask(secrets, defect));
    edit_strings(call, &mut |text| mask(secrets, text));
}

/// Changes the strings in a call's arguments. If none changes, their text stays byte for byte.
pub fn edit_strings(call: &mut ToolCall, edit: &mut impl FnMut(&mut String)) {
    fn visit(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
        match value {
            Value::String(text) => edit(text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, edit)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, edit)),
            _ => {}
        }
    }
    let Ok(before) = serde_json::from_str::<Value>(&call.arguments) else { return };
    let mut after = before.clone();
    visit(&mut after, edit);
    if after != before {
        call.arguments = after.to_string();
    }
}
