//! The terminal UI, with the test as the person at the keyboard.

mod commands;
mod input;
mod turns;

use tiller_testkit::*;

const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const LEFT: &str = "\x1b[D";
/// What an empty draft says while nothing runs.
const IDLE: &str = "› Say what to do";

fn open(project: &Project, model: &Model, arguments: &[&str]) -> Terminal {
    let mut terminal = Terminal::start(project.launcher(model, arguments));
    terminal.shows("approval ");
    terminal
}

pub trait Person {
    /// Waits until `text` has been shown and nothing runs any more.
    fn rests_at(&mut self, text: &str) -> &mut Self;
    fn enters(&mut self, line: &str) -> &mut Self;
}

impl Person for Terminal {
    #[track_caller]
    fn rests_at(&mut self, text: &str) -> &mut Self {
        self.until(text, |this| this.text().rsplit_once(text).is_some_and(|(_, after)| after.contains(IDLE)))
    }

    fn enters(&mut self, line: &str) -> &mut Self {
        self.types(line).types("\r")
    }
}

/// Each request is the one before, and more.
#[track_caller]
fn assert_only_grew(model: &Model) {
    for pair in model.requests().windows(2) {
        let [before, after] = [0, 1].map(|at| pair[at]["messages"].as_array().unwrap());
        assert!(after.starts_with(before) && pair[0]["tools"] == pair[1]["tools"], "{pair:#?}");
    }
}
