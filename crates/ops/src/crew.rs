//! Several of the node's sessions, which one command starts and follows to their ends.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tiller_agent::{Front, Update};
use tiller_core::id::SessionId;
use tiller_core::outcome::TurnResult;
use tiller_core::settings::{Approval, Layer};
use tokio::sync::Mutex;

use crate::fleet::create::Create;
use crate::operation::Operation;
use crate::receipt::Retry;
use crate::{Context, Error, OpenSession};

pub(crate) struct Crew {
    /// It shows each notice once, and none of the work, which would be many sessions' at a time.
    pub quiet: Context,
    /// Held while a person is asked something.
    floor: Rc<Mutex<()>>,
}

impl Crew {
    pub fn new(context: &Context) -> Self {
        let told = RefCell::new(HashSet::new());
        let is_news = move |update: &Update<'_>| matches!(update, Update::Notice(text) if told.borrow_mut().insert(text.to_string()));
        Self { quiet: Context { retry: Retry::default(), ..context.showing(is_news) }, floor: Rc::default() }
    }

    /// Creates a session. Its id follows from `key` if there is one.
    pub async fn enlist(&self, create: Create, key: Option<String>) -> Result<SessionId, Error> {
        let context = Context { retry: Retry::keyed(key), ..self.quiet.clone() };
        Ok(create.run(&context).await?.id())
    }

    /// The context for work on behalf of `who`. Questions name it, and wait for each other.
    pub fn speaking_for(&self, context: &Context, who: &str) -> Context {
        let (floor, context, who) = (self.floor.clone(), context.clone(), who.to_owned());
        let ask = context.front.ask.clone().map(|ask| {
            Rc::new(move |question| {
                let (ask, floor, context, who) = (ask.clone(), floor.clone(), context.clone(), who.clone());
                async move {
                    let _floor = floor.lock().await;
                    context.phase(&format!("{who} asks"));
                    ask(question).await
                }
                .boxed_local()
            }) as _
        });
        Context { front: Front { ask, ..self.quiet.front.clone() }, ..self.quiet.clone() }
    }

    /// The result of a session's latest turn. An interrupt leaves that running.
    pub async fn follow(&self, context: &Context, id: &SessionId, who: &str) -> Result<TurnResult, Error> {
        if context.front.ask.is_some() {
            let own = self.speaking_for(context, who);
            let session = OpenSession::open(&own, Path::new("."), Some(&id.0), Layer::default())?;
            if session.controls().level() != Approval::Auto {
                session.detach();
                session.join().await?;
            }
        }
        serde_json::from_value(self.quiet.call("session wait", &[&id.0]).await?.json).map_err(Error::failed)
    }

    /// Ends the turns and the processes of these sessions, even after an interrupt.
    pub async fn stop<'a>(&self, sessions: impl IntoIterator<Item = &'a SessionId>) -> Result<(), Error> {
        let calm = self.quiet.calm();
        let stop = async |id: &SessionId| calm.call("session stop", &[&id.0]).await.map(drop);
        join_all(sessions.into_iter().map(stop)).await.into_iter().collect()
    }
}
