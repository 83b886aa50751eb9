//! A node whose sessions `top` shows: this machine, or another over ssh.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tiller_agent::Front;
use tiller_ops::api::Request;
use tiller_ops::remote::{Order, Site};
use tiller_ops::{Context, Error, Places, Reply, Tile};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::Attach;

/// The least time between two looks at its sessions, and between two at a node that does not answer.
const SESSIONS: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);

pub struct Source {
    site: Site,
    context: Context,
    pub tiles: Vec<Tile>,
    /// When they are next to be asked for. `None` while they are being.
    pub due: Option<Instant>,
    trouble: Option<Error>,
}

impl Source {
    /// This machine, and after it any others.
    pub fn all(places: Places, others_too: bool, stop: &watch::Receiver<bool>) -> Result<Vec<Self>, Error> {
        let context = Context::new(places, Front { show: Rc::new(|_| ()), ask: None, stop: stop.clone() });
        let sites = if others_too { Site::all(&context)? } else { vec![Site::local()] };
        let source = |mut site: Site| {
            (!site.is_local()).then(|| site.keep_link()).transpose()?;
            Ok(Self {
                site,
                context: context.clone(),
                tiles: Vec::new(),
                due: Some(Instant::now()),
                trouble: None,
            })
        };
        sites.into_iter().map(source).collect()
    }

    /// The only way in which `top` learns or changes anything. It runs on another thread or machine, so keys
    /// never wait.
    pub fn call(
        &self,
        operation: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<Reply, Error>> + use<> {
        let (site, context) = (self.site.clone(), self.context.clone());
        let request = Request::of_user(operation, arguments);
        async move {
            if site.is_local() {
                request.answer(context.places).await
            } else {
                site.call(&context, request).await
            }
        }
    }

    pub async fn attach(&self, session: String) -> Result<u8, Error> {
        let Context { places, front, .. } = &self.context;
        if self.site.is_local() {
            return crate::attach(places.clone(), Attach { session }, front.stop.clone()).await;
        }
        let words = ["tiller", "session", "attach", &session].map(Into::into).into();
        self.site.run(&self.context, Order { words, id: None, is_attended: true, no_input: false }).await
    }

    /// Whether it has the session, approval or question that these arguments name.
    pub fn has(&self, arguments: &Value) -> bool {
        self.tiles.iter().any(|tile| {
            arguments["session"] == tile.session.0
                || tile.approval.as_ref().is_some_and(|it| arguments["approval"] == it.id)
                || tile.question.as_ref().is_some_and(|it| arguments["question"] == it.id)
        })
    }

    /// Takes in its list. After an error, the last one stays.
    pub fn hear(&mut self, tiles: Result<Vec<Tile>, Error>) {
        let node = (!self.site.is_local()).then(|| self.site.name.clone());
        self.due = Some(Instant::now() + if tiles.is_err() && node.is_some() { RETRY } else { SESSIONS });
        let named = |tile| Tile { node: node.clone(), ..tile };
        self.trouble = tiles.map(|tiles| self.tiles = tiles.into_iter().map(named).collect()).err();
    }

    pub fn trouble(&self) -> Option<Error> {
        self.trouble.clone()
    }
}
