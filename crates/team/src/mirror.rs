//! The team's figures, copied into a store of their own. Only what has changed since the last look is read.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_store::{Counters, Mirrored, Store, StoreError, Tally, Turn};

use crate::{Team, TeamError, milliseconds};

const SESSIONS_A_PAGE: usize = 1000;

#[derive(Deserialize)]
struct Session {
    id: SessionId,
    revision: i64,
    executor: String,
    root: Option<String>,
    project: String,
    started_at: i64,
    active_at: i64,
    turns: Vec<Metrics>,
    usage: Vec<Spent>,
}

#[derive(Deserialize)]
struct Metrics {
    turn: u32,
    started_at: i64,
    outcome: Option<String>,
    reason: Option<String>,
    prompt: Option<String>,
    model: String,
    counters: HashMap<String, u64>,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(Deserialize)]
struct Spent {
    at: i64,
    model: String,
    local: bool,
    tier: u32,
    responses: u64,
    cache_write_1h: u64,
    #[serde(flatten)]
    usage: Usage,
}

impl Team {
    /// Brings the mirror in `folder` up to date. Only one should do so at a time.
    pub async fn mirror(&self, folder: &Path) -> Result<Store, TeamError> {
        // Every transaction before the oldest that is still open has ended, so no revision below it can appear.
        let sql = "SELECT jsonb_build_array('tiller.sessions'::regclass::oid::bigint,
                                            pg_snapshot_xmin(pg_current_snapshot())::text::bigint)";
        let (table, settled): (i64, i64) = self.one(sql, json!(null)).await?;
        // A database that has been restored from a dump counts its transactions afresh, and has another table.
        let server = format!("{} {table}", self.place);
        let store = Store::open(folder)?;
        if (1..=settled).contains(&store.reach_of(&server)?) {
            self.pull(&store, &server, settled).await?;
            let sql = "SELECT to_jsonb(count(*)) FROM tiller.sessions WHERE root IS NULL";
            // It has more only if an administrator has deleted some.
            if store.session_count()? <= self.one(sql, json!(null)).await? {
                return Ok(store);
            }
        }
        drop(store);
        std::fs::remove_dir_all(folder).map_err(|cause| StoreError::Folder { path: folder.into(), cause })?;
        let store = Store::open(folder)?;
        self.pull(&store, &server, settled).await.map(|()| store)
    }

    async fn pull(&self, store: &Store, server: &str, settled: i64) -> Result<(), TeamError> {
        let sql = format!(
            "SELECT to_jsonb(page) FROM (
                 SELECT id, revision, executor, root, project, {started} AS started_at, {active} AS active_at,
                     ARRAY(SELECT to_jsonb(metrics) || jsonb_build_object('started_at', {started},
                                      'reason', reason, 'prompt', left(prompt, 400))
                           FROM tiller.metrics LEFT JOIN tiller.tasks USING (session, turn)
                           WHERE session = id) AS turns,
                     ARRAY(SELECT to_jsonb(usage) || jsonb_build_object('at', {at})
                           FROM tiller.usage WHERE session = id) AS usage
                 FROM tiller.sessions WHERE (revision, id) > (($1 -> 0)::bigint, $1 ->> 1)
                 ORDER BY revision, id LIMIT {SESSIONS_A_PAGE}) AS page",
            started = milliseconds("started_at"),
            active = milliseconds("active_at"),
            at = milliseconds("at"),
        );
        let mut after = json!([store.reach_of(server)?, ""]);
        loop {
            let page: Vec<Session> = self.ask(&sql, after).await?;
            let last = page.last().filter(|_| page.len() == SESSIONS_A_PAGE);
            store.transaction(|| {
                page.iter().try_for_each(|session| store.mirror(&session.mirrored()))?;
                store.set_reach(server, last.map_or(settled, |last| last.revision.min(settled)))
            })?;
            let Some(last) = last else { return Ok(()) };
            after = json!([last.revision, last.id]);
        }
    }
}

impl Session {
    fn mirrored(&self) -> Mirrored<'_> {
        let turn = |of: &Metrics| Turn {
            session: self.id.clone(),
            executor: self.executor.clone(),
            number: of.turn,
            started_at: of.started_at,
            outcome: of.outcome.clone(),
            reason: of.reason.clone(),
            model: of.model.clone(),
            prompt: tiller_observe::gist(of.prompt.as_deref().unwrap_or_default(), 120),
            counters: Counters::by_name(|name| of.counters.get(name).copied().unwrap_or(0)),
            usage: of.usage,
            testing: Vec::new(),
            detail: Default::default(),
        };
        let tallies = self.usage.iter().map(
            |&Spent { at, ref model, local, tier, responses, cache_write_1h, usage }| Tally {
                at,
                model,
                local,
                tier,
                responses,
                usage,
                cache_write_1h,
            },
        );
        Mirrored {
            id: self.id.clone(),
            executor: self.executor.clone(),
            root: self.root.clone(),
            project: self.project.clone(),
            started_at: self.started_at,
            active_at: self.active_at,
            turns: self.turns.iter().map(turn).collect(),
            tallies: tallies.collect(),
        }
    }
}
