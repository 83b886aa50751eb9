//! `mcp serve`: the tools, over stdio. It speaks both with and without `initialize`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tiller_agent::Front;
use tiller_core::rpc::Call;
use tiller_core::spelling::nearest;
use tokio::sync::watch;

use super::{TOOLS, Tool, worker};
use crate::context::Folder;
use crate::operation::{Operation, Output};
use crate::rpc::{self, Failure, Peer};
use crate::{About, Context, Error, View, access};

/// The revisions that begin with `initialize`, the newest first, and the one that does not.
const GREETED: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const STATELESS: &str = "2026-07-28";
const MAX_CALLS: usize = 64;
/// How long calls may go on once stdin has ended, for a client that pipes its requests in.
const GRACE: Duration = Duration::from_secs(10);
const INSTRUCTIONS: &str = "Tiller records what agents do in this project. Ask it what changed outside your \
    session, how a build stands, who else is working here, and what earlier sessions did or noted.";

/// Serve this project's record and memory to an agent, as an MCP server on stdio
#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    folder: Folder,
    /// Add the tools that create, drive and await this project's sessions
    #[arg(long)]
    coordinator: bool,
    /// Act as the session whose credential is in TILLER_SESSION_CREDENTIAL, with the tools of its role
    #[arg(long, conflicts_with = "coordinator")]
    worker: bool,
}

#[derive(Serialize)]
pub struct Served;

struct Server<'a> {
    peer: Peer,
    context: &'a Context,
    folder: PathBuf,
    tools: Vec<&'static Tool>,
    as_session: bool,
    /// The switch that stops each call under way, by its request's id.
    calls: RefCell<HashMap<String, watch::Sender<bool>>>,
}

impl Operation for Serve {
    const ABOUT: About = About::changes("mcp serve", "tiller mcp serve").for_worker().read_only();
    type Output = Served;

    async fn run(self, context: &Context) -> Result<Served, Error> {
        if context.piped.is_none() {
            return Err(Error::usage("an MCP client starts this, and talks to it through a pipe")
                .hint("`tiller connect claude-code` and `tiller connect codex` set that up"));
        }
        let more = if self.coordinator { super::coordinator::TOOLS } else { &[] };
        // Within a session it is that session, whatever the flags say.
        let as_session = self.worker || access::is_in_session();
        let tools = match as_session {
            true => access::credential().map(|_| worker::own().collect())?,
            false => TOOLS.iter().chain(more).collect(),
        };
        let (peer, calls) = (Peer::default(), RefCell::default());
        Server { peer, context, folder: self.folder.any()?, tools, as_session, calls }.serve().await;
        Ok(Served)
    }
}

impl Output for Served {
    fn view(&self) -> View {
        View::Text(String::new())
    }
}

