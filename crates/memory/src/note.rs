//! Notes: adding, listing and forgetting them.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tiller_core::id::{Digest, SessionId};
use tiller_store::database::now;

use crate::{Memory, MemoryError, space, words};

const MAX_BYTES: usize = 8000;
const MAX_TAGS: usize = 20;
const MAX_TAG_CHARS: usize = 60;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    #[default]
    General,
    Decision,
    Recipe,
    Pattern,
    Error,
    Context,
}

impl Category {
    pub const NAMES: &[&str] = &["general", "decision", "recipe", "pattern", "error", "context"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// A note that is yet to be stored.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Draft {
    pub text: String,
    pub category: Category,
    pub tags: Vec<String>,
    /// `None` for a note that is for every project.
    pub project: Option<String>,
    pub origin: Option<Origin>,
}

/// The verified turn that left a note.
#[derive(Debug, Clone, Serialize)]
pub struct Origin {
    pub session: SessionId,
    pub turn: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct Note {
    /// `None` for another machine's.
    pub id: Option<u32>,
    /// That machine's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(flatten)]
    pub content: Draft,
    /// Milliseconds since 1970.
    pub at: i64,
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// This project's notes, and those that are for every project.
    pub project: Option<String>,
    pub category: Option<Category>,
    /// A note must have them all.
    pub tags: Vec<String>,
}

impl Filter {
    /// Its tags, as notes hold them.
    pub fn tidy_tags(&self) -> BTreeSet<String> {
        tidy(&self.tags)
    }

    /// The ids of the notes that pass, in no order.
    pub(crate) fn ids(&self, db: &Connection) -> rusqlite::Result<Vec<u32>> {
        let project = self.project.clone().map(|project| ("project IN ('', ?)", project));
        let category = self.category.map(|category| ("category = ?", category.name().to_owned()));
        let tags = self.tidy_tags().into_iter().map(|tag| ("? IN (SELECT value FROM json_each(tags))", tag));
        let (terms, values): (Vec<_>, Vec<_>) = project.into_iter().chain(category).chain(tags).unzip();
        let sql = format!("SELECT id FROM notes WHERE {}", [&["1"], &terms[..]].concat().join(" AND "));
        db.prepare(&sql)?.query_map(params_from_iter(values), |row| row.get(0))?.collect()
    }
}

/// Tags in lower case, each once.
fn tidy(tags: &[String]) -> BTreeSet<String> {
    tags.iter().map(|tag| tag.trim().to_lowercase()).filter(|tag| !tag.is_empty()).collect()
}

impl Draft {
    pub(crate) fn words(&self) -> String {
        words::indexed(&format!("{} {}", self.text, self.tags.join(" ")))
    }

    fn check(&self) -> Result<(), MemoryError> {
        let problem = match () {
            () if self.text.len() > MAX_BYTES => format!("the note is over {MAX_BYTES} bytes"),
            () if self.tags.len() > MAX_TAGS => format!("the note has over {MAX_TAGS} tags"),
            () if self.tags.iter().any(|tag| tag.chars().count() > MAX_TAG_CHARS) => {
                format!("a tag is over {MAX_TAG_CHARS} characters")
            }
            () => return Ok(()),
        };
        Err(MemoryError::Unfit(problem))
    }

    /// If the project has a note with this text, that one is renewed, and gains the tags.
    fn store(&self, db: &Connection) -> rusqlite::Result<u32> {
        let (project, key) = (self.project.as_deref().unwrap_or(""), Digest::of(self.text.as_bytes()).key());
        let mut find = db.prepare_cached("SELECT id FROM notes WHERE project = ? AND key = ?")?;
        let id = find.query_row(params![project, key], |row| row.get(0)).optional()?;
        let (mut tags, mut category) = (tidy(&self.tags), self.category);
        if let Some(Note { content: old, .. }) = id.map(|id| load(db, id)).transpose()? {
            tags.extend(old.tags);
            category = if category == Category::General { old.category } else { category };
        }
        let (session, turn) = self.origin.as_ref().map(|origin| (&origin.session.0, origin.turn)).unzip();
        let row = params![
            id,
            project,
            key,
            category.name(),
            json!(tags).to_string(),
            self.text,
            now(),
            session,
            turn
        ];
        let id = db.prepare_cached("REPLACE INTO notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.insert(row)?;
        let words = Self { tags: Vec::from_iter(tags), ..self.clone() }.words();
        db.prepare_cached("REPLACE INTO words (rowid, text) VALUES (?, ?)")?.execute(params![id, words])?;
        Ok(id as u32)
    }
}

pub(crate) fn load(db: &Connection, id: u32) -> rusqlite::Result<Note> {
    let sql = "SELECT project, category, tags, text, at, session, turn FROM notes WHERE id = ?";
    db.prepare_cached(sql)?.query_row([id], |row| {
        let (project, category, tags): (String, String, String) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let (session, turn): (Option<String>, Option<u32>) = (row.get(5)?, row.get(6)?);
        let content = Draft {
            text: row.get(3)?,
            // Only a file that was changed by hand holds anything else, and the text is what counts.
            category: serde_json::from_value(category.into()).unwrap_or_default(),
            tags: serde_json::from_str(&tags).unwrap_or_default(),
            project: Some(project).filter(|project| !project.is_empty()),
            origin: session.zip(turn).map(|(session, turn)| Origin { session: SessionId(session), turn }),
        };
        Ok(Note { id: Some(id), by: None, content, at: row.get(4)? })
    })
}

impl Memory {
    /// Stores them all or none, and returns their ids.
    pub fn add(&self, drafts: &[Draft]) -> Result<Vec<u32>, MemoryError> {
        drafts.iter().try_for_each(Draft::check)?;
        self.write(|db| drafts.iter().map(|draft| draft.store(db)).collect())
    }

    /// The newest first.
    pub fn list(&self, filter: &Filter, skip: usize, most: usize) -> Result<Vec<Note>, MemoryError> {
        self.read(|db| {
            let mut ids = filter.ids(db)?;
            ids.sort_unstable();
            ids.into_iter().rev().skip(skip).take(most).map(|id| load(db, id)).collect()
        })
    }

    /// Deletes them all or none, and returns what they were.
    pub fn forget(&self, ids: &BTreeSet<u32>) -> Result<Vec<Note>, MemoryError> {
        let find = |id: &u32| self.read(|db| load(db, *id).optional())?.ok_or(MemoryError::NoSuchNote(*id));
        let notes = ids.iter().map(find).collect::<Result<_, _>>()?;
        self.write(|db| {
            for id in ids {
                db.execute("DELETE FROM notes WHERE id = ?", [id])?;
                db.execute("DELETE FROM words WHERE rowid = ?", [id])?;
                space::forget(db, *id)?;
            }
            Ok(notes)
        })
    }
}
