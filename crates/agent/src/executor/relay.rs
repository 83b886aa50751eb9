//! The loop for another executor: pass prompts on, and record what it reports until it claims to be done.

use futures_util::FutureExt;
use tiller_core::event::Event;
use tiller_core::message::{Reply, ToolResult, Usage};
use tiller_workspace::text::clipped;

use super::process::Work;
use super::{Executor, Process, Report};
use crate::plan::Stage;
use crate::turn::Turn;
use crate::work::Stop;
use crate::{AgentError, Update, prompt, secrets};

/// How much of a result the log keeps.
const RESULT_BYTES: usize = 64 << 10;

impl Turn {
    /// `slot` holds the executor's program, which stays for the next turn unless it had to be stopped.
    pub(crate) async fn relay(
        &mut self,
        executor: &dyn Executor,
        slot: &mut Option<Process>,
    ) -> Result<Stop, AgentError> {
        if self.stage != Stage::Answering {
            // Not every executor asks before it writes.
            self.before_change().await?;
        }
        self.dotenvs.refresh().await;
        while self.stage != Stage::Declined {
            if let Some(reason) = self.spent_budget() {
                return Ok(Stop::GaveUp(reason));
            }
            if let Err(reason) = self.controls.pass(None).await {
                return Ok(Stop::GaveUp(reason));
            }
            self.take_steering()?;
            if let Some(news) = self.host.lookout.news(&self.host, &self.journal.session)? {
                self.journal.tell(news)?;
            }
            let process = match slot.take().filter(|process| !process.has_exited(&self.sandbox)) {
                Some(process) => slot.insert(process),
                None => {
                    let resume = self.host.store.vendor_id(&self.journal.session)?;
                    match Process::start(executor, &self.host, &self.sandbox, resume.as_deref()).await? {
                        Ok(process) => slot.insert(process),
                        Err(why) => return Ok(Stop::GaveUp(why)),
                    }
                }
            };
            self.attribute(&process.work).await?;
            process.prompt(self.journal.conversation.unheard().join("\n\n"));
            let Some(stop) = self.follow(process).await? else {
                // Its program cannot be held between steps, so it is ended, and resumed afterwards.
                self.dismiss(slot).await?;
                self.journal.tell(prompt::GO_ON)?;
                continue;
            };
            if !matches!(stop, Stop::Claimed) {
                self.dismiss(slot).await?;
                return Ok(stop);
            }
            process.work = Work::default();
            self.attribute(&process.work).await?;
            if self.controls.is_prompted() {
                continue;
            }
            if self.stage != Stage::Planning {
                return Ok(Stop::Claimed);
            }
            let plan = self.journal.conversation.last_words().trim().to_owned();
            self.propose(&plan).await.and_then(|verdict| Ok(self.journal.tell(verdict)?))?;
        }
        Ok(Stop::Declined)
    }

    /// Ends the program with all that it runs, and records what it had done of its last step.
    pub(crate) async fn dismiss(&mut self, slot: &mut Option<Process>) -> Result<(), AgentError> {
        let Some(process) = slot else { return Ok(()) };
        if process.is_working {
            for report in process.interrupt(&self.host, &self.sandbox).await {
                // Whatever it began after the stop is no step of the turn.
                if process.work.reply != Reply::default() || matches!(report, Report::Answered(_)) {
                    self.note(process, report)?;
                }
            }
        }
        self.finish_step(process)?;
        if let Some(process) = slot.take() {
            process.end(&self.sandbox).await;
        }
        Ok(())
    }

