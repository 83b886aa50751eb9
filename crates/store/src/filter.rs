//! The part of the record that a report is about.

use tiller_core::id::SessionId;

#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// As [`project_of`](crate::project_of) gives it.
    pub project: Option<String>,
    pub executor: Option<String>,
    /// With its subagents.
    pub session: Option<SessionId>,
    pub since: Option<i64>,
    /// The first moment that is left out.
    pub until: Option<i64>,
}

impl Filter {
    pub fn timeless(&self) -> Self {
        Self { since: None, until: None, ..self.clone() }
    }

    pub fn during(&self, time: &std::ops::Range<i64>) -> Self {
        Self { since: Some(time.start), until: Some(time.end), ..self.clone() }
    }

    /// A condition on a table whose column `session` holds the `key` of a session, and `time` a time.
    ///
    /// The values are written into it, because a view takes no parameters.
    pub(crate) fn on(&self, session: &str, key: &str, time: &str) -> String {
        let sessions = self.on_sessions();
        let mut terms = vec!["1".to_owned()];
        if !sessions.is_empty() {
            // Only one session's rows are few enough to be worth seeking by their index.
            let hint = if self.session.is_some() { "" } else { "+" };
            terms.push(format!("{hint}{session} IN (SELECT {key} FROM main.sessions WHERE {sessions})"));
        }
        terms.extend(self.since.map(|since| format!("{time} >= {since}")));
        terms.extend(self.until.map(|until| format!("{time} < {until}")));
        terms.join(" AND ")
    }

    /// A condition on the rows of `sessions` that leaves time aside, or nothing.
    pub(crate) fn on_sessions(&self) -> String {
        let terms = [
            self.project.as_deref().map(|project| format!("project = {}", literal(project))),
            self.executor.as_deref().map(|executor| format!("executor = {}", literal(executor))),
            self.session.as_ref().map(|id| format!("(id = {0} OR root = {0})", literal(&id.0))),
        ];
        terms.into_iter().flatten().collect::<Vec<_>>().join(" AND ")
    }
}

/// Any text as an SQL value. In hex, nothing in it can end the quote.
fn literal(text: &str) -> String {
    format!("CAST(x'{}' AS TEXT)", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}
