//! Telling the user when a turn ends, and when a session waits for them.

use std::convert::Infallible;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::outcome::TurnResult;
use tiller_core::units::{count, some_of};
use tiller_ops::{Error, Tile};
use tiller_show::text::clip;
use tiller_store::{Inquiry, Request};

use crate::bot::Bot;
use crate::kept::Topic;
use crate::letter::{Button, Letter};

const LOOK: Duration = Duration::from_secs(1);
/// More turns than this that end together share one letter, and more waiting sessions take their turn.
const MAX_LETTERS: usize = 5;
const MAX_ANSWER_BYTES: usize = 3000;

#[derive(Deserialize)]
struct Turns {
    items: Vec<Turn>,
    next: i64,
}

#[derive(Deserialize)]
struct Turn {
    session: String,
    name: Option<String>,
    turn: String,
    result: Option<TurnResult>,
    error: Option<Error>,
}

impl Bot {
    /// News waits while messages do, so a busy fleet fills no queue and holds up no answer for long.
    pub async fn watch(&self) -> Result<Infallible, Error> {
        let mut is_failing = false;
        loop {
            let is_due = self.keeper.kept().user.is_some() && self.keeper.kept().outbox.is_empty();
            if is_due {
                let looked = self.tell_ends().await.and(self.ask().await);
                if let (Err(error), false) = (&looked, is_failing) {
                    self.warn(error);
                }
                is_failing = looked.is_err();
            }
            tokio::time::sleep(LOOK).await;
        }
    }

    pub async fn tell_ends(&self) -> Result<(), Error> {
        let arguments = json!({"from": self.keeper.kept().sent, "turns": self.keeper.kept().open_turns});
        let Turns { items, next } = serde_json::from_value(self.call("session turns", arguments).await?.json)
            .map_err(Error::failed)?;
        let (open, mut ended): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|it| it.result.is_none() && it.error.is_none());
        // A prompt that was withdrawn is no news, and one that steered a turn ends with that turn.
        ended.retain(|turn| turn.error.as_ref().is_none_or(|error| error.code != Code::Interrupted));
        ended.sort_by(|a, b| a.session.cmp(&b.session));
        ended.dedup_by(|a, b| a.result.is_some() && a.result == b.result);
        let letters = match ended.len() > MAX_LETTERS {
            true => {
                let lines: String = ended.iter().map(|turn| format!("\n{}", turn.headline())).collect();
                vec![Letter::of(format!("{} ended:{lines}", count(ended.len(), "turn")))]
            }
            false => ended.iter().map(|turn| self.ending(turn)).collect(),
        };
        self.post(letters, |kept| {
            (kept.sent, kept.open_turns) = (Some(next), open.into_iter().map(|it| it.turn).collect());
        })
    }

    fn ending(&self, turn: &Turn) -> Letter {
        let details = match (&turn.result, &turn.error) {
            (Some(TurnResult { reason, answer, changed, .. }), _) => {
                let changed = (!changed.is_empty()).then(|| format!("\nchanged: {}", some_of(changed)));
                let answer = clip(&self.secrets.mask(answer), MAX_ANSWER_BYTES);
                format!("{reason}{}\n\n{answer}", changed.unwrap_or_default())
            }
            (_, error) => error.iter().map(|error| error.message.as_str()).collect(),
        };
        Letter::of(format!("{}\n{details}", turn.headline())).about(&turn.session)
    }

    async fn ask(&self) -> Result<(), Error> {
        let all = || json!({"limit": 1000});
        let requests: Vec<Request> = self.items("approval list", all()).await?;
        let questions: Vec<Inquiry> = self.items("question list", all()).await?;
        let open: Vec<_> =
            requests.iter().map(|it| &it.id).chain(questions.iter().map(|it| &it.id)).collect();
        let (old, mut new): (Vec<_>, Vec<_>) =
            open.into_iter().cloned().partition(|id| self.keeper.kept().asked.contains(id));
        new.truncate(MAX_LETTERS);
        let tiles = if new.is_empty() { Vec::new() } else { self.tiles().await? };
        let who = |id: &SessionId| {
            tiles.iter().find(|tile| tile.session == *id).map_or_else(|| id.to_string(), introduce)
        };
        let approvals =
            requests.iter().filter(|it| new.contains(&it.id)).map(|it| approval(it, &who(&it.session)));
        let inquiries =
            questions.iter().filter(|it| new.contains(&it.id)).map(|it| question(it, &who(&it.session)));
        self.post(approvals.chain(inquiries).collect(), |kept| kept.asked = [&old[..], &new].concat())
    }
}

impl Turn {
    fn headline(&self) -> String {
        let outcome = self.result.as_ref().map_or("error", |result| result.outcome.name());
        format!("{}: {outcome}", self.name.as_ref().unwrap_or(&self.session))
    }
}

fn introduce(tile: &Tile) -> String {
    format!("{} ({})", tile.handle(), clip(&tile.title, 60))
}

fn approval(Request { id, session, action, reason, patch, always, .. }: &Request, who: &str) -> Letter {
    let button = |label: String, verb, consents| Button { label, data: format!("{verb}:{id}"), consents };
    let mut buttons = vec![button("Allow".into(), "once", true)];
    buttons.extend(always.iter().map(|what| button(format!("Always allow {what}"), "always", true)));
    buttons.push(button("Refuse".into(), "refuse", false));
    Letter {
        text: format!(
            "{who} needs approval, because {reason}. A reply refuses, and tells it what to do instead."
        ),
        code: format!("{action}\n\n{}", patch.as_deref().unwrap_or_default()),
        buttons,
        topic: Some(Topic { approval: Some(id.clone()), ..Topic::of(session) }),
    }
}

fn question(Inquiry { id, session, text, choices, .. }: &Inquiry, who: &str) -> Letter {
    let button = |(place, choice): (usize, &String)| Button {
        label: choice.clone(),
        data: format!("choose:{id}:{place}"),
        consents: false,
    };
    let how = if choices.is_empty() { "\n\nReply to this message to answer." } else { "" };
    Letter {
        buttons: choices.iter().enumerate().map(button).collect(),
        topic: Some(Topic { question: Some(id.clone()), ..Topic::of(session) }),
        ..Letter::of(format!("{who} asks:\n{text}{how}"))
    }
}
