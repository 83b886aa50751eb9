//! Edits: find the text that the model means, and change those bytes and no others.

pub mod diff;
mod gutter;
pub mod hunks;
mod indent;
mod locate;
mod nearest;
mod placeholder;
mod splice;

use bstr::ByteSlice;
use tiller_core::units::some_of;

use crate::text::Text;

/// Its message tells the model what to do next.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("it is a binary file")]
    Binary,
    #[error("`old` is empty; to add text, give the lines beside it as `old` and repeat them in `new`")]
    EmptyOld,
    #[error("the edit changes nothing; `new` must differ from the text that is there")]
    NoChange,
    #[error("`old` is not in the file. {}", match nearest {
        Some(text) => format!("The nearest real text is:\n{text}Copy `old` from it, without the line numbers."),
        None => "Read the file, and copy `old` from it.".into(),
    })]
    Missing { nearest: Option<String> },
    #[error("`old` matches {} places, at lines {}; add lines around it to make it unique, or pass all: true",
        lines.len(), some_of(lines))]
    Ambiguous { lines: Vec<usize> },
    #[error("`new` holds line numbers; send only the text of the lines")]
    Gutter,
    #[error("the file is not UTF-8, so new text must be ASCII, and each \u{FFFD} must stay as it is")]
    Encoding,
    #[error(
        "the line `{0}` stands in for code that would be lost; write the code in full, or use edit on a smaller part"
    )]
    Placeholder(String),
}

#[derive(Debug)]
pub struct Edited {
    pub bytes: Vec<u8>,
    pub places: usize,
    /// Whether `old` stood in the file just as given.
    pub exact: bool,
}

/// Replaces `old` with `new` in a file's bytes: in one place, or with `all` in every place.
pub fn edit(file: &[u8], old: &str, new: &str, all: bool) -> Result<Edited, EditError> {
    let text = Text::of(file).ok_or(EditError::Binary)?;
    let body = &text.body[..];
    let found = locate::find(body, old, new, all)?;
    placeholder::refuse(&found.old, &found.new)?;
    let splicer = splice::Splicer::new(body, &found.old, &found.new);
    let (mut result, mut done) = (Vec::with_capacity(body.len() + new.len()), 0);
    for place in &found.places {
        result.extend(&body[done..place.start]);
        result.extend(splicer.replacement(place.clone())?);
        done = place.end;
    }
    result.extend(&body[done..]);
    if result == body {
        return Err(EditError::NoChange);
    }
    Ok(Edited { bytes: text.with_body(result), places: found.places.len(), exact: found.exact })
}

/// The error for an `old` that is not in this text.
pub fn missing(body: &[u8], old: &str) -> EditError {
    EditError::Missing { nearest: nearest::text(body, old) }
}

/// The bytes that replace a whole file with `content`, in its encoding and with its line endings.
pub fn rewrite(file: &[u8], content: &str) -> Result<Vec<u8>, EditError> {
    let text = Text::of(file).ok_or(EditError::Binary)?;
    let old = text.body.to_str_lossy().replace("\r\n", "\n");
    placeholder::refuse(&old, content)?;
    let splicer = splice::Splicer::new(&text.body, &old, content.trim_start_matches('\u{FEFF}'));
    Ok(text.with_body(splicer.replacement(0..text.body.len())?))
}

/// Where the line that holds `offset` starts.
fn line_start(body: &[u8], offset: usize) -> usize {
    body[..offset].rfind_byte(b'\n').map_or(0, |at| at + 1)
}

#[cfg(test)]
mod tests;
