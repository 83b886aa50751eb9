//! Keeps asking one model, adapting or waiting, for as long as there is reason to think that it will answer.

use std::time::Duration;

use tiller_core::message::ToolSpec;
use tiller_core::settings::Wire;
use tiller_core::units::Span;
use tokio::time::{Instant, sleep};

use super::Model;
use super::attempt::{Approach, GARBLED_LIMIT};
use crate::diagnose::{Remedy, Setback};
use crate::draft::Ending;
use crate::failover::Patience;
use crate::quirks::Quirk;
use crate::recover::Unadvertised;
use crate::server::connections::is_hosted;
use crate::tokens::Calibration;
use crate::{Completion, Delta, Finish, ModelError, Request, Show};

const LOADING_POLL: Duration = Duration::from_millis(500);

pub struct Errand<'a> {
    pub request: &'a Request<'a>,
    pub unadvertised: Option<&'a Unadvertised>,
    /// The most tokens that this one reply may take.
    pub brevity: Option<u64>,
}

impl Model {
    pub async fn complete(
        &self,
        errand: &Errand<'_>,
        mut patience: Patience,
        show: Show<'_>,
    ) -> Result<Completion, ModelError> {
        self.identify(None).await?;
        if self.wire() == Wire::Ollama {
            // Its window is part of the request.
            self.survey().await;
        }
        let reasoning = self.tuning().reasoning_budget != Some(0) && errand.brevity.is_none();
        let mut approach = Approach { manner: self.manner.borrow().clone(), reasoning };
        let (mut loading_since, mut clamped, mut abandoned_output, mut unparsed) = (None, false, 0, 0);
        loop {
            let before = (self.window(), self.calibration.get());
            let Setback { error, remedy } = match self.attempt(errand, &approach, show).await {
                Ok(None) => {
                    approach.manner = self.manner.borrow().clone();
                    continue;
                }
                Ok(Some(finished)) if finished.ending == Ending::Overthinking && approach.reasoning => {
                    show(Delta::Notice("the reasoning ran past its budget; asking for an answer without it"));
                    (approach.reasoning, abandoned_output) = (false, finished.usage.output);
                    continue;
                }
                Ok(Some(mut finished)) => {
                    finished.usage.output = finished.usage.output.saturating_add(abandoned_output);
                    let finish = match finished.ending {
                        Ending::Stop => Finish::Stop,
                        Ending::Repetition => Finish::Repetition,
                        _ => Finish::Length,
                    };
                    return Ok(Completion { reply: finished.reply, usage: finished.usage, finish });
                }
                Err(setback) => setback,
            };
            match remedy {
                Remedy::None if !clamped && self.only_output_overflowed(&error, errand, before) => {
                    clamped = true
                }
                Remedy::None => return Err(error),
                Remedy::Adapt(quirks) if self.adapt(errand, &mut approach, &quirks, show) => {}
                Remedy::Adapt(_) => return Err(error),
                Remedy::Resample => {
                    unparsed += 1;
                    if unparsed < GARBLED_LIMIT {
                        show(Delta::Notice("the server could not read the model's call; asking again"));
                    } else if !self.adapt(errand, &mut approach, &[Quirk::TextProtocol], show) {
                        return Err(error);
                    }
                }
                Remedy::Await => {
                    let since = loading_since.get_or_insert_with(|| {
                        show(Delta::Notice("waiting for the server to load its model"));
                        Instant::now()
                    });
                    if since.elapsed() > self.server.timeouts.first_byte.0 {
                        return Err(error);
                    }
                    sleep(LOADING_POLL).await;
                }
                Remedy::Retry(asked) => {
                    let Some(pause) = patience.next_pause(asked, &error) else { return Err(error) };
                    let rounded = Span(Duration::from_millis(pause.as_millis() as u64 / 100 * 100));
                    show(Delta::Notice(&format!("{error}; trying again in {rounded}")));
                    sleep(pause).await;
                    // Some servers crash on any request with tools, so the last try leaves them out.
                    let crashed = matches!(error, ModelError::Refused { status: 500, .. })
                        && !is_hosted(&self.server.address);
                    if crashed && patience.is_last_try() && !self.record.get().has_taken_tools {
                        self.adapt(errand, &mut approach, &[Quirk::TextProtocol], show);
                    }
                }
            }
        }
    }

    /// Whether the prompt fits after all, and the error has taught enough to ask for less output.
    fn only_output_overflowed(
        &self,
        error: &ModelError,
        errand: &Errand<'_>,
        before: (Option<u64>, Calibration),
    ) -> bool {
        let ModelError::Overflow { window: Some(window), prompt } = error else { return false };
        let stated_limit = self.output_wanted(errand, &self.manner.borrow()).is_some();
        let size = self.count(errand.request).max(prompt.unwrap_or(0));
        stated_limit && size < window - window / 10 && before != (self.window(), self.calibration.get())
    }

    /// Adopts the first quirk that changes the request. False if none does.
    fn adapt(&self, errand: &Errand<'_>, approach: &mut Approach, quirks: &[Quirk], show: Show<'_>) -> bool {
        let refused = self.body(errand, approach);
        for &quirk in quirks {
            let mut adapted = approach.clone();
            adapted.manner.adopt(quirk);
            if self.body(errand, &adapted) != refused {
                tracing::debug!(?quirk, "adapting to the model server");
                notice(quirk, errand.request.tools).inspect(|notice| show(Delta::Notice(notice)));
                *approach = adapted;
                return true;
            }
        }
        false
    }
}

/// What a person should know of an adaptation. Most change nothing that they would see.
fn notice(quirk: Quirk, tools: &[ToolSpec]) -> Option<String> {
    match quirk {
        Quirk::TextProtocol => {
            Some("the server does not take tools; switching to calls written as text".into())
        }
        Quirk::NoGrammar => {
            let largest = &tools.iter().max_by_key(|tool| tool.parameters.to_string().len())?.name;
            Some(format!(
                "the server cannot compile the tools' schemas, most likely that of `{largest}`; \
                 switching to calls written as text"
            ))
        }
        Quirk::OutputCap(cap) => {
            Some(format!("the model writes at most {cap} tokens in a reply; asking for no more"))
        }
        Quirk::Without(field @ ("temperature" | "top_p" | "thinking")) => {
            Some(format!("the server refuses the setting for `{field}`; leaving it out"))
        }
        _ => None,
    }
}
