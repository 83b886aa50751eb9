//! A question in words, with the keys that answer it.

use tiller_agent::{Answer, Petition, Question};

use crate::{BOLD, Line, PLAIN};

pub struct Asked {
    /// The diff that a yes would make.
    pub patch: Option<String>,
    /// The plan that a yes would approve, in Markdown.
    pub plan: Option<String>,
    /// What else must be seen whole: a command, a list of settings.
    pub subject: Vec<Line>,
    pub question: Line,
    pub choices: Vec<Choice>,
}

pub struct Choice {
    pub key: char,
    pub meaning: String,
    /// `None` is a no for which the person first types a message.
    pub answer: Option<Answer>,
}

impl Asked {
    /// What the plan holds beyond the reply that the person has just read.
    pub fn unseen_plan(&self, last_reply: &str) -> Option<&str> {
        let plan = self.plan.as_deref()?;
        Some(plan.strip_prefix(last_reply.trim()).unwrap_or(plan).trim()).filter(|rest| !rest.is_empty())
    }
}

impl From<Question> for Asked {
    fn from(question: Question) -> Self {
        let (mut always, mut correction, mut diff, mut proposed) = (None, None, None, None);
        let (subject, question) = match question {
            Question::Approve(Petition { action, reason, patch, always: offer, .. }) => {
                always = offer.map(|offer| format!("always, for {}", offer.label));
                (correction, diff) = (Some("no, and say what to do instead"), patch);
                (action, format!("This needs approval, because {reason}. Allow it?"))
            }
            Question::Plan(plan) => {
                (correction, proposed) = (Some("correct it"), Some(plan));
                (String::new(), "Carry it out?".into())
            }
            Question::AcceptTestChanges(paths) => {
                (String::new(), format!("The check passes only with the edits to {paths}. Accept them?"))
            }
            Question::Overwrite(conflict) => (String::new(), format!("{conflict}. Restore it anyway?")),
            Question::SetUp(plan) => (plan, "Set this up?".into()),
            Question::KeepNote(note) => (note, "Keep this note?".into()),
            Question::Confirm(preview) => (preview, "Go ahead?".into()),
            Question::Trust(settings) => {
                (settings, "This project's settings ask for that. Trust them?".into())
            }
        };
        let choices = [
            ('y', Some("yes"), Some(Answer::Yes)),
            ('a', always.as_deref(), Some(Answer::Always)),
            ('n', Some("no"), Some(Answer::No(String::new()))),
            ('m', correction, None),
        ];
        let offered = |(key, meaning, answer): (_, Option<&str>, _)| {
            Some(Choice { key, meaning: meaning?.into(), answer })
        };
        Self {
            patch: diff,
            plan: proposed,
            subject: Line::each(PLAIN, &subject).into_iter().map(|line| line.indented(2)).collect(),
            question: Line::of(BOLD, question),
            choices: choices.into_iter().filter_map(offered).collect(),
        }
    }
}
