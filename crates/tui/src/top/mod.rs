//! `tiller top`: every open session on one screen. It learns and changes everything through operations.
//!
//! This is its loop. `board` is what it knows, `keys` changes that, and `paint` shows it.
//! Each `source` is a node whose sessions it shows.

mod board;
mod keys;
mod paint;
mod source;

use std::io;
use std::time::Duration;

use crossterm::event::{Event, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_ops::{Error, Load, Places, Reply, Tile};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use self::board::{Board, Look};
use self::keys::Wish;
use self::source::Source;
use crate::gone;
use crate::screen::Screen;
use crate::terminal::{self, Terminal};

/// The least time between two frames, and between two looks at the machine.
const FRAME: Duration = Duration::from_millis(100);
const MACHINE: Duration = Duration::from_secs(4);

enum Done {
    /// Those of the source with this place.
    Sessions(usize, Result<Vec<Tile>, Error>),
    Machine(Result<Load, Error>),
    Looked(Look, Result<Reply, Error>),
    Acted(Result<Reply, Error>),
}

struct Top {
    /// This machine comes first.
    sources: Vec<Source>,
    board: Board,
    jobs: FuturesUnordered<LocalBoxFuture<'static, Done>>,
    /// When it is next to be asked for. `None` while it is being.
    machine_due: Option<Instant>,
    is_looking: bool,
}

/// Shows this machine's sessions, or those of `all_nodes`, until the person leaves. Returns the exit code.
pub async fn top(places: Places, all_nodes: bool, signalled: watch::Receiver<bool>) -> Result<u8, Error> {
    let sources = Source::all(places, all_nodes, &signalled)?;
    // What is wrong from the start is told like any command's error.
    let tiles = part(sources[0].call("top", json!({})).await, "/items")?;
    let (jobs, machine_due) = (FuturesUnordered::new(), Some(Instant::now()));
    let mut top = Top { sources, board: Board::default(), jobs, machine_due, is_looking: false };
    top.finish(Done::Sessions(0, Ok(tiles)));
    terminal::give_back_at_a_panic();
    loop {
        match top.attend(signalled.clone()).await.map_err(gone)? {
            Some(Wish::Attach(session)) => {
                let attached = top.source_of(&json!({"session": session})).attach(session).await;
                attached.err().into_iter().for_each(|error| top.board.complain(error));
            }
            Some(_) => return Ok(0),
            None => return Ok(Code::Interrupted.exit()),
        }
    }
}

fn part<T: DeserializeOwned>(reply: Result<Reply, Error>, pointer: &str) -> Result<T, Error> {
    serde_json::from_value(reply?.json.pointer_mut(pointer).map(Value::take).unwrap_or_default())
        .map_err(Error::failed)
}

impl Top {
    /// Has the terminal until the person wishes to go elsewhere, or a signal comes.
    async fn attend(&mut self, mut signalled: watch::Receiver<bool>) -> io::Result<Option<Wish>> {
        let (mut terminal, mut screen) = (Terminal::take_whole()?, Screen::new());
        let (mut next_frame, mut is_stale, mut is_resized) = (Instant::now(), true, true);
        loop {
            if is_stale && next_frame <= Instant::now() {
                if std::mem::take(&mut is_resized) {
                    screen.measure();
                    screen.clear()?;
                }
                screen.draw(&[], self.board.frame(screen.width, screen.height))?;
                (next_frame, is_stale) = (Instant::now() + FRAME, false);
            }
            self.ask();
            let dues = self.sources.iter().map(|source| source.due);
            let wake = dues.chain([is_stale.then_some(next_frame), self.machine_due]).flatten().min();
            tokio::select! {
                event = terminal.next() => match event? {
                    Event::Key(key) if key.kind != KeyEventKind::Release => match self.board.press(key) {
                        Some(Wish::Call(operation, arguments)) => self.start(operation, arguments, Done::Acted),
                        Some(elsewhere) => return Ok(Some(elsewhere)),
                        None => {}
                    },
                    Event::Paste(text) => self.board.paste(&text),
                    event => is_resized |= matches!(event, Event::Resize(..)),
                },
                Some(done) = self.jobs.next() => self.finish(done),
                Some(()) = async { sleep_until(wake?).map(Some).await } => continue,
                Ok(_) = signalled.wait_for(|signalled| *signalled) => return Ok(None),
            }
            is_stale = true;
        }
    }

    fn start(
        &self,
        operation: &'static str,
        arguments: Value,
        done: impl FnOnce(Result<Reply, Error>) -> Done + 'static,
    ) {
        self.jobs.push(self.source_of(&arguments).call(operation, arguments).map(done).boxed_local());
    }

    /// The node that has what the arguments name, or else this machine.
    fn source_of(&self, arguments: &Value) -> &Source {
        self.sources.iter().find(|source| source.has(arguments)).unwrap_or(&self.sources[0])
    }

    /// Asks for whatever is due.
    fn ask(&mut self) {
        let is_due = |due: &mut Instant| *due <= Instant::now();
        for (place, source) in self.sources.iter_mut().enumerate() {
            if source.due.take_if(is_due).is_some() {
                let done = move |reply| Done::Sessions(place, part(reply, "/items"));
                self.jobs.push(source.call("top", json!({})).map(done).boxed_local());
            }
        }
        if self.machine_due.take_if(is_due).is_some() {
            self.start("metrics machine", json!({}), |reply| Done::Machine(part(reply, "")));
        }
        if let Some(look) = self.board.wanted().filter(|_| !self.is_looking) {
            let (operation, arguments) = look.call();
            self.is_looking = true;
            self.start(operation, arguments, |reply| Done::Looked(look, reply));
        }
    }

    fn finish(&mut self, done: Done) {
        match done {
            Done::Sessions(place, tiles) => {
                self.sources[place].hear(tiles);
                let mut tiles: Vec<_> = self.sources.iter().flat_map(|source| source.tiles.clone()).collect();
                tiles.sort_by_key(Tile::urgency);
                self.board.update(tiles);
                self.board.trouble = self.sources.iter().find_map(Source::trouble);
            }
            // Without the machine's figures, the rest is still worth seeing.
            Done::Machine(load) => {
                (self.board.load, self.machine_due) = (load.ok(), Some(Instant::now() + MACHINE))
            }
            Done::Looked(look, reply) => {
                self.is_looking = false;
                self.board.see(look, reply);
            }
            Done::Acted(reply) => {
                self.sources.iter_mut().for_each(|source| source.due = source.due.and(Some(Instant::now())));
                self.board.hear(reply);
            }
        }
    }
}
