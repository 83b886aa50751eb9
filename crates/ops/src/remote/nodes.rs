//! `node install`, `list` and `remove`: the other machines that commands can be sent to.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::Stdio;

use clap::Args;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use tiller_agent::Front;
use tiller_core::fault::Code;
use tiller_core::settings::RemoteNode;

use super::ssh::{Link, Ssh, last_words};
use super::{ALL, LOCAL, Site, scratch};
use crate::api::Request;
use crate::confirm::{Confirmation, Previewed};
use crate::editor::Editor;
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::places::is_plain;
use crate::{About, Context, Error, View};

/// Outside Tiller's own folders, which a sandbox hides, and apart from any copy that the user installed.
const PLACE: &str = ".local/lib/tiller/tiller";
const PROBE: &str = r#"echo; echo "tiller-probe $(uname -s) $(uname -m) $HOME""#;
/// The old binary stays until the new one is whole, and has shown that it runs there.
const COPY: &str = r#"mkdir -p "${1%/*}" && cat >"$1.$$" && test $(wc -c <"$1.$$") = "$2" && chmod 755 "$1.$$" &&
    "$1.$$" --version && mv -f "$1.$$" "$1" || { rm -f "$1.$$"; exit 1; }"#;

/// Put this Tiller on another machine over ssh, so that --node reaches it
#[derive(Args)]
pub struct Install {
    /// As ssh takes it: USER@HOST, a host from your ssh config, or ssh://USER@HOST:PORT
    destination: String,
    /// What --node calls it [default: the host's name]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Copy nothing, and use the Tiller that is at this path there
    #[arg(long, value_name = "PATH")]
    program: Option<String>,
    #[command(flatten)]
    confirmation: Confirmation,
}

/// List the other machines, and whether each answers
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

/// Forget another machine; its files and its sessions stay there
#[derive(Args)]
pub struct Remove {
    /// As `tiller node list` shows it
    name: String,
}

#[derive(Serialize)]
pub struct Known {
    name: String,
    #[serde(flatten)]
    node: RemoteNode,
    /// `None` if it does not answer.
    version: Option<String>,
    error: Option<String>,
}

#[derive(Serialize)]
pub struct Removed {
    name: String,
    #[serde(flatten)]
    node: RemoteNode,
}

impl Operation for Install {
    const ABOUT: About = About::changes("node install", "tiller node install ann@gpu.example.com --name gpu");
    type Output = Previewed<Known>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let Self { destination, name, program, confirmation } = self;
        let name = name.unwrap_or_else(|| host_of(&destination));
        if !is_plain(&name) || name.starts_with('-') || [LOCAL, ALL].contains(&name.as_str()) {
            return Err(Error::usage(format!("`{name}` cannot name a node"))
                .hint("give --name, with letters, digits, `-` and `_`, but not `local` or `all`"));
        }
        if let Some(other) =
            context.user_settings()?.nodes.get(&name).filter(|it| it.destination != destination)
        {
            return Err(Error::usage(format!("{} is named {name}", other.destination))
                .hint("choose another with --name, or remove that one"));
        }
        let (is_copied, version) = (program.is_none(), env!("CARGO_PKG_VERSION"));
        let (program, first) = match program {
            Some(program) => (program.clone(), format!("Use {program} on {destination}")),
            None => {
                let program = format!("{}/{PLACE}", home_on(context, &destination).await?);
                (program.clone(), format!("Copy Tiller {version} to {program} on {destination}"))
            }
        };
        let plan =
            format!("{first}, as the node {name}.\nIt runs as that user, and opens no port to the network.");
        match confirmation.obtain(context, &plan).await? {
            Ok(consent) => consent.covers(&plan)?,
            Err(preview) => return Ok(preview),
        }
        if is_copied {
            copy(context, &destination, &program).await?;
        }
        let node = RemoteNode { destination, program };
        let version = version_of(context, &Site::at(name.clone(), node.clone())).await?;
        let mut file = Editor::open(context.places.settings_file())?;
        file.set_all(&format!("nodes.{name}"), &node)?;
        file.save()?;
        Ok(Previewed::Done(Known { name, node, version: Some(version), error: None }))
    }
}

/// The first label of a host's name, or all of an address.
fn host_of(destination: &str) -> String {
    let host = destination.trim_start_matches("ssh://").rsplit('@').next().unwrap_or_default();
    let host = host.split([':', '/']).next().unwrap_or_default();
    match host.parse::<std::net::Ipv4Addr>() {
        Ok(_) => host.replace('.', "-"),
        Err(_) => host.split('.').next().unwrap_or_default().into(),
    }
}

