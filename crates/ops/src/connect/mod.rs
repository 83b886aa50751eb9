//! `connect` and `disconnect`: Tiller in the settings of Claude Code and Codex.
//!
//! `claude` and `codex` say which `part`s a connection has. A `plan` splices those into `files`, or out of them.

mod claude;
mod codex;
mod files;
mod json;
mod paragraph;
mod part;
mod plan;
mod toml;
mod wiring;

use clap::Args;
use serde::Serialize;
use tiller_core::units::{Span, count};
use tiller_observe::Depth;
use tiller_observe::hook::Vendor;
use tiller_store::{Filter, Store, checkout_of, project_of};

use crate::context::Folder;
use crate::list::table;
use crate::operation::{Operation, Output, one_of};
use crate::{About, Context, Error, View};
use plan::{Changed, Plan};
use wiring::Wiring;

/// Give Claude Code or Codex Tiller's findings, tools and memory, and record its work
#[derive(Args)]
pub struct Connect {
    #[command(flatten)]
    target: Target,
    /// Leave the project's AGENTS.md alone
    #[arg(long)]
    skip_project_files: bool,
    /// Also let it create and drive background sessions, and teach it how
    #[arg(long)]
    coordinator: bool,
    /// How long a hook may keep the agent waiting [default: 200ms]
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Span>,
}

/// Take out of Claude Code's or Codex's settings just what `connect` put in
#[derive(Args)]
pub struct Disconnect {
    #[command(flatten)]
    target: Target,
    /// Also delete that agent's sessions from the record; with --project, only this project's
    #[arg(long)]
    purge_data: bool,
}

#[derive(Args)]
struct Target {
    /// The agent
    #[arg(value_parser = one_of::<Vendor>(&["claude-code", "codex"]))]
    agent: Vendor,
    /// For this project only, instead of all of yours
    #[arg(long)]
    project: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Serialize)]
pub struct Report {
    agent: Vendor,
    /// `None` if it is for the user.
    project: Option<String>,
    dry_run: bool,
    files: Vec<Changed>,
    notes: Vec<String>,
    #[serde(flatten)]
    done: Done,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Done {
    /// What the vendor's model can read from now on.
    Connected {
        readable: String,
    },
    Disconnected {
        purged_sessions: Option<usize>,
    },
}

impl Target {
    fn plan(&self, context: &Context, deadline: Option<Span>) -> Result<Plan, Error> {
        let project = self.project.then(|| self.folder.locate()).transpose()?;
        let project = project.map(|folder| checkout_of(&folder).into());
        Plan::open(&context.places, Wiring::new(&context.places, self.agent, project, deadline)?)
    }

    fn finish(&self, mut plan: Plan, done: Done) -> Result<Report, Error> {
        let (files, project) =
            (plan.finish(self.dry_run)?, plan.wiring.project.map(|top| top.display().to_string()));
        Ok(Report { agent: self.agent, project, dry_run: self.dry_run, files, notes: plan.notes, done })
    }
}

impl Operation for Connect {
    const ABOUT: About = About::changes("connect", "tiller connect claude-code --dry-run");
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let (reach, limit) = match context.user_settings()?.mcp.all_projects {
            true => ("every project", "That is because mcp.all_projects is set"),
            false => ("the project that it works in", "It cannot read any other project's"),
        };
        let readable = format!(
            "Its model, and so its vendor, can read what Tiller has recorded in {reach}: every agent's \
             conversations, commands and output, with findings, builds and notes. {limit}. \
             Notes made with --global are open to it too. Secrets that Tiller recognises are masked."
        );
        let mut plan = self.target.plan(context, self.deadline)?;
        plan.wiring.coordinates = self.coordinator;
        plan.connect(!self.skip_project_files)?;
        if self.target.project {
            plan.notes.push(
                "OTLP export is set up only without --project; usage comes from its transcripts.".into(),
            );
        }
        if plan.overlaps() {
            plan.notes
                .push("It is connected both for you and for a project, where hooks may run twice.".into());
        }
        self.target.finish(plan, Done::Connected { readable })
    }
}

impl Operation for Disconnect {
    const ABOUT: About = About::changes("disconnect", "tiller disconnect codex");
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let (mut plan, Target { agent, dry_run, .. }) = (self.target.plan(context, None)?, &self.target);
        plan.disconnect()?;
        let (project, dry_run) = (plan.wiring.project.as_deref().map(project_of), *dry_run);
        let filter = Filter { project, executor: Some(agent.executor().into()), ..Filter::default() };
        let mut report = self.target.finish(plan, Done::Disconnected { purged_sessions: None })?;
        if self.purge_data {
            let purge = move |store: &Store| {
                let ids: Vec<_> =
                    store.list_sessions(&filter, 0, u32::MAX)?.into_iter().map(|it| it.id).collect();
                if !dry_run {
                    store.delete_sessions(&ids)?;
                }
                Ok(ids.len())
            };
            // What is not yet imported would bring sessions back.
            report.done =
                Done::Disconnected { purged_sessions: Some(context.report(Depth::Events, purge).await?) };
            report
                .notes
                .push("Its new transcripts are still imported, unless record.import leaves it out.".into());
        }
        Ok(report)
    }
}

impl Output for Report {
    fn view(&self) -> View {
        let agent = match self.agent {
            Vendor::ClaudeCode => "Claude Code",
            Vendor::Codex => "Codex",
        };
        let whom = self.project.as_deref().unwrap_or("all of your projects");
        let (state, ending) = match &self.done {
            Done::Connected { readable } => ("connected", readable.clone()),
            Done::Disconnected { purged_sessions: None } => {
                ("disconnected", "Its recorded sessions are kept.".into())
            }
            Done::Disconnected { purged_sessions: Some(sessions) } => {
                let verb = if self.dry_run { "Would delete" } else { "Deleted" };
                ("disconnected", format!("{verb} {} from the record.", count(*sessions, "session")))
            }
        };
        let heading = match (self.files.is_empty(), self.dry_run) {
            (true, _) => format!("{agent} is already {state} for {whom}."),
            (false, true) => format!("{agent} would be {state} for {whom}. Nothing was changed."),
            (false, false) => format!("{agent} is {state} for {whom}, from its next session on."),
        };
        let row = |Changed { path, action, parts }: &Changed| {
            vec![format!("  {action}"), path.clone(), parts.join(", ")]
        };
        let notes: String = self.notes.iter().map(|note| format!("{note}\n")).collect();
        View::Text(format!("{heading}\n{}{notes}\n{ending}", table(self.files.iter().map(row).collect())))
    }
}
