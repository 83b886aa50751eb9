//! Review: a model in a fresh, read-only session reads a diff, and approves it or requests changes.

pub mod command;
mod excerpt;
mod reply;

use std::path::Path;

use tiller_agent::{Host, Update};
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::ledger::{Ledger, net};
use tiller_core::opinion::{Review, Stance};
use tiller_core::outcome::TurnResult;
use tiller_core::settings::Layer;

use crate::consult::{Advice, ends_of};
use crate::{Context, Error, OpenSession, diff};

const RULES: &str = "Review a change that somebody else made to this project. You may read its files, and you change \
    nothing. Request changes only for what must be fixed: a part of the task that is not done, a bug, a weakened \
    test, or damage to something else. Matters of taste are not that.";

/// What a reviewer is shown. It never sees the conversation that led to the diff.
#[derive(Default)]
pub(crate) struct Case {
    /// The session whose changes these are.
    pub session: Option<SessionId>,
    pub task: String,
    pub diff: String,
    /// What the check showed.
    pub check: String,
    /// An earlier review, and the answer to it.
    pub earlier: String,
}

impl Case {
    /// All of a session's changes that are in effect, with its prompts as the task.
    pub async fn of_session(host: &Host, id: &SessionId) -> Result<Self, Error> {
        let events = host.store.events(id, Some(&[&Event::LEDGER_KINDS[..], &["steered"]].concat()))?;
        let (mut prompts, mut check) = (Vec::new(), String::new());
        for event in &events {
            match event {
                Event::TurnStarted { prompt, .. } | Event::Steered { text: prompt } => {
                    prompts.push(&**prompt)
                }
                Event::TurnEnded { result } if !result.changed.is_empty() => check = checked(result),
                _ => {}
            }
        }
        let diff = diff::patch(host, &net(events.iter().collect::<Ledger>().turns())).await?;
        let (task, diff) = (prompts.join("\n\n"), String::from_utf8_lossy(&diff).into());
        Ok(Self { session: Some(id.clone()), task, diff, check, earlier: String::new() })
    }

    /// Has it reviewed, and records the verdict. Also gives the reviewer's turn, for what that spent.
    pub async fn review(
        &self,
        context: &Context,
        workspace: &Path,
        flags: Layer,
    ) -> Result<(Review, TurnResult), Error> {
        if self.diff.trim().is_empty() {
            return Err(Error::usage("there is no change to review"));
        }
        // The answer is shown once it has been read.
        let quiet = context.showing(|update| !matches!(update, Update::Text(_)));
        let reviewer = OpenSession::helper(&quiet, workspace, flags, self.session.as_ref()).await?;
        let (host, room) = (reviewer.host(), reviewer.room().await?);
        // A secret that is cut in two can no longer be known.
        host.learn_secrets().await;
        let part = |text: &str| ends_of(&host.secrets.mask(text), room / 6);
        let (task, earlier) = (part(&self.task), part(&self.earlier));
        let (diff, is_whole) =
            excerpt::of(&host.secrets.mask(&self.diff), room.saturating_sub(task.len() + earlier.len()));
        if !is_whole {
            context.notice("the diff is too long for one prompt, so the reviewer is shown only part of its largest files");
        }
        let parts = [("task", &task), ("check", &self.check), ("earlier_review", &earlier), ("diff", &diff)];
        let parts = parts.iter().filter(|(_, text)| !text.is_empty());
        let parts: String =
            parts.map(|(tag, text)| format!("\n\n<{tag}>\n{}\n</{tag}>", text.trim_end())).collect();
        let Advice { reading, model, turn } =
            reviewer.consult(&format!("{RULES}{parts}"), reply::FORM, reply::stance).await?;
        let ((comments, summary), verdict) =
            (reply::remarks(&turn.answer), reading.unwrap_or(Stance::Unclear));
        let review = Review { reviewer: turn.session.clone(), model, verdict, summary, comments };
        let event = Event::Reviewed(review.clone());
        host.store.append(self.session.as_ref().unwrap_or(&turn.session), &event)?;
        context.front.show(Update::Event(&event));
        crate::share::after_turn(&host).await;
        Ok((review, turn))
    }
}

fn checked(TurnResult { check, outcome, reason, .. }: &TurnResult) -> String {
    let command = check.as_ref().map(|check| format!("{}\n", check.command)).unwrap_or_default();
    format!("{command}{}: {reason}", outcome.name())
}

/// All that a reviewer said, but for its verdict.
pub(crate) fn remarks(review: &Review) -> String {
    let comments = review.comments.iter().map(ToString::to_string);
    let lines = [review.summary.clone()].into_iter().chain(comments).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}
