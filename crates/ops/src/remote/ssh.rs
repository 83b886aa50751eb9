//! One run of the system's `ssh`, under the user's own configuration.

use std::fs::File;
use std::io::{Read, Seek};

use tempfile::NamedTempFile;
use tiller_core::fault::Code;
use tiller_observe::gist;
use tokio::process::Command;

use crate::Error;

/// Its own exit code, for when it has none of the command's to give.
const FAILURE: i32 = 255;
/// What it says only before any command has been sent.
const UNREACHED: [&str; 7] = [
    "connect to host",
    "Could not resolve hostname",
    "kex_exchange_identification",
    "during banner exchange",
    "Host key verification failed",
    "Permission denied (",
    "Too many authentication failures",
];

pub struct Ssh {
    pub command: Command,
    destination: String,
    /// What it says itself, apart from the command's stderr.
    log: NamedTempFile,
    has_terminal: bool,
}

/// Each text is what `ssh` said, in brackets, if anything.
pub enum Link {
    Ended(u8),
    Unreached(String),
    /// The command may have run.
    Dropped(String),
}

impl Ssh {
    /// Unless it `may_ask`, it fails where it would need a password or the person's word on a host key.
    pub fn to(destination: &str, may_ask: bool) -> Result<Self, Error> {
        let log = NamedTempFile::new().map_err(Error::failed)?;
        let mut command = Command::new("ssh");
        command.kill_on_drop(true).args(["-e", "none", "-E"]).arg(log.path());
        // A host's entry may be written for logging in, with a command and forwarded ports of its own.
        let options = ["LogLevel=ERROR", "ConnectTimeout=15", "ServerAliveInterval=15", "RemoteCommand=none"];
        for option in options.into_iter().chain((!may_ask).then_some("BatchMode=yes")) {
            command.args(["-o", option]);
        }
        Ok(Self { command, destination: destination.into(), log, has_terminal: false })
    }

    /// Uses the link behind this socket, or makes one that outlasts the command by a few seconds.
    pub fn share(&mut self, socket: &std::path::Path) {
        self.command.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=5", "-S"]).arg(socket);
    }

    pub fn with_terminal(&mut self) {
        self.has_terminal = true;
    }

    /// Has the login shell there run `line`.
    pub async fn run(mut self, line: &str) -> Result<Link, Error> {
        self.command.args([if self.has_terminal { "-t" } else { "-T" }, "--", &self.destination, line]);
        let status = self.command.status().await.map_err(|error| {
            Error::new(Code::Unavailable, format!("cannot run ssh: {error}")).hint("install OpenSSH's client")
        })?;
        // Ctrl-C ends it too, and the caller is to hear of that first.
        tokio::task::yield_now().await;
        let said = last_words(self.log.as_file_mut());
        let is_unreached = UNREACHED.iter().any(|words| said.contains(words));
        let said = if said.is_empty() { said } else { format!(" ({said})") };
        Ok(match status.code().filter(|code| *code != FAILURE) {
            Some(code) => Link::Ended(code as u8),
            None if is_unreached => Link::Unreached(said),
            None => Link::Dropped(said),
        })
    }
}

impl Link {
    /// For when it does not matter whether the command ran.
    pub fn unavailable(self, place: &str) -> Error {
        let (message, hint) = match self {
            Self::Unreached(said) => {
                (format!("cannot reach {place}{said}"), "make sure that `ssh` itself gets there")
            }
            Self::Dropped(said) => (format!("the link to {place} dropped{said}"), "try again"),
            Self::Ended(code) => (format!("a command on {place} exited {code}"), "try again"),
        };
        Error::new(Code::Unavailable, message).hint(hint)
    }
}

/// The last lines that were written to a file, as one.
pub fn last_words(file: &mut File) -> String {
    let mut bytes = Vec::new();
    // They only explain a failure, which is reported without them too.
    let _ = file.rewind().and_then(|()| file.take(1 << 20).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    gist(&lines[lines.len().saturating_sub(3)..].join(" "), 600)
}
