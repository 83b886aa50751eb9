//! One try at a reply, and what is learned from it.

use tiller_core::settings::{Protocol, Wire};

use super::{Errand, Model};
use crate::diagnose::Setback;
use crate::draft::{Draft, Ending, Finished, Terms};
use crate::exchange::Exchange;
use crate::prompt::{Prompt, answer_tool};
use crate::quirks::{Manner, Quirk};
use crate::recover::Vocabulary;
use crate::server::connections;
use crate::wire::{self, Limits};
use crate::{Delta, ModelError, Show};

const DEFAULT_REASONING_BUDGET: u64 = 16_384;
/// The output limit where one must be stated and none is set.
const DEFAULT_OUTPUT: u64 = 16_384;
/// A reply cut this short, with room in the window, met a server's own default limit.
const STINGY_OUTPUT: u64 = 2048;
/// The output limit is never clamped below this. If it does not fit, the server says so.
const LEAST_OUTPUT: u64 = 64;
/// How many replies in a row may be empty, or unreadable, before the model is given a simpler protocol.
const EMPTY_LIMIT: u8 = 2;
pub const GARBLED_LIMIT: u8 = 3;

/// How the next try is made. It becomes the model's own manner only once it has worked.
#[derive(Clone)]
pub struct Approach {
    pub manner: Manner,
    pub reasoning: bool,
}

impl Model {
    /// The request as this approach sends it, so that a change of approach can be seen to change something.
    pub(super) fn body(&self, errand: &Errand<'_>, approach: &Approach) -> serde_json::Value {
        let prompt = Prompt::new(errand.request, self.name(), self.tuning(), &approach.manner);
        wire::body(self.wire(), &prompt, self.limits(errand, prompt.estimate(), approach))
    }

    /// `None` means that the server's metadata, which arrived meanwhile, calls for a different request.
    pub(super) async fn attempt(
        &self,
        errand: &Errand<'_>,
        approach: &Approach,
        show: Show<'_>,
    ) -> Result<Option<Finished>, Setback> {
        let (wire, protocol, tuning) = (self.wire(), self.protocol(), self.tuning());
        let prompt = Prompt::new(errand.request, self.name(), tuning, &approach.manner);
        let estimate = prompt.estimate();
        let limits = self.limits(errand, estimate, approach);
        let answer = prompt.format.is_some().then(answer_tool);
        let vocabulary = Vocabulary::new(errand.request.tools, &answer).with(errand.unadvertised);
        let terms = Terms {
            vocabulary: &vocabulary,
            output_limit: limits.output,
            // A model that cannot be told not to reason is still allowed to reach its answer.
            reasoning_budget: tuning
                .reasoning_budget
                .filter(|&budget| budget > 0)
                .unwrap_or(DEFAULT_REASONING_BUDGET),
            begins_in_thought: approach.manner.has(Quirk::OpensThinking) && approach.reasoning,
        };
        let mut draft = Draft::new(terms, show);
        let mut exchange = Exchange::new(&self.server, wire, self.name());
        tracing::debug!(model = self.name(), ?wire, protocol = ?prompt.protocol, estimate, ?limits, "asking");

        // The metadata is fetched beside the first request, so that it costs that request no time.
        let body = wire::body(wire, &prompt, limits);
        let sent = async { exchange.send(&body, &mut draft).await.map_err(Some) };
        let surveyed = async {
            self.survey().await;
            if (self.wire(), self.protocol()) == (wire, protocol) { Ok(()) } else { Err(None) }
        };
        let response = match tokio::try_join!(biased; sent, surveyed) {
            Ok((response, ())) => response,
            Err(setback) => return setback.map_or(Ok(None), Err),
        };
        if let Err(setback) = exchange.read(response, &mut draft).await {
            return Err(self.complete_error(setback, estimate));
        }

        let mut finished = draft.finish(&prompt, errand.request.messages);
        self.manner.replace(approach.manner.clone());
        self.learn_size(&mut finished, estimate, show);
        self.learn_habits(&finished, limits, !errand.request.tools.is_empty(), show);
        Ok(Some(finished))
    }