    /// `None` means that the turn is to be held before its next request.
    async fn follow(&mut self, process: &mut Process) -> Result<Option<Stop>, AgentError> {
        let (host, controls) = (self.host.clone(), self.controls.clone());
        let [mut text, mut reasoning, mut output] = std::array::from_fn(|_| host.secrets.stream());
        let show = |update: Update<'_>| host.front.show(update);
        let limit = host.settings.budget.time.and_then(|time| self.started.checked_add(time.0));
        show(Update::Asking { model: &process.model, window: None });
        loop {
            let deadline = tokio::time::sleep_until(limit.unwrap_or(self.started).into());
            let report = tokio::select! {
                biased;
                () = deadline, if limit.is_some() => return Ok(self.spent_budget().map(Stop::GaveUp)),
                () = controls.until_prompted() => {
                    process.prompt(host.mask(&self.take_steering()?.join("\n\n")));
                    continue;
                }
                report = process.next(&host, &self.sandbox) => report,
            };
            let begins_step = process.work.reply == Reply::default()
                && matches!(report, Report::Text(_) | Report::Called(_) | Report::Stepped { .. });
            if let Some(reason) = self.spent_budget().filter(|_| begins_step) {
                return Ok(Some(Stop::GaveUp(reason)));
            }
            if matches!(report, Report::Called(_) | Report::Stepped { .. } | Report::Done(_)) {
                let flush = |stream: &mut _| std::mem::replace(stream, host.secrets.stream()).finish();
                show(Update::Reasoning(&flush(&mut reasoning)));
                show(Update::Text(&flush(&mut text)));
            }
            let mut had_calls = false;
            match &report {
                Report::Text(more) => show(Update::Text(&text.push(more))),
                Report::Reasoning(more) => show(Update::Reasoning(&reasoning.push(more))),
                Report::Called(call) => {
                    let mut call = call.clone();
                    secrets::mask_call(&host.secrets, &mut call);
                    show(Update::Calling(&call));
                }
                Report::Output(more) => {
                    process.work.changing.values_mut().for_each(|is_unseen| *is_unseen = false);
                    show(Update::Output(&output.push(more)));
                }
                Report::Notice(notice) => host.notice(&format!("{}: {notice}", process.name)),
                Report::Asks(request) => {
                    process.work.asking = Some(request.clone());
                    let consent = self.gate(request, &mut process.work).await?;
                    if self.stage == Stage::Declined {
                        return Ok(Some(Stop::Declined));
                    }
                    process.work.asking = None;
                    process.protocol.decide(request, consent, &mut process.wire);
                }
                Report::Answered(result) => {
                    had_calls = process.work.open.contains_key(&result.call);
                    self.dotenvs.refresh().await;
                    let rest = std::mem::replace(&mut output, host.secrets.stream()).finish();
                    match process.work.changing.remove(&result.call) {
                        Some(true) => show(Update::Output(&host.mask(&result.text))),
                        _ if rest.is_empty() => {}
                        _ => show(Update::Output(&rest)),
                    }
                    self.attribute(&process.work).await?;
                }
                Report::Stepped { .. } => had_calls = !process.work.reply.calls.is_empty(),
                Report::Done(ended) => {
                    process.is_working = false;
                    self.finish_step(process)?;
                    let Err(why) = ended else { return Ok(Some(Stop::Claimed)) };
                    let error = format!("{} failed: {why}", process.name);
                    self.journal.record(Event::Faulted { error: error.clone() })?;
                    return Ok(Some(Stop::GaveUp(error)));
                }
                Report::Identified(_) => {}
            }
            self.note(process, report)?;
            // Once a step's calls all have their results, the next request is about to go out.
            if had_calls && process.work.open.is_empty() && process.work.reply.calls.is_empty() {
                match (self.spent_budget(), controls.pass(None).now_or_never()) {
                    (Some(reason), _) | (_, Some(Err(reason))) => return Ok(Some(Stop::GaveUp(reason))),
                    (None, None) => return Ok(None),
                    (None, Some(Ok(_))) => show(Update::Asking { model: &process.model, window: None }),
                }
                if let Some(mail) = host.lookout.mail(&host, &self.journal.session)? {
                    self.journal.tell(&mail)?;
                    process.prompt(host.mask(&format!("[Tiller] {mail}")));
                }
            }
        }
    }

    /// Gathers reports into events, so that the log holds each reply before the results of its calls.
    fn note(&mut self, process: &mut Process, report: Report) -> Result<(), AgentError> {
        let work = &mut process.work;
        match report {
            Report::Identified(id) => process.vendor_id = Some(id),
            Report::Text(more) => work.reply.text += &more,
            Report::Reasoning(more) => work.reply.reasoning += &more,
            Report::Called(call) => {
                work.open.insert(call.id.clone(), call.name.clone());
                work.reply.calls.push(call);
            }
            Report::Answered(result) => {
                // A subagent's calls are approved, but are no part of this conversation.
                let Some(name) = work.open.remove(&result.call) else { return Ok(()) };
                // It is masked whole, before any of it is cut.
                let text = clipped(&self.host.mask(&result.text), RESULT_BYTES).into();
                let result = ToolResult { name, text, ..result };
                match work.reply.calls.iter().any(|call| call.id == result.call) {
                    true => work.results.push(result),
                    false => self.journal.record(Event::ToolAnswered { result, sight: None })?,
                }
            }
            Report::Stepped { model, usage } => {
                process.model = model;
                self.record_step(process, usage)?;
            }
            Report::Asks(_) | Report::Output(_) | Report::Notice(_) | Report::Done(_) => {}
        }
        Ok(())
    }

    /// Records a step whose end was never reported.
    fn finish_step(&mut self, process: &mut Process) -> Result<(), AgentError> {
        match process.work.reply == Reply::default() {
            true => Ok(()),
            false => self.record_step(process, Usage::default()),
        }
    }

    fn record_step(&mut self, process: &mut Process, usage: Usage) -> Result<(), AgentError> {
        // Before its first reply a vendor may have saved nothing, and then cannot resume by this id.
        if let Some(id) = process.vendor_id.take() {
            self.host.store.link_vendor(&self.journal.session, &id)?;
        }
        let (model, reply) = (process.model.clone(), std::mem::take(&mut process.work.reply));
        self.journal.record(Event::Replied { model, local: false, reply, usage, timing: None })?;
        for result in std::mem::take(&mut process.work.results) {
            self.journal.record(Event::ToolAnswered { result, sight: None })?;
        }
        Ok(())
    }
}
