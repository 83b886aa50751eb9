//! Other vendors' agents as executors. `known` says how each is started, `account` what it sees of its own
//! folder, and one module for each protocol translates between its lines and Tiller's reports.

mod account;
mod acp;
mod claude;
mod codex;
mod known;
mod outfit;
mod rpc;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;
use tiller_agent::Host;
use tiller_agent::executor::{Executor, Launch, OWN, Paths, Protocol, Report};
use tiller_core::environment;
use tiller_core::fault::{Code, Fault};
use tiller_core::id::Digest;
use tiller_core::message::{ToolCall, ToolResult};
use tiller_core::settings::ExecutorSettings;
use tiller_core::spelling::nearest;

use crate::account::StandIn;
use crate::known::{Dialect, KNOWN, Known};
pub use crate::outfit::{Account, Gateway, Outfit, SERVER, ToolServer};

#[derive(Debug, thiserror::Error)]
#[error("there is no executor `{name}`")]
pub struct UnknownExecutor {
    name: String,
    others: Vec<String>,
}

impl Fault for UnknownExecutor {
    fn code(&self) -> Code {
        Code::Usage
    }

    fn hint(&self) -> Option<String> {
        let name = &self.name;
        let as_acp = self.others.iter().find(|other| other.strip_prefix("acp:") == Some(name));
        let begun = self.others.iter().find(|other| other.starts_with(&format!("{name}-")));
        Some(match as_acp.or(begun).or_else(|| nearest(name, &self.others)) {
            Some(other) => format!("did you mean `{other}`?"),
            None if name.starts_with("acp:") => {
                format!("set `command` under [executors.\"{name}\"] in config.toml")
            }
            None => format!("the executors are {}", self.others.join(", ")),
        })
    }
}

/// The executor that is built in under this name, or that the settings define. `model` overrides its settings.
pub fn named(
    name: &str,
    all: &BTreeMap<String, ExecutorSettings>,
    model: Option<&str>,
    outfit: Outfit,
) -> Result<Rc<dyn Executor>, UnknownExecutor> {
    let mut vendor = Vendor { outfit, ..vendor(name, all)? };
    vendor.settings.model = model.map(Into::into).or(vendor.settings.model);
    Ok(Rc::new(vendor))
}

/// The file that starting this executor in `folder` would run.
pub fn program(name: &str, all: &BTreeMap<String, ExecutorSettings>, folder: &Path) -> Option<PathBuf> {
    // What is unknown or cannot be found has no program.
    vendor(name, all).ok()?.program(folder)?.canonicalize().ok()
}

/// The vendor's own sign-in, set to keep its login in `folder`.
pub fn sign_in(
    name: &str,
    all: &BTreeMap<String, ExecutorSettings>,
    folder: &Path,
) -> Result<Command, UnknownExecutor> {
    let account = Some(Account { folder: folder.into(), gateway: None });
    let vendor = Vendor { outfit: Outfit { account, tools: None }, ..vendor(name, all)? };
    let verb = if let Dialect::Claude = vendor.known.dialect { &["auth", "login"][..] } else { &["login"] };
    let mut command = Command::new(&vendor.settings.command[0]);
    command.args(&vendor.settings.command[1..]).args(verb).env_clear().envs(vendor.variables());
    Ok(command)
}

fn vendor(name: &str, all: &BTreeMap<String, ExecutorSettings>) -> Result<Vendor, UnknownExecutor> {
    let is_defined =
        |name: &str| name.starts_with("acp:") && all.get(name).is_some_and(|it| !it.command.is_empty());
    let known = KNOWN.iter().find(|known| known.name == name).or(is_defined(name).then_some(&known::ANY_ACP));
    let known = known.ok_or_else(|| {
        let built_in = [OWN].into_iter().chain(KNOWN.iter().map(|known| known.name));
        let others = built_in.chain(all.keys().map(String::as_str).filter(|name| is_defined(name)));
        UnknownExecutor { name: name.into(), others: others.map(Into::into).collect() }
    })?;
    let mut settings = all.get(name).cloned().unwrap_or_default();
    if settings.command.is_empty() {
        settings.command = known.command.iter().map(|&word| word.into()).collect();
    }
    Ok(Vendor { name: name.into(), known, settings, outfit: Outfit::default() })
}

struct Vendor {
    name: String,
    known: &'static Known,
    settings: ExecutorSettings,
    outfit: Outfit,
}

/// What a protocol is told as it starts.
#[derive(Clone, Default)]
struct Start {
    workspace: PathBuf,
    model: Option<String>,
    /// The vendor's id for the conversation to go on with.
    resume: Option<String>,
    outfit: Outfit,
}

type Variables = BTreeMap<OsString, OsString>;

