//! `tiller top`: every open session on one screen. It learns and changes everything through operations.
//!
//! This is its loop. `board` is what it knows, `keys` changes that, and `paint` shows it.

mod board;
mod keys;
mod paint;

use std::io;
use std::time::Duration;

use crossterm::event::{Event, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_ops::api::Request;
use tiller_ops::{Error, Load, Places, Reply, Tile};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use self::board::{Board, Look};
use self::keys::Wish;
use crate::screen::Screen;
use crate::terminal::{self, Terminal};
use crate::{Attach, gone};

/// The least time between two frames, and between two looks at the sessions and at the machine.
const FRAME: Duration = Duration::from_millis(100);
const SESSIONS: Duration = Duration::from_secs(1);
const MACHINE: Duration = Duration::from_secs(4);

enum Done {
    Sessions(Result<Vec<Tile>, Error>),
    Machine(Result<Load, Error>),
    Looked(Look, Result<Reply, Error>),
    Acted(Result<Reply, Error>),
}

struct Top {
    places: Places,
    board: Board,
    jobs: FuturesUnordered<LocalBoxFuture<'static, Done>>,
    /// When each is next to be asked for. `None` while it is being.
    sessions_due: Option<Instant>,
    machine_due: Option<Instant>,
    is_looking: bool,
}

/// Shows the sessions until the person leaves, and returns the exit code.
pub async fn top(places: Places, signalled: watch::Receiver<bool>) -> Result<u8, Error> {
    // What is wrong from the start is told like any command's error.
    let tiles = part(call(places.clone(), "top", json!({})).await, "/items")?;
    let (sessions_due, machine_due) = (Some(Instant::now() + SESSIONS), Some(Instant::now()));
    let mut top = Top {
        places: places.clone(),
        board: Board::default(),
        jobs: FuturesUnordered::new(),
        sessions_due,
        machine_due,
        is_looking: false,
    };
    top.board.update(tiles);
    terminal::give_back_at_a_panic();
    loop {
        match top.attend(signalled.clone()).await.map_err(gone)? {
            Some(Wish::Attach(session)) => {
                let attached = crate::attach(places.clone(), Attach { session }, signalled.clone()).await;
                attached.err().into_iter().for_each(|error| top.board.complain(error));
            }
            Some(_) => return Ok(0),
            None => return Ok(Code::Interrupted.exit()),
        }
    }
}

/// The only way in which `top` learns or changes anything. It runs on another thread, so keys never wait.
async fn call(places: Places, operation: &str, arguments: Value) -> Result<Reply, Error> {
    Request::of_user(operation, arguments).answer(places).await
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
            let wake = [is_stale.then_some(next_frame), self.sessions_due, self.machine_due]
                .into_iter()
                .flatten()
                .min();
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
        self.jobs.push(call(self.places.clone(), operation, arguments).map(done).boxed_local());
    }

    /// Asks for whatever is due.
    fn ask(&mut self) {
        let is_due = |due: &mut Instant| *due <= Instant::now();
        if self.sessions_due.take_if(is_due).is_some() {
            self.start("top", json!({}), |reply| Done::Sessions(part(reply, "/items")));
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
            Done::Sessions(tiles) => {
                self.sessions_due = Some(Instant::now() + SESSIONS);
                match tiles {
                    Ok(tiles) => self.board.update(tiles),
                    Err(error) => self.board.trouble = Some(error),
                }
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
                self.sessions_due = self.sessions_due.and(Some(Instant::now()));
                self.board.hear(reply);
            }
        }
    }
}
