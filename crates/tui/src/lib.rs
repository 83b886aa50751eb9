//! The terminal UI. It shows an [`OpenSession`](tiller_ops::OpenSession), and passes on what is typed.
//!
//! `app` is the loop and `keys` its input. Updates and `commands` change the `view`, which `screen` paints.

mod activity;
mod app;
mod commands;
mod completion;
mod dialog;
mod draft;
mod footer;
mod fuzzy;
mod keys;
mod markdown;
mod menu;
mod place;
mod screen;
mod terminal;
mod top;
mod transcript;
mod view;
mod wrap;

use std::rc::Rc;

use clap::Args;
use futures_util::FutureExt;
use tiller_agent::turn::Order;
use tiller_core::fault::Code;
use tiller_core::settings::Layer;
use tiller_ops::{Context, Error, OpenSession, Places, Terms};
use tokio::sync::watch;

use crate::app::App;
use crate::commands::Desk;
pub use crate::top::top;
use crate::view::Ui;

#[derive(Args)]
pub struct Start {
    /// The first prompt, as one quoted argument
    prompt: Option<String>,
    /// Go on with this folder's latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    latest: bool,
    /// Go on with this session, or pick one
    #[arg(short, long, value_name = "SESSION", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

/// Open the terminal UI on a session; leaving it leaves the session running
#[derive(Args)]
pub struct Attach {
    /// The session's name, its id, or the start of that
    session: String,
}

impl Start {
    /// Whether it names neither a prompt nor a session.
    pub fn is_bare(&self) -> bool {
        self.prompt.is_none() && !self.latest && self.resume.is_none()
    }
}

/// Works in the terminal until the person leaves, and returns the exit code.
pub async fn run(places: Places, start: Start, signalled: watch::Receiver<bool>) -> Result<u8, Error> {
    let Start { prompt, latest, resume, terms } = start;
    let ui = Rc::new(Ui::default());
    let (session, order) = terms.open(&Context::new(places, ui.front()))?;
    let desk = Desk::new(ui, session, order);
    let mut app = App::new(desk.clone()).map_err(gone)?;
    let prompt = prompt.map(|prompt| prompt.trim().to_owned()).filter(|prompt| !prompt.is_empty());
    let earlier = match resume {
        Some(wanted) => Some(commands::resume(desk.clone(), wanted).boxed_local()),
        None => latest.then(|| commands::latest(desk.clone()).boxed_local()),
    };
    match (earlier, prompt) {
        (Some(work), prompt) => {
            desk.is_cold.set(true);
            app.start(work);
            prompt.into_iter().for_each(|prompt| desk.session.controls().steer(prompt));
        }
        (None, Some(prompt)) => app.send(prompt),
        (None, None) => app.start_beside(desk.warm().boxed_local()),
    }
    stay(app, signalled).await
}

/// The same in a session that may be at work in the node.
pub async fn attach(
    places: Places,
    Attach { session }: Attach,
    signalled: watch::Receiver<bool>,
) -> Result<u8, Error> {
    let ui = Rc::new(Ui::default());
    let open =
        OpenSession::open(&Context::new(places, ui.front()), ".".as_ref(), Some(&session), Layer::default())?;
    let desk = Desk::new(ui, open, Order::of(String::new()));
    let mut app = App::new(desk.clone()).map_err(gone)?;
    let join = async move {
        desk.show_session(&format!("session {session}"))?;
        // Its requests are the node's to make.
        desk.is_cold.set(false);
        desk.session.join().await
    };
    app.start(join.boxed_local());
    stay(app, signalled).await
}

async fn stay(app: App, signalled: watch::Receiver<bool>) -> Result<u8, Error> {
    Ok(if app.run(signalled).await.map_err(gone)? { Code::Interrupted.exit() } else { 0 })
}

fn gone(error: std::io::Error) -> Error {
    Error::failed(format!("cannot use the terminal: {error}"))
}
