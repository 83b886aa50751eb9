//! `sync`: send what is new now, however long it takes.

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::units::count;
use tiller_node::Exported;
use tiller_observe::Depth;
use tiller_team::Sent;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Send what is new to the team's PostgreSQL and to the OTLP endpoint
#[derive(Args)]
pub struct Sync {}

/// `None` for what is not set.
#[derive(Serialize)]
pub struct Synced {
    postgres: Option<Sent>,
    otlp: Option<Exported>,
}

impl Operation for Sync {
    const ABOUT: About = About::changes("sync", "tiller sync");
    type Output = Synced;

    async fn run(self, context: &Context) -> Result<Synced, Error> {
        let (store, settings) = (context.store()?, context.user_settings()?);
        let team = async {
            if settings.postgres.url.is_none() {
                return Ok(None);
            }
            context.report(Depth::Events, |_| Ok(())).await?;
            super::send(&store, &settings, true).await.map(|(sent, ..)| Some(sent))
        };
        let both = async {
            // One that is down keeps nothing from the other.
            let (postgres, otlp) = tokio::join!(team, super::export(&store, &settings));
            Ok::<_, Error>(Synced { postgres: postgres?, otlp: otlp? })
        };
        match context.front.unless_stopped(both).await? {
            Synced { postgres: None, otlp: None } => {
                Err(Error::new(Code::Unavailable, "there is nowhere to send to")
                    .hint("set `postgres.url` or `otlp.endpoint`"))
            }
            synced => Ok(synced),
        }
    }
}

impl Output for Synced {
    fn view(&self) -> View {
        let team = self.postgres.as_ref().map(|Sent { sessions, notes }| {
            format!(
                "The team is up to date, after {} and {}.\n",
                count(*sessions, "session"),
                count(*notes, "note")
            )
        });
        let endpoint = self.otlp.as_ref().map(|Exported { spans, forwarded, rejected }| {
            let (spans, forwarded) = (count(*spans, "span"), count(*forwarded, "forwarded export"));
            let rejected = (*rejected > 0).then(|| format!(" It rejected {}.", count(*rejected, "request")));
            format!(
                "The OTLP endpoint is up to date, after {spans} and {forwarded}.{}\n",
                rejected.unwrap_or_default()
            )
        });
        View::Text(team.into_iter().chain(endpoint).collect())
    }
}
