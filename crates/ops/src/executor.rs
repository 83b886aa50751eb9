//! Which executor does a session's work, and going on with a session that was started elsewhere.

use std::rc::Rc;

use tiller_agent::Host;
use tiller_agent::executor::{Executor, OWN};
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::settings::Layer;
use tiller_store::Foreign;

use tiller_core::environment;
use tiller_executor::{Outfit, ToolServer};

use crate::{Context, Error, OpenSession, access, account};

/// The executor that session `id` has, or the one that the settings give a new session. `None` is Tiller's own.
pub(crate) fn of(
    host: &Host,
    id: Option<&SessionId>,
    model: Option<&str>,
) -> Result<Option<Rc<dyn Executor>>, Error> {
    let name = match id {
        Some(id) => host.store.find_session(&id.0)?.executor,
        None => host.settings.executor.clone().unwrap_or(OWN.into()),
    };
    (name != OWN).then(|| named(host, &name, id, model)).transpose()
}

/// Another vendor's executor, with the connection and the tools of session `id`.
pub(crate) fn named(
    host: &Host,
    name: &str,
    id: Option<&SessionId>,
    model: Option<&str>,
) -> Result<Rc<dyn Executor>, Error> {
    let connection = account::of(&host.store, &host.settings, name, id)?;
    let account =
        connection.map(|it| account::open(&host.data, &host.settings, name, &it)).transpose()?.flatten();
    let variables = [access::SESSION, access::CREDENTIAL, access::ROLE, access::SOCKET].into_iter();
    let variables = variables.filter_map(|name| Some((name, environment::text(name)?))).collect();
    let program = access::is_in_session().then(std::env::current_exe).transpose().map_err(Error::failed)?;
    let tools =
        program.map(|program| ToolServer { program, arguments: &["mcp", "serve", "--worker"], variables });
    Ok(tiller_executor::named(name, &host.settings.executors, model, Outfit { account, tools })?)
}

impl OpenSession {
    /// Goes on with a Claude Code or Codex session that the store knows from its transcript. The first time,
    /// this makes a session of Tiller's for its turns.
    pub fn adopt(context: &Context, id: &SessionId, flags: Layer) -> Result<Self, Error> {
        let store = context.store()?;
        let unknown = || Error::new(Code::UnknownId, format!("no other executor has a session {id}"));
        let Foreign { session, vendor_id, parent } = store.foreign_session(id)?.ok_or_else(unknown)?;
        let own = match parent {
            Some(parent) if store.foreign_session(&parent)?.is_some() => {
                return Err(
                    Error::usage(format!("{id} is a subagent's session")).hint(format!("adopt {parent}"))
                );
            }
            Some(own) => store.find_session(&own.0)?,
            None if session.workspace.as_os_str().is_empty() => {
                return Err(Error::usage(format!("it is not known in which folder session {id} worked")));
            }
            None => {
                let workspace =
                    tiller_workspace::locate(&session.workspace, std::env::home_dir().as_deref())?;
                let settings = context.settings(&store, &workspace, flags.clone())?;
                tiller_executor::named(&session.executor, &settings.executors, None, Outfit::default())?;
                store.transaction(|| {
                    let own = store.create_session(&workspace, &session.executor)?;
                    store.link_vendor(&own.id, &vendor_id).map(|()| own)
                })?
            }
        };
        Self::at(context, store, (own.workspace, Some(own.id)), flags, None)
    }
}

#[cfg(test)]
mod tests {
    use tiller_agent::Front;
    use tiller_store::Observed;

    use super::*;
    use crate::Places;

    #[test]
    fn a_session_is_adopted_once_and_only_where_it_can_go_on() {
        let [home, workspace] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let front = Front { show: Rc::new(|_| {}), ask: None, stop: tokio::sync::watch::channel(false).1 };
        let context = Context::new(Places::under(home.path()), front);
        let store = context.store().unwrap();
        let adopt = |executor: &str, id: &str, parent: Option<&str>| {
            let (executor, vendor_id, parent) = (executor.into(), id.into(), parent.map(Into::into));
            let seen = Observed {
                executor,
                vendor_id,
                parent,
                workspace: Some(workspace.path().into()),
                ..Observed::default()
            };
            OpenSession::adopt(&context, &store.observe_session(&seen).unwrap(), Layer::default())
        };

        let [first, again] = [(); 2].map(|()| adopt("codex", "thread", None).unwrap());

        assert_eq!((first.executor().as_str(), first.id()), ("codex", again.id()));
        assert_eq!(store.vendor_id(&first.id().unwrap()).unwrap().unwrap(), "thread");
        assert!(
            adopt("codex", "helper", Some("thread")).is_err_and(|error| error.message.contains("subagent"))
        );
        assert!(adopt("copilot", "chat", None).is_err_and(|error| error.message.contains("no executor")));
    }
}
