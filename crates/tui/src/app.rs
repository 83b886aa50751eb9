//! The loop: keys, finished work and signals come in, and frames go out.

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tiller_core::fault::Code;
use tiller_ops::Error;
use tokio::sync::watch;

use crate::activity::{Doing, TICK};
use crate::commands::{Desk, Work};
use crate::dialog::Dialog;
use crate::keys::Recall;
use crate::place;
use crate::screen::{self, Frame, Screen};
use crate::terminal::{self, Terminal};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(16);
/// A key does not wait for that, and still a burst of keys is drawn once.
const ECHO: Duration = Duration::from_millis(1);
/// Nothing is drawn until the window has kept its size for this long.
const RESIZE_PAUSE: Duration = Duration::from_millis(60);

/// While the person types, the files are looked at this often at most.
const LOOK_PAUSE: Duration = Duration::from_secs(5);

enum Done {
    /// The one thing that has the session, and that Esc stops.
    Main(Result<(), Error>),
    Side(Result<(), Error>),
    Edited(io::Result<String>),
}

pub struct App {
    pub desk: Rc<Desk>,
    pub screen: Screen,
    pub recall: Recall,
    /// When the last key that went into the draft came.
    pub typed_at: Instant,
    pub is_busy: bool,
    /// `None` while an editor has it.
    terminal: Option<Terminal>,
    jobs: FuturesUnordered<LocalBoxFuture<'static, Done>>,
    next_frame: Instant,
    looked_at: Instant,
    is_resized: bool,
    has_focus: bool,
}

impl App {
    pub fn new(desk: Rc<Desk>) -> io::Result<Self> {
        terminal::give_back_at_a_panic();
        let screen = Screen::new();
        desk.ui.view().transcript.width = screen.width;
        Ok(Self {
            desk,
            screen,
            recall: Recall::default(),
            typed_at: Instant::now(),
            is_busy: false,
            terminal: Some(Terminal::take()?),
            jobs: FuturesUnordered::new(),
            next_frame: Instant::now(),
            looked_at: Instant::now(),
            is_resized: false,
            has_focus: true,
        })
    }

    /// Returns whether a signal ended it. Whatever happens, the work that was running ends in good order.
    pub async fn run(mut self, signalled: watch::Receiver<bool>) -> io::Result<bool> {
        let ended = self.attend(signalled).await;
        self.desk.session.detach();
        self.interrupt();
        self.desk.ui.view().dialogs.clear();
        while self.is_busy
            && let Some(done) = self.jobs.next().await
        {
            self.is_busy = !matches!(done, Done::Main(_));
        }
        self.jobs.clear();
        self.desk.session.close().await;
        let signalled = ended?;
        self.desk.farewell();
        self.leave().map(|()| signalled)
    }

    async fn attend(&mut self, mut signalled: watch::Receiver<bool>) -> io::Result<bool> {
        let (ui, mut is_stale) = (self.desk.ui.clone(), true);
        while !self.desk.is_leaving.get() {
            if is_stale && self.next_frame <= Instant::now() {
                self.draw()?;
                is_stale = false;
            }
            // With nothing running there is no timer, and so no wake-up.
            let is_ticking = self.is_busy && ui.quietly().dialogs.is_empty();
            let wake = if is_stale { self.next_frame } else { self.next_frame + TICK };
            let terminal = self.terminal.as_mut();
            tokio::select! {
                Some(event) = async { Some(terminal?.next().await) } => self.take(event?)?,
                Some(done) = self.jobs.next() => self.finish(done)?,
                () = ui.changed.notified() => {}
                () = tokio::time::sleep_until(wake.into()), if is_stale || is_ticking => {}
                Ok(_) = signalled.wait_for(|signalled| *signalled) => return Ok(true),
            }
            is_stale = true;
        }
        Ok(false)
    }

