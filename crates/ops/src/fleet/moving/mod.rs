//! `session move`: an idle session goes to another node, with its branch and its conversation.
//!
//! It is stopped here, packed, unpacked there, and only then archived here. So at most one copy takes prompts,
//! and a move that is cut short is finished by repeating it.

mod arrive;
mod leave;
mod parcel;

use std::fs::File;

use clap::Args;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::units::some_of;

use self::leave::{Leaving, Packed};
use super::control::Subject;
use crate::api::Request;
use crate::operation::{Operation, Output};
use crate::remote::errand::Inquiry;
use crate::remote::whereabouts::Whereabouts;
use crate::remote::{LOCAL, Site};
use crate::{About, Context, Error, View};

/// Move an idle session to another node, with its branch and its conversation
#[derive(Args)]
pub struct Move {
    #[command(flatten)]
    subject: Subject,
    /// The node that it goes to [default: this one]
    #[arg(long, value_name = "NODE", required_unless_present = "from")]
    to: Option<String>,
    /// The node that has it [default: this one]
    #[arg(long, value_name = "NODE")]
    from: Option<String>,
    /// Its project there, from `tiller project list` [default: the same one, or else a new repository]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
}

/// One node's part in a move.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Describe {
        session: String,
    },
    /// The commits that need not be sent.
    Survey(Berth),
    Pack {
        session: String,
        known: Vec<String>,
    },
    Unpack(Berth),
}

/// Where a session is to work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Berth {
    session: SessionId,
    was: Whereabouts,
    project: Option<String>,
}

#[derive(Serialize)]
pub struct Moved {
    node: String,
    /// As that node reports it.
    #[serde(flatten)]
    session: Value,
    /// What git does not hold, and the folder of the old node's that it was moved to.
    rescued: Vec<String>,
    rescued_to: Option<String>,
}

impl Step {
    pub(crate) fn acts(&self) -> bool {
        matches!(self, Self::Pack { .. } | Self::Unpack(_))
    }

    pub(crate) async fn take(
        self,
        context: &Context,
        input: Option<File>,
        output: &mut File,
    ) -> Result<Value, Error> {
        Ok(match self {
            Self::Describe { session } => json!(leave::describe(context, &session).await?),
            Self::Survey(berth) => json!(arrive::survey(context, &berth)?),
            Self::Pack { session, known } => json!(leave::pack(context, &session, &known, output).await?),
            Self::Unpack(berth) => {
                let input = input.ok_or_else(|| Error::usage("there is nothing to unpack"))?;
                json!(arrive::unpack(context, &berth, input).await?)
            }
        })
    }

    async fn on<T: DeserializeOwned>(
        self,
        site: &Site,
        context: &Context,
        input: Option<File>,
    ) -> Result<(T, File), Error> {
        site.ask(context, Inquiry::Move(self), input).await
    }
}

impl Operation for Move {
    // It is several steps, but repeating it finishes those that are left.
    const ABOUT: About = About::changes("session move", "tiller session move login --to gpu").atomic();
    type Output = Moved;

    async fn run(self, context: &Context) -> Result<Moved, Error> {
        let [from, to] =
            [self.from, self.to].map(|name| Site::named(context, name.as_deref().unwrap_or(LOCAL)));
        let (from, to) = (from?, to?);
        if from.name == to.name {
            return Err(Error::usage("the session would stay where it is")
                .hint("`tiller session move SESSION --from NODE` brings one here"));
        }
        let describe = Step::Describe { session: self.subject.session };
        let Leaving { session, whereabouts } = describe.on(&from, context, None).await?.0;
        let berth = Berth { session: SessionId(session.clone()), was: whereabouts, project: self.project };
        let known = Step::Survey(berth.clone()).on(&to, context, None).await?.0;
        let (packed, parcel) =
            Step::Pack { session: session.clone(), known }.on(&from, context, None).await?;
        let Packed { revision, was_running } = packed;
        let arrived = match Step::Unpack(berth).on(&to, context, Some(parcel)).await {
            Ok((arrived, _)) => arrived,
            Err(error) if matches!(error.code, Code::OutcomeUnknown | Code::Interrupted) => {
                return Err(
                    error.hint(format!("the session is stopped on {}; repeat this to finish", from.name))
                );
            }
            Err(error) if was_running => {
                return from
                    .call(context, Request::of_user("session start", json!({"session": session})))
                    .await
                    .and(Err(error));
            }
            Err(error) => return Err(error),
        };
        let archive = json!({"session": session, "expected_revision": revision});
        let archived =
            from.call(context, Request::of_user("session archive", archive)).await.map_err(|error| {
                error.hint(format!("the session is on {} now; archive it on {} too", to.name, from.name))
            })?;
        let [rescued, rescued_to] = ["rescued", "rescued_to"].map(|key| archived.json[key].clone());
        let (rescued, rescued_to) =
            serde_json::from_value(json!([rescued, rescued_to])).map_err(Error::failed)?;
        Ok(Moved { node: to.name, session: arrived, rescued, rescued_to })
    }
}

impl Output for Moved {
    fn view(&self) -> View {
        let [id, workspace, branch] =
            ["session", "workspace", "branch"].map(|key| self.session[key].as_str().unwrap_or_default());
        let (handle, node) = (self.session["name"].as_str().unwrap_or(id), &self.node);
        let mut text = format!("Session {handle} is on node {node}. It works in {workspace}, on {branch}.");
        if let Some(folder) = self.rescued_to.as_ref().filter(|_| !self.rescued.is_empty()) {
            text +=
                &format!("\nWhat git does not hold stayed behind, in {folder}: {}", some_of(&self.rescued));
        }
        View::Text(text)
    }
}
