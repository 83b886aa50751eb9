//! `trust`: let a project's own settings loosen things, and its MCP servers start.

use std::collections::BTreeMap;

use clap::Args;
use serde::Serialize;
use serde_json::Value;
use tiller_agent::{Answer, Question};
use tiller_mcp::Definition;
use tiller_store::Permission;

use crate::config::shown;
use crate::context::Folder;
use crate::operation::{Operation, Output};
use crate::settings::{Sources, fingerprint};
use crate::{About, Context, Error, View, mcp};

/// Show what this project's settings and MCP servers would loosen or start, and allow it
#[derive(Args)]
pub struct Trust {
    /// Allow it without asking
    #[arg(short, long, conflicts_with = "revoke")]
    yes: bool,
    /// Withdraw trust, and forget the approvals remembered for this project
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Serialize)]
pub struct Trusted {
    trusted: bool,
    /// The settings that count only with trust.
    settings: BTreeMap<String, Value>,
    /// The MCP servers in the project's files for other agents.
    servers: Vec<Server>,
}

#[derive(Serialize)]
struct Server {
    name: String,
    file: String,
    starts: String,
    trusted: bool,
}

impl Operation for Trust {
    const ABOUT: About = About::changes("trust", "tiller trust");
    type Output = Trusted;

    async fn run(self, context: &Context) -> Result<Trusted, Error> {
        let (store, workspace) = (context.store()?, self.folder.locate()?);
        if self.revoke {
            for kind in [
                Permission::Trust,
                Permission::Command,
                Permission::Network,
                Permission::Tool,
                Permission::ToolRan,
            ] {
                store.revoke(&workspace, kind)?;
            }
        }
        let Sources { needs_trust, is_trusted, .. } = Sources::read(&context.places, &store, &workspace)?;
        let settings =
            needs_trust.values.iter().map(|(key, value)| (key.join("."), shown(key, value))).collect();
        let (definitions, unreadable) = mcp::of_project(&workspace);
        unreadable.iter().for_each(|problem| context.notice(&format!("cannot read {problem}")));
        let earlier = store.permitted(&workspace, Permission::Trust)?;
        let server = |server: &Definition| Server {
            name: server.name.clone(),
            file: server.source.replacen(&format!("{}/", workspace.display()), "", 1),
            starts: server.disclosure(),
            trusted: earlier.contains(&server.fingerprint()),
        };
        let servers: Vec<_> = definitions.iter().map(server).collect();
        let trusted = is_trusted && servers.iter().all(|server| server.trusted);
        let mut result = Trusted { trusted, settings, servers };
        if trusted || self.revoke {
            return Ok(result);
        }
        let listing = result.listing();
        let ask = async {
            context.front.ask(Question::Trust(listing.clone())).await.ok_or_else(|| {
                Error::usage(format!("trust is needed for:\n{}", listing.trim_end()))
                    .hint("pass --yes to give it")
            })
        };
        result.trusted = self.yes || context.front.unless_stopped(ask).await? == Answer::Yes;
        if result.trusted {
            store.revoke(&workspace, Permission::Trust)?;
            for fingerprint in
                definitions.iter().map(Definition::fingerprint).chain([fingerprint(&needs_trust)])
            {
                store.permit(&workspace, Permission::Trust, &fingerprint)?;
            }
            result.servers.iter_mut().for_each(|server| server.trusted = true);
        }
        Ok(result)
    }
}

impl Trusted {
    fn listing(&self) -> String {
        let server = |Server { name, file, starts, trusted }: &Server| {
            let mark = if *trusted && !self.trusted { " (trusted already)" } else { "" };
            format!("  MCP server {} in {file}{mark}: {starts}\n", name.escape_debug())
        };
        let settings = self.settings.iter().map(|(key, value)| format!("  {key} = {value}\n"));
        settings.chain(self.servers.iter().map(server)).collect()
    }
}

impl Output for Trusted {
    fn view(&self) -> View {
        View::Text(match self.trusted {
            _ if self.settings.is_empty() && self.servers.is_empty() => {
                "Nothing in this project needs trust.".into()
            }
            true => format!("Trusted, until they change:\n{}", self.listing()),
            false => format!("Not trusted, and so not in force:\n{}", self.listing()),
        })
    }
}