    /// A server stops at the end of its window by itself, so an output limit is stated only if one is needed.
    pub(super) fn output_wanted(&self, errand: &Errand<'_>, manner: &Manner) -> Option<u64> {
        let must_state = self.wire() == Wire::Messages || manner.has(Quirk::StatedLimit);
        let usual = self.tuning().max_output.or(must_state.then_some(DEFAULT_OUTPUT));
        let wanted = usual.into_iter().chain(errand.brevity).min()?;
        Some(wanted.min(manner.output_cap().unwrap_or(u64::MAX)))
    }

    fn limits(&self, errand: &Errand<'_>, estimate: u64, approach: &Approach) -> Limits {
        let (window, count) = (self.window(), self.calibration.get().count(estimate));
        let wanted = self.output_wanted(errand, &approach.manner);
        // The count may be a little low, and some servers refuse a request that could overrun by one token.
        let room =
            window.map_or(u64::MAX, |window| window.saturating_sub(count + count / 20).max(LEAST_OUTPUT));
        Limits { window, output: wanted.map(|wanted| wanted.min(room)), reasoning: approach.reasoning }
    }

    /// Learns from an error, and adds to it what is known.
    fn complete_error(&self, mut setback: Setback, estimate: u64) -> Setback {
        match &mut setback.error {
            ModelError::Overflow { window, prompt } => {
                self.enforced_window.set(window.or(self.enforced_window.get()));
                *window = self.window();
                // The size that an error gives can be a mere lower bound.
                if let Some(reported) =
                    prompt.filter(|&reported| reported > self.calibration.get().count(estimate))
                {
                    self.calibration.update(|calibration| calibration.with(estimate, reported));
                }
            }
            ModelError::UnknownModel { served, .. } => {
                *served = self.listing.borrow().as_ref().map(|listing| listing.names()).unwrap_or_default();
            }
            _ => {}
        }
        setback
    }

    fn learn_size(&self, finished: &mut Finished, estimate: u64, show: Show<'_>) {
        let (expected, reported) = (self.calibration.get().count(estimate), finished.usage.prompt());
        let mut record = self.record.get();
        if reported == 0 {
            finished.usage.input = expected;
        } else if reported >= 1024 && reported < expected / 2 && !record.warned_of_truncation {
            record.warned_of_truncation = true;
            show(Delta::Notice(&format!(
                "the server read {reported} tokens of a prompt of about {expected}, so it may be dropping \
                 history; give it a larger window, or set `model.window` to its real one"
            )));
        }
        self.record.set(record);
        self.calibration.update(|calibration| calibration.with(estimate, reported));
    }

    fn learn_habits(&self, finished: &Finished, limits: Limits, had_tools: bool, show: Show<'_>) {
        let Finished { reply, usage, ending, .. } = finished;
        let protocol = self.protocol();
        if finished.began_in_thought && !reply.reasoning.is_empty() {
            self.manner.borrow_mut().adopt(Quirk::OpensThinking);
        }
        let had_room = limits.window.is_none_or(|window| usage.total() + STINGY_OUTPUT < window);
        if *ending == Ending::Length && limits.output.is_none() && usage.output <= STINGY_OUTPUT && had_room {
            self.manner.borrow_mut().adopt(Quirk::StatedLimit);
        }
        if !had_tools {
            return;
        }
        // Tokens were written and nothing arrived: the server's parser swallowed a call.
        let swallowed = *ending == Ending::Stop && usage.output > 2 && *reply == Default::default();
        let mut record = self.record.get();
        record.has_taken_tools = true;
        record.empty = if swallowed { record.empty.saturating_add(1) } else { 0 };
        record.garbled = if finished.garbled { record.garbled.saturating_add(1) } else { 0 };
        let simpler = match protocol {
            _ if self.tuning().protocol.is_some() || connections::is_hosted(&self.server.address) => None,
            Protocol::Native => Some((Protocol::Text, "calls written as text")),
            Protocol::Text if !self.manner.borrow().has(Quirk::NoGrammar) => {
                Some((Protocol::Schema, "replies held to a schema"))
            }
            _ => None,
        };
        if let Some((protocol, words)) =
            simpler.filter(|_| record.empty >= EMPTY_LIMIT || record.garbled >= GARBLED_LIMIT)
        {
            self.manner.borrow_mut().protocol = protocol;
            (record.empty, record.garbled) = (0, 0);
            show(Delta::Notice(&format!("{}'s calls keep failing; switching to {words}", self.name())));
        }
        self.record.set(record);
    }
}
