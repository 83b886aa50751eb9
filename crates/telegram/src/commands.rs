//! What each command, reply and button does.

use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_core::standing::State;
use tiller_core::units::count;
use tiller_ops::{Error, Reply, Tile, View, dollars, short};

use crate::api::Message;
use crate::bot::Bot;
use crate::kept::Topic;
use crate::letter::Letter;

/// Each one's name, its arguments, and what it does.
pub const COMMANDS: [(&str, &str, &str); 8] = [
    ("run", "[@PROJECT] TASK", "start a session"),
    ("status", "", "list the sessions"),
    ("logs", "[SESSION]", "show its latest steps"),
    ("diff", "[SESSION]", "show what it changed"),
    ("stop", "[SESSION]", "end its work"),
    ("rollback", "[SESSION]", "take its latest turn's changes back"),
    ("memory", "[WORDS]", "list or search the notes"),
    ("help", "", "show this"),
];
const MAX_LISTED: usize = 20;
/// What one message holds of a log, with its heading.
const LOG_BYTES: usize = 3800;

/// The work that one update asks for.
pub struct Errand<'a> {
    pub bot: &'a Bot,
    /// The id of the command that changes something.
    pub id: String,
}

pub fn help(bot: &Bot) -> String {
    let line = |(name, arguments, does): &(&str, &str, &str)| {
        format!("{}: {does}\n", format!("/{name} {arguments}").trim())
    };
    format!(
        "{}\n/run works in {}. Any other text is a prompt for the session that you last dealt with. Reply to a \
         message to mean its session.",
        COMMANDS.iter().map(line).collect::<String>(),
        bot.folder.display()
    )
}

