//! Calling an operation by its name, with JSON arguments: the way in for HTTP and for a session's socket.

use std::path::Path;
use std::rc::Rc;

use clap::ArgMatches;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tiller_agent::Front;
use tiller_core::fault::Code;
use tokio::sync::{oneshot, watch};

use crate::access::denied;
use crate::served::Signature;
use crate::{Context, Entry, Error, Manner, Places, Reply, audit};

/// A call that comes from another process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub operation: String,
    /// Named as the operation's fields are.
    pub arguments: Map<String, Value>,
    /// That of the session that calls. `None` is the user.
    pub credential: Option<String>,
    /// What the caller's `-` stands for.
    pub piped: Option<String>,
}

/// Runs the operation of [`TABLE`](crate::TABLE) that has this name.
pub async fn call(context: &Context, name: &str, mut arguments: Map<String, Value>) -> Result<Reply, Error> {
    let entry = Entry::named(name)?;
    if entry.about.manner != Manner::Usual {
        return Err(Error::usage(format!("`{name}` runs only on the command line")));
    }
    let folder = context.caller.as_ref().map(|caller| caller.workspace.as_path());
    if let Some(own) = folder {
        let given = arguments.shift_remove("workspace");
        if given.is_some_and(|given| !is_within(own, given.as_str().unwrap_or_default())) {
            return Err(denied("a session acts in its own workspace only"));
        }
    }
    // A relative path is the caller's, and its own project is the default.
    let is_own = |given: &Value| folder.is_some_and(|own| is_within(own, given.as_str().unwrap_or_default()));
    arguments.retain(|name, given| name != "project" || !is_own(given));
    let folder = folder.filter(|_| !arguments.contains_key("project"));
    (entry.call)(&Signature::whole(entry).parse(&arguments, folder)?, context).await
}

fn is_within(workspace: &Path, given: &str) -> bool {
    workspace.join(given).canonicalize().is_ok_and(|path| path.starts_with(workspace))
}

impl Request {
    /// The user's call, with an object for its arguments.
    pub fn of_user(operation: &str, arguments: Value) -> Self {
        let arguments = if let Value::Object(fields) = arguments { fields } else { Map::new() };
        Self { operation: operation.into(), arguments, credential: None, piped: None }
    }

    /// The user's call of what was typed on a command line.
    pub(crate) async fn typed(entry: &Entry, given: &ArgMatches, context: &Context) -> Result<Self, Error> {
        let typed = crate::receipt::typed(given);
        let piped = match typed.iter().any(|(_, values)| values == &["-"]) && context.piped.is_some() {
            true => Some(context.text(None, "input").await?),
            false => None,
        };
        let one_or_all = |values: Vec<String>| {
            if let [one] = &values[..] { one.as_str().into() } else { Value::from(values) }
        };
        let arguments = typed.into_iter().map(|(id, values)| (id.into(), one_or_all(values))).collect();
        Ok(Self { operation: entry.about.name.into(), arguments, credential: None, piped })
    }

    /// Answers it on a thread of its own, since an operation may block. Dropping the future is its Ctrl-C.
    pub async fn answer(self, places: Places) -> Result<Reply, Error> {
        let (switch, stop) = watch::channel(false);
        let (_hang_up, (tell, told)) = (HangUp(switch), oneshot::channel());
        let work = move || {
            let context = Context::new(places, Front { show: Rc::new(|_| ()), ask: None, stop });
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let reply =
                runtime.map_err(Error::failed).and_then(|runtime| runtime.block_on(self.run(context)));
            // The caller may have hung up.
            let _ = tell.send(reply);
        };
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(work);
        thread.map_err(|error| Error::new(Code::RetryLater, format!("the node is too busy: {error}")))?;
        told.await.map_err(Error::failed)?
    }

    pub(crate) async fn run(self, mut context: Context) -> Result<Reply, Error> {
        let about = Entry::named(&self.operation)?.about;
        context.retry.piped = self.piped;
        if let Some(credential) = &self.credential {
            context = context.admitting(credential, about)?;
        }
        let reply = call(&context, about.name, self.arguments).await;
        // One that changes something has its row already.
        if let (Some(caller), Err(Error { code: Code::RoleDenied, .. }), false) =
            (&context.caller, &reply, about.mutates)
        {
            audit::note_denial(&context.store()?, &caller.id, about.name)?;
        }
        reply
    }
}

struct HangUp(watch::Sender<bool>);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}

/// The operations, as the node's HTTP server calls them.
pub(crate) fn over_http(places: Places) -> tiller_node::Operations {
    std::sync::Arc::new(move |operation, arguments, credential| {
        let answer = Request { operation, arguments, credential, piped: None }.answer(places.clone());
        Box::pin(async {
            match answer.await {
                Ok(reply) => Ok((reply.exit == 0, reply.json)),
                Err(error) => Err((error.code, serde_json::json!(error))),
            }
        })
    })
}
