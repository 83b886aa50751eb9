//! `audit`: every command that changed something, every approval and every write, with who and when.

use std::cmp::Reverse;

use clap::{ArgMatches, Args};
use serde::Serialize;
use tiller_core::change::{Author, Change};
use tiller_core::event::{Decider, Event};
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::spelling::name_of;
use tiller_observe::gist;
use tiller_store::{Commanded, Filter, Store, project_of};

use crate::list::{List, Paging, Row};
use crate::operation::{Call, Operation};
use crate::record::scope::Scope;
use crate::record::show::Time;
use crate::{About, Context, Error, Manner, Reply, receipt};

/// The arguments that say what a command is about. Others may hold secrets, and are not kept.
const SUBJECTS: [&str; 10] =
    ["session", "name", "key", "project", "connection", "approval", "question", "hold", "port", "vendor"];
const USER: &str = "user";

/// Runs an operation, and leaves a row in the trail if it changes anything.
pub(crate) async fn keep(
    about: About,
    matches: &ArgMatches,
    context: &Context,
    run: Call,
) -> Result<Reply, Error> {
    let (act, typed) = (receipt::once(about, matches, context, run), receipt::typed(matches));
    // What a hook reports is in the log, and a dry run changes nothing.
    if !about.mutates || about.manner == Manner::Unfailing || typed.iter().any(|(id, _)| *id == "dry_run") {
        return act.await;
    }
    // `--approval` is a level, where `approval allow` takes an id.
    let is_subject = |id: &str| SUBJECTS.contains(&id) && (id != "approval" || about.name.starts_with(id));
    let subjects = typed.iter().filter(|(id, _)| is_subject(id)).flat_map(|(_, values)| values);
    // `resume` takes a prompt where its session would stand.
    let subject: Vec<_> =
        subjects.filter(|it| !it.contains(char::is_whitespace)).map(|it| gist(it, 200)).collect();
    let caller = context.caller.as_ref().map(|caller| &caller.id);
    let begin = |store: Store| Ok((store.begin_command(caller, about.name, &subject.join(" "))?, store));
    let (row, store) = match context.store().and_then(begin) {
        Ok(begun) => begun,
        // The user must be able to mend a setting or stop the node while the store is damaged.
        Err(_) if caller.is_none() => return act.await,
        Err(error) => return Err(error),
    };
    let reply = act.await;
    let (result, json) = match &reply {
        Ok(Reply { json, exit, .. }) => {
            (json["outcome"].as_str().unwrap_or(if *exit == 0 { "done" } else { "not done" }).into(), json)
        }
        Err(error) => (name_of(&error.code), Default::default()),
    };
    let session = json["session"].as_str();
    let folder = matches.try_get_raw("workspace").ok().filter(|_| session.is_none() && caller.is_none());
    let folder = folder.map(|given| given.into_iter().flatten().next().unwrap_or(".".as_ref()));
    // A folder that is not there is no project.
    let project = folder.and_then(|it| std::fs::canonicalize(it).ok()).map(|folder| project_of(&folder));
    let named = json["project"].as_str().or(json["projects"][0].as_str());
    // A guard's or a hold's project may have been left out, or given as `.`.
    let result = named.map_or(result.clone(), |project| format!("{result}, in {project}"));
    if let Err(error) = store.end_command(row, session, named.or(project.as_deref()), &result) {
        tracing::warn!(%error, "the command's result is missing from the audit trail");
    }
    reply
}

pub(crate) fn note_denial(store: &Store, caller: &SessionId, operation: &str) -> Result<(), Error> {
    let row = store.begin_command(Some(caller), operation, "")?;
    Ok(store.end_command(row, None, None, &name_of(&Code::RoleDenied))?)
}

/// List every command that changed something, every approval and every file write, the latest first
#[derive(Args)]
pub struct Audit {
    /// Only what this session did, or was done to it
    session: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Deed {
    at: Time,
    /// `user`, a session's id, `rule`, `tiller` or `unknown`.
    who: String,
    /// `command`, `approval` or `write`.
    kind: &'static str,
    action: String,
    session: Option<String>,
    result: String,
}

impl Operation for Audit {
    const ABOUT: About = About::reads("audit", "tiller audit --since 1h");
    type Output = List<Deed>;

    async fn run(self, context: &Context) -> Result<List<Deed>, Error> {
        let (store, (filter, zone)) = (context.store()?, self.scope.resolve()?);
        let session = self.session.map(|named| store.look_up(&named, &Filter::default())).transpose()?;
        let filter = Filter { session: session.map(|session| session.id), ..filter };
        let (most, mut all) = (self.paging.from.saturating_add(self.paging.limit + 1), Vec::new());
        let mut add = |at, kind, session, (who, action, result)| {
            all.push((at, Deed { at: Time::new(at, &zone), who, kind, action, session, result }));
        };
        // Some events hold no write of an agent's, so a page of them may not fill one of the list.
        let mut wanted = most;
        let events = loop {
            let events = store.audited_events(&filter, wanted)?;
            let count: usize = events.iter().map(|(_, session, event)| deeds(session, event).len()).sum();
            if count >= most as usize || events.len() < wanted as usize {
                break events;
            }
            wanted = wanted.saturating_mul(4);
        };
        for (at, session, event) in events {
            let kind = if matches!(event, Event::Decided { .. }) { "approval" } else { "write" };
            deeds(&session, &event).into_iter().for_each(|deed| add(at, kind, Some(session.clone()), deed));
        }
        for Commanded { at, caller, operation, subject, session, result } in store.commands(&filter, most)? {
            let action = format!("{operation} {subject}").trim_end().into();
            add(
                at,
                "command",
                session,
                (caller.unwrap_or(USER.into()), action, result.unwrap_or("not ended".into())),
            );
        }
        all.sort_by_key(|(at, _)| Reverse(*at));
        Ok(self.paging.page(all.into_iter().map(|(_, deed)| deed)))
    }
}

/// Who did what, with what result.
fn deeds(session: &str, event: &Event) -> Vec<(String, String, String)> {
    let writes = |who: &str, how: &str, changes: &[Change]| {
        let write =
            |change: &Change| (who.into(), change.path.to_string(), format!("{}{how}", change.kind()));
        changes.iter().filter(|change| change.touches_file()).map(write).collect()
    };
    match event {
        Event::Decided { action, decision, by, .. } => {
            vec![(
                if *by == Decider::Person { USER } else { "rule" }.into(),
                action.clone(),
                name_of(decision),
            )]
        }
        Event::Changed { by: Author::Person, .. } => Vec::new(),
        Event::Changed { by: Author::Unknown, changes } => writes("unknown", "", changes),
        Event::Changed { by, changes } => writes(session, &format!(" by a {}", name_of(by)), changes),
        Event::Restored { direction, changes, .. } => {
            writes("tiller", &format!(" by {}", name_of(direction)), changes)
        }
        _ => Vec::new(),
    }
}

impl Row for Deed {
    const HEADINGS: &[&str] = &["when", "who", "kind", "action", "session", "result"];

    fn cells(&self) -> Vec<String> {
        let Self { at, who, kind, action, session, result } = self;
        let session = session.clone().unwrap_or_default();
        vec![at.to_string(), who.clone(), kind.to_string(), gist(action, 60), session, result.clone()]
    }
}