impl Vendor {
    /// The user's variables, with the account's in place of theirs.
    fn variables(&self) -> Variables {
        let mut all = environment::all();
        if let Some(account) = &self.outfit.account {
            account.take_over(self.known, self.settings.model.as_deref(), &mut all);
        }
        all
    }

    fn program(&self, folder: &Path) -> Option<PathBuf> {
        which::which_in(&self.settings.command[0], environment::get("PATH"), folder).ok()
    }

    /// Unconfined, it uses its real folders, and nothing that a confined run left in a stand-in.
    fn stand_in(&self, host: &Host) -> Option<StandIn> {
        // A stand-in holds links to a login, so no two accounts share one.
        let account =
            self.outfit.account.as_ref().map(|it| Digest::of(it.folder.as_os_str().as_encoded_bytes()));
        let folder = self.name.replace(|c: char| !c.is_alphanumeric(), "-")
            + &account.map(|digest| format!("-{digest:.12}")).unwrap_or_default();
        let root = host.sandbox_folder().join("executors").join(folder);
        let plan = || StandIn::plan(root, self.known, &self.settings, &self.variables());
        host.settings.sandbox.enabled.then(plan)
    }
}

impl Executor for Vendor {
    fn name(&self) -> &str {
        &self.name
    }

    fn paths(&self, host: &Host) -> io::Result<Paths> {
        let mut paths = self.stand_in(host).map(StandIn::prepare).transpose()?.unwrap_or_default();
        paths.readable.extend(self.settings.readable.clone());
        paths.writable.extend(self.settings.writable.clone());
        Ok(paths)
    }

    fn launch(&self, host: &Host, resume: Option<&str>) -> Result<Launch, String> {
        let (Self { name, known, settings, outfit }, variables) = (self, self.variables());
        let program = &settings.command[0];
        self.program(&host.workspace).ok_or_else(|| {
            format!("`{program}` was not found; install it, or set `command` under [executors.\"{name}\"] in config.toml")
        })?;
        let start = Start {
            workspace: host.workspace.clone(),
            model: settings.model.clone(),
            resume: resume.map(Into::into),
            outfit: outfit.clone(),
        };
        let (mut arguments, protocol): (_, Box<dyn Protocol>) = match known.dialect {
            Dialect::Claude => (claude::arguments(&start), Box::new(claude::Claude::new(start))),
            Dialect::Codex => (
                [outfit.codex_arguments(), vec!["app-server".into()]].concat(),
                Box::new(codex::Codex::new(start)),
            ),
            Dialect::Acp => (Vec::new(), Box::new(acp::Acp::new(start))),
        };
        match (settings.bare, known.dialect) {
            (true, Dialect::Claude) => arguments.push("--strict-mcp-config".into()),
            (true, Dialect::Codex) => {
                arguments.extend(codex::without_servers(known.folders[0].real(&variables)))
            }
            _ => {}
        }
        let is_its_key = |variable: &str| {
            known.keys.iter().any(|prefix| variable.starts_with(prefix))
                || settings.pass.iter().any(|it| it == variable)
        };
        // The sandbox has the user's variables, of which an account replaces some and takes others away.
        let ambient = environment::all();
        let gone = ambient.keys().filter(|name| !variables.contains_key(*name)).map(OsString::as_os_str);
        let unset = shell::line(["unset".as_ref()].into_iter().chain(gone));
        let is_passed = |(name, value): &(OsString, OsString)| {
            is_its_key(&name.to_string_lossy()) || ambient.get(name) != Some(value)
        };
        let mut env: Vec<_> = variables.into_iter().filter(is_passed).collect();
        env.extend(known.env.iter().map(|&(name, value)| (name.into(), value.into())));
        let StandIn { script, env: moved, .. } = self.stand_in(host).unwrap_or_default();
        env.extend(moved);
        let script = script + &unset + &shell::line(settings.command.iter().chain(&arguments));
        Ok(Launch { script, env, protocol })
    }
}

/// A string of a foreign message. One that is missing is empty.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of content that is a string, or a list of blocks.
fn content(value: &Value) -> String {
    let blocks = items(value).iter().map(|block| match block["text"].as_str() {
        Some(text) => text.into(),
        None => format!("[{}]", text(&block["type"])),
    });
    value.as_str().map_or_else(|| blocks.collect::<Vec<_>>().join("\n"), Into::into)
}

fn called(id: &Value, name: &str, arguments: &Value) -> Report {
    let arguments = if arguments.is_object() { arguments.to_string() } else { "{}".into() };
    Report::Called(ToolCall { id: text(id), name: name.into(), arguments, defect: None })
}

fn answered(id: &Value, text: String, ok: bool) -> Report {
    Report::Answered(ToolResult { call: crate::text(id), name: String::new(), text, ok })
}

/// What replacing `old` with `new` in a file would look like.
fn patch(path: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).header(path, path).to_string()
}