/// The user's home folder there, if this binary is for that machine.
async fn home_on(context: &Context, destination: &str) -> Result<String, Error> {
    let said = shell(context, destination, &[PROBE], None).await?.map_err(Error::failed)?;
    let facts = said.lines().find_map(|line| line.strip_prefix("tiller-probe ")).unwrap_or_default();
    let [system, processor, home] = facts.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return Err(
            Error::failed(format!("{destination} has no POSIX shell")).hint("Tiller runs on Linux and macOS")
        );
    };
    let theirs = format!("{} on {processor}", system.to_lowercase());
    let theirs = theirs.replace("darwin", "macos").replace("arm64", "aarch64").replace("amd64", "x86_64");
    let own = format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH);
    if theirs != own {
        return Err(unfit(format!("this Tiller is for {own}, and {destination} is {theirs}")));
    }
    Ok(home.into())
}

async fn copy(context: &Context, destination: &str, program: &str) -> Result<(), Error> {
    let open = || File::open(std::env::current_exe()?).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (size, binary) =
        open().map_err(|error| Error::failed(format!("cannot read Tiller's binary: {error}")))?;
    // Some login shells take no new line within quotes.
    let words = [&COPY.replace('\n', ""), "sh", program, &size.to_string()];
    let copied = shell(context, destination, &words, Some(binary)).await?;
    copied
        .map(drop)
        .map_err(|why| unfit(format!("this Tiller cannot be put on {destination}, or run there: {why}")))
}

fn unfit(message: String) -> Error {
    Error::failed(message).hint("build Tiller on that machine, and give its path there with --program")
}

/// Runs `sh -c` with these words. Returns its output, or if it fails, what it said.
async fn shell(
    context: &Context,
    destination: &str,
    words: &[&str],
    input: Option<File>,
) -> Result<Result<String, String>, Error> {
    let (mut ssh, mut output) = (Ssh::to(destination, context.front.ask.is_some())?, scratch(context)?);
    let [stdout, stderr] = [(); 2].map(|()| output.try_clone().map_err(Error::failed));
    ssh.command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(stdout?).stderr(stderr?);
    let line = format!("sh -c {}", shlex::try_join(words.iter().copied()).map_err(Error::usage)?);
    match context.front.unless_stopped(ssh.run(&line)).await? {
        Link::Ended(0) => {
            let mut bytes = Vec::new();
            output.rewind().and_then(|()| output.read_to_end(&mut bytes)).map_err(Error::failed)?;
            Ok(Ok(String::from_utf8_lossy(&bytes).into()))
        }
        Link::Ended(_) => Ok(Err(last_words(&mut output))),
        link => Err(link.unavailable(destination)),
    }
}

async fn version_of(context: &Context, site: &Site) -> Result<String, Error> {
    Ok(site.call(context, Request::of_user("version", Value::Null)).await?.json["version"]
        .as_str()
        .unwrap_or_default()
        .into())
}

impl Output for Known {
    fn view(&self) -> View {
        let (name, version) = (&self.name, self.version.as_deref().unwrap_or_default());
        View::Text(format!(
            "Node {name} has Tiller {version}. It has settings of its own: `tiller doctor --node {name}` checks them."
        ))
    }
}

impl Operation for List {
    const ABOUT: About = About::reads("node list", "tiller node list");
    type Output = list::List<Known>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let list::List { items, next } = self.paging.page(context.user_settings()?.nodes);
        let context = &Context { front: Front { ask: None, ..context.front.clone() }, ..context.clone() };
        let known = async |(name, node): (String, RemoteNode)| match version_of(
            context,
            &Site::at(name.clone(), node.clone()),
        )
        .await
        {
            Ok(version) => Ok(Known { name, node, version: Some(version), error: None }),
            Err(error) if error.code == Code::Interrupted => Err(error),
            Err(error) => Ok(Known { name, node, version: None, error: Some(error.message) }),
        };
        Ok(list::List {
            items: join_all(items.into_iter().map(known)).await.into_iter().collect::<Result<_, _>>()?,
            next,
        })
    }
}

impl Row for Known {
    const HEADINGS: &[&str] = &["name", "destination", "version"];

    fn cells(&self) -> Vec<String> {
        let state = self.version.as_ref().or(self.error.as_ref()).cloned().unwrap_or_default();
        vec![self.name.clone(), self.node.destination.clone(), state]
    }
}

impl Operation for Remove {
    const ABOUT: About = About::changes("node remove", "tiller node remove gpu");
    type Output = Removed;

    async fn run(self, context: &Context) -> Result<Removed, Error> {
        let (name, node) = context.user_settings()?.nodes.remove_entry(&self.name).ok_or_else(|| {
            Error::new(Code::UnknownId, format!("no node is named {}", self.name))
                .hint("`tiller node list` shows them")
        })?;
        let mut file = Editor::open(context.places.settings_file())?;
        file.remove(&format!("nodes.{}", toml_edit::Key::new(&name)))?;
        file.save().map(|_| Removed { name, node })
    }
}

impl Output for Removed {
    fn view(&self) -> View {
        let Self { name, node: RemoteNode { destination, program } } = self;
        View::Text(format!("Forgot {name}. Its sessions and {program} are still on {destination}."))
    }
}
