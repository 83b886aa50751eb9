//! `node`: the background process.

use clap::Args;
use serde::Serialize;
use tiller_core::units::{count, some_of};
use tiller_host::Daemon;
use tiller_node::{Duties, Node, Running};
use tiller_observe::otlp::Content;
use tokio::process::Command;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, Places, View};

/// Show whether the node is running, where, and what it has taken in
#[derive(Args)]
pub struct Status {}

/// Start the node, unless it is running
#[derive(Args)]
pub struct Start {
    /// Listen on this port from now on [default: the one chosen for this profile]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Stay in the foreground, as under a service manager
    #[arg(long)]
    foreground: bool,
}

/// Stop the node
#[derive(Args)]
pub struct Stop {}

#[derive(Serialize)]
pub struct State {
    running: bool,
    #[serde(flatten)]
    node: Option<Running>,
}

impl Operation for Status {
    const ABOUT: About = About::reads("node status", "tiller node status").for_worker();
    type Output = tiller_node::Status;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let ask = async { Ok::<_, Error>(Node::of(&context.places.data).status().await?) };
        let mut status = context.front.unless_stopped(ask).await?;
        let is_readable =
            |folder: &String| context.within(Some(tiller_store::project_of(folder.as_ref()))).is_ok();
        status.watching.retain(is_readable);
        Ok(status)
    }
}

impl Operation for Start {
    const ABOUT: About = About::changes("node start", "tiller node start");
    type Output = State;

    async fn run(self, context: &Context) -> Result<State, Error> {
        let (node, store) = (Node::of(&context.places.data), context.store()?);
        let importer = context.importer(&store)?;
        if !self.foreground {
            let mut serve = in_foreground(&context.places)?;
            let start = async { Ok::<_, Error>(node.start(&mut serve, self.port).await?) };
            return Ok(State { running: true, node: Some(context.front.unless_stopped(start).await?) });
        }
        let settings = context.user_settings()?;
        let secrets = crate::context::secrets(&store, &settings)?;
        let forward =
            (settings.otlp.endpoint.is_some() && settings.otlp.forward).then(|| Content::of(&settings.otlp));
        let duties = Duties {
            port: self.port,
            secrets,
            importer,
            forward,
            operations: crate::api::over_http(context.places.clone()),
        };
        let listening = |node: &Running| context.notice(&format!("the node listens at {}", node.url));
        let mut stop = context.front.stop.clone();
        // A front end that is gone has asked as plainly as one can.
        let interrupt = async { drop(stop.wait_for(|stop| *stop).await) };
        let sessions = |closing| {
            crate::share::courier::start(store, settings);
            crate::fleet::start(context, closing)
        };
        Ok(State { running: false, node: Some(node.serve(duties, sessions, listening, interrupt).await?) })
    }
}

/// The command that is this profile's node.
pub(crate) fn in_foreground(places: &Places) -> Result<Command, Error> {
    let mut command = Daemon::this_program()?;
    command.args(["node", "start", "--foreground"]).envs(places.variables()).env_remove("TILLER_NODE");
    Ok(command)
}

impl Operation for Stop {
    const ABOUT: About = About::changes("node stop", "tiller node stop");
    type Output = State;

    async fn run(self, context: &Context) -> Result<State, Error> {
        let stop = async { Ok::<_, Error>(Node::of(&context.places.data).stop().await?) };
        Ok(State { running: false, node: context.front.unless_stopped(stop).await? })
    }
}

fn is_running(node: &Running) -> String {
    format!("The node is running at {}, as process {}.", node.url, node.pid)
}

impl Output for State {
    fn view(&self) -> View {
        View::Text(match &self.node {
            Some(node) if self.running => is_running(node),
            Some(_) => "The node has stopped.".into(),
            None => "The node was not running.".into(),
        })
    }
}

impl Output for tiller_node::Status {
    fn view(&self) -> View {
        let otlp = &self.otlp;
        let (spans, logs) = (count(otlp.spans, "span"), count(otlp.logs, "log record"));
        let mut lines = vec![
            is_running(&self.node),
            format!(
                "Since it started, it has stored {spans}, {logs} and {}.",
                count(otlp.points, "data point")
            ),
        ];
        lines.extend(
            (otlp.skipped > 0).then(|| format!("It skipped {}.", count(otlp.skipped, "unusable item"))),
        );
        lines.extend(otlp.last_refusal.as_ref().map(|why| {
            format!(
                "It refused {} and deferred {}; the last because {why}",
                count(otlp.refused, "request"),
                otlp.deferred
            )
        }));
        lines.extend(self.watching.first().map(|_| format!("It is watching {}.", some_of(&self.watching))));
        if self.node.version != env!("CARGO_PKG_VERSION") {
            lines.push(format!("It is of Tiller {}; stop and start it to upgrade it.", self.node.version));
        }
        View::Text(lines.join("\n"))
    }
}
