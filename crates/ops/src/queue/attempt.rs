//! One attempt at a task: fetch, an ordinary session in a worktree, and a push.
//!
//! The first push of a task's branch stands, and its commit says how the turn went. An attempt that finds the
//! branch there reports that, so a task has one branch and a result that matches it, however often it is tried.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;
use tiller_agent::turn::Order;
use tiller_agent::{Front, Update};
use tiller_cluster::{Job, Report, Setback, Summary, Task};
use tiller_core::fault::Code;
use tiller_core::id::{Digest, SessionId};
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::settings::Layer;
use tiller_observe::clip;
use tiller_store::Worktree;
use tiller_workspace::transfer::{Depot, Fetched};
use tiller_workspace::worktree::{self, Checkout};

use crate::fleet::ledger::commit_message;
use crate::fleet::set_up;
use crate::{Context, Error, OpenSession, Places};

const TRAILER: &str = "Tiller-Summary: ";
const MAX_TEXT_BYTES: usize = 4000;
/// How often a task that a hold or a guard keeps back asks again.
const HELD_RETRY: Duration = Duration::from_secs(5);
/// A desk that is younger may be about to be locked.
const DESK_GRACE: Duration = Duration::from_secs(60);
/// The code of an error that another attempt would meet too.
const HOPELESS: Code = Code::UnknownId;

pub struct Bench {
    pub places: Places,
    /// It holds a clone of each repository, and a desk for each attempt under way.
    pub folder: PathBuf,
    pub flags: Layer,
    pub worker: String,
}

