//! Reads the variables of a `.env` file. Loaders disagree on escapes and comments, so a value is given
//! in each form that a program might print, and a line that makes no sense is passed over.

pub(super) fn variables(content: &str, mut found: impl FnMut(&str, &str)) {
    let mut rest = content.trim_start_matches('\u{feff}');
    while !rest.is_empty() {
        let line = rest.split_inclusive(['\n', '\r']).next().unwrap_or(rest);
        let mut used = line.len();
        // A variable that is commented out often still holds a working key.
        let statement = line.trim_start_matches([' ', '\t', '#']);
        let statement = statement.strip_prefix("export ").unwrap_or(statement);
        if let Some((name, value)) = statement.split_once(['=', ':'])
            && name.trim().chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter))
        {
            let (name, value) = (name.trim(), value.trim_start_matches([' ', '\t']));
            let start = line.len() - value.len();
            match quoted(&rest[start..]) {
                Some(inner) => {
                    found(name, inner);
                    if inner.contains('\\') {
                        found(name, &inner.replace("\\n", "\n").replace("\\\"", "\"").replace("\\\\", "\\"));
                    }
                    used = used.max(start + inner.len() + 2);
                }
                None => {
                    let value =
                        value.split(" #").next().unwrap_or(value).split("\t#").next().unwrap_or(value);
                    let is_prose = line.trim_start().starts_with('#') && value.trim().contains(' ');
                    if !is_prose {
                        found(name, value.trim().trim_start_matches(['"', '\'']));
                    }
                }
            }
        }
        rest = &rest[used..];
    }
}

/// What stands between the quotes that `text` opens with, which may span lines.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|letter| "\"'`".contains(*letter))?;
    let mut escaped = false;
    let (length, _) = text[1..].char_indices().find(|&(_, letter)| {
        let closes = letter == quote && !escaped;
        escaped = quote == '"' && letter == '\\' && !escaped;
        closes
    })?;
    let after = text[length + 2..].trim_start_matches([' ', '\t']);
    // Otherwise the quote was left open, and this one opens a later value.
    (after.is_empty() || after.starts_with(['\r', '\n', '#', ';'])).then(|| &text[1..=length])
}
