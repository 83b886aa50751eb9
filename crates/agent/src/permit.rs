//! Approvals: what needs one at each level, how it is asked for, and the record of each decision.

use tiller_core::event::{Decider, Decision, Event};
use tiller_core::settings::Approval;
use tiller_store::Permission;

use crate::turn::Turn;
use crate::{AgentError, Answer, Question};

/// Something that may not happen without a person's consent.
#[derive(Debug, Clone, Default)]
pub struct Petition {
    /// What would happen: a command, or `edit PATH`.
    pub action: String,
    /// Why it needs consent.
    pub reason: String,
    /// The diff that it would make.
    pub patch: Option<String>,
    pub always: Option<Always>,
    /// The setting or flag that allows it where nobody is asked.
    pub remedy: Option<String>,
}

/// What is remembered for the project if the person says "always".
#[derive(Debug, Clone)]
pub struct Always {
    pub kind: Permission,
    pub values: Vec<String>,
    /// The same in the person's words.
    pub label: String,
}

/// `Err` holds the refusal in words for the model.
pub type Consent = Result<(), String>;

impl Turn {
    pub(crate) fn level(&self) -> Approval {
        self.controls.level()
    }

    /// Asks the person, or refuses where the level or the lack of a terminal leaves nobody to ask.
    pub(crate) async fn permit(&mut self, mut petition: Petition) -> Result<Consent, AgentError> {
        for text in [&mut petition.action, &mut petition.reason] {
            *text = self.host.mask(text);
        }
        let answer = match self.level() {
            Approval::Auto => None,
            _ => self.host.front.ask(Question::Approve(petition.clone())).await,
        };
        let Petition { action, reason, always, remedy, .. } = petition;
        let Some(answer) = answer else {
            let remedy = remedy.unwrap_or_else(|| "`--approval ask` lets a person allow it".into());
            return self.refuse(&action, &format!("it needs approval, because {reason}; {remedy}")).map(Err);
        };
        if let (Answer::Always, Some(Always { kind, values, .. })) = (&answer, always) {
            values.iter().try_for_each(|value| self.host.store.permit(&self.host.workspace, kind, value))?;
        }
        self.record_answer(action, reason, answer)
    }

    pub(crate) fn record_answer(
        &mut self,
        action: String,
        reason: String,
        answer: Answer,
    ) -> Result<Consent, AgentError> {
        let (decision, consent) = match &answer {
            Answer::Yes => (Decision::Once, Ok(())),
            Answer::Always => (Decision::Always, Ok(())),
            Answer::No(message) if message.is_empty() => {
                (Decision::Refused, Err("the user said no; do not try it another way".into()))
            }
            Answer::No(message) => (Decision::Refused, Err(format!("the user said no: {message}"))),
        };
        self.journal.record(Event::Decided { action, reason, decision, by: Decider::Person })?;
        Ok(consent)
    }

    /// Records a refusal that no person had a say in, and returns it in words for the model.
    pub(crate) fn refuse(&mut self, action: &str, reason: &str) -> Result<String, AgentError> {
        self.decide_by_rule(action, reason, Decision::Refused)?;
        // A model would otherwise try Tiller's flags on its own command.
        Ok(format!("refused: {reason}. Only the user can change that, so go on without it, or tell them"))
    }

    pub(crate) fn decide_by_rule(
        &mut self,
        action: &str,
        reason: &str,
        decision: Decision,
    ) -> Result<(), AgentError> {
        Ok(self.journal.record(Event::Decided {
            action: action.into(),
            reason: reason.into(),
            decision,
            by: Decider::Rule,
        })?)
    }
}
