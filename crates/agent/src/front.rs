//! The agent's whole contact with a front end: updates go out, answers and an interrupt come in.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use tiller_core::event::{Event, Subject};
use tiller_core::message::ToolCall;
use tokio::sync::watch;

use crate::undo::Conflict;
use crate::{AgentError, Petition};

type Ask = dyn Fn(Question) -> LocalBoxFuture<'static, Answer>;

#[derive(Clone)]
pub struct Front {
    pub show: Rc<dyn Fn(Update<'_>)>,
    /// `None` where no person is there to answer.
    pub ask: Option<Rc<Ask>>,
    /// Turns true when the work is to stop. A front end that goes on afterwards turns it back.
    pub stop: watch::Receiver<bool>,
}

#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// Something was recorded.
    Event(&'a Event),
    /// A request has gone out, and the model is reading it.
    Asking {
        model: &'a str,
        window: Option<u64>,
    },
    /// More of the model's reply.
    Text(&'a str),
    Reasoning(&'a str),
    /// The model is writing a call.
    Composing,
    /// The conversation is being summarised.
    Compacting,
    /// A call is about to run.
    Calling(&'a ToolCall),
    Checking {
        subject: Subject,
        command: &'a str,
    },
    /// More of the running command's or check's output.
    Output(&'a str),
    /// What a call changed, as a unified diff.
    Patch(&'a str),
    /// How many bytes of a download have come.
    Download {
        done: u64,
        total: u64,
    },
    /// Work of several turns has come to its next part, such as a review.
    Phase(&'a str),
    /// Something that the person should know and the model need not.
    Notice(&'a str),
}

#[derive(Debug, Clone)]
pub enum Question {
    Approve(Petition),
    /// May this plan be carried out? A refusal with a message is a correction.
    Plan(String),
    /// May the edits to these tests count as honest?
    AcceptTestChanges(String),
    /// May an undo or a redo write over this path?
    Overwrite(Conflict),
    /// May these settings of the project's count?
    Trust(String),
    /// May this server and this model be installed?
    SetUp(String),
    /// May this note be kept in memory?
    KeepNote(String),
    /// May what this preview shows be done?
    Confirm(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Yes,
    /// Yes, and do not ask again in this project.
    Always,
    /// With a message for the model, which may be empty.
    No(String),
}

impl Front {
    pub fn show(&self, update: Update<'_>) {
        (self.show)(update);
    }

    /// `None` where nobody can be asked.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        Some(self.ask.as_ref()?(question).await)
    }

    /// Runs `work` to its end, or drops it at an interrupt.
    pub async fn unless_stopped<T, E: From<AgentError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut stop = self.stop.clone();
        tokio::select! {
            biased;
            Ok(_) = stop.wait_for(|stop| *stop) => Err(AgentError::Interrupted.into()),
            done = work => done,
        }
    }
}