impl Bench {
    pub fn attempt(&self, Job { task, stop }: Job, say: impl Fn(&str) + 'static) -> Result<Report, Setback> {
        if let Some(flaw) = task.flaw() {
            return Err(Setback::Final(flaw));
        }
        let show = move |update: Update<'_>| {
            if let Update::Notice(text) = update {
                say(text);
            }
        };
        let context = Context::new(self.places.clone(), Front { show: Rc::new(show), ask: None, stop });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(Error::failed).and_then(|it| it.block_on(self.report(&context, &task))).map_err(
            |error| {
                let secrets = context
                    .store()
                    .and_then(|store| crate::context::secrets(&store, &context.user_settings()?));
                // What cannot be masked must not reach Temporal.
                let why = secrets
                    .map_or("the worker cannot read its store or its settings".into(), |secrets| {
                        clip(&secrets.mask(&error.message), MAX_TEXT_BYTES).to_owned()
                    });
                if error.code == HOPELESS { Setback::Final(why) } else { Setback::Passing(why) }
            },
        )
    }

    async fn report(&self, context: &Context, task: &Task) -> Result<Report, Error> {
        let name = task.repository.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let name = name.filter(|name| Task::may_name(name)).unwrap_or("repository");
        let clone = self.folder.join(format!("clones/{:.12}/{name}", Digest::of(task.repository.as_bytes())));
        let (depot, branch) = (Depot { folder: &clone, url: &task.repository }, task.branch());
        let base = match depot.fetch(&task.base, &branch)? {
            Fetched::Base(commit) => commit,
            Fetched::Branch { commit, message } => return adopt(branch, commit, &message),
            Fetched::NoBase => {
                return Err(Error::new(HOPELESS, format!("{} has no `{}`", task.repository, task.base)));
            }
        };
        let id = SessionId::random();
        let (desk, _held) = self.desk(&id).map_err(Error::failed)?;
        let checkout = Checkout::around(&clone)?.ok_or_else(|| Error::failed("the clone is gone"))?;
        let worktree = checkout.add_worktree(&desk.join(name), &base, &[format!("tiller/{id}")])?;
        let report = async {
            let result = self.turn(context, task, id, &worktree.top).await?;
            self.deliver(task, &depot, &worktree, result)
        };
        let report = report.await;
        // It is swept up later, and must not cost the task its result.
        if let Err(error) = checkout.discard(&worktree).map(|()| std::fs::remove_dir(&desk)) {
            context.notice(&error.to_string());
        }
        report
    }

    /// A folder that is locked while the attempt lasts. Those that a killed worker has left are removed.
    fn desk(&self, id: &SessionId) -> std::io::Result<(PathBuf, File)> {
        let desk = self.folder.join(format!("desks/{id}"));
        std::fs::create_dir_all(&desk)?;
        let held = File::open(&desk).and_then(|file| file.lock().map(|()| file))?;
        for other in crate::settings::entries(&self.folder.join("desks")) {
            let is_old = other
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().unwrap_or_default() > DESK_GRACE);
            if is_old && File::open(&other).is_ok_and(|file| file.try_lock().is_ok()) {
                // Another thread may be removing it too, and the next attempt tries again.
                let _ = tiller_sandbox::remove_state(&other);
            }
        }
        Ok((desk, held))
    }

    async fn turn(
        &self,
        context: &Context,
        task: &Task,
        id: SessionId,
        top: &Path,
    ) -> Result<TurnResult, Error> {
        let store = context.store()?;
        let executor = context.settings(&store, top, self.flags.clone())?.executor;
        store.create_session_as(
            id.clone(),
            top,
            executor.as_deref().unwrap_or(tiller_agent::executor::OWN),
        )?;
        context.notice(&format!("session {id} begins"));
        let session = OpenSession::at(context, store, (top.into(), Some(id)), self.flags.clone(), None)?;
        let (host, order) =
            (session.host(), Order { check: task.check.clone(), ..Order::of(task.prompt.clone()) });
        let work = async {
            if let Some(setup) = &host.settings.fleet.setup {
                set_up(&session, setup).await?;
            }
            loop {
                match session.turn(order.clone()).await {
                    Err(error) if error.code == Code::RetryLater => {
                        context
                            .front
                            .unless_stopped(tokio::time::sleep(HELD_RETRY).map(Ok::<_, Error>))
                            .await?;
                    }
                    Ok(result) if result.outcome == Outcome::Interrupted => {
                        return Err(Error::new(
                            Code::Interrupted,
                            format!("its turn was interrupted on {}", self.worker),
                        ));
                    }
                    ended => return ended,
                }
            }
        };
        let ended = work.await;
        session.close().await;
        if let Err(error) = tiller_sandbox::remove_state(&host.sandbox_folder()) {
            context.notice(&format!("its caches stay: {error}"));
        }
        ended
    }

    fn deliver(
        &self,
        task: &Task,
        depot: &Depot,
        worktree: &Worktree,
        result: TurnResult,
    ) -> Result<Report, Error> {
        let message = commit_message(Some(&task.prompt), &result);
        let TurnResult { session, outcome, reason, answer, steps, usage, .. } = result;
        let [reason, answer] = [reason, answer].map(|text| clip(&text, MAX_TEXT_BYTES).to_owned());
        let summary = Summary { worker: self.worker.clone(), session, outcome, reason, steps, usage };
        let (message, branch) = (format!("{message}\n{TRAILER}{}", json!(summary)), task.branch());
        let saved = worktree::save(worktree, &message)?;
        let Some(commit) = depot.squash(&saved, &worktree.base, &message)? else {
            return Ok(Report { summary, answer, branch: None, commit: None });
        };
        let Err(refusal) = depot.push(&commit, &branch) else {
            return Ok(Report { summary, answer, branch: Some(branch), commit: Some(commit) });
        };
        match depot.fetch(&task.base, &branch)? {
            Fetched::Branch { commit, message } => adopt(branch, commit, &message),
            // The remote is there and will not have it, so doing the work again would be in vain.
            _ => Err(Error::new(
                HOPELESS,
                format!("{refusal}; {} has the work as commit {commit}", self.worker),
            )),
        }
    }
}

/// The report of an earlier attempt, from its commit.
fn adopt(branch: String, commit: String, message: &str) -> Result<Report, Error> {
    let trailer = message.lines().rev().find_map(|line| line.strip_prefix(TRAILER));
    let summary = trailer.and_then(|json| serde_json::from_str(json).ok()).ok_or_else(|| {
        Error::new(HOPELESS, format!("the branch {branch} exists, and does not end in a worker's commit"))
    })?;
    Ok(Report { summary, answer: String::new(), branch: Some(branch), commit: Some(commit) })
}
