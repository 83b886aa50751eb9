//! What one Tiller asks of another, and the other's side of it. It travels as one word of Base64, which every
//! login shell leaves alone.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tiller_core::environment;

use super::whereabouts::Whereabouts;
use crate::api::Request;
use crate::fleet::moving::Step;
use crate::{Context, Entry, Error, Places};

const FLAG: &str = "--errand";
/// The start of the line that holds the answer to an inquiry.
pub(super) const ANSWER: &str = "tiller-answer ";
/// Linux takes 128 KiB in one argument.
const MAX_BYTES: usize = 90 << 10;

#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub(super) whereabouts: Option<Whereabouts>,
    /// With none, the words are a command line.
    pub inquiry: Option<Inquiry>,
    #[serde(skip)]
    pub words: Vec<OsString>,
}

/// What is answered to the Tiller that asks, and not shown.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inquiry {
    Call(Request),
    Move(Step),
}

impl Errand {
    /// The command for a login shell.
    pub(super) fn line(&self, program: &str, no_input: bool) -> Result<String, Error> {
        let head = serde_json::to_vec(self).map_err(Error::failed)?;
        let parts: Vec<_> =
            [&head[..]].into_iter().chain(self.words.iter().map(|word| word.as_bytes())).collect();
        let bytes = parts.join(&0);
        if bytes.len() > MAX_BYTES {
            return Err(
                Error::usage("the command is too long to send").hint("pipe its text in, and give `-` for it")
            );
        }
        let plain = environment::get("NO_COLOR").map_or("", |_| "NO_COLOR=1 ");
        let silent = if no_input { "TILLER_NO_INPUT=1 " } else { "" };
        let program = shlex::try_quote(program).map_err(Error::usage)?;
        Ok(format!("exec env {plain}{silent}{program} {FLAG} {}", BASE64_STANDARD.encode(bytes)))
    }

    /// The errand that these arguments hold, if they are one. This process then moves to the folder that it is
    /// meant for, and is interrupted if the link drops.
    pub fn received(arguments: &[OsString]) -> Option<Result<Self, Error>> {
        let [_, flag, word] = arguments else { return None };
        (flag == FLAG && !crate::is_in_session()).then(|| {
            let unknown = |why: &dyn ToString| {
                Error::usage(format!("this Tiller does not know that errand: {}", why.to_string()))
                    .hint("`tiller node install` puts the same version on both machines")
            };
            let bytes = BASE64_STANDARD.decode(word.as_bytes()).map_err(|error| unknown(&error))?;
            let mut parts = bytes.split(|byte| *byte == 0);
            let head: Self =
                serde_json::from_slice(parts.next().unwrap_or_default()).map_err(|error| unknown(&error))?;
            let places = Places::find(None)?;
            let folder = head.whereabouts.as_ref().map(|it| it.folder(&places)).transpose()?.flatten();
            folder
                .or(std::env::home_dir())
                .map_or(Ok(()), std::env::set_current_dir)
                .map_err(Error::failed)?;
            std::thread::spawn(hang_up_with_the_link);
            Ok(Self { words: parts.map(|part| OsString::from_vec(part.into())).collect(), ..head })
        })
    }
}

/// With no terminal, sshd sends no signal when its client is gone. It does close the command's pipes.
fn hang_up_with_the_link() {
    let stderr = io::stderr();
    while poll(&mut [PollFd::new(&stderr, PollFlags::empty())], None) == Err(rustix::io::Errno::INTR) {}
    // A process can always signal itself.
    let _ = kill_process(getpid(), Signal::HUP);
}

impl Inquiry {
    pub(super) fn acts(&self) -> bool {
        match self {
            Self::Call(request) => Entry::named(&request.operation).is_ok_and(|entry| entry.about.mutates),
            Self::Move(step) => step.acts(),
        }
    }

    pub(super) async fn answer(
        self,
        context: &Context,
        input: Option<File>,
        output: &mut File,
    ) -> Result<Value, Error> {
        // It is a command of its own, whatever command it is a part of.
        let context = Context::new(context.places.clone(), context.front.clone());
        match self {
            Self::Call(request) => Ok(json!(request.run(context).await?)),
            Self::Move(step) => step.take(&context, input, output).await,
        }
    }

    /// Answers on stdout: one line, and then the file that goes with it.
    pub async fn serve(self, context: &Context) -> Result<(), Error> {
        let input = io::stdin().as_fd().try_clone_to_owned().map_err(Error::failed)?;
        let mut output = super::scratch(context)?;
        let answer = self.answer(context, Some(input.into()), &mut output).await;
        let mut send = || {
            let mut stdout = io::stdout().lock();
            writeln!(stdout, "\n{ANSWER}{}", json!(answer))?;
            output.rewind()?;
            io::copy(&mut output, &mut stdout).and_then(|_| stdout.flush())
        };
        send().map_err(Error::failed)
    }
}
