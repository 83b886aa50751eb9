//! The Bot API: the shapes that the bot reads, and calling a method.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_model::http::{direct, root_cause};
use tiller_ops::Error;

/// How long the server may hold a request for updates while it has none.
const POLL_SECONDS: u64 = 50;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Api {
    http: reqwest::Client,
    address: String,
    /// It holds the token, so it is never shown.
    prefix: String,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    pub username: Option<String>,
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub from: Option<User>,
    pub chat: Chat,
    pub text: Option<String>,
    pub reply_to_message: Option<Box<Message>>,
    /// Somebody else wrote it.
    pub forward_origin: Option<Value>,
}

#[derive(Deserialize)]
pub struct Press {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

/// Its parts are read one by one, so that an update of an unknown shape holds up no other.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    pub message: Option<Value>,
    pub callback_query: Option<Value>,
}

pub enum Failure {
    /// Too many requests: nothing is to be sent for this long.
    Flood(Duration),
    BadToken,
    /// The same request would be refused again.
    Refused(String),
    Unreachable(String),
}

#[derive(Deserialize)]
struct Envelope<T> {
    result: Option<T>,
    description: Option<String>,
    #[serde(default)]
    parameters: Value,
}

impl Api {
    pub fn new(address: &str, token: &str) -> Result<Self, Error> {
        let address = address.trim().trim_end_matches('/').to_owned();
        let url = reqwest::Url::parse(&address).ok().filter(|url| url.scheme().starts_with("http"));
        let url =
            url.ok_or_else(|| Error::usage(format!("telegram.api_url, `{address}`, is not a web address")))?;
        let http = direct(&url).build().map_err(|error| Error::failed(root_cause(error)))?;
        Ok(Self { http, prefix: format!("{address}/bot{token}"), address })
    }

    pub async fn me(&self) -> Result<User, Error> {
        loop {
            match self.call("getMe", &json!({})).await {
                Err(Failure::Flood(pause)) => tokio::time::sleep(pause).await,
                answer => return answer.map_err(|failure| self.explain(failure)),
            }
        }
    }

    /// With an `offset`, the server forgets every update below it.
    pub async fn updates(&self, offset: Option<i64>) -> Result<Vec<Update>, Failure> {
        let mut wanted = json!({"timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"]});
        offset.into_iter().for_each(|offset| wanted["offset"] = offset.into());
        self.call("getUpdates", &wanted).await
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, parameters: &Value) -> Result<T, Failure> {
        let request =
            self.http.post(format!("{}/{method}", self.prefix)).header(CONTENT_TYPE, "application/json");
        let held = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0));
        let unreachable = |error| Failure::Unreachable(root_cause(error));
        let response = request
            .body(parameters.to_string())
            .timeout(PATIENCE + held)
            .send()
            .await
            .map_err(unreachable)?;
        let status = response.status();
        let Ok(Envelope { result, description, parameters }) =
            serde_json::from_slice(&response.bytes().await.map_err(unreachable)?)
        else {
            return Err(Failure::Unreachable(format!("its answer, {status}, is not the Bot API's")));
        };
        let description = description.unwrap_or_else(|| status.to_string());
        result.ok_or_else(|| match status.as_u16() {
            429 => Failure::Flood(Duration::from_secs(
                parameters["retry_after"].as_u64().unwrap_or(1).min(86_400),
            )),
            401 | 404 => Failure::BadToken,
            400..500 => Failure::Refused(description),
            _ => Failure::Unreachable(description),
        })
    }

    pub fn explain(&self, failure: Failure) -> Error {
        let address = &self.address;
        match failure {
            Failure::BadToken => {
                Error::new(Code::NotPermitted, format!("{address} does not know the bot's token"))
                    .hint("@BotFather shows it under /mybots")
            }
            Failure::Flood(pause) => {
                Error::new(Code::RetryLater, format!("{address} asks for a pause of {}s", pause.as_secs()))
            }
            Failure::Refused(why) => Error::failed(format!("{address} refuses: {why}")),
            Failure::Unreachable(why) => {
                Error::new(Code::Unavailable, format!("cannot reach {address}: {why}"))
                    .hint("check the network, and the setting telegram.api_url")
            }
        }
    }
}
