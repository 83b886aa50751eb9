//! `mcp add` and `mcp remove`. They change Tiller's settings, and never another program's file.

use std::path::Path;

use clap::Args;
use serde::Serialize;
use tiller_core::units::count;

use super::list::{Report, refresh, roster, unknown};
use crate::config::Target;
use crate::editor::Editor;
use crate::operation::{Operation, Output};
use crate::places::is_plain;
use crate::settings::project_file;
use crate::{About, Context, Error, View};

/// Add an MCP server, or replace one, and try it
#[derive(Args)]
pub struct Add {
    /// A name of letters, digits, `-` and `_`
    name: String,
    /// Its URL, or after `--`, its command and arguments
    #[arg(required = true, value_name = "URL|COMMAND")]
    words: Vec<String>,
    /// A variable for the command; '${NAME}' takes a value from your environment at each start
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for the URL, such as 'Authorization: Bearer ${TOKEN}'
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
pub struct Added {
    path: String,
    server: Report,
}

impl Operation for Add {
    const ABOUT: About = About::changes("mcp add", "tiller mcp add docs https://example.com/mcp");
    type Output = Added;

    async fn run(self, context: &Context) -> Result<Added, Error> {
        if !is_plain(&self.name) {
            return Err(Error::usage("that cannot name a server")
                .hint("give a name of letters, digits, `-` and `_`, then the URL or the command"));
        }
        let (mut file, key) = (Editor::open(self.target.file(context)?)?, key(&self.name));
        file.remove(&key)?;
        for (field, value) in self.fields()? {
            file.set(&format!("{key}.{field}"), value)?;
        }
        let path = file.save()?.path;

        let pool = roster(context, &self.target.folder)?.pool;
        let mut servers = pool.servers().iter();
        let server =
            servers.find(|server| server.definition.name == self.name && server.definition.source == path);
        let server = server.ok_or_else(|| Error::failed("the server was saved, but cannot be read back"))?;
        refresh(context, &[server]).await?;
        Ok(Added { path, server: Report::of(server) })
    }
}

impl Add {
    fn fields(&self) -> Result<Vec<(String, toml_edit::Value)>, Error> {
        let is_url = |word: &str| word.starts_with("http://") || word.starts_with("https://");
        let (mut fields, table, pairs, separator) = match &self.words[..] {
            [url] if is_url(url) && self.env.is_empty() => {
                (vec![("url".into(), url.into())], "headers", &self.header, ':')
            }
            [command, args @ ..] if !is_url(command) && self.header.is_empty() => {
                let args = (!args.is_empty()).then(|| ("args".into(), args.iter().collect()));
                (
                    [("command".into(), command.into())].into_iter().chain(args).collect(),
                    "env",
                    &self.env,
                    '=',
                )
            }
            _ => {
                return Err(Error::usage(
                    "a URL takes only --header, and a command takes arguments and --env",
                ));
            }
        };
        for pair in pairs {
            // The value may be a key, so it is not echoed.
            let (name, value) =
                pair.split_once(separator).filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
                    Error::usage(format!(
                        "each of the {table} needs a name, then `{separator}`, then its value"
                    ))
                })?;
            fields.push((format!("{table}.{}", toml_edit::Key::new(name.trim())), value.trim_start().into()));
        }
        Ok(fields)
    }
}

impl Output for Added {
    fn view(&self) -> View {
        let Self { path, server } = self;
        let tools = match server.offered() {
            0 => String::new(),
            offered => format!(" It has {}.", count(offered, "tool")),
        };
        View::Text(format!("Added to {path}.{tools}\n{}", server.troubles()))
    }
}

fn key(name: &str) -> String {
    format!("mcp.servers.{}", toml_edit::Key::new(name))
}

/// Remove an MCP server, or turn off one that another program's file defines
#[derive(Args)]
pub struct Remove {
    /// The server's name
    name: String,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
pub struct Removed {
    removed: String,
    /// Another program's file that defines it, which is left as it is.
    still_in: Option<String>,
}

impl Operation for Remove {
    const ABOUT: About = About::changes("mcp remove", "tiller mcp remove files");
    type Output = Removed;

    async fn run(self, context: &Context) -> Result<Removed, Error> {
        let (path, key) = (self.target.file(context)?, key(&self.name));
        let pool = roster(context, &self.target.folder)?.pool;
        let definitions = || pool.servers().iter().map(|server| &server.definition);
        let sources: Vec<_> = definitions().filter(|it| it.name == self.name).map(|it| &it.source).collect();
        if sources.is_empty() {
            return Err(unknown(&self.name, definitions().map(|definition| &definition.name)));
        }
        let own = [context.places.settings_file(), project_file(&self.target.folder.any()?)];
        let still_in = sources.iter().find(|source| !own.iter().any(|own| own == Path::new(source)));
        let still_in = still_in.map(ToString::to_string);
        let mut file = Editor::open(path)?;
        if !file.remove(&key)? && still_in.is_none() {
            let hint = if self.target.project { "leave out --project" } else { "add --project" };
            return Err(Error::usage(format!("it is defined in {}", sources[0])).hint(hint));
        }
        if still_in.is_some() {
            file.set(&format!("{key}.enabled"), false.into())?;
        }
        file.save().map(|_| Removed { removed: self.name, still_in })
    }
}

impl Output for Removed {
    fn view(&self) -> View {
        View::Text(match &self.still_in {
            None => format!("Removed {}.", self.removed),
            Some(file) => format!(
                "Turned {} off for Tiller; {file} is left as it is. `tiller config unset {}` turns it on again.",
                self.removed,
                key(&self.removed)
            ),
        })
    }
}