impl Server<'_> {
    async fn serve(&self) {
        let (mut lines, mut calls) = (rpc::incoming(), FuturesUnordered::new());
        let listen = async {
            loop {
                tokio::select! {
                    // Each call begins before the next line is read, so a cancel never overtakes it.
                    biased;
                    Some(()) = calls.next() => {}
                    line = lines.recv() => match line {
                        Some(line) => calls.extend(self.peer.receive(line).map(|call| self.answer(call))),
                        None => break,
                    },
                }
            }
            Ok::<_, Error>(tokio::time::timeout(GRACE, calls.by_ref().count()).await)
        };
        // Whether stdin ended or a signal came, what is still running is to stop.
        drop(self.context.front.unless_stopped(listen).await);
        self.calls.borrow().values().for_each(|stop| _ = stop.send_replace(true));
        calls.count().await;
    }

    async fn answer(&self, Call { id, method, params }: Call) {
        let Some(id) = id else {
            if method == "notifications/cancelled"
                && let Some(stop) = self.calls.borrow().get(&params["requestId"].to_string())
            {
                stop.send_replace(true);
            }
            return;
        };
        let (capabilities, about) =
            (json!({"tools": {}}), json!({"name": "tiller", "version": env!("CARGO_PKG_VERSION")}));
        let (versions, asked) = (
            [&[STATELESS], &GREETED[..]].concat(),
            &params["_meta"]["io.modelcontextprotocol/protocolVersion"],
        );
        if asked.as_str().is_some_and(|asked| !versions.contains(&asked)) {
            let data = json!({"requested": asked, "supported": versions});
            return self.peer.respond(id, Err(Failure::unsupported_version(data)));
        }
        let mut result = match method.as_str() {
            "initialize" => Ok(json!({
                "protocolVersion": GREETED.iter().find(|known| params["protocolVersion"] == **known).unwrap_or(&GREETED[0]),
                "capabilities": capabilities,
                "serverInfo": about,
                "instructions": INSTRUCTIONS,
            })),
            "server/discover" => Ok(json!({
                "supportedVersions": versions,
                "capabilities": capabilities,
                "instructions": INSTRUCTIONS,
                "_meta": {"io.modelcontextprotocol/serverInfo": about},
            })),
            "ping" => Ok(json!({})),
            "tools/list" => self.list(),
            "tools/call" => match self.call(id.to_string(), &params).await.transpose() {
                Some(result) => result,
                None => return,
            },
            _ => Err(Failure::unknown_method(&method)),
        };
        if let (Ok(result), true) = (&mut result, asked == STATELESS) {
            result["resultType"] = "complete".into();
            if method == "server/discover" || method == "tools/list" {
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
        }
        self.peer.respond(id, result);
    }

    fn list(&self) -> Result<Value, Failure> {
        let describe = |tool: &&Tool| {
            let spec = tool.spec()?;
            // Vendors ask before each call of a tool that may destroy something or reach out.
            let hints = json!({"readOnlyHint": tool.reads_only(), "destructiveHint": tool.ends_work(), "openWorldHint": false});
            Ok(
                json!({"name": spec.name, "description": spec.description, "inputSchema": spec.parameters, "annotations": hints}),
            )
        };
        Ok(json!({"tools": self.tools.iter().map(describe).collect::<Result<Vec<_>, Error>>()?}))
    }

    /// `None` if it was stopped, since nobody waits for it then. It stops as its command does at Ctrl-C.
    async fn call(&self, id: String, params: &Value) -> Result<Option<Value>, Failure> {
        let name = params["name"].as_str().unwrap_or_default();
        // The node refuses a tool of a higher role, and says why.
        let mut callable = self.tools.iter().copied().chain(worker::all().filter(|_| self.as_session));
        let tool = callable.find(|tool| tool.name == name).ok_or_else(|| {
            let near = nearest(name, self.tools.iter().map(|tool| tool.name));
            let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            Failure::invalid(format!("there is no tool `{name:.100}`{hint}"))
        })?;
        let arguments = match &params["arguments"] {
            Value::Null => &Map::new(),
            Value::Object(arguments) => arguments,
            _ => return Err(Failure::invalid("the arguments must be an object")),
        };
        if self.calls.borrow().contains_key(&id) {
            return Err(Failure::invalid("a call with this id is still running"));
        }
        let outcome = if self.calls.borrow().len() < MAX_CALLS {
            let (switch, stop) = watch::channel(false);
            self.calls.borrow_mut().insert(id.clone(), switch);
            let front = Front { show: self.context.front.show.clone(), ask: None, stop: stop.clone() };
            let outcome = tool
                .call(
                    Context::new(self.context.places.clone(), front),
                    &self.folder,
                    arguments,
                    self.as_session,
                )
                .await;
            self.calls.borrow_mut().remove(&id);
            if *stop.borrow() {
                return Ok(None);
            }
            outcome
        } else {
            Err(format!("{MAX_CALLS} calls are running; try again when some have ended"))
        };
        let (Ok(text) | Err(text)) = &outcome;
        Ok(Some(json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()})))
    }
}
