//! Notes as they pass between machines. Others' notes are ranked here, with this machine's and by the same rules.

use rusqlite::{Connection, OptionalExtension, params};

use crate::note::load;
use crate::space::{SAME_MODEL, Space};
use crate::vector::Vector;
use crate::{Meaning, Memory, MemoryError, Note, words};

/// A note with its vector, if it has one in the space that is being spoken of.
pub struct Shared {
    pub note: Note,
    pub vector: Option<Vec<i8>>,
}

/// An embedding model, told from another of the same name by its vector for a fixed text.
pub struct Model {
    pub name: String,
    pub probe: Vec<i8>,
}

/// Every note, in brief.
pub struct Stock {
    /// The model that has embedded the most.
    pub model: Option<Model>,
    pub notes: Vec<Stocked>,
    space: Option<Space>,
}

#[derive(Debug)]
pub struct Stocked {
    pub id: u32,
    /// It changes whenever the note does.
    pub at: i64,
    /// Empty for a note that is for every project.
    pub project: String,
    pub is_embedded: bool,
}

impl Model {
    pub fn answers_with(&self, probe: &[i8]) -> bool {
        self.probe == probe || Vector::of_parts(&self.probe).cosine(&Vector::of_parts(probe).0) > SAME_MODEL
    }
}

impl Shared {
    /// The words that the note is found by.
    pub fn words(&self) -> String {
        self.note.content.words()
    }
}

/// The words and phrases, each in quotes, of which a note must hold one to be found by a query's words.
pub fn phrases(query: &str) -> Vec<String> {
    let mut terms = words::terms(query);
    if terms.iter().any(|term| !term.is_generic) {
        terms.retain(|term| !term.is_generic);
    }
    terms.into_iter().map(|term| term.phrase).collect()
}

impl Meaning {
    pub fn parts(&self) -> Vec<i8> {
        self.vector.parts()
    }
}

impl Memory {
    pub fn stock(&self) -> Result<Stock, MemoryError> {
        self.read(|db| {
            let sql =
                "SELECT id, baseline, model, probe, reach FROM spaces ORDER BY reach DESC, id DESC LIMIT 1";
            let found = db.query_row(sql, [], |row| {
                let model = Model { name: row.get(2)?, probe: Vector(row.get(3)?).parts() };
                Ok((Space { id: row.get(0)?, baseline: row.get(1)? }, (model, row.get::<_, u32>(4)?)))
            });
            let (space, model) = found.optional()?.unzip();
            let (model, reach) = model.unzip();
            let mut all = db.prepare("SELECT id, at, project, id <= ? FROM notes")?;
            let notes = all.query_map([reach.unwrap_or(0)], |row| {
                let (id, at, project, is_embedded) = row.try_into()?;
                Ok(Stocked { id, at, project, is_embedded })
            })?;
            Ok(Stock { model, notes: notes.collect::<Result<_, _>>()?, space })
        })
    }

    /// A note of the stock, unless it has been forgotten since.
    pub fn shared(&self, stock: &Stock, id: u32) -> Result<Option<Shared>, MemoryError> {
        self.read(|db| {
            let mut find = db.prepare_cached("SELECT vector FROM vectors WHERE id = ?")?;
            let vector =
                find.query_row([stock.space.map(|space| space.key(id))], |row| row.get(0)).optional()?;
            let vector = vector.map(|bytes| Vector(bytes).parts());
            Ok(load(db, id).optional()?.map(|note| Shared { note, vector }))
        })
    }
}

/// An index of these notes' words, in which they have the ids from `first` on.
pub(crate) fn indexed(others: &[Shared], first: u32) -> rusqlite::Result<Connection> {
    let db = Connection::open_in_memory()?;
    db.execute_batch(crate::SCHEMA)?;
    db.execute_batch("BEGIN")?;
    for (other, id) in others.iter().zip(first..) {
        db.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?
            .execute(params![id, other.words()])?;
    }
    db.execute_batch("COMMIT").map(|()| db)
}
