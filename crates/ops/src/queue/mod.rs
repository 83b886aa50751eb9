//! Batches across machines: `queue` puts tasks in Temporal and looks at them, and a `worker` makes each `attempt`.

mod attempt;
pub mod look;
pub mod submit;
pub mod worker;

use futures_util::{StreamExt, TryStreamExt, stream};
use tiller_cluster::{Cluster, ClusterError, State, Status};
use tiller_core::fault::Code;
use tiller_core::outcome::Intent;
use tiller_core::spelling::name_of;
use tiller_observe::gist;

use crate::list::Row;
use crate::{Context, Error};

const DEFAULT_QUEUE: &str = "tiller";
/// How many calls to Temporal are under way at once.
const CALLS: usize = 32;

/// What Temporal knows this process as.
fn identity() -> String {
    format!("{}@{}", std::process::id(), crate::share::host_name())
}

async fn connect(context: &Context) -> Result<Cluster, Error> {
    context.front.unless_stopped(async { Ok(Cluster::connect(&identity()).await?) }).await
}

/// Makes a call for each item, and returns the answers in the items' order.
async fn for_each<I, T>(
    context: &Context,
    items: impl IntoIterator<Item = I>,
    call: impl AsyncFn(I) -> Result<T, ClusterError>,
) -> Result<Vec<T>, Error> {
    let answers = stream::iter(items).map(|item| call(item)).buffered(CALLS).try_collect();
    context.front.unless_stopped(async { Ok(answers.await?) }).await
}

/// Its outcome, or without one, its state.
fn standing(status: &Status) -> String {
    status.result.as_ref().map_or_else(|| name_of(&status.state), |it| it.summary.outcome.name().into())
}

fn exit_of(status: &Status) -> u8 {
    match (&status.result, status.state) {
        (Some(report), _) => report.summary.outcome.exit(Intent::Work),
        (None, State::Cancelled) => Code::Interrupted.exit(),
        (None, _) => Code::Failed.exit(),
    }
}

impl Row for Status {
    const HEADINGS: &[&str] = &["task", "state", "queue", "worker", "prompt"];

    fn cells(&self) -> Vec<String> {
        let worker = self.result.as_ref().map(|it| &it.summary.worker).or(self.worker.as_ref());
        let [queue, worker, title] =
            [&self.queue, worker.unwrap_or(&String::new()), &self.title].map(|it| gist(it, 50));
        vec![self.task.clone(), standing(self), queue, worker, title]
    }
}
