//! Notes: sending this machine's, and finding the candidates among everybody else's.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tiller_core::id::Digest;
use tiller_memory::{Category, Draft, Filter, Meaning, Memory, Model, Note, Shared, phrases};

use crate::project::Names;
use crate::send::BEGIN;
use crate::{Team, TeamError, milliseconds, name_of, time};

/// Of the column `embedding`.
const DIMENSIONS: usize = 768;
/// By meaning, and again by words.
const CANDIDATES: usize = 60;
/// Adding to the index takes a few milliseconds a note.
const NOTES_A_COMMIT: usize = 100;

/// A note's time, project and space. It is sent again if any of them changes.
type Version = (i64, String, Option<i32>);

#[derive(Deserialize)]
struct Found {
    name: String,
    project: String,
    category: Value,
    tags: Vec<String>,
    text: String,
    at: i64,
    vector: Option<Vec<i8>>,
}

impl Team {
    /// Makes this machine's notes in the database what they are here, and counts those that it changed.
    pub(crate) async fn send_notes(
        &self,
        memory: &Memory,
        was: &str,
        names: &mut Names<'_>,
    ) -> Result<usize, TeamError> {
        let stock = memory.stock()?;
        let shared: Vec<_> = stock.notes.iter().filter_map(|it| Some((it, names.of(&it.project)?))).collect();
        let model = stock.model.as_ref().map(|model| (&model.name, &model.probe));
        let hash = Digest::of(format!("{model:?}{shared:?}").as_bytes()).to_string();
        if hash == was {
            return Ok(0);
        }
        let space = match &stock.model {
            Some(model) => Some(self.found_space(model).await?),
            None => None,
        };
        // Until the end, no hash is true of what the database has.
        let sql = format!(
            "WITH unsure AS (UPDATE tiller.machines SET notes = '' WHERE id = $1 ->> 0)
             SELECT jsonb_build_array(id, jsonb_build_array({}, project, space)) FROM tiller.notes
             WHERE machine = $1 ->> 0",
            milliseconds("at")
        );
        let there: Vec<(u32, Version)> = self.ask(&sql, json!([self.machine])).await?;
        let mut there: HashMap<_, _> = there.into_iter().collect();
        let mut changed = shared;
        changed.retain(|(note, project)| {
            there.remove(&note.id) != Some((note.at, project.clone(), space.filter(|_| note.is_embedded)))
        });
        self.delete_notes(there.keys().copied()).await?;
        for some in changed.chunks(NOTES_A_COMMIT) {
            let mut rows = Vec::new();
            for (note, project) in some {
                rows.extend(memory.shared(&stock, note.id)?.map(|note| self.row(&note, project, space)));
            }
            self.execute(BEGIN).await?;
            self.delete_notes(some.iter().map(|(note, _)| note.id)).await?;
            self.insert("notes", &rows, "DO NOTHING").await?;
            self.execute("COMMIT").await?;
        }
        let sql = "UPDATE tiller.machines SET notes = $1 ->> 1 WHERE id = $1 ->> 0";
        self.change(sql, json!([self.machine, hash])).await.map(|()| changed.len() + there.len())
    }

    fn row(&self, shared: &Shared, project: &str, space: Option<i32>) -> Value {
        let Shared { note: Note { id, content, at, .. }, vector } = shared;
        let (session, turn) = content.origin.as_ref().map(|origin| (&origin.session, origin.turn)).unzip();
        json!({"machine": self.machine, "id": id, "project": project, "category": content.category,
            "tags": content.tags, "text": content.text, "at": time(*at), "session": session, "turn": turn,
            "words": shared.words(), "space": space.filter(|_| vector.is_some()), "vector": vector,
            "embedding": vector.clone().map(embedding)})
    }

    async fn delete_notes(&self, ids: impl Iterator<Item = u32>) -> Result<(), TeamError> {
        let sql = "DELETE FROM tiller.notes
                   WHERE machine = $1 ->> 0 AND id = ANY (ARRAY(SELECT jsonb_array_elements($1 -> 1)::bigint))";
        self.change(sql, json!([self.machine, ids.collect::<Vec<_>>()])).await
    }

    async fn space(&self, model: &Model) -> Result<Option<i32>, TeamError> {
        // Names are not compared, since two servers may give one model two.
        let sql = "SELECT jsonb_build_array(id, probe) FROM tiller.spaces ORDER BY id";
        let all: Vec<(i32, Vec<i8>)> = self.ask(sql, Value::Null).await?;
        Ok(all.into_iter().find(|(_, probe)| model.answers_with(probe)).map(|(id, _)| id))
    }

