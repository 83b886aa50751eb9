//! What the bot's loops share, and the loop that sends.

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tiller_guard::secret::Secrets;
use tiller_ops::api::Request;
use tiller_ops::{Context, Error, Reply, Tile};

use crate::api::{Api, Failure};
use crate::kept::{Keeper, Kept, Outgoing, remember};
use crate::letter::Letter;

/// Telegram asks for no more than one message a second in a chat.
const PACE: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct Bot {
    pub context: Context,
    pub api: Api,
    pub id: i64,
    pub keeper: Keeper,
    pub secrets: Secrets,
    /// Where `/run` works, and the arguments that it gives each session.
    pub folder: PathBuf,
    pub terms: Value,
    /// The pairing code, until it is used.
    pub code: RefCell<Option<String>>,
}

impl Bot {
    pub async fn call(&self, operation: &str, arguments: Value) -> Result<Reply, Error> {
        Request::of_user(operation, arguments).answer(self.context.places.clone()).await
    }

    pub async fn items<T: DeserializeOwned>(
        &self,
        operation: &str,
        arguments: Value,
    ) -> Result<Vec<T>, Error> {
        serde_json::from_value(self.call(operation, arguments).await?.json["items"].take())
            .map_err(Error::failed)
    }

    pub async fn tiles(&self) -> Result<Vec<Tile>, Error> {
        self.items("top", json!({})).await
    }

    /// Tells the terminal, which may have gone while the bot is still wanted.
    pub fn print(&self, json: Value, text: &str) {
        self.context.print.iter().for_each(|print| _ = print(&json, text));
    }

    pub fn warn(&self, error: &Error) {
        let message = self.secrets.mask(&error.message);
        self.print(json!({"warning": message}), &format!("warning: {message}"));
    }

    /// Queues letters in the same write as the change that they tell of, so a crash loses or repeats neither.
    pub fn post(&self, letters: Vec<Letter>, change: impl FnOnce(&mut Kept)) -> Result<(), Error> {
        self.keeper.change(|kept| {
            change(kept);
            kept.outbox.extend(letters.into_iter().flat_map(|letter| letter.messages(&self.secrets)));
        })
    }

    pub async fn deliver(&self) -> Result<Infallible, Error> {
        let mut failures = 0;
        loop {
            let next = self.keeper.kept().outbox.front().cloned();
            let (Some(Outgoing { method, mut parameters, topic }), Some(user)) =
                (next, { self.keeper.kept().user })
            else {
                tokio::time::sleep(GLANCE).await;
                continue;
            };
            parameters["chat_id"] = user.into();
            let sent = match self.api.call::<Value>(&method, &parameters).await {
                Ok(sent) => sent["message_id"].as_i64(),
                Err(refused @ Failure::Refused(_)) => {
                    self.warn(&self.api.explain(refused));
                    None
                }
                Err(failure) => {
                    self.back_off(failure, &mut failures).await?;
                    continue;
                }
            };
            failures = 0;
            self.keeper.change(|kept| {
                kept.outbox.pop_front();
                sent.zip(topic).into_iter().for_each(|about| remember(&mut kept.topics, about));
            })?;
            tokio::time::sleep(PACE).await;
        }
    }

    /// Waits until a request may be made again. Only the first of a run of failures is told.
    pub async fn back_off(&self, failure: Failure, failures: &mut u32) -> Result<(), Error> {
        let pause = match failure {
            Failure::BadToken => return Err(self.api.explain(failure)),
            Failure::Flood(pause) => pause.max(PACE),
            _ => (PACE * 2_u32.pow((*failures).min(10))).min(LONGEST_RETRY),
        };
        if *failures == 0 {
            self.warn(&self.api.explain(failure));
        }
        *failures += 1;
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
