//! Sending what is new. The database itself says how much it has of each session, and that changes in the
//! transaction that adds the rows, so an outage or a crash at any moment loses nothing and doubles nothing.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;
use tiller_memory::Memory;
use tiller_store::{Extent, Store};

use crate::project::Names;
use crate::rows::{Known, Rows};
use crate::{Team, TeamError};

const SESSIONS_A_LOOK: usize = 1000;
/// A transaction ends once it is this large, so that one with little time still gets somewhere.
const SESSIONS_A_COMMIT: usize = 100;
const ROWS_A_COMMIT: usize = 2000;
/// A sender that falls silent must not keep its locks.
pub(crate) const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'";

#[derive(Debug, Default, Serialize)]
pub struct Sent {
    pub sessions: usize,
    pub notes: usize,
}

impl Team {
    /// Sends notes, and the sessions that have had events, as the machine called `name`. If `is_thorough`, it
    /// compares every session, since usage is also imported without events. Only one should send at a time.
    pub async fn send(&self, store: &Store, name: &str, is_thorough: bool) -> Result<Sent, TeamError> {
        let greet = "INSERT INTO tiller.machines (id, name) VALUES ($1 ->> 0, $1 ->> 1)
                     ON CONFLICT (id) DO UPDATE SET name = excluded.name, seen_at = now()
                     RETURNING jsonb_build_array(reach, notes)";
        let (reach, notes): (i64, String) = self.one(greet, json!([self.machine, name])).await?;
        let (mut names, mut sent) = (Names::new(&self.projects), Sent::default());
        if Memory::exists(store.folder()) {
            sent.notes = self.send_notes(&Memory::open(store.folder())?, &notes, &mut names).await?;
        }
        let last = tiller_observe::digest_turns(store)?;
        // A log that is shorter than it was has been put back from a copy.
        let after = Some(reach).filter(|reach| !is_thorough && *reach <= last);
        for some in store.extents(after, last)?.chunks(SESSIONS_A_LOOK) {
            sent.sessions += self.send_sessions(store, some, last, &mut names).await?;
        }
        if reach != last {
            let sql = "UPDATE tiller.machines SET reach = ($1 -> 1)::bigint WHERE id = $1 ->> 0";
            self.change(sql, json!([self.machine, last])).await?;
        }
        Ok(sent)
    }

    async fn send_sessions(
        &self,
        store: &Store,
        sessions: &[Extent],
        last: i64,
        names: &mut Names<'_>,
    ) -> Result<usize, TeamError> {
        let shared: Vec<_> = sessions.iter().filter_map(|it| Some((it, names.of(&it.project)?))).collect();
        let sql = "SELECT jsonb_build_array(id, root, jsonb_build_array(events, turns, tokens)) FROM tiller.sessions
                   WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text($1)))";
        let found: Vec<(String, Option<String>, Known)> =
            self.ask(sql, shared.iter().map(|(it, _)| it.id.0.as_str()).collect()).await?;
        let known: HashMap<_, _> = found.into_iter().map(|(id, root, known)| (id, (root, known))).collect();
        let (mut rows, mut count) = (Rows::default(), 0);
        for (session, project) in shared {
            let there = known.get(&session.id.0);
            // A session that has moved to another machine may be further on there.
            let is_ahead = there.is_none_or(|(root, known)| {
                session.events > known.events
                    || session.events == known.events
                        && (session.tokens, &session.root) != (known.tokens, root)
            });
            if is_ahead {
                let about = json!({"machine": self.machine, "project": project});
                rows.add(store, session, about, there.map(|it| it.1).unwrap_or_default(), last)?;
                count += 1;
            }
            if rows.sessions.len() >= SESSIONS_A_COMMIT || rows.count() >= ROWS_A_COMMIT {
                self.commit(std::mem::take(&mut rows)).await?;
            }
        }
        self.commit(rows).await.map(|()| count)
    }

    async fn commit(&self, Rows { sessions, replaced, tables }: Rows) -> Result<(), TeamError> {
        if sessions.is_empty() {
            return Ok(());
        }
        self.execute(BEGIN).await?;
        let columns = [
            "machine",
            "executor",
            "root",
            "project",
            "started_at",
            "active_at",
            "events",
            "turns",
            "tokens",
        ];
        let renew = columns.map(|column| format!("{column} = excluded.{column}")).join(", ");
        // This comes first, since it locks each session against any other sender.
        self.insert("sessions", &sessions, &format!("(id) DO UPDATE SET {renew}, revision = DEFAULT"))
            .await?;
        let clear = "WITH given AS (SELECT * FROM jsonb_to_recordset($1) AS given (id text, first integer)),
                     a AS (DELETE FROM tiller.metrics USING given WHERE session = id AND turn >= first),
                     b AS (DELETE FROM tiller.tasks USING given WHERE session = id AND turn >= first),
                     c AS (DELETE FROM tiller.changed_files USING given WHERE session = id AND turn >= first)
                     DELETE FROM tiller.usage USING given WHERE session = id";
        self.change(clear, replaced.into()).await?;
        for (table, rows) in tables {
            self.insert(table, &rows, "DO NOTHING").await?;
        }
        self.execute("COMMIT").await
    }
}
