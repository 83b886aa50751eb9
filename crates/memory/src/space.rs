//! Embedding notes and queries. Each model has a space of its own, so vectors of two are never compared.

use rusqlite::{Connection, OptionalExtension, params};
use tiller_model::{EmbedError, Embedder};

use crate::vector::Vector;
use crate::{Memory, MemoryError, Model};

/// It goes with every request. A server may answer to any name, so only this shows which model answered.
const PROBE: &str = "Which model is this?";
pub(crate) const SAME_MODEL: f32 = 0.99;
/// Some models find any two texts much alike. These have nothing in common, so they show how much.
const UNRELATED: [&str; 6] = [
    "The invoice total is rounded to cents",
    "Restart the print queue on Mondays",
    "A parser for chess notation",
    "Icons turn grey when the map is zoomed out",
    "Our licence forbids resale",
    "Sensor readings arrive over a serial port",
];
/// One that is used for a while and given up costs the other no vectors.
const KEPT_SPACES: u32 = 2;
const BATCH: u32 = 16;
/// How much of a text is embedded, and how much if that is refused. No tokenizer makes 256 tokens of the latter.
const LENGTHS: [usize; 2] = [1200, 250];

#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub id: i64,
    pub baseline: f32,
}

/// A query, as the model of the day understands it.
pub struct Meaning {
    pub model: Model,
    space: Space,
    pub(crate) vector: Vector,
}

impl Space {
    pub fn key(self, note: u32) -> i64 {
        self.id << 32 | i64::from(note)
    }
}

impl Meaning {
    /// About 0 for an unrelated text and 1 for the same, whatever the model.
    fn similarity(&self, other: &[u8]) -> f32 {
        (self.vector.cosine(other) - self.space.baseline) / (1.0 - self.space.baseline)
    }

    pub(crate) fn similarity_to(&self, parts: &[i8]) -> f32 {
        self.similarity(&Vector::of_parts(parts).0)
    }

    /// Gives each wanted note of a range its similarity.
    pub(crate) fn compare(
        &self,
        db: &Connection,
        (first, last): (u32, u32),
        mut take: impl FnMut(u32, &dyn Fn() -> f32),
    ) -> rusqlite::Result<()> {
        let space = self.space;
        let mut scan = db.prepare("SELECT id, vector FROM vectors WHERE id BETWEEN ? AND ?")?;
        let mut rows = scan.query([space.key(first), space.key(last)])?;
        while let Some(row) = rows.next()? {
            let (key, other): (i64, _) = (row.get(0)?, row.get_ref(1)?.as_blob()?);
            take(key as u32, &|| self.similarity(other));
        }
        Ok(())
    }
}

pub(crate) fn forget(db: &Connection, note: u32) -> rusqlite::Result<()> {
    db.execute("DELETE FROM vectors WHERE id IN (SELECT id << 32 | ? FROM spaces)", [note]).map(drop)
}

impl Memory {
    pub async fn meaning(&self, embedder: &Embedder, query: &str) -> Result<Meaning, MemoryError> {
        let (space, mut vectors) = self.embed(embedder, &[query]).await?;
        let probe = self
            .read(|db| db.query_row("SELECT probe FROM spaces WHERE id = ?", [space.id], |row| row.get(0)))?;
        let model = Model { name: embedder.model().into(), probe: Vector(probe).parts() };
        Ok(Meaning { model, space, vector: vectors.swap_remove(0) })
    }

    /// Whether some notes lack a vector that this meaning could be compared with.
    pub fn is_behind(&self, meaning: &Meaning) -> Result<bool, MemoryError> {
        self.read(|db| Ok(!waiting(db, meaning.space)?.0.is_empty()))
    }

    /// Embeds the notes that this model has not, the oldest first, and returns how many. It tells `progress`
    /// how many are left, and stops if that says `false`. Dropping it loses one batch at most.
    pub async fn catch_up(
        &self,
        embedder: &Embedder,
        mut progress: impl FnMut(u32) -> bool,
    ) -> Result<usize, MemoryError> {
        let (mut space, mut done) = (self.embed(embedder, &[]).await?.0, 0);
        loop {
            let (notes, left) = self.read(|db| waiting(db, space))?;
            if notes.is_empty() || !progress(left) {
                return Ok(done);
            }
            let texts: Vec<_> = notes.iter().map(|(_, text)| text.as_str()).collect();
            let (answered, vectors) = self.embed(embedder, &texts).await?;
            // If the server has changed its model meanwhile, these are not the notes that the new one lacks.
            if answered.id == std::mem::replace(&mut space, answered).id {
                self.write(|db| keep(db, space, notes.iter().map(|(id, _)| *id).zip(vectors)))?;
                done += notes.len();
            }
        }
    }

