//! `--team`: a report drawn from a mirror of the team's record, by the same code as this machine's.

use clap::Args;
use tiller_observe::Depth;
use tiller_store::{Filter, Store};

use crate::{Context, Error};

#[derive(Args)]
pub(crate) struct Whose {
    /// Count the whole team's, from its PostgreSQL
    #[arg(long)]
    team: bool,
}

impl Whose {
    pub async fn report<T: Send + 'static>(
        &self,
        context: &Context,
        depth: Depth,
        filter: Filter,
        draw: impl FnOnce(&Store, &Filter) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !self.team {
            return context.report(depth, move |store| draw(store, &filter)).await;
        }
        context.report(Depth::Events, |_| Ok(())).await?;
        let (store, settings) = (context.store()?, context.user_settings()?);
        let mirror = async {
            let (_, team, _alone) = super::send(&store, &settings, true).await?;
            Ok::<_, Error>(team.mirror(&context.places.data.join("team")).await?)
        };
        let filter = Filter { project: filter.project.as_deref().map(tiller_team::name_of), ..filter };
        draw(&context.front.unless_stopped(mirror).await?, &filter)
    }
}