    fn take(&mut self, event: Event) -> io::Result<()> {
        self.desk.ui.quietly().dialogs.retain(|dialog| !dialog.is_over());
        if !self.is_resized {
            self.next_frame = self.next_frame.min(Instant::now() + ECHO);
        }
        if event == Event::FocusGained || self.looked_at.elapsed() > LOOK_PAUSE {
            self.look_at_files();
        }
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key)?,
            Event::Paste(text) => self.paste(&text),
            Event::Resize(..) => (self.is_resized, self.next_frame) = (true, Instant::now() + RESIZE_PAUSE),
            Event::FocusGained | Event::FocusLost => self.has_focus = event == Event::FocusGained,
            _ => {}
        }
        Ok(())
    }

    /// Nothing watches the files between turns, so they are looked at when the person is back.
    fn look_at_files(&mut self) {
        if !self.is_busy && self.desk.ui.quietly().footer.can_go_stale() {
            self.looked_at = Instant::now();
            self.start_beside(self.desk.clone().look_at_files().boxed_local());
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        self.next_frame = Instant::now() + FRAME;
        if self.terminal.is_none() {
            return Ok(());
        }
        if std::mem::take(&mut self.is_resized) {
            self.screen.measure();
        }
        let (ui, Screen { width, height, .. }) = (&self.desk.ui, &self.screen);
        let mut view = ui.quietly();
        view.dialogs.retain(|dialog| !Dialog::is_over(dialog));
        view.transcript.width = *width;
        if std::mem::take(&mut view.wants_attention) && !self.has_focus {
            screen::write("\x07")?;
        }
        let finished = view.transcript.take_finished();
        let busy = self.is_busy.then(|| *ui.stop.borrow());
        let frame = view.frame(self.desk.session.controls(), busy, *width, *height);
        self.screen.draw(&finished, frame)
    }

    /// Starts work that has the session to itself.
    pub fn start(&mut self, work: Work) {
        self.is_busy = true;
        self.desk.ui.view().transcript.begin(Doing::Working);
        self.jobs.push(work.map(Done::Main).boxed_local());
    }

    /// Starts work that goes on beside anything else.
    pub fn start_beside(&mut self, work: Work) {
        self.jobs.push(work.map(Done::Side).boxed_local());
    }

    pub fn interrupt(&self) {
        self.desk.ui.stop.send_replace(self.is_busy || !self.desk.ui.quietly().dialogs.is_empty());
    }

    fn finish(&mut self, done: Done) -> io::Result<()> {
        let desk = self.desk.clone();
        match &done {
            Done::Main(Err(error)) | Done::Side(Err(error)) if error.code != Code::Interrupted => {
                desk.ui.error(error)
            }
            Done::Edited(Ok(text)) => desk.ui.view().draft.set(text.replace("\r\n", "\n").trim_end()),
            Done::Edited(Err(error)) => {
                desk.ui.error(&Error::failed(format!("the draft is as it was: {error}")))
            }
            _ => {}
        }
        match done {
            Done::Main(result) => {
                self.is_busy = false;
                let (was_stopped, waiting) =
                    (desk.ui.stop.send_replace(false), desk.session.controls().take_prompts());
                let goes_on = !was_stopped && result.is_ok() && !waiting.is_empty();
                let mut view = desk.ui.view();
                view.transcript.begin(Doing::Working);
                (view.footer.checking, view.is_unfolded, view.wants_attention) = (None, false, !goes_on);
                view.footer.place = place::of(&desk.session.host().workspace);
                drop(view);
                if goes_on {
                    desk.is_cold.set(false);
                    self.start(desk.clone().turn(waiting.join("\n\n")).boxed_local());
                } else {
                    desk.ui.view().hand_back(waiting);
                }
                self.look_at_files();
                if desk.is_cold.take() {
                    self.start_beside(desk.warm().boxed_local());
                }
            }
            Done::Side(_) if !self.is_busy => drop(desk.ui.stop.send_replace(false)),
            Done::Side(_) => {}
            Done::Edited(_) => self.come_back()?,
        }
        Ok(())
    }

    /// Hands the draft to the person's editor. Whatever is running goes on meanwhile.
    pub fn edit_outside(&mut self) -> io::Result<()> {
        self.leave()?;
        let text = self.desk.ui.quietly().draft.whole();
        self.jobs.push(terminal::edit(text).map(Done::Edited).boxed_local());
        Ok(())
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        self.leave()?;
        terminal::suspend()?;
        self.come_back()
    }

    /// Takes the live rows away, and gives the terminal back.
    fn leave(&mut self) -> io::Result<()> {
        let finished = self.desk.ui.quietly().transcript.take_finished();
        let drawn = self.screen.draw(&finished, Frame::default());
        self.terminal = None;
        drawn
    }

    fn come_back(&mut self) -> io::Result<()> {
        (self.terminal, self.is_resized) = (Some(Terminal::take()?), true);
        Ok(())
    }
}