    async fn embed(&self, embedder: &Embedder, texts: &[&str]) -> Result<(Space, Vec<Vector>), MemoryError> {
        let mut vectors = vectors(embedder, &[&[PROBE], texts].concat()).await?;
        let (model, probe) = (embedder.model(), vectors.remove(0));
        let space = match self.read(|db| find(db, model, &probe))? {
            Some(space) => space,
            None => {
                let baseline = baseline(&self::vectors(embedder, &UNRELATED).await?);
                self.write(|db| create(db, model, &probe, baseline))?
            }
        };
        Ok((space, vectors))
    }
}

/// A text that is too long for the model is cut, and costs the others of its batch nothing.
async fn vectors(embedder: &Embedder, texts: &[&str]) -> Result<Vec<Vector>, EmbedError> {
    let ask = async |texts: &[&str], length: usize| {
        let starts: Vec<_> = texts.iter().map(|text| &text[..text.floor_char_boundary(length)]).collect();
        Ok::<Vec<_>, EmbedError>(
            embedder.embed(&starts).await?.iter().map(|floats| Vector::of(floats)).collect(),
        )
    };
    match ask(texts, LENGTHS[0]).await {
        Err(error) if error.may_be_of_length() => {}
        answer => return answer,
    }
    let mut all = Vec::new();
    for text in texts.chunks(1) {
        all.extend(match ask(text, LENGTHS[0]).await {
            Err(error) if error.may_be_of_length() => ask(text, LENGTHS[1]).await?,
            answer => answer?,
        });
    }
    Ok(all)
}

fn baseline(unrelated: &[Vector]) -> f32 {
    let pairs =
        unrelated.iter().enumerate().flat_map(|(at, a)| unrelated[..at].iter().map(|b| a.cosine(&b.0)));
    let cosines: Vec<_> = pairs.collect();
    (cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95)
}

fn find(db: &Connection, model: &str, probe: &Vector) -> rusqlite::Result<Option<Space>> {
    let mut named = db.prepare_cached("SELECT id, baseline, probe FROM spaces WHERE model = ?")?;
    for row in named.query_map([model], |row| <(i64, f32, Vec<u8>)>::try_from(row))? {
        let (id, baseline, known) = row?;
        if known == probe.0 || probe.cosine(&known) > SAME_MODEL {
            return Ok(Some(Space { id, baseline }));
        }
    }
    Ok(None)
}

fn create(db: &Connection, model: &str, probe: &Vector, baseline: f32) -> rusqlite::Result<Space> {
    // Another process may have been quicker.
    if let Some(space) = find(db, model, probe)? {
        return Ok(space);
    }
    let mut insert = db.prepare("INSERT INTO spaces (model, probe, baseline) VALUES (?, ?, ?)")?;
    let id = insert.insert(params![model, probe.0, baseline])?;
    db.execute("DELETE FROM spaces WHERE id <= ?", [id - i64::from(KEPT_SPACES)])?;
    db.execute("DELETE FROM vectors WHERE id < (SELECT min(id) << 32 FROM spaces)", [])?;
    Ok(Space { id, baseline })
}

/// The next notes to embed, and at most how many there are in all.
fn waiting(db: &Connection, space: Space) -> rusqlite::Result<(Vec<(u32, String)>, u32)> {
    let reach = db.query_row("SELECT reach FROM spaces WHERE id = ?", [space.id], |row| row.get::<_, u32>(0));
    let Some(reach) = reach.optional()? else { return Ok((Vec::new(), 0)) };
    let mut next = db.prepare_cached("SELECT id, text FROM notes WHERE id > ? ORDER BY id LIMIT ?")?;
    let notes = next.query_map([reach, BATCH], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let last: Option<u32> = db.query_row("SELECT max(id) FROM notes", [], |row| row.get(0))?;
    Ok((notes, last.unwrap_or(0).saturating_sub(reach)))
}

fn keep(db: &Connection, space: Space, vectors: impl Iterator<Item = (u32, Vector)>) -> rusqlite::Result<()> {
    for (note, vector) in vectors {
        // The note may have been forgotten meanwhile.
        db.prepare_cached("REPLACE INTO vectors SELECT ?, ? FROM notes WHERE id = ?")?.execute(params![
            space.key(note),
            vector.0,
            note
        ])?;
        db.prepare_cached("UPDATE spaces SET reach = max(reach, ?) WHERE id = ?")?
            .execute(params![note, space.id])?;
    }
    Ok(())
}
