//! Taking the terminal over, and giving it back: at the end, in a panic, to an editor, or to the shell.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use crossterm::event::{Event, EventStream};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode, is_raw_mode_enabled};
use futures_util::StreamExt;
use rustix::process::{Signal, kill_current_process_group};

use crate::screen::write;

/// Pastes come bracketed, focus is reported, and where the terminal can, Shift+Enter differs from Enter.
const TAKE: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
const GIVE_BACK: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h";

const SECOND_SCREEN: [&str; 2] = ["\x1b[?1049h", "\x1b[?1049l"];

/// A panic must know it too.
static IS_ON_SECOND_SCREEN: AtomicBool = AtomicBool::new(false);

/// Dropping it leaves the terminal as it was found.
pub struct Terminal(EventStream);

impl Terminal {
    pub fn take() -> io::Result<Self> {
        enable_raw_mode()?;
        let terminal = Self(EventStream::new());
        write(TAKE).map(|()| terminal)
    }

    /// Takes the whole screen, and leaves nothing in the scrollback.
    pub fn take_whole() -> io::Result<Self> {
        IS_ON_SECOND_SCREEN.store(true, Ordering::Relaxed);
        write(SECOND_SCREEN[0]).and_then(|()| Self::take())
    }

    /// An error means that the terminal has gone.
    pub async fn next(&mut self) -> io::Result<Event> {
        self.0.next().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if is_raw_mode_enabled().unwrap_or(true) {
        // These fail only for a terminal that has gone.
        let _ = (write(GIVE_BACK), disable_raw_mode());
        let _ = IS_ON_SECOND_SCREEN.swap(false, Ordering::Relaxed).then(|| write(SECOND_SCREEN[1]));
    }
}

/// A release build aborts at a panic, and so drops nothing.
pub fn give_back_at_a_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        give_back();
        report(panic);
    }));
}

/// Stops as Ctrl+Z would, and returns at `fg`.
pub fn suspend() -> io::Result<()> {
    Ok(kill_current_process_group(Signal::TSTP)?)
}

/// Lets the person change `text` in their own editor.
pub async fn edit(text: String) -> io::Result<String> {
    let named = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or("vi".into());
    let file = tempfile::Builder::new().prefix("prompt-").suffix(".md").tempfile()?;
    std::fs::write(&file, text)?;
    let mut command = tokio::process::Command::new("sh");
    // The variable may hold arguments, as in `code --wait`.
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).kill_on_drop(true);
    match command.status().await? {
        status if status.success() => Ok(String::from_utf8_lossy(&std::fs::read(&file)?).into()),
        status => Err(io::Error::other(format!("`{editor}` ended with {status}"))),
    }
}

/// Asks the terminal to put `text` on the clipboard, which works over SSH too.
pub fn copy(text: &str) -> io::Result<()> {
    write(&format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text)))
}
