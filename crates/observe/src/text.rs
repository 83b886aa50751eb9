//! Recorded text, made to fit one line.

/// The start of `text`, on one line of at most `most` characters.
pub fn gist(text: &str, most: usize) -> String {
    let mut letters = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = letters.by_ref().take(most).collect();
    if letters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// As much of the text's start as fits in `bytes`.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
