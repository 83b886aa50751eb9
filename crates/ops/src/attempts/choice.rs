//! Which verified attempt is best: tests that bite, then review, and only then size.

use futures_util::future::join_all;
use tiller_core::fault::Code;
use tiller_core::opinion::{Review, Stance};
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::settings::Layer;
use tiller_core::units::count;

use super::{Attempt, Judge};
use crate::Error;
use crate::review::Case;

impl Attempt {
    /// Higher is better. Without an approval, a small change may be just the one that did least.
    fn rank(&self) -> (bool, u8, isize) {
        let (bites, size) = (self.tests_bite == Some(true), self.size.unwrap_or(0) as isize);
        match self.review.as_ref().map(|review| review.verdict) {
            Some(Stance::Approved) => (bites, 2, -size),
            Some(Stance::Unclear) | None => (bites, 1, size),
            Some(Stance::ChangesRequested) => (bites, 0, size),
        }
    }
}

impl Judge<'_> {
    /// The best verified attempt, and why it is that.
    pub(super) async fn choose(&mut self, reviewer: &Layer) -> Result<Option<(usize, &'static str)>, Error> {
        let verified: Vec<_> =
            (0..self.attempts.len()).filter(|at| self.attempts[*at].outcome == Outcome::Verified).collect();
        let biting: Vec<_> =
            verified.iter().copied().filter(|at| self.attempts[*at].tests_bite == Some(true)).collect();
        let finalists = match (&verified[..], &biting[..]) {
            ([], _) => return Ok(None),
            ([only], _) => return Ok(Some((*only, "it alone is verified"))),
            (_, [only]) => return Ok(Some((*only, "its new tests alone fail on the old code"))),
            (all, []) | (_, all) => all,
        };
        self.context.phase(&format!("reviewing {}", count(finalists.len(), "attempt")));
        let reviews = join_all(finalists.iter().map(|at| self.review(&self.attempts[*at], reviewer))).await;
        for (at, reviewed) in finalists.iter().zip(reviews) {
            let (attempt, (size, reviewed)) = (&mut self.attempts[*at], reviewed?);
            attempt.size = Some(size);
            match reviewed {
                Ok((review, turn)) => {
                    self.context.phase(&format!("{}: {}", attempt.label(), review.verdict));
                    (attempt.review, attempt.steps) = (Some(review), attempt.steps + turn.steps);
                    attempt.usage += turn.usage;
                }
                Err(error) if matches!(error.code, Code::Interrupted | Code::RetryLater) => {
                    let hint = format!(
                        "nothing was applied; `tiller session diff {}` shows an attempt",
                        attempt.name
                    );
                    return Err(error.hint(hint));
                }
                Err(error) => {
                    self.context.notice(&format!("{} has no review: {}", attempt.name, error.message))
                }
            }
        }
        let rank = |at: &usize| self.attempts[*at].rank();
        // Of equals, `max_by_key` gives the last.
        let best = finalists.iter().copied().rev().max_by_key(rank);
        Ok(best.map(|best| {
            let equals = finalists.iter().filter(|at| rank(at).1 == rank(&best).1).count();
            let why = match (equals, rank(&best).1) {
                (1, _) => "it did best in review",
                (_, 2) => "it is the smallest that the reviewer approved",
                _ => "the reviewer approved none, and it does most",
            };
            (best, why)
        }))
    }

    /// An attempt's size, and its review if that could be had.
    async fn review(
        &self,
        attempt: &Attempt,
        reviewer: &Layer,
    ) -> Result<(usize, Result<(Review, TurnResult), Error>), Error> {
        let context = self.crew.speaking_for(self.context, &format!("the reviewer of {}", attempt.name));
        let workspace = self.store.find_session(&attempt.session.0)?.workspace;
        let host = context.host(context.store()?, workspace.clone(), Layer::default())?;
        let case = Case { task: self.task.into(), ..Case::of_session(&host, &attempt.session).await? };
        let is_change = |line: &&str| {
            line.starts_with(['+', '-']) && !["+++ ", "--- "].iter().any(|it| line.starts_with(it))
        };
        Ok((
            case.diff.lines().filter(is_change).count(),
            case.review(&context, &workspace, reviewer.clone()).await,
        ))
    }
}
