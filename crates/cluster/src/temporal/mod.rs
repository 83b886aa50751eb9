//! The backend that is Temporal: its client here, and the `workflow` that a `worker` runs.

mod worker;
mod workflow;

use std::collections::HashSet;
use std::error::Error;
use std::time::Duration;

use futures::StreamExt;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    Client, ClientOptions, WorkflowExecutionStatus, WorkflowHandle, WorkflowIdReusePolicy,
    WorkflowStartOptions, tonic,
};
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;

use self::workflow::{NAME, Run, TillerTask};
use crate::{ClusterError, State, Status, Task};

const CONNECTING: Duration = Duration::from_secs(15);

pub struct Cluster {
    client: Client,
    address: String,
}

impl Cluster {
    /// It goes by Temporal's own variables and file, such as `TEMPORAL_ADDRESS`.
    pub async fn connect(identity: &str) -> Result<Self, ClusterError> {
        let loaded = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default());
        let (mut connection, options) =
            loaded.map_err(|error| ClusterError::Unfit(format!("Temporal's settings: {error}")))?;
        (connection.identity, connection.connect_timeout) = (identity.into(), Some(CONNECTING));
        let address = connection.target.authority().rsplit('@').next().unwrap_or_default().to_owned();
        match Client::connect(connection, options).await {
            Ok(client) => Ok(Self { client, address }),
            Err(error) => Err(ClusterError::Server { address, cause: root_cause(&error) }),
        }
    }

    /// `false` means that the task is open or done already. One that was abandoned or cancelled starts again.
    pub async fn submit(&self, task: &Task, queue: &str, title: String) -> Result<bool, ClusterError> {
        let options = WorkflowStartOptions::new(queue, &task.id)
            .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly)
            .static_summary(title)
            .build();
        match self.client.start_workflow(TillerTask::run, task.clone(), options).await {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            Err(error) => Err(self.trouble(&error)),
        }
    }

    /// The ids that start so, the open and the latest first. Temporal's index is a moment behind.
    pub async fn find(
        &self,
        prefix: &str,
        only_open: bool,
        most: usize,
    ) -> Result<Vec<String>, ClusterError> {
        let mut query = format!("WorkflowType = '{NAME}'");
        match prefix {
            "" => {}
            _ if Task::may_name(prefix) => query += &format!(" AND WorkflowId STARTS_WITH '{prefix}'"),
            _ => return Err(ClusterError::Unknown(prefix.into())),
        }
        if only_open {
            query += " AND ExecutionStatus = 'Running'";
        }
        let mut runs = self.client.list_workflows(query, Default::default());
        let (mut ids, mut seen) = (Vec::new(), HashSet::new());
        while ids.len() < most
            && let Some(run) = runs.next().await
        {
            let id = run.map_err(|error| self.trouble(&error))?.id().to_owned();
            // A task that was submitted again has several runs.
            if id.starts_with(prefix) && seen.insert(id.clone()) {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    pub async fn status(&self, id: &str) -> Result<Status, ClusterError> {
        let described = match self.handle(id).describe(Default::default()).await {
            Ok(described) if described.workflow_type() == NAME => described,
            Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => {
                return Err(ClusterError::Unknown(id.into()));
            }
            Err(error) => return Err(self.trouble(&error)),
        };
        let mut status = Status {
            task: id.into(),
            queue: described.task_queue().into(),
            title: described.static_summary().unwrap_or_default().into(),
            state: State::Queued,
            attempt: None,
            worker: None,
            result: None,
            error: None,
        };
        if !matches!(described.status(), WorkflowExecutionStatus::Running | WorkflowExecutionStatus::Paused) {
            return self.ended(status).await;
        }
        if let Some(activity) = described.raw().pending_activities.first() {
            if activity.state() != PendingActivityState::Scheduled {
                status.state = State::Working;
            }
            status.attempt = Some(activity.attempt.unsigned_abs());
            status.worker = Some(activity.last_worker_identity.clone()).filter(|name| !name.is_empty());
            status.error = activity.last_failure.as_ref().map(|failure| failure.message.clone());
        }
        Ok(status)
    }

    /// Returns once the task is no longer open.
    pub async fn wait(&self, id: &str) -> Result<Status, ClusterError> {
        match self.status(id).await? {
            open @ Status { state: State::Queued | State::Working, .. } => self.ended(open).await,
            ended => Ok(ended),
        }
    }

    async fn ended(&self, status: Status) -> Result<Status, ClusterError> {
        let (state, result, error) = match self.handle(&status.task).get_result(Default::default()).await {
            Ok(report) => (State::Done, Some(report), None),
            Err(WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. }) => {
                (State::Cancelled, None, None)
            }
            Err(error @ (WorkflowGetResultError::Failed(_) | WorkflowGetResultError::TimedOut)) => {
                (State::Abandoned, None, Some(root_cause(&error)))
            }
            Err(error) => return Err(self.trouble(&error)),
        };
        Ok(Status { state, result, error, attempt: None, worker: None, ..status })
    }

    /// `false` means that it was no longer open.
    pub async fn cancel(&self, id: &str) -> Result<bool, ClusterError> {
        // Asking a workflow to cancel itself takes a worker, and a queue may have none. A worker that has the
        // task hears of this at its next heartbeat.
        match self.handle(id).terminate(Default::default()).await {
            Ok(()) => Ok(true),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(self.trouble(&error)),
        }
    }

    fn handle(&self, id: &str) -> WorkflowHandle<Client, Run> {
        self.client.get_workflow_handle(id)
    }

    fn trouble(&self, error: &(dyn Error + 'static)) -> ClusterError {
        ClusterError::Server { address: self.address.clone(), cause: root_cause(error) }
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    match innermost.downcast_ref::<tonic::Status>() {
        Some(status) => status.message().into(),
        None => innermost.to_string().split(" (os error").next().unwrap_or_default().into(),
    }
}
