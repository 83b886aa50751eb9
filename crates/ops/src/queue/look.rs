//! `queue list`, `show` and `cancel`.

use clap::Args;
use serde::Serialize;
use tiller_cluster::{Cluster, ClusterError, Report, Status};
use tiller_core::fault::Code;
use tiller_core::units::{count, some_of};

use super::{connect, for_each, standing};
use crate::list::{self, Paging, table};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List tasks, the open and the latest first
#[derive(Args)]
pub struct List {
    /// Only this batch's
    batch: Option<String>,
    /// Only those that are queued or being worked
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    paging: Paging,
}

/// Show a task's state, and its result if it has one
#[derive(Args)]
pub struct Show {
    /// Its id, or the start of that
    task: String,
}

/// Cancel a task, or all of a batch that is still open
#[derive(Args)]
pub struct Cancel {
    /// A batch's name; or a task's id, or the start of that with its dot
    #[arg(value_name = "BATCH|TASK")]
    name: String,
}

#[derive(Serialize)]
pub struct Cancelled {
    cancelled: usize,
}

impl Operation for List {
    const ABOUT: About = About::reads("queue list", "tiller queue list tasks --open");
    type Output = list::List<Status>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let (cluster, Paging { from, limit }) = (connect(context).await?, &self.paging);
        let prefix = self.batch.map(|batch| batch + ".").unwrap_or_default();
        let ids = cluster.find(&prefix, self.open, *from as usize + *limit as usize + 1).await?;
        let list::List { items, next } = self.paging.page(ids);
        Ok(list::List { items: for_each(context, &items, async |id| cluster.status(id).await).await?, next })
    }
}

async fn one(cluster: &Cluster, named: &str) -> Result<Status, Error> {
    match cluster.status(named).await {
        Err(ClusterError::Unknown(_)) => {}
        exact => return Ok(exact?),
    }
    match &cluster.find(named, false, 6).await?[..] {
        [] => Err(ClusterError::Unknown(named.into()).into()),
        [id] => Ok(cluster.status(id).await?),
        ids => Err(Error::new(
            Code::UnknownId,
            format!("`{named}` is the start of several tasks: {}", some_of(ids)),
        )
        .hint("give more of the id; `tiller queue list BATCH` shows a batch")),
    }
}

impl Operation for Show {
    const ABOUT: About = About::reads("queue show", "tiller queue show tasks.3f9a");
    type Output = Status;

    async fn run(self, context: &Context) -> Result<Status, Error> {
        context.front.unless_stopped(one(&connect(context).await?, &self.task)).await
    }
}

impl Output for Status {
    fn view(&self) -> View {
        let mut facts = vec![
            ("task", Some(self.task.clone())),
            ("prompt", Some(self.title.clone())),
            ("queue", Some(self.queue.clone())),
            ("state", Some(standing(self))),
            ("attempt", self.attempt.map(|number| number.to_string())),
            ("worker", self.worker.clone()),
            ("error", self.error.clone()),
        ];
        if let Some(Report { summary, branch, commit, .. }) = &self.result {
            facts.extend([
                ("reason", Some(summary.reason.clone())),
                ("worker", Some(format!("{}, in session {}", summary.worker, summary.session))),
                (
                    "work",
                    Some(format!(
                        "{}, {}",
                        count(summary.steps, "step"),
                        count(summary.usage.total(), "token")
                    )),
                ),
                (
                    "branch",
                    branch.as_ref().zip(commit.as_ref()).map(|(name, at)| format!("{name}, at {at:.12}")),
                ),
            ]);
        }
        let rows = facts.into_iter().filter_map(|(name, fact)| Some(vec![name.into(), fact?]));
        let answer =
            self.result.iter().filter(|it| !it.answer.is_empty()).map(|it| format!("\n{}", it.answer));
        View::Text([table(rows.collect())].into_iter().chain(answer).collect())
    }
}

impl Operation for Cancel {
    const ABOUT: About = About::changes("queue cancel", "tiller queue cancel tasks").atomic();
    type Output = Cancelled;

    async fn run(self, context: &Context) -> Result<Cancelled, Error> {
        let (cluster, batch) = (connect(context).await?, format!("{}.", self.name));
        let ids = match self.name.contains('.') {
            true => vec![one(&cluster, &self.name).await?.task],
            false if cluster.find(&batch, false, 1).await?.is_empty() => {
                return Err(ClusterError::Unknown(self.name).into());
            }
            false => cluster.find(&batch, true, usize::MAX).await?,
        };
        let done = for_each(context, &ids, async |id| cluster.cancel(id).await).await?;
        Ok(Cancelled { cancelled: done.into_iter().filter(|was_open| *was_open).count() })
    }
}

impl Output for Cancelled {
    fn view(&self) -> View {
        View::Text(match self.cancelled {
            0 => "None of it was still open.".into(),
            tasks => format!("Cancelled {}.", count(tasks, "task")),
        })
    }
}
