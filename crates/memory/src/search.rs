//! Ranking notes against a query, by the words that they share with it and by their meaning.

use rusqlite::Connection;
use serde::Serialize;

use crate::note::{Filter, Note, load};
use crate::shared::{Shared, indexed};
use crate::words::{Term, terms};
use crate::{Meaning, Memory, MemoryError};

/// What holding all of the query's words adds to a note's similarity.
const WORDS_WEIGHT: f32 = 0.3;
const GENERIC_WEIGHT: f32 = 0.25;
/// A note that shares no word and is less similar than this is no hit.
const FAINT: f32 = 0.2;

#[derive(Debug, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub note: Note,
    #[serde(flatten)]
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Evidence {
    /// The share of the query's words that the note holds. A rare word counts for more.
    pub words: f32,
    /// `None` without an embedder, and for a note that is not embedded yet.
    pub similarity: Option<f32>,
    /// How many words it shares that say what the query is about.
    #[serde(skip)]
    pub(crate) telling: u8,
}

impl Evidence {
    fn score(&self) -> f32 {
        // A note that is not embedded yet is taken to be as similar as its words suggest.
        self.similarity.unwrap_or(self.words / 2.0) + self.words * WORDS_WEIGHT
    }
}

/// The evidence for each note that passes the filter, by its id.
struct Tally {
    notes: Vec<Option<Evidence>>,
    count: usize,
}

impl Tally {
    fn get(&mut self, id: u32) -> Option<&mut Evidence> {
        self.notes.get_mut(id as usize)?.as_mut()
    }

    /// FTS5's own ranking reads each match's length, which is too slow for a common word, and gives no score
    /// that means the same from one query to the next.
    fn weigh_words<'a>(
        &mut self,
        indexes: impl Iterator<Item = &'a Connection>,
        terms: &[Term],
    ) -> rusqlite::Result<()> {
        let finders = indexes.map(|db| db.prepare("SELECT rowid FROM words WHERE words MATCH ?"));
        let (mut finders, mut total) = (finders.collect::<Result<Vec<_>, _>>()?, 0.0);
        for term in terms {
            let mut ids = Vec::<u32>::new();
            for find in &mut finders {
                for id in find.query_map([&term.phrase], |row| row.get(0))? {
                    ids.push(id?);
                }
            }
            ids.retain(|id| self.get(*id).is_some());
            let rarity = (1.0 + self.count as f32 / ids.len().max(1) as f32).ln();
            let weight = rarity * if term.is_generic { GENERIC_WEIGHT } else { 1.0 };
            total += weight;
            for id in ids {
                if let Some(evidence) = self.get(id) {
                    evidence.words += weight;
                    evidence.telling += u8::from(!term.is_generic);
                }
            }
        }
        self.notes.iter_mut().flatten().filter(|note| note.words > 0.0).for_each(|note| note.words /= total);
        Ok(())
    }
}

/// What notes are sought for, and among which.
pub struct Query<'a> {
    pub text: &'a str,
    pub meaning: Option<&'a Meaning>,
    pub filter: &'a Filter,
    /// Notes of other machines that pass the filter, with their vectors in the space of the meaning.
    pub others: &'a [Shared],
}

impl Memory {
    /// The best first.
    pub fn search(&self, query: &Query, most: usize) -> Result<Vec<Hit>, MemoryError> {
        let is_hit = |evidence: &Evidence| evidence.words > 0.0 || evidence.similarity > Some(FAINT);
        self.rank(&terms(query.text), query, is_hit, most)
    }

    pub(crate) fn rank(
        &self,
        terms: &[Term],
        &Query { meaning, filter, others, .. }: &Query,
        is_hit: impl Fn(&Evidence) -> bool,
        most: usize,
    ) -> Result<Vec<Hit>, MemoryError> {
        self.read(|db| {
            let ids = filter.ids(db)?;
            let range = ids.iter().min().copied().zip(ids.iter().max().copied());
            // The others get the ids that follow this machine's.
            let first_other: u32 =
                db.query_row("SELECT coalesce(max(id), 0) + 1 FROM notes", [], |row| row.get(0))?;
            let mut tally =
                Tally { notes: vec![None; first_other as usize], count: ids.len() + others.len() };
            ids.into_iter().for_each(|id| tally.notes[id as usize] = Some(Evidence::default()));
            tally.notes.extend(others.iter().map(|Shared { vector, .. }| {
                let similarity =
                    meaning.zip(vector.as_deref()).map(|(meaning, parts)| meaning.similarity_to(parts));
                Some(Evidence { similarity, ..Evidence::default() })
            }));
            let theirs = (!others.is_empty()).then(|| indexed(others, first_other)).transpose()?;
            tally.weigh_words([db].into_iter().chain(&theirs), terms)?;
            if let Some((meaning, range)) = meaning.zip(range) {
                meaning.compare(db, range, |id, similarity| {
                    if let Some(evidence) = tally.get(id) {
                        evidence.similarity = Some(similarity());
                    }
                })?;
            }
            let mut hits: Vec<_> = tally
                .notes
                .into_iter()
                .zip(0..)
                .filter_map(|(note, id)| Some((note.filter(&is_hit)?, id)))
                .collect();
            // Of equals, one's own comes first, and then the newer, which is the less likely to be stale.
            let order = |a: &(Evidence, u32), b: &(Evidence, u32)| {
                let rank = |id: u32| (id < first_other, id);
                b.0.score().total_cmp(&a.0.score()).then(rank(b.1).cmp(&rank(a.1)))
            };
            let room = most.saturating_add(others.len());
            if hits.len() > room {
                hits.select_nth_unstable_by(room, order);
                hits.truncate(room);
            }
            hits.sort_unstable_by(order);
            let mut found: Vec<Hit> = Vec::new();
            for (evidence, id) in hits {
                let note = match id.checked_sub(first_other) {
                    Some(at) => others[at as usize].note.clone(),
                    None => load(db, id)?,
                };
                // Several people may have kept the same fact.
                if note.id.is_some() || found.iter().all(|hit| hit.note.content.text != note.content.text) {
                    found.push(Hit { note, evidence });
                }
                if found.len() == most {
                    break;
                }
            }
            Ok(found)
        })
    }
}
