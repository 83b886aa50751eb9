//! Running one reply's calls, and recording their results in order.

use tiller_core::event::{Event, Sight};
use tiller_core::message::{ToolCall, ToolResult};
use tiller_model::Client;
use tokio::task::{JoinError, JoinHandle};

use super::page::{BYTES_PER_TOKEN, weight};
use super::{Action, Desk, Outcome, Output, ToolError, action, ignored};
use crate::turn::Turn;
use crate::{AgentError, Update, secrets};

/// The bytes that one result may hold, at the least and at the most.
const RESULT_BYTES: (usize, usize) = (300, 24_000);

/// The bytes for each of a step's results. They share `tokens`, if the window is known.
pub(super) fn result_limit(tokens: Option<u64>, calls: usize) -> usize {
    let share = tokens.map_or(usize::MAX, |tokens| tokens as usize * BYTES_PER_TOKEN / calls.max(1));
    share.clamp(RESULT_BYTES.0, RESULT_BYTES.1)
}

pub(super) fn parse_call(call: &ToolCall) -> Result<Action, ToolError> {
    match (&call.defect, serde_json::from_str(&call.arguments)) {
        (Some(defect), _) => Err(ToolError::Refused(defect.clone())),
        (None, Err(error)) => Err(ToolError::Refused(format!("invalid arguments: {error}"))),
        (None, Ok(arguments)) => action(&call.name, arguments),
    }
}

impl Turn {
    pub(crate) async fn answer_calls(
        &mut self,
        calls: Vec<ToolCall>,
        client: Option<&Client>,
    ) -> Result<(), AgentError> {
        self.result_limit =
            result_limit(client.and_then(|it| self.journal.room_for_results(it)), calls.len());
        self.dotenvs.refresh().await;
        let mut looks = Vec::new();
        for call in calls {
            let act = match parse_call(&call) {
                Ok(Action::Look(look)) => {
                    let desk = self.desk();
                    looks.push((call, tokio::task::spawn_blocking(move || look(&desk))));
                    continue;
                }
                other => other,
            };
            self.answer_looks(std::mem::take(&mut looks)).await?;
            self.announce(&call);
            let outcome = match (act, client) {
                (Ok(Action::Act(act)), _) => act(self).await,
                (Ok(Action::Consult(consult)), Some(client)) => consult(self, client).await,
                (Ok(_), _) => Err("no model is connected".to_owned().into()),
                (Err(error), _) => Err(error),
            };
            self.answer(call, outcome)?;
        }
        self.answer_looks(looks).await
    }

    async fn answer_looks(&mut self, looks: Vec<(ToolCall, JoinHandle<Outcome>)>) -> Result<(), AgentError> {
        let joined = |done: Result<_, JoinError>| done.unwrap_or_else(|error| Err(error.to_string().into()));
        looks.first().inspect(|(call, _)| self.announce(call));
        let mut seen = Vec::new();
        for (call, look) in looks {
            let outcome: Outcome = joined(look.await);
            seen.push((call, outcome.as_ref().map_or(0, |output| weight(&output.text)), outcome));
        }
        // Results that filled their share are taken again, with the room that the others left.
        let share = self.result_limit;
        let is_full = |size: usize| size > share / 4 * 3;
        let full = seen.iter().filter(|(_, size, _)| is_full(*size)).count();
        let spare: usize =
            seen.iter().filter(|(_, size, _)| !is_full(*size)).map(|(_, size, _)| share - size).sum();
        let limit = (share + spare / full.max(1)).min(RESULT_BYTES.1);
        for (at, (call, size, mut outcome)) in seen.into_iter().enumerate() {
            if at > 0 {
                self.announce(&call);
            }
            if limit > share
                && is_full(size)
                && let Ok(Action::Look(look)) = parse_call(&call)
            {
                let desk = Desk { limit, ..self.desk() };
                outcome = joined(tokio::task::spawn_blocking(move || look(&desk)).await);
            }
            self.answer(call, outcome)?;
        }
        Ok(())
    }

    fn announce(&self, call: &ToolCall) {
        let mut call = call.clone();
        secrets::mask_call(&self.host.secrets, &mut call);
        self.host.front.show(Update::Calling(&call));
    }

    fn answer(&mut self, call: ToolCall, outcome: Outcome) -> Result<(), AgentError> {
        let Output { text, failed, sight } = match outcome {
            Ok(output) => {
                // Only arguments that parse lead to an output.
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                ignored(&call.name, &arguments).into_iter().fold(output, Output::and)
            }
            Err(ToolError::Refused(why)) => {
                Output { text: format!("Error: {why}"), failed: true, sight: None }
            }
            Err(ToolError::Fatal(error)) => return Err(error),
        };
        let sight = sight.map(|(skipped, sight)| self.join_sight(skipped, sight));
        self.stall.note(&call, &text, self.tracker.opened().map(|files| files.id()).unwrap_or_default());
        let result = ToolResult { call: call.id, name: call.name, text, ok: !failed };
        Ok(self.journal.record(Event::ToolAnswered { result, sight })?)
    }

    /// Pages of a file add up to a sight of it only where they leave no gap.
    fn join_sight(&self, skipped: usize, page: Sight) -> Sight {
        let earlier =
            self.journal.conversation.sights.get(&page.path).filter(|seen| seen.content == page.content);
        let (lines, whole) = earlier.map_or((0, false), |seen| (seen.lines, seen.whole));
        match skipped <= lines {
            true => Sight { lines: lines.max(page.lines), whole: whole || page.whole, ..page },
            false => Sight { lines, whole, ..page },
        }
    }

    pub(super) fn desk(&self) -> Desk {
        Desk {
            jail: self.jail.clone(),
            data: self.host.data.clone(),
            hidden: self.host.hidden.clone(),
            secrets: self.host.secrets.clone(),
            limit: self.result_limit,
        }
    }
}
