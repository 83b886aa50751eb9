//! The one form in which an error leaves Tiller.

use serde::{Deserialize, Serialize};
use tiller_core::fault::{Code, Fault};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub retryable: bool,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), retryable: code.retryable(), hint: None }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::new(Code::Usage, message)
    }

    pub fn failed(message: impl ToString) -> Self {
        Self::new(Code::Failed, message)
    }

    pub fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl<F: Fault> From<F> for Error {
    fn from(fault: F) -> Self {
        Self { hint: fault.hint(), ..Self::new(fault.code(), &fault) }
    }
}
