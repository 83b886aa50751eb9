//! What every command works with, and the work that needs no slash.

use std::cell::Cell;
use std::rc::Rc;

use tiller_agent::turn::Order;
use tiller_core::fault::Code;
use tiller_observe::Prices;
use tiller_ops::{Error, OpenSession};
use tiller_show::{BOLD, DIM, Line, MAGENTA, PLAIN, RED, words};

use crate::activity::Doing;
use crate::footer::Spent;
use crate::view::Ui;
use crate::{place, wrap};

pub struct Desk {
    pub ui: Rc<Ui>,
    pub session: OpenSession,
    /// What the command line asks of every turn.
    pub order: Order,
    pub is_leaving: Cell<bool>,
    /// The next request will start otherwise than the last, so the server's cache is worth warming.
    pub is_cold: Cell<bool>,
}

impl Desk {
    pub fn new(ui: Rc<Ui>, session: OpenSession, order: Order) -> Rc<Self> {
        let host = session.host();
        let mut view = ui.view();
        view.footer.place = place::of(&host.workspace);
        view.footer.model = host.settings.model.name.clone().unwrap_or_default();
        view.footer.mode = session.mode();
        view.footer.prices = Some(Prices::new(&host.settings.record));
        view.transcript.say([Line::of(BOLD, "Tiller").and(
            DIM,
            concat!(
                " ",
                env!("CARGO_PKG_VERSION"),
                " · / commands · @ files · ! shell · ctrl+j new line · /help"
            ),
        )]);
        drop(view);
        Rc::new(Self { ui, session, order, is_leaving: false.into(), is_cold: false.into() })
    }

    pub async fn turn(self: Rc<Self>, prompt: String) -> Result<(), Error> {
        let plan_first = {
            let mut view = self.ui.view();
            view.transcript.prompt(&prompt);
            view.transcript.begin(Doing::Reading);
            view.footer.is_planning
        };
        let turned =
            self.session.turn(Order { prompt: Some(prompt.clone()), plan_first, ..self.order.clone() }).await;
        // The turn never began, so the words are still the person's.
        turned.map(drop).inspect_err(|_| self.ui.view().hand_back(vec![prompt]))
    }

    pub async fn run_own(self: Rc<Self>, script: String) -> Result<(), Error> {
        self.ui.say(
            Line::each(BOLD, &script)
                .into_iter()
                .map(|line| Line::of(MAGENTA.bold(), "! ").hanging(2).then(line)),
        );
        self.ui.view().transcript.begin(Doing::Running);
        let ran = self.session.run_own(&script).await;
        let mut view = self.ui.view();
        view.transcript.own_output();
        let trouble = match &ran {
            Ok(failure) => failure.clone(),
            Err(error) => (error.code == Code::Interrupted).then(|| "interrupted".into()),
        };
        view.transcript.add(trouble.map(|trouble| Line::of(RED, trouble).indented(2)));
        ran.map(drop)
    }

    /// Finds the model and the check for the footer, and has a local server read the fixed prefix.
    pub async fn warm(self: Rc<Self>) -> Result<(), Error> {
        let lacks_check =
            self.order.skip_check || self.order.check.is_none() && self.session.check().await?.is_none();
        self.ui.view().footer.lacks_check = lacks_check;
        if self.session.executor() != tiller_agent::executor::OWN {
            self.ui.view().footer.model = self.session.executor();
            return Ok(());
        }
        let fill = self.session.fill().await?;
        self.ui.view().footer.fill(&fill);
        if self.session.host().settings.terminal.warm_up { self.session.warm().await } else { Ok(()) }
    }

    /// Finds out whether the files are still those that the footer speaks of.
    pub async fn look_at_files(self: Rc<Self>) -> Result<(), Error> {
        let basis = self.ui.quietly().footer.basis.0;
        let (files, changed_at) = self.session.census().await?;
        let footer = &mut self.ui.view().footer;
        // Another check may have ended meanwhile.
        if footer.basis.0 == basis {
            footer.compare(files, changed_at);
        }
        Ok(())
    }

    /// Shows the session that the person has just moved to.
    pub fn show_session(&self, heading: &str) -> Result<(), Error> {
        let (events, mut view) = (self.session.history()?, self.ui.view());
        let width = view.transcript.width;
        let heading = Line::of(DIM, "── ").and(PLAIN, heading).and(DIM, " ");
        let rest = "─".repeat(width.saturating_sub(wrap::width(&heading)).min(8));
        view.transcript.say([heading.and(DIM, rest)]);
        view.transcript.last_reply.clear();
        view.transcript.replay(&events);
        (view.footer.spent, view.footer.proof) = (Spent::default(), Default::default());
        events.iter().for_each(|(_, event)| view.footer.event(event));
        if let Some(id) = self.session.id() {
            view.footer.basis.0 = self.session.host().store.gist(&id)?.1.unwrap_or_default();
        }
        view.footer.mode = self.session.mode();
        self.is_cold.set(true);
        Ok(())
    }

    pub fn farewell(&self) {
        let unsent =
            [self.session.controls().take_prompts(), vec![self.ui.view().draft.whole()]].concat().join("\n");
        if !unsent.trim().is_empty() {
            self.ui.say(words::note(&format!(
                "this was not sent:\n{}",
                tiller_show::text::clip(unsent.trim(), 4000)
            )));
        }
        if let Some(id) = self.session.id() {
            self.ui.say([Line::of(DIM, format!("`tiller --resume {id}` goes on with this session"))]);
        }
    }
}
