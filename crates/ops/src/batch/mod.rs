//! `batch`: many tasks, each a session in the node.
//!
//! A session's id follows from its file and its task, so the record is all the state that there is, and running the
//! same command again goes on where it was.

pub(crate) mod file;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use clap::Args;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_core::standing::Wish;
use tiller_core::units::{Size, count};
use tiller_observe::gist;
use tiller_store::Store;

use self::file::Task;
use crate::context::Folder;
use crate::crew::Crew;
use crate::fleet::create::{Create, Terms};
use crate::fleet::launch::Ceilings;
use crate::list::table;
use crate::operation::{Operation, Output};
use crate::receipt::Retry;
use crate::turn::{Limits, Proving};
use crate::{About, Context, Error, View, fleet, settings};

const MAX_FILE: Size = Size::mib(64);

/// Run each task of a file as a background session; run it again to go on
#[derive(Args)]
pub struct Batch {
    /// One task a line, as text or as JSON; `-` reads stdin
    file: PathBuf,
    /// How many tasks are worked at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// Go on with the tasks that failed, too
    #[arg(long)]
    retry: bool,
    /// Start every task anew, whatever an earlier run of this file did
    #[arg(long, conflicts_with = "retry")]
    fresh: bool,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    ceilings: Ceilings,
}

#[derive(Serialize)]
pub struct Summary {
    items: Vec<Item>,
    next: Option<u32>,
    outcomes: BTreeMap<&'static str, u32>,
    usage: Usage,
}

#[derive(Serialize)]
struct Item {
    line: usize,
    /// The start of it.
    task: String,
    /// `None` if it could not be created.
    session: Option<SessionId>,
    name: Option<String>,
    outcome: Outcome,
    reason: String,
    changed: usize,
    usage: Usage,
}

struct Run<'a> {
    batch: &'a Batch,
    context: &'a Context,
    crew: Crew,
    store: Store,
    /// The sessions that are being followed.
    running: RefCell<HashSet<SessionId>>,
}

impl Operation for Batch {
    const ABOUT: About = About::changes("batch", "tiller batch tasks.txt --jobs 8 --approval auto");
    type Output = Summary;

    async fn run(self, context: &Context) -> Result<Summary, Error> {
        let (tasks, store) = (self.tasks(context).await?, fleet::true_store(context).await?);
        let keys = self.keys(&store, &tasks)?;
        let run = Run { batch: &self, context, crew: Crew::new(context), store, running: RefCell::default() };
        let work = tasks.iter().zip(keys).map(|((task, workspace), key)| run.work(task, workspace, key));
        let (mut work, mut items) = (stream::iter(work).buffer_unordered(self.jobs.into()), Vec::new());
        context.phase(&format!("{}, {} at a time", count(tasks.len(), "task"), self.jobs));
        while let Some(item) = work.next().await {
            let item = match item {
                Ok(item) => item,
                Err(error) => {
                    drop(work);
                    if *context.front.stop.borrow() {
                        run.crew.stop(&run.running.take()).await?;
                    }
                    let done = format!(
                        "{} of {} ended; the same command goes on",
                        items.len(),
                        count(tasks.len(), "task")
                    );
                    let hint = error.hint.clone().map_or(done.clone(), |hint| format!("{hint}. {done}"));
                    return Err(error.hint(hint));
                }
            };
            let Item { outcome, task, .. } = &item;
            context.phase(&format!(
                "{}/{} {}: {}",
                items.len() + 1,
                tasks.len(),
                outcome.name(),
                gist(task, 60)
            ));
            items.push(item);
        }
        items.sort_by_key(|item| item.line);
        let (mut outcomes, mut usage) = (BTreeMap::new(), Usage::default());
        for item in &items {
            *outcomes.entry(item.outcome.name()).or_default() += 1;
            usage += item.usage;
        }
        Ok(Summary { items, next: None, outcomes, usage })
    }
}

impl Batch {
    /// Each task, with the folder that it is for.
    async fn tasks(&self, context: &Context) -> Result<Vec<(Task, PathBuf)>, Error> {
        let origin = self.file.display().to_string();
        let text = match &*origin {
            "-" => context.text(None, "list of tasks").await?,
            _ if !self.file.exists() => return Err(Error::usage(format!("there is no file {origin}"))),
            _ => settings::text_within(&self.file, MAX_FILE)?,
        };
        let (beside, home) = (self.file.parent().unwrap_or(Path::new("")), std::env::home_dir());
        let place = |task: Task| {
            let folder = task.workspace.as_ref().map_or(self.folder.given().into(), |own| beside.join(own));
            match (tiller_workspace::locate(&folder, home.as_deref()), &task.workspace) {
                (Err(error), Some(_)) => Err(Error::usage(format!("{origin}:{}: {error}", task.line))),
                (found, _) => Ok((task, found?)),
            }
        };
        file::read(&origin, &text)?.into_iter().map(place).collect()
    }

