//! A task as Temporal sees it: a workflow that runs one activity until it has a report.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowResult};
use tokio::sync::{oneshot, watch};

use crate::{Handler, Job, Report, Setback, Task};

pub const NAME: &str = "TillerTask";
/// Budgets end a turn long before this. It is for a worker that hangs and still has a pulse.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_ATTEMPTS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const PULSE: Duration = Duration::from_millis(500);

pub type Run = tiller_task::Run;

#[workflow]
#[derive(Default)]
pub struct TillerTask;

#[workflow_methods]
impl TillerTask {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, task: Task) -> WorkflowResult<Report> {
        let retries =
            RetryPolicy::builder().maximum_attempts(MOST_ATTEMPTS).maximum_interval(LONGEST_PAUSE).build();
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
            .heartbeat_timeout(task.lost_after.0)
            .retry_policy(retries)
            .build();
        Ok(context.execute_activity(Bench::attempt, task, options).await?)
    }
}

pub struct Bench(pub Handler);

#[activities]
impl Bench {
    #[activity]
    pub async fn attempt(
        self: Arc<Self>,
        context: ActivityContext,
        task: Task,
    ) -> Result<Report, ActivityError> {
        let ((stopper, stop), (tell, mut told)) = (watch::channel(false), oneshot::channel());
        // Nobody listens once the process is ending.
        let work = move || drop(tell.send((self.0)(Job { task, stop })));
        // A turn needs the stack that it would have on a main thread.
        std::thread::Builder::new().stack_size(8 << 20).spawn(work)?;
        let ending = loop {
            context.record_heartbeat(()).await?;
            tokio::select! {
                ending = &mut told => break ending?,
                () = context.cancelled(), if !*stopper.borrow() => drop(stopper.send_replace(true)),
                () = tokio::time::sleep(PULSE) => {}
            }
        };
        ending.map_err(|setback| {
            ActivityError::application(match setback {
                Setback::Passing(why) => ApplicationFailure::new(why),
                Setback::Final(why) => ApplicationFailure::non_retryable(why),
            })
        })
    }
}
