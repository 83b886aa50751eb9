//! JSON-RPC over stdio, one message a line, for editors and for MCP clients.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use serde_json::Value;
use tiller_core::fault::Code;
use tiller_core::rpc::{self, Call, Message};
use tiller_core::units::Size;
use tokio::sync::{mpsc, oneshot};

const MAX_MESSAGE: Size = Size::mib(16);

pub struct Failure {
    code: i32,
    message: String,
    data: Option<Value>,
}

impl Failure {
    fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    /// MCP's, from whose `data` a client picks another version.
    pub fn unsupported_version(data: Value) -> Self {
        Self { data: Some(data), ..Self::new(-32022, "Tiller does not speak this version of the protocol") }
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(rpc::METHOD_NOT_FOUND, format!("Tiller does not serve `{method}`"))
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(-32602, message)
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        let code = match error.code {
            Code::Usage => -32602,
            Code::UnknownId => -32002,
            _ => -32603,
        };
        let hint = error.hint.map_or_else(String::new, |hint| format!("; {hint}"));
        Self::new(code, error.message + &hint)
    }
}

/// The client's end of the pipe.
#[derive(Default)]
pub struct Peer {
    asked: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Value>>>,
}

impl Peer {
    /// Hands an answer to whoever waits for it, and refuses what is no message at all.
    pub fn receive(&self, line: Result<Value, String>) -> Option<Call> {
        let refuse = |id, code, message: &str| self.respond(id, Err(Failure::new(code, message)));
        match line.map(Message::from) {
            Ok(Message::Call(call)) => return Some(call),
            Ok(Message::Response { id, result }) => {
                if let Some(waiting) = id.as_u64().and_then(|id| self.waiting.borrow_mut().remove(&id)) {
                    // After a cancel, nobody waits for it any more.
                    let _ = waiting.send(result.unwrap_or_default());
                }
            }
            Ok(Message::Invalid { id, why }) => refuse(id, -32600, why),
            Err(why) => refuse(Value::Null, -32700, &why),
        }
        None
    }

    pub fn respond(&self, id: Value, result: Result<Value, Failure>) {
        send(match result {
            Ok(result) => rpc::response(&id, result),
            Err(Failure { code, message, data }) => {
                let mut failure = rpc::failure(&id, code, &message);
                if let Some(data) = data {
                    failure["error"]["data"] = data;
                }
                failure
            }
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        send(rpc::notification(method, params));
    }

    /// The client's result, which is null if it fails or leaves.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let (id, (sender, answer)) = (self.asked.replace(self.asked.get() + 1), oneshot::channel());
        self.waiting.borrow_mut().insert(id, sender);
        send(rpc::request(id, method, &params));
        answer.await.unwrap_or_default()
    }

    /// No more answers will come.
    pub fn hang_up(&self) {
        self.waiting.take();
    }
}

fn send(message: Value) {
    let mut stdout = io::stdout().lock();
    // A client that has gone has closed stdin too, which ends the work.
    let _ = stdout.write_all(format!("{message}\n").as_bytes()).and_then(|()| stdout.flush());
}

/// Each line of stdin as JSON, or why it is none. It ends with stdin.
pub fn incoming() -> mpsc::Receiver<Result<Value, String>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
        while let Ok(1..) = stdin.by_ref().take(MAX_MESSAGE.0).read_until(b'\n', &mut line) {
            let message = if line.len() as u64 == MAX_MESSAGE.0 && !line.ends_with(b"\n") {
                // A failure here shows again at the next read.
                let _ = stdin.skip_until(b'\n');
                Some(Err(format!("the message is over {MAX_MESSAGE}")))
            } else {
                rpc::parse(&line)
            };
            if message.is_some_and(|message| sender.blocking_send(message).is_err()) {
                return;
            }
            line.clear();
        }
    });
    lines
}
