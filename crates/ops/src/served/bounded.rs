//! A result that fits a model's context, and is still JSON.

use serde_json::Value;
use tiller_workspace::text::clipped;

use crate::Error;

/// About 10,000 tokens, above which Claude Code warns and Codex cuts.
const MAX_BYTES: usize = 32 << 10;
/// The longest text and the longest list that are left, at each attempt to make a result fit.
const CUTS: [(usize, usize); 8] =
    [(8000, 1000), (2000, 1000), (500, 1000), (500, 200), (500, 50), (200, 20), (100, 5), (100, 0)];
const MAX_ERROR_BYTES: usize = 2000;

pub fn text(result: Value) -> String {
    let whole = result.to_string();
    if whole.len() <= MAX_BYTES {
        return whole;
    }
    let attempt = |(text, list)| {
        let mut has_dropped = false;
        let mut short = cut(&result, text, list, &mut has_dropped);
        if let Some(fields) = short.as_object_mut() {
            fields.insert("truncated".into(), true.into());
            if has_dropped {
                // It would skip what was dropped.
                fields.shift_remove("next");
                fields.insert(
                    "hint".into(),
                    "lists were cut to fit; ask for less, with a smaller limit".into(),
                );
            }
        }
        short.to_string()
    };
    let fitting = CUTS.into_iter().map(attempt).find(|text| text.len() <= MAX_BYTES);
    fitting.unwrap_or_else(|| r#"{"truncated":true,"hint":"the result is too large; ask for less"}"#.into())
}

fn cut(value: &Value, text: usize, list: usize, has_dropped: &mut bool) -> Value {
    match value {
        Value::String(whole) => clipped(whole, text).into(),
        Value::Array(items) => {
            *has_dropped |= items.len() > list;
            items.iter().take(list).map(|item| cut(item, text, list, has_dropped)).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), cut(field, text, list, has_dropped))).collect()
        }
        other => other.clone(),
    }
}

/// An error may quote an argument of any length.
pub fn error(Error { code, message, hint, .. }: &Error) -> String {
    let code = if *code == tiller_core::fault::Code::RoleDenied { "role_denied: " } else { "" };
    let hint = hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("{code}{}{hint}", clipped(message, MAX_ERROR_BYTES))
}
