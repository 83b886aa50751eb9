//! Polling a task queue.

use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::Cluster;
use super::workflow::{Bench, TillerTask};
use crate::{ClusterError, Shift};

/// The most time between heartbeats, and so before a worker hears that its task is cancelled.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// Each takes about a millisecond.
const WORKFLOW_SLOTS: usize = 8;

impl Cluster {
    /// Takes tasks until `stop`, and then has those under way interrupted, for other workers to take.
    pub async fn work(&self, shift: Shift, stop: impl Future<Output = ()>) -> Result<(), ClusterError> {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(shift.capacity))
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1))
            .build();
        let options = WorkerOptions::new(shift.queue)
            .register_activities(Bench(shift.handler))
            .register_workflow::<TillerTask>()
            .map_err(|error| self.trouble(&error))?
            .tuner(tuner)
            // A history is a few events. Caching it would tie its next step to this worker, which may be lost.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .graceful_shutdown_period(Duration::ZERO)
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
            .build();
        let runtime =
            Runtime::from_current_tokio(Default::default()).map_err(|error| self.trouble(&error))?;
        let mut worker =
            Worker::new(&runtime, self.client.clone(), options).map_err(|error| self.trouble(&error))?;
        let shut_down = worker.shutdown_handle();
        let stopping = async {
            stop.await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(|error| self.trouble(&error)),
            never = stopping => never,
        }
    }
}