    async fn found_space(&self, model: &Model) -> Result<i32, TeamError> {
        loop {
            // If two machines add the same model at once, both take the first row.
            if let Some(id) = self.space(model).await? {
                return Ok(id);
            }
            self.insert("spaces", &[json!({"model": model.name, "probe": model.probe})], "DO NOTHING")
                .await?;
        }
    }

    /// Other machines' notes that may bear on a query: the nearest in meaning, and the best by its words.
    pub async fn candidates(
        &self,
        query: &str,
        meaning: Option<&Meaning>,
        filter: &Filter,
    ) -> Result<Vec<Shared>, TeamError> {
        let space = match meaning {
            Some(meaning) => self.space(&meaning.model).await?,
            None => None,
        };
        let sought = json!({"words": phrases(query).join(" or "), "space": space,
            "near": meaning.map(|meaning| embedding(meaning.parts()))});
        let choose = |passes: &str| {
            let words = "websearch_to_tsquery('english', $1 #>> '{sought,words}')";
            format!(
                "(SELECT machine, id FROM tiller.notes WHERE {passes} AND space = ($1 #>> '{{sought,space}}')::integer
                  ORDER BY embedding <=> ($1 #>> '{{sought,near}}')::halfvec({DIMENSIONS}) LIMIT {CANDIDATES})
                 UNION (SELECT machine, id FROM tiller.notes WHERE {passes} AND lexemes @@ {words}
                        ORDER BY ts_rank(lexemes, {words}) DESC, at DESC LIMIT {CANDIDATES})"
            )
        };
        // Without this, the index stops at its first few notes, however many of them the filter turns down.
        self.execute("BEGIN READ ONLY; SET LOCAL hnsw.iterative_scan = relaxed_order").await?;
        let found = self.notes(choose, filter, sought).await?;
        self.execute("COMMIT").await.map(|()| found)
    }

    /// Other machines' notes, the newest first.
    pub async fn list(&self, filter: &Filter, skip: u32, most: u32) -> Result<Vec<Note>, TeamError> {
        let choose = |passes: &str| {
            format!(
                "SELECT machine, id FROM tiller.notes WHERE {passes}
                 ORDER BY at DESC, id DESC LIMIT {most} OFFSET {skip}"
            )
        };
        Ok(self.notes(choose, filter, Value::Null).await?.into_iter().rev().map(|it| it.note).collect())
    }

    /// The notes whose keys a query selects, the oldest first. `choose` makes it from the filter's condition.
    async fn notes(
        &self,
        choose: impl FnOnce(&str) -> String,
        filter: &Filter,
        sought: Value,
    ) -> Result<Vec<Shared>, TeamError> {
        let conditions = [
            Some("machine <> $1 ->> 'machine'"),
            filter.project.as_ref().map(|_| "project IN ('', $1 ->> 'project')"),
            filter.category.map(|_| "category = $1 ->> 'category'"),
            filter.tags.first().map(|_| "to_jsonb(tags) @> ($1 -> 'tags')"),
        ];
        let sql = format!(
            "SELECT jsonb_build_object('name', name, 'project', project, 'category', category, 'tags', tags,
                        'text', text, 'at', {}, 'vector',
                        CASE WHEN space = ($1 #>> '{{sought,space}}')::integer THEN vector END)
             FROM ({}) AS chosen JOIN tiller.notes USING (machine, id)
                  JOIN tiller.machines ON machines.id = machine
             WHERE NOT EXISTS (SELECT FROM tiller.tasks
                               WHERE (tasks.session, tasks.turn) = (notes.session, notes.turn) AND undone)
             ORDER BY at, notes.id",
            milliseconds("at"),
            choose(&conditions.into_iter().flatten().collect::<Vec<_>>().join(" AND ")),
        );
        let given = json!({"machine": self.machine, "project": filter.project.as_deref().map(name_of),
            "category": filter.category, "tags": filter.tidy_tags(), "sought": sought});
        Ok(self.ask::<Found>(&sql, given).await?.into_iter().map(Shared::from).collect())
    }
}

impl From<Found> for Shared {
    fn from(Found { name, project, category, tags, text, at, vector }: Found) -> Self {
        // A newer Tiller may know more categories, and the text is what counts.
        let category = serde_json::from_value::<Category>(category).unwrap_or_default();
        let project = Some(project).filter(|project| !project.is_empty());
        let content = Draft { text, category, tags, project, origin: None };
        Self { note: Note { id: None, by: Some(name), content, at }, vector }
    }
}

/// Zeros at the end change no cosine, and the start of a longer vector is near what the whole is near.
fn embedding(mut parts: Vec<i8>) -> String {
    parts.resize(DIMENSIONS, 0);
    json!(parts).to_string()
}
