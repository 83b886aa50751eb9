//! Taking updates: from whom they count, and each only once.

use std::convert::Infallible;
use std::time::Duration;

use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tiller_ops::Error;
use tokio::time::Instant;

use crate::api::{Message, Press, Update};
use crate::bot::Bot;
use crate::commands::{self, COMMANDS, Errand};
use crate::kept::{Outgoing, remember};
use crate::letter::Letter;

/// In case a server answers at once although it has nothing.
const LEAST_POLL: Duration = Duration::from_millis(200);

pub fn pairing_code() -> Result<String, Error> {
    let bytes =
        generate(&SystemRandom::new()).map_err(|_| Error::failed("there is no source of randomness"))?;
    Ok(format!("{:016x}", u64::from_le_bytes(bytes.expose())))
}

impl Bot {
    pub async fn listen(&self) -> Result<Infallible, Error> {
        let menu: Vec<_> =
            COMMANDS.iter().map(|(name, _, does)| json!({"command": name, "description": does})).collect();
        // Without the menu, the commands still work.
        drop(self.api.call::<Value>("setMyCommands", &json!({"commands": menu})).await);
        let (mut offset, mut failures) = (None, 0);
        loop {
            let asked = Instant::now();
            let updates = match self.api.updates(offset).await {
                Ok(updates) => updates,
                Err(failure) => {
                    self.back_off(failure, &mut failures).await?;
                    continue;
                }
            };
            (offset, failures) = (updates.last().map(|last| last.update_id + 1), 0);
            for update in updates {
                self.take(update).await?;
            }
            tokio::time::sleep_until(asked + LEAST_POLL).await;
        }
    }

    /// An update is marked once it has been acted on. If the bot dies between the two, the command's id keeps it
    /// from acting again.
    async fn take(&self, Update { update_id, message, callback_query }: Update) -> Result<(), Error> {
        let (user, is_handled) = {
            let kept = self.keeper.kept();
            (kept.user, kept.handled.contains(&update_id))
        };
        // What is not shaped like a message or a press is nothing that the bot answers.
        let message = message.and_then(|it| serde_json::from_value::<Message>(it).ok());
        let press = callback_query.and_then(|it| serde_json::from_value::<Press>(it).ok());
        // In a group, others would read the answers.
        let message = message.filter(|it| it.from.as_ref().is_some_and(|from| from.id == it.chat.id));
        let (errand, mut spent) =
            (Errand { bot: self, id: format!("telegram-{}-{update_id}", self.id) }, None);
        let answer = match (message, press) {
            _ if is_handled => return Ok(()),
            (Some(message), _) if user.is_none() => return self.pair(update_id, &message).await,
            (Some(message), _) if Some(message.chat.id) == user => errand.read(message).await,
            (_, Some(press)) if Some(press.from.id) == user => {
                // It only ends the button's animation.
                drop(
                    self.api
                        .call::<Value>("answerCallbackQuery", &json!({"callback_query_id": press.id}))
                        .await,
                );
                let answer = errand.press(&press.data.unwrap_or_default()).await;
                spent = press.message.filter(|_| !answer.as_ref().is_err_and(|error| error.retryable));
                answer
            }
            _ => return Ok(()),
        };
        let letter = answer.unwrap_or_else(Letter::from);
        let session = letter.topic.as_ref().map(|topic| topic.session.clone());
        self.post(vec![letter], |kept| {
            remember(&mut kept.handled, update_id);
            kept.current = session.or(kept.current.take());
            kept.outbox.extend(spent.map(|message| Outgoing {
                method: "editMessageReplyMarkup".into(),
                parameters: json!({"message_id": message.message_id}),
                topic: None,
            }));
        })
    }

    /// A wrong code gets no answer, like anything else from a stranger.
    async fn pair(&self, update: i64, Message { text, chat, from, .. }: &Message) -> Result<(), Error> {
        let shown =
            text.iter().flat_map(|text| text.split_whitespace()).last().unwrap_or_default().to_lowercase();
        if self.code.borrow_mut().take_if(|code| code.as_bytes().ct_eq(shown.as_bytes()).into()).is_none() {
            return Ok(());
        }
        self.post(vec![Letter::of(format!("Paired.\n\n{}", commands::help(self)))], |kept| {
            kept.pair_with(Some(chat.id));
            remember(&mut kept.handled, update);
        })?;
        let name =
            from.iter().flat_map(|from| &from.username).map(|name| format!(" (@{name})")).collect::<String>();
        self.print(json!({"user": chat.id}), &format!("Paired with user {}{name}.", chat.id));
        // News starts here, before the user can have started a turn.
        self.tell_ends().await
    }
}
