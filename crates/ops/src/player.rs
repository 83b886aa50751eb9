//! Who plays a role, or makes an attempt: `MODEL`, `EXECUTOR`, `MODEL@EXECUTOR` or `MODEL@CONNECTION`.

use std::fmt;
use std::str::FromStr;

use crate::Error;

const EXECUTORS: [&str; 3] = ["tiller", "claude-code", "codex"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Player {
    pub model: Option<String>,
    /// `None` stays where the command itself works.
    pub seat: Option<Seat>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Seat {
    Executor(String),
    Connection(String),
}

impl Player {
    /// The one that a flag names, or else a setting.
    pub fn of(flag: Option<Self>, key: &str, setting: Option<&str>) -> Result<Option<Self>, Error> {
        let set = || setting.map(str::parse).transpose().map_err(|why| Error::usage(format!("{key}: {why}")));
        flag.map_or_else(set, |given| Ok(Some(given)))
    }
}

impl FromStr for Player {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_executor = |name: &str| EXECUTORS.contains(&name) || name.starts_with("acp:");
        let (model, seat) = match text.trim().rsplit_once('@') {
            Some((model, seat)) => (model, Some(seat)),
            None if is_executor(text.trim()) => ("", Some(text.trim())),
            None => (text.trim(), None),
        };
        if seat.unwrap_or(model).is_empty() {
            return Err(format!("`{text}` is not MODEL, EXECUTOR, MODEL@EXECUTOR or MODEL@CONNECTION"));
        }
        let seat =
            seat.map(|name| if is_executor(name) { Seat::Executor } else { Seat::Connection }(name.into()));
        Ok(Self { model: (!model.is_empty()).then(|| model.into()), seat })
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.model.as_deref(), &self.seat) {
            (None, Some(Seat::Executor(name))) => f.write_str(name),
            (model, Some(Seat::Executor(name) | Seat::Connection(name))) => {
                write!(f, "{}@{name}", model.unwrap_or_default())
            }
            (model, None) => f.write_str(model.unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_written_back() {
        let [executor, connection] =
            [Seat::Executor, Seat::Connection].map(|seat| move |it: &str| Some(seat(it.into())));
        for (text, model, seat) in [
            ("openai/gpt-oss:20b", Some("openai/gpt-oss:20b"), None),
            ("acp:goose", None, executor("acp:goose")),
            ("opus@claude-code", Some("opus"), executor("claude-code")),
            ("qwen@q4_k_m@tiller", Some("qwen@q4_k_m"), executor("tiller")),
            ("@lab", None, connection("lab")),
        ] {
            let player: Player = text.parse().unwrap();
            assert_eq!((player.model.as_deref(), &player.seat, &*player.to_string()), (model, &seat, text));
        }
        assert!(["", " ", "qwen@"].iter().all(|text| text.parse::<Player>().is_err()));
    }
}
