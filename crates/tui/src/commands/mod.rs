//! What a person can type: prompts, slash commands, and `!` commands.

mod about;
mod changes;
mod desk;
mod manner;
mod sessions;

use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tiller_core::spelling::nearest;
use tiller_ops::Error;
use tiller_show::text::{clip, plain};
use tiller_show::words::MAX_LINE;

pub use self::desk::Desk;
pub use self::manner::next_level;
pub use self::sessions::{latest, resume};
use crate::completion::{self, Source};
use crate::menu::Item;
use crate::view::View;

pub type Work = LocalBoxFuture<'static, Result<(), Error>>;

pub enum Typed {
    Prompt,
    /// It needs the session to itself.
    Alone(Work),
    /// It can run during a turn.
    Beside(Work),
}

struct Command {
    name: &'static str,
    /// What may follow the name.
    takes: &'static str,
    about: &'static str,
    run: fn(Rc<Desk>, String) -> Typed,
}

macro_rules! commands {
    ($($name:literal $takes:literal $when:ident $run:path: $about:literal,)*) => {
        &[$(Command { name: $name, takes: $takes, about: $about, run: |desk, rest| Typed::$when($run(desk, rest).boxed_local()) }),*]
    };
}

/// In the order in which they are offered.
const COMMANDS: &[Command] = commands![
    "help" "" Beside about::help: "List the commands and the keys",
    "plan" "[TASK]" Alone manner::plan: "Change nothing until you approve a plan",
    "diff" "" Beside changes::diff: "Show what this session changed",
    "test" "[COMMAND]" Alone changes::test: "Run the check",
    "review" "[WHAT]" Alone changes::review: "Have a fresh model review the changes",
    "undo" "" Alone changes::undo: "Take back the latest turn's changes",
    "redo" "" Alone changes::redo: "Bring back what was undone",
    "rewind" "" Alone changes::rewind: "Take the files, the conversation or both back",
    "new" "" Alone sessions::new: "Start a new session",
    "resume" "[SESSION]" Alone sessions::resume: "Go on with an earlier session",
    "fork" "" Alone sessions::fork: "Go on in a copy of this session",
    "compact" "[FOCUS]" Alone sessions::compact: "Summarise the conversation, to make room",
    "context" "" Alone about::context: "Show what fills the window",
    "model" "[NAME]" Alone manner::model: "Change the model for this session",
    "approval" "[LEVEL]" Beside manner::approval: "Choose when Tiller asks",
    "mode" "[NAME|off]" Alone manner::mode: "Choose a way of collaborating, or leave it",
    "copy" "" Beside sessions::copy: "Copy the latest reply",
    "export" "[FILE]" Beside sessions::export: "Write the session as Markdown",
    "init" "" Alone sessions::init: "Write an AGENTS.md for this project",
    "status" "" Beside about::status: "Show the session, the server and the machine",
    "mcp" "" Beside about::mcp: "List the MCP servers",
    "quit" "" Beside sessions::quit: "Leave",
];
/// What other agents call them.
const ALIASES: [(&str, &str); 3] = [("exit", "quit"), ("clear", "new"), ("permissions", "approval")];

pub fn read(desk: &Rc<Desk>, text: &str) -> Result<Typed, Error> {
    if let Some(script) = text.strip_prefix('!').map(str::trim).filter(|script| !script.is_empty()) {
        return Ok(Typed::Alone(desk.clone().run_own(script.into()).boxed_local()));
    }
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    // A prompt may well start with a path.
    let is_name =
        |name: &&str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let Some(typed) = first.strip_prefix('/').filter(is_name).map(str::to_lowercase) else {
        return Ok(Typed::Prompt);
    };
    let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(&typed[..], |(_, name)| name);
    match COMMANDS.iter().find(|command| command.name == name) {
        Some(command) if command.takes.is_empty() && !rest.trim().is_empty() => {
            return Err(Error::usage(format!("/{name} takes nothing after it")));
        }
        Some(command) => return Ok((command.run)(desk.clone(), rest.trim().into())),
        None => {}
    }
    let names: Vec<_> = all(desk).into_iter().map(|(item, _)| item.label).collect();
    if names.contains(&typed) {
        return Ok(Typed::Alone(manner::family(desk.clone(), typed, rest.trim().into()).boxed_local()));
    }
    let hint =
        nearest(name, &names).map_or("/help lists them".into(), |near| format!("did you mean /{near}?"));
    Err(Error::usage(format!("there is no command /{name}")).hint(hint))
}

/// The commands, and one for each family of modes, each with what may follow it.
fn all(desk: &Desk) -> Vec<(Item, &'static str)> {
    let mut items: Vec<_> =
        COMMANDS.iter().map(|command| (Item::new(command.name, command.about), command.takes)).collect();
    for family in desk.session.modes().offered().chunk_by(|a, b| a.family == b.family) {
        let names: Vec<_> = family.iter().map(|mode| mode.name.as_str()).collect();
        if items.iter().all(|(item, _)| item.label != family[0].family) {
            items.push((
                Item::new(&family[0].family, format!("Work in a mode: {}", names.join(", "))),
                "[NAME]",
            ));
        }
    }
    items
}

/// Reads what completion can offer.
pub async fn offer(desk: Rc<Desk>, source: Source) -> Result<(), Error> {
    let unexplained = |names: Vec<String>| names.into_iter().map(|name| Item::new(name, "")).collect();
    let items = match source {
        Source::Commands => {
            let aliases = ALIASES.map(|(alias, name)| Item::new(alias, format!("The same as /{name}")));
            let explained =
                |(item, takes): (Item, &str)| Item::new(item.label, format!("{} {takes}", item.detail));
            all(&desk).into_iter().map(explained).chain(aliases).collect()
        }
        Source::Paths => unexplained(desk.session.paths().await?),
        Source::Programs => {
            unexplained(tokio::task::spawn_blocking(completion::programs).await.map_err(Error::failed)?)
        }
    };
    let mut view = desk.ui.view();
    let View { completion, draft, .. } = &mut *view;
    completion.stock(source, items, draft);
    Ok(())
}

pub async fn search_history(desk: Rc<Desk>, prompts: Vec<String>) -> Result<(), Error> {
    let items = prompts.iter().map(|prompt| Item::new(one_line(prompt), "")).collect();
    if let Some(at) = desk.ui.pick("Earlier prompts", items, Vec::new()).await {
        desk.ui.view().draft.set(&prompts[at]);
    }
    Ok(())
}

fn one_line(prompt: &str) -> String {
    plain(&clip(prompt, MAX_LINE)).split_whitespace().collect::<Vec<_>>().join(" ")
}
