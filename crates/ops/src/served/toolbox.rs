//! The same tools, as Tiller's own agent finds them through `more`.

use futures_util::future::LocalBoxFuture;
use serde_json::{Map, Value};
use tiller_agent::toolbox::{Errand, Offer, Risk, Stock, Toolbox};
use tiller_agent::{Front, Host};
use tiller_core::id::Digest;
use tiller_core::settings::Approval;

use super::{TOOLS, Tool, worker};
use crate::{Context, Error, Places, is_in_session};

pub struct Record(pub Places);

/// The tools that only a session of the node's has. It calls them with its credential.
fn of_fleet() -> impl Iterator<Item = &'static Tool> {
    worker::own().filter(|tool| is_in_session() && !is_of_record(tool))
}

fn is_of_record(tool: &Tool) -> bool {
    TOOLS.iter().any(|it| it.name == tool.name)
}

fn tools() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().chain(of_fleet())
}

impl Toolbox for Record {
    /// Findings and notes come unasked, so the record's tools are not worth a line in every prompt.
    fn summary(&self) -> Option<String> {
        let notable = ["question_ask", "session_message", "session_create", "session_wait"];
        let names: Vec<_> = of_fleet().map(|tool| tool.name).filter(|name| notable.contains(name)).collect();
        tiller_agent::toolbox::summary("Fleet tools", &names, usize::MAX)
    }

    fn owns(&self, name: &str) -> bool {
        tools().any(|tool| tool.name == name)
    }

    fn stock<'a>(&'a self, _: &'a str) -> LocalBoxFuture<'a, Stock> {
        Box::pin(async {
            match tools().map(offer).collect() {
                Ok(offers) => Stock { offers, gaps: Vec::new() },
                Err(error) => Stock { offers: Vec::new(), gaps: vec![error.message] },
            }
        })
    }

    fn prepare<'a>(
        &'a self,
        host: &'a Host,
        name: &'a str,
        arguments: Map<String, Value>,
    ) -> LocalBoxFuture<'a, Result<Errand<'a>, String>> {
        Box::pin(async move {
            let tool = tools().find(|tool| tool.name == name).ok_or(format!("there is no tool `{name}`"))?;
            let (offer, reads_only) = (offer(tool).map_err(|error| error.message)?, tool.reads_only());
            let risk = (!reads_only && host.settings.approval.level == Approval::Paranoid).then(|| Risk {
                reason: "other sessions will see what it does".into(),
                digest: Digest::of(name.as_bytes()),
            });
            let context = Context::new(self.0.clone(), Front { ask: None, ..host.front.clone() });
            let run = Box::pin(async move {
                tool.call(context, &host.workspace, &arguments, !is_of_record(tool)).await
            });
            Ok(Errand { offer, reads_only, risk, run })
        })
    }
}

fn offer(tool: &Tool) -> Result<Offer, Error> {
    let group = if tool.name.starts_with("memory_") { "memory" } else { "tiller" };
    Ok(Offer { spec: tool.spec()?, group: group.into(), aliases: Vec::new() })
}
