//! Other vendors' agents as executors. `known` says how each is started, `account` what it sees of its own
//! folder, and one module for each protocol translates between its lines and Tiller's reports.

mod account;
mod acp;
mod claude;
mod codex;
mod known;
mod rpc;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;
use tiller_agent::Host;
use tiller_agent::executor::{Executor, Launch, OWN, Paths, Protocol, Report};
use tiller_core::fault::{Code, Fault};
use tiller_core::message::{ToolCall, ToolResult};
use tiller_core::settings::ExecutorSettings;
use tiller_core::spelling::nearest;

use crate::account::StandIn;
use crate::known::{Dialect, KNOWN, Known};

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
) -> Result<Rc<dyn Executor>, UnknownExecutor> {
    let is_defined =
        |name: &str| name.starts_with("acp:") && all.get(name).is_some_and(|it| !it.command.is_empty());
    let known = KNOWN.iter().find(|known| known.name == name).or(is_defined(name).then_some(&known::ANY_ACP));
    let known = known.ok_or_else(|| {
        let built_in = [OWN].into_iter().chain(KNOWN.iter().map(|known| known.name));
        let others = built_in.chain(all.keys().map(String::as_str).filter(|name| is_defined(name)));
        UnknownExecutor { name: name.into(), others: others.map(Into::into).collect() }
    })?;
    let mut settings = all.get(name).cloned().unwrap_or_default();
    settings.model = model.map(Into::into).or(settings.model);
    if settings.command.is_empty() {
        settings.command = known.command.iter().map(|&word| word.into()).collect();
    }
    Ok(Rc::new(Vendor { name: name.into(), known, settings }))
}

struct Vendor {
    name: String,
    known: &'static Known,
    settings: ExecutorSettings,
}

/// What a protocol is told as it starts.
#[derive(Clone, Default)]
struct Start {
    workspace: PathBuf,
    model: Option<String>,
    /// The vendor's id for the conversation to go on with.
    resume: Option<String>,
}

type Variables = BTreeMap<OsString, OsString>;

/// The user's variables. Nothing else in this crate looks at the environment.
fn variables(_: &Host) -> Variables {
    tiller_core::environment::all().into_iter().collect()
}

impl Vendor {
    /// Unconfined, it uses its real folders, and nothing that a confined run left in a stand-in.
    fn stand_in(&self, host: &Host) -> Option<StandIn> {
        let folder = self.name.replace(|c: char| !c.is_alphanumeric(), "-");
        let root = host.sandbox_folder().join("executors").join(folder);
        let plan = || StandIn::plan(root, self.known, &self.settings, &variables(host));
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
        let (Self { name, known, settings }, variables) = (self, variables(host));
        let program = &settings.command[0];
        which::which_in(program, variables.get(&OsString::from("PATH")), &host.workspace).map_err(|_| {
            format!("`{program}` was not found; install it, or set `command` under [executors.\"{name}\"] in config.toml")
        })?;
        let start = Start {
            workspace: host.workspace.clone(),
            model: settings.model.clone(),
            resume: resume.map(Into::into),
        };
        let (mut arguments, protocol): (_, Box<dyn Protocol>) = match known.dialect {
            Dialect::Claude => (claude::arguments(&start), Box::new(claude::Claude::new(start))),
            Dialect::Codex => (vec!["app-server".into()], Box::new(codex::Codex::new(start))),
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
        let mut env: Vec<_> =
            variables.into_iter().filter(|(name, _)| is_its_key(&name.to_string_lossy())).collect();
        env.extend(known.env.iter().map(|&(name, value)| (name.into(), value.into())));
        let StandIn { script, env: moved, .. } = self.stand_in(host).unwrap_or_default();
        env.extend(moved);
        Ok(Launch { script: script + &shell::line(settings.command.iter().chain(&arguments)), env, protocol })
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
