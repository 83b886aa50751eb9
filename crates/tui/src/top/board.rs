//! What `top` knows: the sessions, which one is chosen, and its log or its diff.

use serde_json::{Value, json};
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::standing::State;
use tiller_ops::{Error, Load, Reply, Tile, View};
use tiller_show::{DIM, Line, PLAIN, patch, words};

use super::keys::Input;

const LOGGED_EVENTS: u32 = 60;

#[derive(Default)]
pub struct Board {
    pub tiles: Vec<Tile>,
    pub load: Option<Load>,
    /// Why the sessions are not being kept up to date.
    pub trouble: Option<Error>,
    /// The choice stays with its session, wherever that moves in the list.
    chosen: Option<SessionId>,
    pub filter: String,
    pub shows_diff: bool,
    pub shows_help: bool,
    seen: Option<(Look, Vec<Line>)>,
    /// How many rows the pane is from where it starts, and how many it has.
    pub scroll: usize,
    pub pane_height: usize,
    /// The first row of the list that is on the screen.
    pub first_row: usize,
    /// The approval or question that the last frame showed. No other can be answered.
    pub offered: Option<String>,
    pub input: Option<Input>,
    /// What was last typed for an operation, until it is known to have been taken.
    pub unsent: Option<(&'static str, String)>,
    /// What came of the last key.
    pub message: Option<Line>,
}

/// A log or a diff, as of one moment in its session.
#[derive(Clone, PartialEq)]
pub struct Look {
    session: SessionId,
    is_diff: bool,
    moment: (u64, State, String),
}

impl Look {
    pub fn call(&self) -> (&'static str, Value) {
        match self.is_diff {
            true => ("session diff", json!({"session": self.session})),
            false => {
                ("session replay", json!({"session": self.session, "last": true, "limit": LOGGED_EVENTS}))
            }
        }
    }
}

impl Board {
    pub fn update(&mut self, tiles: Vec<Tile>) {
        (self.tiles, self.trouble) = (tiles, None);
        self.step(0);
    }

    /// Those that the filter leaves.
    pub fn listed(&self) -> Vec<&Tile> {
        let filter = self.filter.to_lowercase();
        let fits = |tile: &&Tile| {
            let facts =
                || [&*tile.handle(), &tile.standing(), &tile.executor, &tile.project, &tile.title].join(" ");
            filter.split_whitespace().all(|word| facts().to_lowercase().contains(word))
        };
        self.tiles.iter().filter(fits).collect()
    }

    pub fn chosen(&self) -> Option<&Tile> {
        self.tiles.iter().find(|tile| Some(&tile.session) == self.chosen.as_ref())
    }

    /// Moves the choice, or gives it to the first if its session is not listed.
    pub fn step(&mut self, by: isize) {
        let listed = self.listed();
        let place = listed.iter().position(|tile| Some(&tile.session) == self.chosen.as_ref());
        let place = place.map_or(0, |place| place.saturating_add_signed(by).min(listed.len() - 1));
        let chosen = listed.get(place).map(|tile| tile.session.clone());
        if chosen != self.chosen {
            (self.chosen, self.scroll, self.offered) = (chosen, 0, None);
        }
    }

    /// What the pane needs and lacks.
    pub fn wanted(&self) -> Option<Look> {
        let tile = self.chosen()?;
        let moment = (tile.spending.responses, tile.state, tile.action.clone());
        let look = Look { session: tile.session.clone(), is_diff: self.shows_diff, moment };
        self.seen.as_ref().is_none_or(|(seen, _)| *seen != look).then_some(look)
    }

    pub fn see(&mut self, look: Look, reply: Result<Reply, Error>) {
        let lines = match reply {
            Ok(Reply { json, .. }) if look.is_diff => match json["diff"].as_str().unwrap_or_default() {
                "" => vec![Line::of(DIM, "It has changed no file.")],
                diff => patch::numbered(diff),
            },
            Ok(Reply { mut json, .. }) => {
                // A newer node may know of events that this program does not.
                let events = json["items"].as_array_mut().into_iter().flatten();
                let events = events.filter_map(|event| serde_json::from_value::<Event>(event.take()).ok());
                events.flat_map(|event| words::event(&event)).collect()
            }
            Err(error) => words::error(&error.message, error.hint.as_deref()),
        };
        self.seen = Some((look, lines));
    }

    /// The chosen session's log or diff, once it has come.
    pub fn lines(&self) -> &[Line] {
        let is_current =
            |look: &Look| Some(&look.session) == self.chosen.as_ref() && look.is_diff == self.shows_diff;
        self.seen.as_ref().filter(|(look, _)| is_current(look)).map_or(&[], |(_, lines)| lines)
    }

    /// Takes in what came of an action.
    pub fn hear(&mut self, reply: Result<Reply, Error>) {
        self.unsent.take_if(|_| reply.is_ok());
        match reply {
            Ok(Reply { view: View::Text(text), .. }) => {
                self.message = Some(Line::of(PLAIN, text.lines().collect::<Vec<_>>().join(" ")));
            }
            Ok(_) => self.message = None,
            Err(error) => self.complain(error),
        }
    }

    pub fn complain(&mut self, error: Error) {
        self.message = Some(complaint(&error));
    }
}

pub fn complaint(error: &Error) -> Line {
    let lines = words::error(&error.message, error.hint.as_deref()).into_iter();
    lines.reduce(|all, line| all.and(PLAIN, "  ").then(line)).unwrap_or_default()
}
