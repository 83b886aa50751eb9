//! Asking the person at the terminal, with one key.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};

use rustix::fs::{FileType, fstat};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
use tiller_agent::{Answer, Question};
use tiller_show::question::{Asked, Choice};
use tiller_show::{Brush, DIM, Line, PLAIN, patch};

use crate::screen;

const TERMINAL: &str = "/dev/tty";

/// Whether a person can be asked. Stdin may hold a piped task, but `/dev/null` means that nobody is there.
pub fn has_terminal() -> bool {
    let is_device =
        || fstat(io::stdin()).is_ok_and(|about| FileType::from_raw_mode(about.st_mode).is_char_device());
    io::stderr().is_terminal() && (io::stdin().is_terminal() || !is_device()) && File::open(TERMINAL).is_ok()
}

pub async fn ask(question: Question, last_reply: String) -> Answer {
    let enter = matches!(question, Question::Confirm(_)).then_some('n');
    let asked = Asked::from(question);
    let plan = asked.unseen_plan(&last_reply).map(|plan| Line::each(PLAIN, plan));
    let Asked { patch, subject, question, choices, .. } = asked;
    let patch = patch::numbered(&patch.unwrap_or_default()).into_iter().map(|line| line.indented(2));
    let shown = patch.chain(plan.into_iter().flatten()).chain(subject).chain([question]);
    // A terminal that cannot be read has given no consent.
    match choose(shown, &choices, enter).await.map(|choice| choice.answer.clone()) {
        Ok(Some(answer)) => answer,
        Ok(None) => Answer::No(message().await.unwrap_or_default()),
        Err(_) => Answer::No(String::new()),
    }
}

async fn message() -> io::Result<String> {
    screen::err("> ");
    let read = || io::BufReader::new(File::open(TERMINAL)?).lines().next().unwrap_or(Ok(String::new()));
    Ok(tokio::task::spawn_blocking(read).await??.trim().into())
}

/// `enter` is the key that Enter stands for, if any.
async fn choose(
    question: impl Iterator<Item = Line>,
    choices: &[Choice],
    enter: Option<char>,
) -> io::Result<&Choice> {
    let brush = Brush::of(&io::stderr());
    let shown = |key: char| if Some(key) == enter { key.to_ascii_uppercase() } else { key };
    let keys: Vec<_> =
        choices.iter().map(|Choice { key, meaning, .. }| format!("[{}] {meaning}", shown(*key))).collect();
    let _mode = KeyMode::enter()?;
    screen::err(&format!("{}{} ", brush.lines(question), brush.line(&Line::of(DIM, keys.join("  ")))));
    loop {
        let key = tokio::task::spawn_blocking(read_key).await??;
        let key = enter.filter(|_| key == '\n').unwrap_or(key);
        if let Some(choice) = choices.iter().find(|choice| choice.key == key) {
            screen::err(&key.to_string());
            return Ok(choice);
        }
    }
}

fn read_key() -> io::Result<char> {
    let mut byte = [0];
    File::open(TERMINAL)?.read_exact(&mut byte)?;
    Ok(char::from(byte[0]).to_ascii_lowercase())
}

/// While it lives, keys arrive one by one. Ctrl-C still interrupts.
struct KeyMode {
    terminal: File,
    before: Termios,
}

impl KeyMode {
    fn enter() -> io::Result<Self> {
        let terminal = File::open(TERMINAL)?;
        let before = tcgetattr(&terminal)?;
        let mut keys = before.clone();
        keys.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        keys.special_codes[SpecialCodeIndex::VMIN] = 1;
        // What was typed before the question was shown is no answer to it.
        tcsetattr(&terminal, OptionalActions::Flush, &keys)?;
        Ok(Self { terminal, before })
    }
}

impl Drop for KeyMode {
    fn drop(&mut self) {
        // This fails only for a terminal that has gone.
        let _ = tcsetattr(&self.terminal, OptionalActions::Now, &self.before);
        screen::err("\n");
    }
}
