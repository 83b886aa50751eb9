//! The record of every agent: importing it, and the reports that are drawn from it.

pub mod export;
pub mod import;
pub mod judge;
pub mod machine;
pub mod metrics;
pub mod outline;
pub mod replay;
pub(crate) mod scope;
pub mod search;
pub mod session;
pub mod show;
pub mod spans;
pub mod sql;
pub mod trends;
pub mod usage;
pub mod views;

pub use show::project_name;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::Size;
use tiller_guard::secret::Secrets;
use tiller_node::Node;
use tiller_observe::{Depth, Import, Importer, Prices};
use tiller_store::Store;

use crate::context::secrets;
use crate::{Context, Error, settings};

/// Less than this is imported in about a second, and needs no word.
const NOTABLE_BACKLOG: Size = Size::mib(128);

impl Context {
    /// For what is the machine's, so that no project's file has a say in it.
    pub fn user_settings(&self) -> Result<Settings, Error> {
        let file = settings::layer(&self.places.settings_file())?;
        Ok(Layer::stack([&file].into_iter().chain(&settings::machine_variables()))?)
    }

    pub fn prices(&self) -> Result<Prices, Error> {
        Ok(Prices::new(&self.user_settings()?.record))
    }

    /// What must be masked in anything that leaves the machine.
    pub fn user_secrets(&self) -> Result<Secrets, Error> {
        secrets(&self.store()?, &self.user_settings()?)
    }

    pub fn importer(&self, store: &Store) -> Result<Importer, Error> {
        let settings = self.user_settings()?;
        Ok(Importer::new(&settings.record, secrets(store, &settings)?))
    }

    pub(crate) async fn import(&self, depth: Depth) -> Result<(Store, Import), Error> {
        let store = self.store()?;
        let importer = self.importer(&store)?;
        let (tell, mut backlog) = tokio::sync::mpsc::unbounded_channel();
        let work = self.apart(move || {
            // Nobody listens after an interrupt.
            let done = importer.catch_up(&store, depth, |bytes| _ = tell.send(Size(bytes)))?;
            Ok((store, done))
        });
        let announce = async {
            if let Some(size) = backlog.recv().await.filter(|size| *size >= NOTABLE_BACKLOG) {
                self.notice(&format!("importing {size} of transcripts; Ctrl-C loses nothing"));
            }
            std::future::pending().await
        };
        tokio::select! { done = work => done, never = announce => never }
    }

    /// Catches up with the transcripts as far as `depth`, and then draws a report.
    pub(crate) async fn report<T: Send + 'static>(
        &self,
        depth: Depth,
        draw: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if Node::of(&self.places.data).running()?.is_some_and(|node| node.pid == std::process::id()) {
            // The node follows the transcripts already, and looking at each would be most of a report's time.
            let store = self.store()?;
            let derive =
                move |store: &Store| (depth > Depth::Usage).then(|| tiller_observe::derive(store, depth));
            return self.apart(move || derive(&store).transpose().map(|_| draw(&store))?).await;
        }
        let (store, done) = self.import(depth).await?;
        if let Some(first) = done.unreadable.first() {
            self.notice(&format!(
                "cannot read {} ({}); `tiller import` lists all such",
                first.path, first.error
            ));
        }
        self.apart(move || draw(&store)).await
    }

    /// Blocking work, which an interrupt does not wait for.
    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.front
            .unless_stopped(async { tokio::task::spawn_blocking(work).await.map_err(Error::failed)? })
            .await
    }
}
