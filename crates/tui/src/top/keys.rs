//! What each key does in `top`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::{Value, json};
use tiller_core::standing::State;
use tiller_ops::{Error, Tile};
use tiller_show::{DIM, Line};

use super::board::Board;
use crate::dialog::is_escape;
use crate::draft::Draft;

pub const KEYS: [(&str, &str); 14] = [
    ("↑ ↓ j k", "choose a session; g and G go to the first and the last"),
    ("tab", "show its log or its diff"),
    ("pgup pgdn", "scroll that"),
    ("enter", "attach to it; leaving comes back here"),
    ("c", "create a session in this folder"),
    ("s", "send it a prompt"),
    ("y a n", "allow what it waits for once or always, or refuse"),
    ("m", "refuse and say what to do instead, or answer its question"),
    ("1 to 9", "choose an answer to its question"),
    ("p", "pause it, or resume it"),
    ("x", "stop it"),
    ("l", "land it"),
    ("/", "filter the list"),
    ("q", "leave; the sessions go on"),
];

pub enum Wish {
    Call(&'static str, Value),
    Attach(String),
    Leave,
}

/// What the bottom row asks for.
pub struct Input {
    pub label: String,
    pub draft: Draft,
    pub purpose: Purpose,
}

pub enum Purpose {
    Filter,
    /// The text becomes the argument with this name.
    Text(&'static str, Value, &'static str),
    Confirm(&'static str, Value),
}

impl Board {
    pub fn press(&mut self, key: KeyEvent) -> Option<Wish> {
        self.message = None;
        let wish = match self.input.take() {
            Some(input) => self.fill(input, key),
            None if std::mem::take(&mut self.shows_help) && key.code != KeyCode::Char('q') => None,
            None => self.command(key),
        };
        if let Some(Wish::Call(operation, _)) = &wish {
            self.message = Some(Line::of(DIM, format!("{operation}…")));
        }
        wish
    }

    /// A paste is never taken for keys.
    pub fn paste(&mut self, text: &str) {
        self.input.iter_mut().for_each(|input| input.draft.paste(text));
    }

    fn fill(&mut self, mut input: Input, key: KeyEvent) -> Option<Wish> {
        let is_enter = (key.code, key.modifiers) == (KeyCode::Enter, KeyModifiers::NONE);
        match input.purpose {
            Purpose::Confirm(operation, arguments) => {
                return (key.code == KeyCode::Char('y')).then_some(Wish::Call(operation, arguments));
            }
            Purpose::Text(operation, mut arguments, name)
                if is_enter && !input.draft.text().trim().is_empty() =>
            {
                arguments[name] = input.draft.whole().into();
                self.unsent = Some((operation, input.draft.whole()));
                return Some(Wish::Call(operation, arguments));
            }
            _ if is_escape(key) => input.draft.clear(),
            _ if !is_enter => input.draft.press(key),
            _ => {}
        }
        if let Purpose::Filter = input.purpose {
            self.filter = input.draft.text().into();
            self.step(0);
        }
        self.input = (!is_enter && !is_escape(key)).then_some(input);
        None
    }

    fn open(&mut self, label: String, purpose: Purpose) -> Option<Wish> {
        let mut draft = Draft::default();
        match (&purpose, self.unsent.take()) {
            (Purpose::Filter, _) => draft.set(&self.filter),
            (Purpose::Text(operation, ..), Some((refused, text))) if *operation == refused => {
                draft.set(&text)
            }
            _ => {}
        }
        self.input = Some(Input { label, draft, purpose });
        None
    }

    fn command(&mut self, key: KeyEvent) -> Option<Wish> {
        // A log is read from its end, and anything else from its start.
        let (page, is_from_end) = (self.pane_height as isize - 1, !self.shows_diff && self.offered.is_none());
        let down = if is_from_end { -page } else { page };
        match key.code {
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => return Some(Wish::Leave),
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            KeyCode::Char('q') => return Some(Wish::Leave),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            KeyCode::PageUp => self.scroll = self.scroll.saturating_add_signed(-down),
            KeyCode::PageDown => self.scroll = self.scroll.saturating_add_signed(down),
            KeyCode::Tab => (self.shows_diff, self.scroll) = (!self.shows_diff, 0),
            KeyCode::Esc => self.filter.clear(),
            KeyCode::Char('?') => self.shows_help = true,
            KeyCode::Char('/') => return self.open("Filter".into(), Purpose::Filter),
            KeyCode::Char('c') => {
                return self.open(
                    "New session's task".into(),
                    Purpose::Text("session create", json!({}), "message"),
                );
            }
            code => return self.act(&self.chosen()?.clone(), code),
        }
        None
    }

    fn act(&mut self, tile: &Tile, code: KeyCode) -> Option<Wish> {
        let (name, session) = (tile.handle(), json!({"session": tile.session}));
        let is_offered = |id: &String| Some(id) == self.offered.as_ref();
        let approval = tile.approval.as_ref().filter(|it| is_offered(&it.id)).map(|it| &it.id);
        let question = tile.question.as_ref().filter(|it| is_offered(&it.id));
        let call = |operation, arguments| Some(Wish::Call(operation, arguments));
        match (code, approval, question) {
            (KeyCode::Enter | KeyCode::Char('s' | 'p' | 'x' | 'l'), ..) if !tile.in_node => {
                let error = Error::usage(format!("the node does not run {name}, so it can only be watched"));
                self.complain(error.hint("`tiller session adopt` hands a session over"));
                None
            }
            (KeyCode::Enter, ..) => Some(Wish::Attach(tile.session.to_string())),
            (KeyCode::Char('s'), ..) => {
                self.open(format!("Send to {name}"), Purpose::Text("session send", session, "text"))
            }
            (KeyCode::Char('p'), ..) => match tile.state {
                State::Created | State::Pausing | State::Paused | State::Stopped => {
                    call("session resume", session)
                }
                _ => call("session pause", session),
            },
            (KeyCode::Char('x'), ..) => {
                self.open(format!("Stop {name}?"), Purpose::Confirm("session stop", session))
            }
            (KeyCode::Char('l'), ..) => {
                self.open(format!("Land {name}?"), Purpose::Confirm("session land", session))
            }
            (KeyCode::Char('y'), Some(id), _) => call("approval allow", json!({"approval": id})),
            (KeyCode::Char('a'), Some(id), _) => {
                call("approval allow", json!({"approval": id, "always": true}))
            }
            (KeyCode::Char('n'), Some(id), _) => call("approval deny", json!({"approval": id})),
            (KeyCode::Char('m'), Some(id), _) => self.open(
                "Do this instead".into(),
                Purpose::Text("approval deny", json!({"approval": id}), "message"),
            ),
            (KeyCode::Char('m'), _, Some(asked)) => self.open(
                "Answer".into(),
                Purpose::Text("question answer", json!({"question": asked.id}), "text"),
            ),
            (KeyCode::Char(digit @ '1'..='9'), _, Some(asked)) => {
                let answer = asked.choices.get(digit as usize - '1' as usize)?;
                call("question answer", json!({"question": asked.id, "text": answer}))
            }
            _ => None,
        }
    }
}