    /// What each task's session is known by. Lines may be added, removed and moved without changing the others'.
    fn keys(&self, store: &Store, tasks: &[(Task, PathBuf)]) -> Result<Vec<String>, Error> {
        let (file, mut seen) = (crate::places::real(&self.file), HashMap::new());
        let stem = |(Task { task, name, model, executor, check, base, .. }, workspace): &(Task, PathBuf)| {
            let paths = [&file, workspace].map(|path| path.to_string_lossy());
            // An outcome says nothing about another check.
            let proving = self.proving.clone().or_check(check.clone());
            let what = json!(["batch", paths, task, name, model, executor, proving, base]).to_string();
            let repeat = *seen.entry(what.clone()).and_modify(|times| *times += 1).or_insert(0);
            format!("{what} {repeat}")
        };
        let stems: Vec<_> = tasks.iter().map(stem).collect();
        let of_run = |run: u32| stems.iter().map(move |stem| format!("{stem} {run}"));
        let mut runs = 0;
        while has_begun(store, of_run(runs))? {
            runs += 1;
        }
        Ok(of_run(if self.fresh { runs } else { runs.saturating_sub(1) }).collect())
    }
}

fn has_begun(store: &Store, keys: impl Iterator<Item = String>) -> Result<bool, Error> {
    for key in keys {
        if store.member(&Retry::keyed(Some(key)).session_id(store)?)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Run<'_> {
    /// An error is one that the other tasks would meet too, such as an interrupt or a hold.
    async fn work(&self, task: &Task, workspace: &Path, key: String) -> Result<Item, Error> {
        let id = Retry::keyed(Some(key.clone())).session_id(&self.store)?;
        let ended = self.context.front.unless_stopped(self.reach_end(task, workspace, &id, key)).await;
        let (outcome, reason, changed, usage) = match ended {
            Ok(TurnResult { outcome, reason, changed, usage, .. }) => (outcome, reason, changed.len(), usage),
            Err(error) if error.retryable || *self.context.front.stop.borrow() => return Err(error),
            Err(error) => (Outcome::Failed, error.message, 0, Usage::default()),
        };
        self.running.borrow_mut().remove(&id);
        let (session, name) = self.store.member(&id)?.map(|member| (member.id, member.name)).unzip();
        let (line, name) = (task.line, name.unwrap_or(task.name.clone()));
        Ok(Item { line, task: gist(&task.task, 200), session, name, outcome, reason, changed, usage })
    }

    async fn reach_end(
        &self,
        task: &Task,
        workspace: &Path,
        id: &SessionId,
        key: String,
    ) -> Result<TurnResult, Error> {
        let Batch { proving, limits, ceilings, retry, .. } = self.batch;
        if let Some(member) = self.store.member(id)? {
            let is_archived = member.standing.wish == Wish::Archive;
            let is_due = |result: &TurnResult| {
                member.standing.has_work
                    || result.outcome == Outcome::Interrupted
                    || *retry && result.outcome == Outcome::Failed
            };
            match self.store.events(id, Some(&["turn_ended"]))?.pop() {
                Some(Event::TurnEnded { result }) if is_archived || !is_due(&result) => return Ok(result),
                _ => {}
            }
            if self.crew.quiet.call("session resume", &[&id.0]).await?.json["turn"].is_null() {
                // It was stopped before its turn began.
                self.crew.quiet.call("session send", &["--", &id.0, &task.task]).await?;
            }
        } else {
            let (proving, limits) = (
                proving.clone().or_check(task.check.clone()),
                limits.clone().played_by(Some(&task.player())),
            );
            // An earlier run of the task may still have its name.
            let is_taken = task.name.as_ref().map(|name| self.store.named(name)).transpose()?.flatten();
            let is_taken = is_taken.is_some_and(|other| other.standing.wish != Wish::Archive);
            let name =
                task.name.clone().map(|name| if is_taken { format!("{name:.59}-{:.4}", id.0) } else { name });
            let terms = Terms::of(name, &task.task, proving, limits).within(ceilings.clone());
            self.crew.enlist(Create::of(workspace, task.base.clone(), terms), Some(key)).await?;
        }
        self.running.borrow_mut().insert(id.clone());
        self.crew.follow(self.context, id, task.name.as_ref().unwrap_or(&id.0)).await
    }
}

impl Output for Summary {
    fn view(&self) -> View {
        let row = |item: &Item| {
            let session = item.session.as_ref().map(|id| item.name.clone().unwrap_or_else(|| id.to_string()));
            let outcome = item.outcome.name().into();
            vec![
                item.line.to_string(),
                session.unwrap_or("-".into()),
                outcome,
                gist(&item.task, 40),
                gist(&item.reason, 80),
            ]
        };
        let headings = ["LINE", "SESSION", "OUTCOME", "TASK", "REASON"].map(String::from).into();
        let outcomes: Vec<_> =
            self.outcomes.iter().rev().map(|(name, tasks)| format!("{tasks} {name}")).collect();
        View::Text(format!(
            "{}\n{}: {}. `tiller session diff SESSION` shows the work of one, and `tiller session land SESSION` merges it.",
            table([headings].into_iter().chain(self.items.iter().map(row)).collect()),
            count(self.items.len(), "task"),
            outcomes.join(", "),
        ))
    }

    fn exit(&self) -> u8 {
        self.items.iter().map(|item| item.outcome.exit(Intent::Work)).max().unwrap_or_default()
    }
}
