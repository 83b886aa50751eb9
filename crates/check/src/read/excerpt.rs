//! Picks the lines of a failed check that a small model needs: each failure with a little around it.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::{lines, starts_with_any};

const MAX_BYTES: usize = 3000;
const MAX_LINE_BYTES: usize = 300;
/// The most lines kept before a sign of failure.
const MAX_BEFORE: usize = 6;
/// One long diff must leave room for the next failure.
const MAX_DETAIL_LINES: usize = 16;
const GAP: &str = "[...]\n";

pub(super) fn of(output: &str) -> String {
    let mut excerpt = String::new();
    let mut passed_over: VecDeque<Cow<str>> = VecDeque::new();
    let (mut after, mut details) = (0, 0);
    for line in lines(output).filter(|line| !is_noise(line)) {
        details = if line.starts_with("E ") { details + 1 } else { 0 };
        let sign = reach(&line).filter(|_| details <= MAX_DETAIL_LINES);
        if sign.is_none() && after == 0 {
            passed_over.push_back(line);
            passed_over.drain(..passed_over.len().saturating_sub(MAX_BEFORE + 1));
            continue;
        }
        let (before, next) = sign.unwrap_or_default();
        after = next.max(after.max(1) - 1);
        let left_out = passed_over.len().saturating_sub(before);
        if left_out > 0 && !excerpt.is_empty() {
            excerpt.push_str(GAP);
        }
        for line in passed_over.drain(..).skip(left_out).chain([line]) {
            if excerpt.len() + clipped(&line).len() + 2 * GAP.len() >= MAX_BYTES {
                return excerpt.trim_end_matches(GAP).to_owned() + GAP;
            }
            excerpt.extend([clipped(&line), "\n"]);
        }
    }
    if excerpt.is_empty() { tail(output) } else { excerpt }
}

fn tail(output: &str) -> String {
    let mut bytes = 0;
    let last = lines(output).rev().map(|line| format!("{}\n", clipped(&line))).take_while(|line| {
        bytes += line.len();
        bytes <= MAX_BYTES
    });
    last.collect::<Vec<_>>().into_iter().rev().collect()
}

pub(super) fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// For a line that shows a failure, how many lines before and after it belong with it.
fn reach(line: &str) -> Option<(usize, usize)> {
    let text = line.trim_start();
    let first_word = text.split([' ', ':']).next().unwrap_or_default();
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    Some(match text {
        _ if line.starts_with("E ") => (4, 1),
        _ if line.starts_with("___") && line.ends_with("___") => (0, 0),
        // A Python doctest.
        _ if matches!(line, "Expected:" | "Expected nothing") => (2, 5),
        _ if starts_with_any(line, &["error: test ", "error: doctest ", "error: could not", "FAIL\t"]) => {
            (0, 0)
        }
        _ if starts_with_any(line, &["FAILED ", "FAIL: ", "ERROR: ", "ERROR ", "[ERROR] "]) => (0, 1),
        _ if starts_with_any(text, &["not ok ", "● ", "✘ ", "FAIL  "]) && text != "● Console" => {
            (0, 12)
        }
        _ if starts_with_any(text, &["error[", "error: ", "panic: "]) || has(&[" panicked at "]) => (0, 8),
        _ if first_word.ends_with("Error") || first_word.ends_with("Exception") => (MAX_BEFORE, 5),
        _ if text.starts_with("--- FAIL") => (4, 3),
        _ if line.contains(".go:") && !line.starts_with([' ', '\t']) => (1, 1),
        _ if has(&[": error", "<<< FAILURE!", "<<< ERROR!", "***Failed", "***Exception", "Assertion "]) => {
            (0, 4)
        }
        _ if text.ends_with(" FAILED") && text.contains(" > ") => (0, 3),
        _ if starts_with_any(text, &["✖ ", "(fail) ", "FAIL ", "* What went wrong"]) => (0, 2),
        _ => return None,
    })
}

/// Progress, passing tests, rules, and stack frames outside the project.
fn is_noise(line: &str) -> bool {
    let text = line.trim_start();
    let progress =
        ["Compiling ", "=== RUN", "--- PASS", "--- SKIP", "✔ ", "✓ ", "(pass) ", "PASS ", "duration_ms"];
    let backtrace =
        ["stack backtrace:", "note: run with `RUST_", "note: Some details are", "at /rustc/", "at org.junit"];
    let numbered_frame = text.split_once(": ").is_some_and(|(index, symbol)| {
        index.bytes().all(|byte| byte.is_ascii_digit()) && symbol.contains("::")
    });
    starts_with_any(text, &progress)
        || starts_with_any(text, &backtrace)
        || numbered_frame
        || text.ends_with(" ... ok")
        || text.contains("(node:")
        || (text.starts_with("at ") && (text.contains("node_modules/") || text.contains(" node:")))
        || text.chars().all(|c| "=-─⎯".contains(c))
}
