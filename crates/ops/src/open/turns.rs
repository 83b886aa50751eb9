//! An open session's turns: worked here or relayed to the node, and under any hold.

use tiller_agent::intake::Intake;
use tiller_agent::turn::Order;
use tiller_core::outcome::TurnResult;
use tiller_core::standing::Wish;
use tiller_store::{Member, project_of};

use super::OpenSession;
use crate::fleet::hold;
use crate::fleet::relay::Relay;
use crate::{Error, account};

impl OpenSession {
    /// Works one prompt to an outcome. Prompts that came too late to steer it are still in the controls.
    pub async fn turn(&self, order: Order) -> Result<TurnResult, Error> {
        let Some(Member { id, .. }) = self.in_node()? else { return self.work(order).await };
        if order.check.is_some()
            || order.skip_check
            || order.accept_test_changes
            || order.plan_first && !order.last
        {
            let error =
                Error::usage(format!("the node runs session {id} with the options that it was created with"));
            return Err(error.hint("leave out options about the check, and plans"));
        }
        let relay = Relay::new(self, id)?;
        let turn = relay.send(order.prompt, false).await?;
        relay.follow(turn, &self.is_leaving).await
    }

    /// Follows what the node is doing for the session, if anything.
    pub async fn join(&self) -> Result<(), Error> {
        let Some(Member { id, .. }) = self.in_node()? else { return Ok(()) };
        let Some(last) = self.host().store.unended_prompts(&id)?.pop() else { return Ok(()) };
        Relay::new(self, id)?.follow(last.id, &self.is_leaving).await.map(drop)
    }

    /// From now on an interrupt leaves a turn in the node running.
    pub fn detach(&self) {
        self.is_leaving.set(true);
    }

    /// The session's standing, if its turns are the node's to work.
    fn in_node(&self) -> Result<Option<Member>, Error> {
        let member = self.id().map(|id| self.host().store.member(&id)).transpose()?.flatten();
        Ok(member.filter(|member| member.standing.wish != Wish::Archive || member.worktree.is_some()))
    }

    /// A turn in this process.
    pub(crate) async fn work(&self, order: Order) -> Result<TurnResult, Error> {
        let (host, executor, connection) = (self.host(), self.executor(), self.unheld_connection()?);
        let connection = connection.as_deref();
        let is_handed_one = connection != Some(&executor);
        account::program::vet(&self.context, &host.settings, &executor, &host.workspace, is_handed_one)
            .await?;
        let mut agent = self.served().await?;
        if let Some(connection) = connection {
            host.store.bind(&agent.start()?, connection)?;
        }
        // A request beside the warm-up would go to another slot, and read the same prefix again.
        drop(self.context.front.unless_stopped(async { Ok::<_, Error>(self.warming.lock().await) }).await?);
        let result = self.braked(connection, self.recollection.turn(&self.host(), &mut agent, order)).await?;
        self.id.replace(agent.id().cloned());
        crate::share::after_turn(&self.host()).await;
        Ok(result?)
    }

    /// The session's connection, unless a hold refuses it new work.
    pub(super) fn unheld_connection(&self) -> Result<Option<String>, Error> {
        let host = self.host();
        let connection = account::of(&host.store, &host.settings, &self.executor(), self.id().as_ref())?;
        hold::admit(&host.store, &project_of(&host.workspace), connection.as_deref()).map(|()| connection)
    }

    /// Runs a turn, which a hold that stops work interrupts.
    async fn braked<T>(&self, connection: Option<&str>, turn: impl Future<Output = T>) -> Result<T, Error> {
        // The node tells its own sessions of a hold.
        let (host, is_told) = (self.host(), self.in_node()?.is_some());
        let brake = async {
            let project = project_of(&host.workspace);
            loop {
                self.controls.interrupt(hold::until_stopping(&host.store, &project, connection).await);
            }
        };
        tokio::select! {
            biased;
            ended = turn => Ok(ended),
            never = brake, if !is_told => never,
        }
    }

    /// A turn whose work was done elsewhere. Also gives what a model would be told of its failure.
    pub(crate) async fn take_in(
        &self,
        order: Order,
        intake: Intake<'_>,
    ) -> Result<(TurnResult, Option<String>), Error> {
        let host = self.host();
        hold::admit(&host.store, &project_of(&host.workspace), None)?;
        self.start().await?;
        let taken = self.braked(None, self.agent().await?.take_in(order, intake)).await?;
        crate::share::after_turn(&host).await;
        Ok(taken?)
    }
}
