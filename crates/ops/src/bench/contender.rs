//! What is measured: an executor, and the model that it works with.

use std::rc::Rc;

use tiller_agent::executor::{Executor, OWN};
use tiller_core::settings::{ModelSettings, Settings};
use tiller_host::Running;

use crate::{Context, Error, model, serve};

pub struct Contender {
    /// `None` is Tiller's own.
    pub executor: Option<Rc<dyn Executor>>,
    /// `None` where another executor makes its own choice.
    pub model_name: Option<String>,
    pub model: ModelSettings,
    /// Tiller's own server stays up while it is held.
    _server: Option<Running>,
}

impl Contender {
    /// Those that are named, or else the one in use. A wrong name fails now, and not after an hour.
    pub async fn all(
        context: &Context,
        settings: &Settings,
        models: &[String],
        executors: &[String],
    ) -> Result<Vec<Self>, Error> {
        let mut named: Vec<_> = models.iter().map(|model| (OWN, Some(model.as_str()))).collect();
        named.extend(executors.iter().map(|given| match given.rsplit_once('@') {
            Some((model, executor)) => (executor, Some(model)),
            None => (given.as_str(), None),
        }));
        if named.is_empty() {
            named.push((settings.executor.as_deref().unwrap_or(OWN), None));
        }
        let mut all = Vec::new();
        for (executor, model) in named {
            all.push(match executor {
                OWN => Self::own(context, settings.clone(), model).await?,
                _ => Self::other(settings.clone(), executor, model)?,
            });
        }
        Ok(all)
    }

    /// Refuses while its connection is held.
    pub fn admit(&self, context: &Context) -> Result<(), Error> {
        let own = self.model.connection.as_deref().filter(|_| self.model.base_url.is_none());
        let connection = self.executor.as_ref().map(|executor| executor.name()).or(own);
        crate::fleet::hold::admit(&context.store()?, "", connection)
    }

    fn other(mut settings: Settings, name: &str, model: Option<&str>) -> Result<Self, Error> {
        settings.executors.entry(name.into()).or_default().bare = true;
        let executor = Some(tiller_executor::named(name, &settings.executors, model, Default::default())?);
        Ok(Self { executor, model_name: model.map(Into::into), model: settings.model, _server: None })
    }

    async fn own(context: &Context, mut settings: Settings, given: Option<&str>) -> Result<Self, Error> {
        // A model's own name may hold an `@` too.
        let split = given.and_then(|given| given.rsplit_once('@'));
        let (name, connection) = match split.filter(|(_, it)| settings.model.connections.contains_key(*it)) {
            Some((name, connection)) => (Some(name), Some(connection)),
            None => (given.or(settings.model.name.as_deref()), None),
        };
        let name = match name {
            Some(name) => model::named(context, connection, name).await?.info.name,
            None => {
                let chosen = model::served(context, None).await?.into_iter().find(|model| model.chosen);
                chosen
                    .ok_or_else(|| Error::usage("no model is chosen").hint("name one with --model"))?
                    .info
                    .name
            }
        };
        let model = &mut settings.model;
        if let Some(connection) = connection {
            (model.base_url, model.api_key, model.api_key_env, model.wire, model.window) = Default::default();
            model.connection = Some(connection.into());
        }
        // A fallback's work would be scored as this model's.
        model.fallback.clear();
        model.name = Some(name.clone());
        let server = serve::own_server(context, &mut settings).await?;
        let model_name = Some(connection.map_or(name.clone(), |connection| format!("{name}@{connection}")));
        Ok(Self { executor: None, model_name, model: settings.model, _server: server })
    }
}
