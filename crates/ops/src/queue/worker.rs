//! `worker`: this machine takes tasks from a queue until it is stopped.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use etcetera::BaseStrategy;
use serde::Serialize;
use tiller_agent::executor::OWN;
use tiller_cluster::{Job, Setback, Shift};
use tiller_core::settings::{Approval, Layer};
use tiller_core::units::count;

use super::attempt::Bench;
use super::{DEFAULT_QUEUE, connect, identity};
use crate::operation::{Operation, Output};
use crate::status::{Server, server_for};
use crate::{About, Context, Error, Limits, View};

/// Work the tasks of `tiller queue submit`, and push each result as a branch
#[derive(Args)]
#[command(mut_arg("approval", |approval| approval.hide(true)))]
pub struct Worker {
    /// The task queue to take them from, such as the name of this machine's model
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE, value_parser = NonEmptyStringValueParser::new())]
    queue: String,
    /// How many to work at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    capacity: u16,
    /// Keep clones and worktrees in this folder [default: tiller-worker in your cache folder]
    #[arg(long, value_name = "DIR")]
    clones: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
pub struct Worked {
    /// Those that it brought to a result.
    tasks: usize,
}

impl Operation for Worker {
    const ABOUT: About = About::changes("worker", "tiller worker --queue qwen --capacity 4");
    type Output = Worked;

    async fn run(self, context: &Context) -> Result<Worked, Error> {
        let Self { queue, capacity, clones, limits } = self;
        let (cluster, flags) = (connect(context).await?, unattended(context, limits.flags()).await?);
        // A sandbox hides Tiller's own folders, and git must work in it.
        let own = || etcetera::choose_base_strategy().map(|base| base.cache_dir().join("tiller-worker"));
        let folder =
            clones.map_or_else(own, Ok).map_err(|error| Error::usage(error).hint("give --clones"))?;
        let folder = tiller_store::database::private_folder(&folder).and_then(|()| folder.canonicalize());
        let (say, mut said) = tokio::sync::mpsc::unbounded_channel();
        let bench = Bench {
            places: context.places.clone(),
            folder: folder.map_err(Error::failed)?,
            flags,
            worker: identity(),
        };
        let handler = Arc::new(move |job: Job| {
            let (id, say) = (job.task.id.clone(), say.clone());
            // Nobody listens once the worker has stopped.
            let tell = move |is_result, text: &str| drop(say.send((is_result, format!("{id}: {text}"))));
            let ending = bench.attempt(job, {
                let tell = tell.clone();
                move |text| tell(false, text)
            });
            match &ending {
                Ok(report) => {
                    tell(true, &format!("{}: {}", report.summary.outcome.name(), report.summary.reason))
                }
                Err(Setback::Passing(why) | Setback::Final(why)) => tell(false, why),
            }
            ending
        });
        context.notice(&format!(
            "{} takes up to {} at once from the queue {queue}",
            identity(),
            count(capacity, "task")
        ));
        let (mut stop, mut tasks) = (context.front.stop.clone(), 0);
        // A front end that is gone has asked as plainly as one can.
        let work = cluster.work(Shift { queue, capacity: capacity.into(), handler }, async move {
            drop(stop.wait_for(|it| *it).await)
        });
        let mut work = Box::pin(work);
        loop {
            tokio::select! {
                biased;
                Some((is_result, text)) = said.recv() => {
                    tasks += usize::from(is_result);
                    context.notice(&text);
                }
                ended = &mut work => return Ok(ended.map(|()| Worked { tasks })?),
            }
        }
    }
}

/// The flags of a turn that nobody attends. A worker with no model would fail every task in the queue.
async fn unattended(context: &Context, flags: Layer) -> Result<Layer, Error> {
    let settings = Layer::stack([&Layer::of("", &context.settings_here(Layer::default())?), &flags])?;
    if flags.sets("approval.level") && settings.approval.level != Approval::Auto {
        return Err(Error::usage("a worker has nobody to ask").hint("leave out --approval"));
    }
    if settings.executor.as_deref().is_none_or(|executor| executor == OWN)
        && let Server::Down { error, .. } = server_for(context, settings).await?
    {
        return Err(error.into());
    }
    Ok(flags.with("approval.level", Some(Approval::Auto)))
}

impl Output for Worked {
    fn view(&self) -> View {
        View::Text(format!("The worker has stopped, after {}.", count(self.tasks, "task")))
    }
}
