//! Something to tell the user, and the messages that it becomes: masked, never markup, and within the limits.

use serde_json::{Value, json};
use tiller_guard::secret::Secrets;
use tiller_ops::Error;
use tiller_show::text::literal;

use crate::kept::{Outgoing, Topic};

/// The Bot API counts 4,096 characters. Units of UTF-16 are never fewer.
const MAX_UNITS: usize = 4096;
const MAX_MESSAGES: usize = 4;
const CUT: &str = "There is more than a few messages can hold. `tiller dashboard` shows all of it.";

#[derive(Default)]
pub struct Letter {
    pub text: String,
    /// Shown after the text, in a fixed font.
    pub code: String,
    pub buttons: Vec<Button>,
    pub topic: Option<Topic>,
}

pub struct Button {
    pub label: String,
    pub data: String,
    /// It agrees to what the letter shows, so it is left out if the letter is cut short.
    pub consents: bool,
}

impl From<Error> for Letter {
    fn from(Error { message, hint, .. }: Error) -> Self {
        Self::of(format!(
            "error: {message}{}",
            hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default()
        ))
    }
}

impl Letter {
    pub fn of(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn about(self, session: impl ToString) -> Self {
        Self { topic: Some(Topic::of(session)), ..self }
    }

    pub fn showing(self, code: impl ToString) -> Self {
        Self { code: code.to_string(), ..self }
    }

    pub fn messages(self, secrets: &Secrets) -> Vec<Outgoing> {
        let safe = |text: &str| literal(&secrets.mask(text.trim_end()));
        let (text, code) = (safe(&self.text), safe(&self.code));
        let (whole, code_from) = (format!("{text}\n\n{code}"), text.len() + 2);
        let mut parts: Vec<_> = split(whole.trim_end())
            .filter(|(_, part)| !part.trim().is_empty())
            .take(MAX_MESSAGES + 1)
            .map(|(start, part)| message(part, code_from.saturating_sub(start)))
            .collect();
        let is_cut = parts.len() > MAX_MESSAGES;
        if is_cut {
            parts[MAX_MESSAGES] = message(CUT, usize::MAX);
        }
        let buttons = self.buttons.iter().filter(|button| !(is_cut && button.consents));
        let rows: Vec<_> =
            buttons.map(|it| json!([{"text": safe(&it.label), "callback_data": it.data}])).collect();
        if let Some(last) = parts.last_mut().filter(|_| !rows.is_empty()) {
            last["reply_markup"] = json!({"inline_keyboard": rows});
        }
        let outgoing =
            |parameters| Outgoing { method: "sendMessage".into(), parameters, topic: self.topic.clone() };
        parts.into_iter().map(outgoing).collect()
    }
}

/// Each part with its place in the text. Parts end with a line where one ends in their second half.
fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (rest, mut units) = (Some(&text[start..]).filter(|rest| !rest.is_empty())?, 0);
        let over = rest.char_indices().find(|(_, letter)| {
            units += letter.len_utf16();
            units > MAX_UNITS
        });
        let end = over.map_or(rest.len(), |(over, _)| {
            rest[..over].rfind('\n').filter(|line| *line > over / 2).map_or(over, |line| line + 1)
        });
        start += end;
        Some((start - end, &rest[..end]))
    })
}

/// With no `parse_mode`, nothing in the text is markup. A preview would have Telegram fetch any link in it.
fn message(text: &str, code_from: usize) -> Value {
    let (plain, code) = text.split_at(code_from.min(text.len()));
    let [offset, length] = [plain, code].map(|part| part.encode_utf16().count());
    let entities = (length > 0).then(|| json!({"type": "pre", "offset": offset, "length": length}));
    json!({"text": text, "entities": entities.as_slice(), "link_preview_options": {"is_disabled": true}})
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parts_fit_and_lose_nothing(pieces in prop::collection::vec(("[aé👍\n]", 1..3000usize), 0..8)) {
            let text: String = pieces.iter().map(|(piece, times)| piece.repeat(*times)).collect();

            let parts: Vec<_> = split(&text).map(|(_, part)| part).collect();

            prop_assert!(parts.iter().all(|part| part.encode_utf16().count() <= MAX_UNITS));
            prop_assert_eq!(parts.concat(), text);
        }
    }
}
