//! What a session's thread does beside its turn: it holds requests, relays questions, and keeps to the limits.

use std::time::{Duration, Instant};

use tiller_agent::{Answer, Question, Served, Update};
use tiller_core::event::Event;
use tiller_core::standing::Activity;
use tiller_fleet::{Meter, Slot};
use tiller_store::database::now;

use super::attend::Attendant;
use super::{guard, inbox};
use crate::{Error, OpenSession, access};

/// How often the limits are checked, and how often output is noted as a sign of life.
pub(super) const PATROL: Duration = Duration::from_millis(500);

impl Attendant {
    /// Why nothing of the session's may run any longer, if that is so.
    pub(super) async fn excess(&self, session: &OpenSession) -> Result<Option<String>, Error> {
        let (limits, host) = (self.limits.get(), session.host());
        if limits.time.or(limits.cpu).is_some() {
            // What is spent must outlast a crash.
            self.save_spent()?;
        }
        let reason = self.meter.borrow().forbids_work(&limits);
        let Some(limit) = limits.disk.filter(|_| reason.is_none()) else { return Ok(reason) };
        let folders = [host.workspace.clone(), host.sandbox_folder()];
        tokio::task::spawn_blocking(move || Meter::forbids_growth(limit, &folders))
            .await
            .map_err(Error::failed)
    }

    pub(super) async fn until_excess(&self, session: &OpenSession) -> Result<String, Error> {
        let mut pause = PATROL;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            if let Some(reason) = self.excess(session).await? {
                return Ok(reason);
            }
            // Measuring a large workspace must not become the session's main work.
            pause = PATROL.max(started.elapsed() * 10);
        }
    }

    /// Holds a request while the session is paused, and until the server has a slot for it.
    pub(super) async fn admit(&self, served: Option<Served>) -> Result<Option<Slot>, String> {
        loop {
            if *self.paused.borrow() {
                self.set_activity(Activity::Held).map_err(|error| error.message)?;
                self.post.slots.leave(&self.post.session);
                drop(self.paused.subscribe().wait_for(|paused| !paused).await);
            }
            if !self.meter.borrow().is_working() {
                self.set_activity(Activity::Working).map_err(|error| error.message)?;
            }
            let barred =
                self.barred.take().or_else(|| self.meter.borrow().forbids_request(&self.limits.get()));
            barred.map_or(Ok(()), Err)?;
            self.admit_spending().map_err(|error| error.message)?;
            self.renew_credential().map_err(|error| error.message)?;
            let Some(Served { url, slots }) = &served else { return Ok(None) };
            let mut paused = self.paused.subscribe();
            tokio::select! {
                biased;
                _ = paused.wait_for(|paused| *paused) => {}
                slot = self.post.slots.take(url, *slots as usize, &self.post.session) => return Ok(Some(slot)),
            }
        }
    }

    /// The project's guard, for a turn's first request and for each that follows one that cost something.
    fn admit_spending(&self) -> Result<(), Error> {
        match self.may_spend.take() {
            true => {
                guard::admit_spending(&self.store, &self.member()?.project, &mut self.prices.borrow_mut())
            }
            false => Ok(()),
        }
    }

    pub(super) fn renew_credential(&self) -> Result<(), Error> {
        // Most steps need not write.
        if self.renewed.get().is_none_or(|at| at.elapsed() > self.credential_ttl.0 / 100) {
            let expires =
                now().saturating_add(self.credential_ttl.0.as_millis().try_into().unwrap_or(i64::MAX));
            self.store.grant(&self.post.session, &access::credential()?, expires)?;
            self.renewed.set(Some(Instant::now()));
        }
        Ok(())
    }

    pub(super) async fn ask(&self, question: Question) -> Result<Answer, Error> {
        let Some(request) = inbox::request(&self.post.session, question) else {
            return Ok(Answer::No(String::new()));
        };
        let mut news = self.post.news.clone();
        self.store.attempt(|| {
            self.store
                .file_request(&request)
                .map_err(Error::from)
                .and_then(|()| self.set_activity(Activity::Waiting))
        })?;
        loop {
            if let Some(ruling) = self.store.ruling(&request.id)? {
                self.store.clear_requests(&request.session)?;
                self.renew_credential()?;
                return self.set_activity(Activity::Working).map(|()| inbox::answer(ruling));
            }
            news.changed().await.map_err(Error::failed)?;
        }
    }

    pub(super) fn note(&self, update: Update<'_>) {
        match update {
            Update::Event(event) => self.spend(event),
            Update::Notice(text) => tracing::info!(session = %self.post.session, text),
            _ if self.heard.get().elapsed() < PATROL => return,
            // At worst the session is taken for silent, and a store that fails ends the turn at its next step.
            _ => drop(self.store.mark_heard(&self.post.session)),
        }
        self.heard.set(Instant::now());
    }

    pub(super) fn spend(&self, event: &Event) {
        if let Some((model, local, usage)) = event.spending() {
            let cost = self.prices.borrow_mut().of_response(model, local, usage);
            self.may_spend.set(self.may_spend.get() || cost.is_some_and(|cost| cost > 0.0));
            self.meter.borrow_mut().spend(model, usage.total(), cost);
        }
    }

    pub(super) fn set_activity(&self, activity: Activity) -> Result<(), Error> {
        self.meter.borrow_mut().set_working(activity == Activity::Working);
        Ok(self.store.set_activity(&self.post.session, activity)?)
    }

    pub(super) fn save_spent(&self) -> Result<(), Error> {
        let meter = self.meter.borrow();
        Ok(self.store.save_spent(&self.post.session, meter.worked(), meter.cpu())?)
    }
}
