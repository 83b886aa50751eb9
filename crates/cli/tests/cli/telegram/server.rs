//! A local Bot API, by its documentation: long polls that an offset confirms, and the limits on a message.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tiller_testkit::*;

pub const TOKEN: &str = "123456:ABC-DEF1234ghIkl-zyx57W2v1u123ew11";
pub const OWNER: i64 = 7_000_000_001;

pub struct Telegram {
    server: Model,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
pub struct State {
    pub last_update: i64,
    pub unconfirmed: Vec<Value>,
    /// Every update so far.
    pub history: Vec<Value>,
    /// Each request to send a message, with its id if it was accepted.
    pub attempts: Vec<(Instant, Value)>,
    /// The next request to send gets a 429 that asks for this many seconds.
    pub flood: Option<u64>,
}

fn refusal(code: u16, description: &str, parameters: Value) -> (u16, Value) {
    (code, json!({"ok": false, "error_code": code, "description": description, "parameters": parameters}))
}

fn success(result: Value) -> (u16, Value) {
    (200, json!({"ok": true, "result": result}))
}

fn poll((state, news): &(Mutex<State>, Condvar), asked: &Value) -> (u16, Value) {
    let mut state = state.lock().unwrap();
    state.unconfirmed.retain(|update| update["update_id"].as_i64() >= asked["offset"].as_i64());
    let timeout = Duration::from_secs(asked["timeout"].as_u64().unwrap_or(0));
    success(json!(
        news.wait_timeout_while(state, timeout, |it| it.unconfirmed.is_empty()).unwrap().0.unconfirmed
    ))
}

fn send(state: &mut State, mut message: Value) -> (u16, Value) {
    let length = message["text"].as_str().unwrap().encode_utf16().count() as u64;
    let each = |pointer| message.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
    let ends = |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap();
    let is_valid = (1..=4096).contains(&length)
        && each("/entities").iter().all(|entity| ends(entity) <= length)
        && each("/reply_markup/inline_keyboard")
            .iter()
            .all(|row| row[0]["callback_data"].as_str().unwrap().len() <= 64);
    let answer = match state.flood.take() {
        Some(seconds) => refusal(429, "Too Many Requests", json!({"retry_after": seconds})),
        None if !is_valid => refusal(400, "Bad Request: message is not valid", Value::Null),
        None => {
            message["message_id"] = (state.attempts.len() + 1).into();
            message["chat"] = json!({"id": message["chat_id"], "type": "private"});
            success(message.clone())
        }
    };
    state.attempts.push((Instant::now(), message));
    answer
}

impl Telegram {
    pub fn start() -> Self {
        let shared = Arc::<(Mutex<State>, Condvar)>::default();
        let (path, polled, sent) = (|method| format!("/bot{TOKEN}/{method}"), shared.clone(), shared.clone());
        let server = Model::scripted([])
            .serving(
                &path("getMe"),
                success(json!({"id": 123_456, "is_bot": true, "username": "tiller_bot"})).1,
            )
            .computing(&path("getUpdates"), move |asked| poll(&polled, &asked))
            .computing(&path("sendMessage"), move |message| send(&mut sent.0.lock().unwrap(), message))
            .computing("/bot1:wrong/getMe", |_| refusal(401, "Unauthorized", Value::Null));
        let simple = ["setMyCommands", "answerCallbackQuery", "editMessageReplyMarkup"].into_iter();
        let server =
            simple.fold(server, |server, method| server.serving(&path(method), success(true.into()).1));
        shared.0.lock().unwrap().last_update = 1000;
        Self { server, shared }
    }

    pub fn settings(&self) -> String {
        format!("telegram.api_url = 'http://127.0.0.1:{}/'", self.server.port())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    pub fn deliver(&self, kind: &str, content: Value) {
        let mut state = self.state();
        state.last_update += 1;
        let update = json!({"update_id": state.last_update, kind: content});
        state.history.push(update.clone());
        state.unconfirmed.push(update);
        self.shared.1.notify_all();
    }

    pub fn message(user: i64, text: &str) -> Value {
        json!({"message_id": 1, "date": 1, "from": {"id": user, "is_bot": false}, "chat": {"id": user, "type": "private"}, "text": text})
    }

    pub fn say(&self, text: &str) -> &Self {
        self.deliver("message", Self::message(OWNER, text));
        self
    }

    pub fn reply(&self, to: &Value, text: &str) {
        let mut message = Self::message(OWNER, text);
        message["reply_to_message"] = to.clone();
        self.deliver("message", message);
    }

    pub fn press(&self, user: i64, message: &Value, label: &str) {
        let rows = message["reply_markup"]["inline_keyboard"].as_array().unwrap();
        let data = &rows.iter().find(|row| row[0]["text"] == label).unwrap()[0]["callback_data"];
        self.deliver(
            "callback_query",
            json!({"id": "9", "from": {"id": user}, "message": message, "data": data}),
        );
    }

    pub fn sent(&self) -> Vec<Value> {
        self.state()
            .attempts
            .iter()
            .map(|(_, it)| it.clone())
            .filter(|it| it["message_id"].is_number())
            .collect()
    }

    pub fn calls(&self, method: &str) -> usize {
        self.server.received().iter().filter(|request| request.path.ends_with(method)).count()
    }

    /// Waits for a message that holds this, and gives the latest such.
    #[track_caller]
    pub fn hears(&self, text: &str) -> Value {
        let (find, began) = (
            || self.sent().into_iter().rfind(|it| it["text"].as_str().unwrap().contains(text)),
            Instant::now(),
        );
        wait_until(|| find().is_some() || began.elapsed() > Duration::from_secs(90));
        find().unwrap_or_else(|| panic!("`{text}` was never sent: {:#}", json!(self.sent())))
    }
}
