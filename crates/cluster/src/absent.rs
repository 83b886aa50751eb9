//! The backend of a build without Temporal. None can be made.

use crate::{ClusterError, Shift, Status, Task};

pub enum Cluster {}

impl Cluster {
    pub async fn connect(_identity: &str) -> Result<Self, ClusterError> {
        Err(ClusterError::NotBuilt)
    }

    pub async fn submit(&self, _: &Task, _queue: &str, _title: String) -> Result<bool, ClusterError> {
        match *self {}
    }

    pub async fn find(
        &self,
        _prefix: &str,
        _only_open: bool,
        _most: usize,
    ) -> Result<Vec<String>, ClusterError> {
        match *self {}
    }

    pub async fn status(&self, _id: &str) -> Result<Status, ClusterError> {
        match *self {}
    }

    pub async fn wait(&self, _id: &str) -> Result<Status, ClusterError> {
        match *self {}
    }

    pub async fn cancel(&self, _id: &str) -> Result<bool, ClusterError> {
        match *self {}
    }

    pub async fn work(&self, _: Shift, _stop: impl Future<Output = ()>) -> Result<(), ClusterError> {
        match *self {}
    }
}
