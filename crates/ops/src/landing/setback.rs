//! A conflict or a new failure goes back to the session as a turn, with the merge already in its files.

use tiller_core::fault::Code;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_store::Landing;
use tiller_workspace::Lock;

use super::merged::Lander;
use crate::Error;

/// The prompt names this many conflicts at most.
const MAX_NAMED: usize = 50;

/// A merge that cannot land as it is.
pub(super) struct Setback {
    /// The session's commit and the target's.
    pub tip: String,
    pub onto: String,
    pub tree: String,
    /// The turn's prompt.
    pub advice: String,
}

impl Setback {
    pub fn conflicts(target: &str, paths: &[String]) -> String {
        format!(
            "Your work could not land. The branch {target} has been merged into your files, with conflicts in: {}.\n\
             Between the markers, HEAD is the version of {target}, and the other is yours. Resolve each conflict so \
             that both changes work, and remove the markers. A file without markers was deleted on one side, or is \
             binary.",
            paths[..paths.len().min(MAX_NAMED)].join(", ")
        )
    }

    pub fn failure(target: &str, feedback: &str) -> String {
        format!(
            "Your work could not land. The branch {target} has been merged into your files, and the two do not work \
             together. Keep what both are meant to do.\n{feedback}"
        )
    }
}

impl Lander<'_> {
    /// Has the session work on the setback. The inner error says why there is nothing new to try.
    pub async fn send_back(&self, landing: &Landing, setback: Setback) -> Result<Result<(), String>, Error> {
        let ((member, worktree), context) = (self.member()?, self.context);
        let named = member.name.as_ref().unwrap_or(&member.id.0);
        if let state @ (State::Archived | State::Stopping | State::Stopped | State::Paused | State::Pausing) =
            member.standing.state()
        {
            return Ok(Err(format!("The session is {}, so it was not asked to mend that", name_of(&state))));
        }
        let Setback { tip, onto, tree, advice } = setback;
        if !self.checkout.is_ancestor(&onto, &tip)? {
            let _alone = Lock::take(&context.places.data, &worktree.top)?;
            let merge = self.checkout.commit(&tree, &format!("Merge {}", self.target), &[&tip, &onto])?;
            self.checkout.advance(&worktree.branch, &tip, &merge)?;
        }
        context.phase(&format!("{}; that goes back to session {named}", landing.reason));
        let sent = context.call("session send", &["--", &member.id.0, &advice]).await?;
        let waited = context.call("session wait", &[sent.json["turn"].as_str().unwrap_or_default()]).await;
        let waited = waited.map_err(|error| match error.code {
            Code::Interrupted => {
                error.hint(format!("nothing landed; `tiller session land {named}` tries again"))
            }
            _ => error,
        })?;
        let TurnResult { outcome, reason, .. } =
            serde_json::from_value(waited.json).map_err(Error::failed)?;
        Ok(match outcome {
            // Resolving a conflict in a test file is an edit to tests, which only the whole diff can judge.
            Outcome::Verified | Outcome::Unverified => Ok(()),
            _ => Err(format!("That went back to the session, whose turn ended {}: {reason}", outcome.name())),
        })
    }
}
