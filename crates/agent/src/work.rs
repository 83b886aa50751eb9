//! The loop: ask the model, run its calls, and repeat until it claims to be done.

use std::time::Instant;

use tiller_core::event::{Event, Timing};
use tiller_core::fault::Fault;
use tiller_core::units::count;
use tiller_model::{Client, Completion, Delta, ModelError};

use crate::plan::Stage;
use crate::stall::Remedy;
use crate::turn::Turn;
use crate::{AgentError, Update};

pub enum Stop {
    /// The model says that it is done, which proves nothing.
    Claimed,
    /// The person turned its plan down.
    Declined,
    /// The work cannot go on, for this reason.
    GaveUp(String),
}

impl Turn {
    pub(crate) fn give_up_on(&mut self, error: &ModelError) -> Result<Stop, AgentError> {
        self.journal.record(Event::Faulted { error: error.to_string() })?;
        Ok(Stop::GaveUp(error.advice()))
    }

    pub(crate) async fn work(&mut self, client: &Client) -> Result<Stop, AgentError> {
        while self.stage != Stage::Declined {
            if let Some(reason) = self.spent_budget() {
                return Ok(Stop::GaveUp(reason));
            }
            let pass = match self.controls.pass(Some(client)).await {
                Ok(pass) => pass,
                Err(reason) => return Ok(Stop::GaveUp(reason)),
            };
            self.take_steering()?;
            if let Some(news) = self.host.lookout.news(&self.host, &self.journal.session)? {
                self.journal.tell(news)?;
            }
            self.journal.make_room(client, false).await?;
            let (Completion { reply, usage, finish }, timing) = match self.request(client).await {
                Ok(completion) => completion,
                Err(ModelError::Overflow { .. }) if self.journal.make_room(client, true).await? => continue,
                Err(error) => return self.give_up_on(&error),
            };
            drop(pass);
            self.journal.record(Event::Replied {
                model: client.name().into(),
                local: client.is_local(),
                reply: reply.clone(),
                usage,
                timing: Some(timing),
            })?;

            let remedy = if !reply.calls.is_empty() {
                self.answer_calls(reply.calls, Some(client)).await?;
                self.accept_shown_tools(client);
                // Only `done` leaves a step of calls with an answer.
                if !self.journal.tally.answer.is_empty() {
                    return Ok(Stop::Claimed);
                }
                self.enter_folders()?;
                self.stall.after_calls()
            } else if let Some(remedy) =
                self.stall.without_call(&reply, finish, self.stage == Stage::Planning)
            {
                Some(remedy)
            } else if self.controls.is_prompted() {
                None
            } else if self.stage == Stage::Planning {
                Some(Remedy::Tell(self.propose(reply.text.trim()).await?))
            } else {
                return Ok(Stop::Claimed);
            };
            match remedy {
                Some(Remedy::Tell(finding)) => self.journal.tell(finding)?,
                Some(Remedy::GiveUp(reason)) => return Ok(Stop::GaveUp(reason)),
                None => {}
            }
        }
        Ok(Stop::Declined)
    }

    /// Gets one reply, and shows it as it comes.
    async fn request(&self, client: &Client) -> Result<(Completion, Timing), ModelError> {
        let (front, mut text, mut reasoning) =
            (&self.host.front, self.host.secrets.stream(), self.host.secrets.stream());
        let (sent, mut first_token_ms) = (Instant::now(), None);
        let elapsed_ms = || sent.elapsed().as_millis() as u32;
        let show = |delta: Delta<'_>| {
            match delta {
                Delta::Text(more) => front.show(Update::Text(&text.push(more))),
                Delta::Reasoning(more) => front.show(Update::Reasoning(&reasoning.push(more))),
                Delta::Call => front.show(Update::Composing),
                Delta::Notice(notice) => return self.host.notice(notice),
            }
            first_token_ms.get_or_insert_with(elapsed_ms);
        };
        front.show(Update::Asking { model: client.name(), window: client.window() });
        let completion = client.complete(&self.journal.conversation.request(), show).await;
        front.show(Update::Reasoning(&reasoning.finish()));
        front.show(Update::Text(&text.finish()));
        let total_ms = elapsed_ms();
        Ok((completion?, Timing { first_token_ms: first_token_ms.unwrap_or(total_ms), total_ms }))
    }

    /// Records the prompts that wait, and returns them.
    pub(crate) fn take_steering(&mut self) -> Result<Vec<String>, AgentError> {
        let prompts = self.controls.take_prompts();
        prompts.iter().try_for_each(|text| self.journal.record(Event::Steered { text: text.clone() }))?;
        Ok(prompts)
    }

    pub(crate) fn spent_budget(&self) -> Option<String> {
        let (budget, tally) = (&self.host.settings.budget, &self.journal.tally);
        let steps = (tally.steps >= budget.steps).then(|| (count(budget.steps, "step"), "steps"));
        let time = budget
            .time
            .filter(|time| self.started.elapsed() >= time.0)
            .map(|time| (time.to_string(), "time"));
        let tokens = budget
            .tokens
            .filter(|limit| tally.usage.total() >= *limit)
            .map(|n| (count(n, "token"), "tokens"));
        let (amount, flag) = steps.or(time).or(tokens)?;
        Some(format!("the budget of {amount} ran out; --max-{flag} raises it"))
    }
}