impl Errand<'_> {
    pub async fn read(&self, message: Message) -> Result<Letter, Error> {
        let Some(text) = message.text.as_deref().map(str::trim).filter(|_| message.forward_origin.is_none())
        else {
            return Ok(Letter::of("Only text that you write yourself is acted on."));
        };
        let (topic, current) = {
            let (kept, replied) = (self.bot.keeper.kept(), message.reply_to_message.map(|it| it.message_id));
            let topic =
                kept.topics.iter().find(|(id, _)| Some(*id) == replied).map(|(_, topic)| topic.clone());
            // A reply to a message that is about no session must not reach another.
            (topic, kept.current.clone().filter(|_| replied.is_none()))
        };
        let meant = topic.as_ref().map(|topic| topic.session.clone()).or(current).ok_or_else(|| {
            Error::usage("it is not clear which session you mean")
                .hint("/run TASK starts one, and /status lists them")
        });
        let Some(command) = text.strip_prefix('/') else {
            return match topic {
                Some(Topic { approval: Some(id), .. }) => {
                    self.rule("approval deny", json!({"approval": id, "message": text})).await
                }
                Some(Topic { question: Some(id), .. }) => self.answer(&id, text).await,
                _ => self.send(&meant?, text).await,
            };
        };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let (name, rest) = (name.split('@').next().unwrap_or_default().to_lowercase(), rest.trim());
        let session = if rest.is_empty() { meant } else { Ok(rest.to_owned()) };
        match name.as_str() {
            "run" => self.run(rest).await,
            "status" => Ok(status(&self.bot.tiles().await?)),
            "memory" => self.memory(rest).await,
            "logs" => self.logs(&session?).await,
            "diff" => self.diff(&session?).await,
            "stop" => self.change("session stop", json!({"session": session?})).await.map(told),
            "rollback" => self.rollback(&session?).await,
            "help" | "start" => Ok(Letter::of(help(self.bot))),
            _ => Err(Error::usage(format!("there is no command /{name}")).hint("/help lists them")),
        }
    }

    /// `data` is what `news` gave the button.
    pub async fn press(&self, data: &str) -> Result<Letter, Error> {
        match data.split(':').collect::<Vec<_>>()[..] {
            ["once", id] => self.rule("approval allow", json!({"approval": id})).await,
            ["always", id] => self.rule("approval allow", json!({"approval": id, "always": true})).await,
            ["refuse", id] => self.rule("approval deny", json!({"approval": id})).await,
            ["choose", id, place] => {
                let open: Vec<Value> = self.bot.items("question list", json!({"limit": 1000})).await?;
                let choices = open.iter().find(|question| question["id"] == id).map(|it| &it["choices"]);
                let choice = choices.and_then(|choices| choices[place.parse::<usize>().ok()?].as_str());
                self.answer(id, choice.ok_or_else(|| Error::new(Code::UnknownId, "that question is closed"))?)
                    .await
            }
            _ => Err(Error::usage("that button is not one of Tiller's")),
        }
    }

    async fn change(&self, operation: &str, mut arguments: Value) -> Result<Reply, Error> {
        arguments["command_id"] = self.id.as_str().into();
        self.bot.call(operation, arguments).await
    }

    async fn rule(&self, operation: &str, arguments: Value) -> Result<Letter, Error> {
        self.change(operation, arguments).await.map(told).map_err(|error| match error.code {
            Code::UnknownId => Error::new(error.code, "that approval is no longer waiting"),
            _ => error,
        })
    }

    async fn answer(&self, question: &str, answer: &str) -> Result<Letter, Error> {
        self.change("question answer", json!({"question": question, "text": answer})).await.map(told)
    }

    async fn run(&self, words: &str) -> Result<Letter, Error> {
        let mut arguments = self.bot.terms.clone();
        let named =
            words.strip_prefix('@').map(|rest| rest.split_once(char::is_whitespace).unwrap_or((rest, "")));
        let (project, task) = named.map_or((None, words), |(project, task)| (Some(project), task));
        if task.trim().is_empty() {
            return Err(Error::usage("the task is missing").hint("write it after /run"));
        }
        (arguments["message"], arguments["project"]) = (task.into(), project.into());
        arguments["workspace"] = json!(project.is_none().then(|| self.bot.folder.to_string_lossy()));
        let created = self.change("session create", arguments).await?.json;
        let branch = created["branch"].as_str().map(|branch| format!(", on {branch}")).unwrap_or_default();
        Ok(Letter::of(format!("Started {}{branch}.", session(&created))).about(session(&created)))
    }

    async fn send(&self, to: &str, text: &str) -> Result<Letter, Error> {
        if self.bot.tiles().await?.iter().any(|tile| tile.session.0 == to && tile.state == State::Stopped) {
            self.bot.call("session start", json!({"session": to})).await?;
        }
        let sent = self.change("session send", json!({"session": to, "text": text})).await?.json;
        Ok(Letter::of(format!("Sent to {}.", sent["name"].as_str().unwrap_or(to))).about(to))
    }

    async fn memory(&self, words: &str) -> Result<Letter, Error> {
        let folder = self.bot.folder.to_string_lossy();
        let (operation, arguments) = match words {
            "" => ("memory list", json!({"limit": 10, "workspace": folder})),
            _ => ("memory search", json!({"limit": 10, "workspace": folder, "query": words})),
        };
        let notes: Vec<Value> = self.bot.items(operation, arguments).await?;
        let notes: Vec<_> =
            notes.iter().filter_map(|note| Some(format!("• {}", note["text"].as_str()?))).collect();
        Ok(Letter::of(if notes.is_empty() { "There is no such note.".into() } else { notes.join("\n\n") }))
    }

    async fn logs(&self, of: &str) -> Result<Letter, Error> {
        let reply =
            self.bot.call("session replay", json!({"session": of, "last": true, "limit": 20})).await?;
        let Letter { text, topic, .. } = told(reply);
        // Masking needs whole values, so the text is cut afterwards.
        let text = self.bot.secrets.mask(&text);
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(LOG_BYTES))..];
        let heading = if tail.is_empty() { "Nothing has happened in" } else { "The latest steps of" };
        Ok(Letter { topic, ..Letter::of(format!("{heading} {of}")).showing(tail) })
    }

    async fn diff(&self, of: &str) -> Result<Letter, Error> {
        let patch = self.bot.call("session diff", json!({"session": of})).await?.json;
        let files = count(patch["changed"].as_array().map_or(0, Vec::len), "file");
        let undone = if patch["undone"] == true { ", and that was taken back" } else { "" };
        let letter = Letter::of(format!("{of} changed {files}{undone}."));
        Ok(letter.showing(patch["diff"].as_str().unwrap_or_default()).about(session(&patch)))
    }

    async fn rollback(&self, of: &str) -> Result<Letter, Error> {
        self.change("undo", json!({"session": of})).await.map(told)
    }
}

fn session(result: &Value) -> &str {
    result["session"].as_str().unwrap_or_default()
}

/// An operation's result in its own words.
fn told(Reply { json, view, .. }: Reply) -> Letter {
    let text = if let View::Text(text) = view { text } else { "Done.".into() };
    Letter { topic: json["session"].as_str().map(Topic::of), ..Letter::of(text) }
}

fn status(tiles: &[Tile]) -> Letter {
    let entry = |tile: &Tile| {
        let (tokens, cost) = (short(tile.spending.usage.total()), dollars(&tile.spending));
        let heading = format!("{} · {} · {tokens} tokens · {cost}", tile.handle(), tile.standing());
        [&*heading, &tile.title, &tile.action].join("\n").trim_end().to_owned()
    };
    let mut entries: Vec<_> = tiles.iter().take(MAX_LISTED).map(entry).collect();
    entries.extend((tiles.len() > MAX_LISTED).then(|| format!("and {} more", tiles.len() - MAX_LISTED)));
    Letter::of(if tiles.is_empty() {
        "No session is open. /run TASK starts one.".into()
    } else {
        entries.join("\n\n")
    })
}
