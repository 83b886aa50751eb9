//! A session's thread in the node: it works each prompt that it is given, and lets the session go when idle.

use std::cell::{Cell, RefCell};
use std::os::unix::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tiller_agent::executor::OWN;
use tiller_agent::turn::Order;
use tiller_agent::{Answer, Front};
use tiller_core::environment::{self, Variables};
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::outcome::Intent;
use tiller_core::report::CheckStatus;
use tiller_core::settings::{Approval, Layer, SessionLimits, Settings};
use tiller_core::spelling::name_of;
use tiller_core::standing::{Activity, Wish};
use tiller_core::units::Span;
use tiller_fleet::{Meter, Post, bell, ports};
use tiller_observe::Prices;
use tiller_store::{Member, PortLease, Prompt, Store};
use tokio::sync::watch;

use super::launch::Launch;
use super::oversee::PATROL;
use super::{hold, ledger, member, socket};
use crate::served::worker;
use crate::{Context, Error, OpenSession, Places, access};

/// How many ports a session has to itself.
const PORT_BLOCK: u16 = 10;

pub(super) struct Attendant {
    pub post: Post,
    pub places: Places,
    pub store: Store,
    pub limits: Cell<SessionLimits>,
    /// A limit that the turn was past when it began.
    pub barred: Cell<Option<String>>,
    pub meter: RefCell<Meter>,
    pub prices: RefCell<Prices>,
    /// The supervisor sends news of commands, and this of pauses, which the next request waits on.
    pub paused: watch::Sender<bool>,
    pub stop: watch::Sender<bool>,
    pub heard: Cell<Instant>,
    /// The next request must pass the project's guard on spending.
    pub may_spend: Cell<bool>,
    pub credential_ttl: Span,
    pub renewed: Cell<Option<Instant>>,
}

/// Works for a session until it can be let go. If that fails, its prompts end with the reason.
pub fn attend(places: &Places, post: Post) {
    let id = post.session.clone();
    let Err(error) = open(places, post) else { return };
    let give_up = || {
        let store = Store::open(&places.data)?;
        store.attempt(|| {
            store
                .unended_prompts(&id)?
                .iter()
                .try_for_each(|it| ledger::end_without_turn(&store, it, &error))?;
            store.clear_requests(&id)?;
            store.set_activity(&id, Activity::Open)?;
            Ok::<_, Error>(store.release(&id)?)
        })
    };
    if let Err(second) = give_up() {
        tracing::warn!(session = %id, error = error.message, then = second.message, "a session cannot be run");
        // The supervisor tries again as soon as this thread ends.
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn open(places: &Places, post: Post) -> Result<(), Error> {
    let (store, launch) = (Store::open(&places.data)?, Launch::read(places, &post.session)?);
    let variables = Arc::new(variables(places, &store, &post, &launch)?);
    environment::adopt(variables.clone());
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().on_thread_start(move || environment::adopt(variables.clone()));
    let attendant = Rc::new(Attendant {
        places: places.clone(),
        limits: launch.settings.fleet.limits.into(),
        meter: Meter::of(&member(&store, &post.session)?).into(),
        prices: Prices::new(&launch.settings.record).into(),
        barred: Cell::default(),
        paused: watch::Sender::default(),
        stop: watch::Sender::default(),
        heard: Instant::now().into(),
        may_spend: Cell::default(),
        credential_ttl: launch.settings.fleet.credential_ttl,
        renewed: Cell::default(),
        post,
        store,
    });
    runtime.build().map_err(Error::failed)?.block_on(attendant.serve(launch))
}

/// Those of the command that created the session, and what tells its commands who they are.
fn variables(places: &Places, store: &Store, post: &Post, launch: &Launch) -> Result<Variables, Error> {
    let session = Some(post.session.clone());
    let held =
        store.port_leases()?.into_iter().find(|lease| lease.session == session && lease.expires.is_none());
    let wish = PortLease { port: 0, count: PORT_BLOCK, session, label: "TILLER_PORT".into(), expires: None };
    let block = held.map_or_else(|| ports::acquire(store, wish), Ok)?;
    let mut all: Variables = launch.variables.iter().cloned().collect();
    all.insert(access::SESSION.into(), post.session.0.clone().into());
    all.insert(access::CREDENTIAL.into(), access::secret()?.into());
    all.insert(access::ROLE.into(), name_of(&member(store, &post.session)?.role).into());
    // Tiller's own agent has its tools without a socket, so a path that is too long for one need not stop it.
    let path = socket::path(places, &post.session);
    if member(store, &post.session)?.executor != OWN || SocketAddr::from_pathname(&path).is_ok() {
        all.insert(access::SOCKET.into(), path.into());
    }
    all.insert("TILLER_PORT".into(), block.port.to_string().into());
    Ok(all)
}

impl Attendant {
    pub fn member(&self) -> Result<Member, Error> {
        member(&self.store, &self.post.session)
    }

    async fn serve(self: Rc<Self>, launch: Launch) -> Result<(), Error> {
        let (id, Settings { sandbox, approval, .. }) = (&self.post.session, launch.settings.clone());
        self.renew_credential()?;
        if environment::get(access::SOCKET).is_none() {
            return self.take_turns(&launch, Layer::default()).await;
        }
        let calls = socket::serve(socket::bind(&self.places, id)?, &self.places);
        // Its role and the guards bound these tools, so another vendor's program need not ask for them.
        let tools = worker::of(self.member()?.role)
            .map(|tool| format!("mcp__{}__{}", tiller_executor::SERVER, tool.name));
        let program = std::env::current_exe().map_err(Error::failed)?;
        let flags = Layer::default()
            .with("sandbox.writable", Some([sandbox.writable, vec![socket::path(&self.places, id)]].concat()))
            .with("sandbox.readable", Some([sandbox.readable, vec![program]].concat()))
            .with("approval.allow", Some([approval.allow, tools.collect()].concat()));
        tokio::select! {
            ended = self.take_turns(&launch, flags) => ended,
            never = calls.then(|()| std::future::pending()) => never,
        }
    }

    async fn take_turns(self: &Rc<Self>, launch: &Launch, flags: Layer) -> Result<(), Error> {
        let (id, mut news) = (&self.post.session, self.post.news.clone());
        self.store.events(id, Some(&Event::SPENDING_KINDS))?.iter().for_each(|event| self.spend(event));
        let mut session = self.open_session(launch, flags.clone())?;
        self.square(&session, None).await?;
        if self.member()?.standing.activity == Activity::Recovering {
            self.store.set_activity(id, Activity::Open)?;
            bell::ring(&self.places.data);
        }
        let mut patience = Duration::ZERO;
        loop {
            let (is_closing, member) = (*news.borrow_and_update(), self.member()?);
            if member.standing.activity.is_in_turn() {
                let settings = Launch::read(&self.places, id)?.settings;
                self.limits.set(settings.fleet.limits);
                if settings.sandbox.max_memory != session.host().settings.sandbox.max_memory {
                    // A sandbox keeps the limit that it was started with.
                    session.close().await;
                    session = self.open_session(launch, flags.clone())?;
                }
                if !is_closing && member.standing.wish != Wish::Stop {
                    self.work(&session, &member, launch).await?;
                }
                self.store.set_activity(id, Activity::Open)?;
                bell::ring(&self.places.data);
                patience = launch.settings.fleet.idle_timeout.0;
                continue;
            }
            let must_go = is_closing || matches!(member.standing.wish, Wish::Stop | Wish::Archive);
            let has_news = !must_go
                && tokio::select! {
                    heard = tokio::time::timeout(patience, news.changed()) => matches!(heard, Ok(Ok(()))),
                    // Its jobs run on between turns.
                    excess = self.until_excess(&session) => excess.map(|_| false)?,
                };
            if !has_news {
                session.close().await;
                self.save_spent()?;
                if self.store.release(id)? {
                    return Ok(());
                }
            }
        }
    }

    fn open_session(self: &Rc<Self>, launch: &Launch, flags: Layer) -> Result<OpenSession, Error> {
        let (shown, asked, gated) = (self.clone(), self.clone(), self.clone());
        let ask = move |question| {
            let asked = asked.clone();
            // What cannot be asked has not been allowed.
            async move { asked.ask(question).await.unwrap_or_else(|error| Answer::No(error.message)) }
                .boxed_local()
        };
        let front = Front {
            show: Rc::new(move |update| shown.note(update)),
            ask: (launch.settings.approval.level != Approval::Auto).then(|| Rc::new(ask) as _),
            stop: self.stop.subscribe(),
        };
        let context = Context::new(self.places.clone(), front);
        let Member { id, workspace, .. } = self.member()?;
        let place = (workspace, Some(id));
        let session = OpenSession::at(&context, context.store()?, place, flags, launch.mode.as_deref())?;
        session.controls().set_gate(Rc::new(move |served| {
            let gated = gated.clone();
            async move { Ok(Box::new(gated.admit(served).await?) as _) }.boxed_local()
        }));
        Ok(session)
    }

    /// Works the oldest prompt, and hears commands meanwhile.
    async fn work(&self, session: &OpenSession, member: &Member, launch: &Launch) -> Result<(), Error> {
        let Some(prompt) = self.store.unended_prompts(&member.id)?.into_iter().next() else { return Ok(()) };
        let turn = session.ledger()?.turns().len() as u32 + 1;
        if !self.store.assign_prompt(&prompt.id, Some(turn))? {
            return Ok(());
        }
        self.stop.send_replace(false);
        self.barred.set(self.excess(session).await?);
        self.may_spend.set(true);
        self.set_activity(Activity::Working)?;
        let patrol = async {
            loop {
                session.controls().halt(self.until_excess(session).await?);
            }
        };
        let work = async {
            if let Some(setup) = launch
                .settings
                .fleet
                .setup
                .as_ref()
                .filter(|_| member.worktree.is_some() && !member.is_set_up)
            {
                set_up(session, setup).await?;
                self.store.mark_set_up(&member.id)?;
            }
            session
                .work(Order {
                    prompt: prompt.text.clone(),
                    ..launch.proving.clone().order(Intent::Work, None)
                })
                .await
        };
        let failure = tokio::select! {
            biased;
            Err(error) = self.listen(session, &prompt, turn) => return Err(error),
            failed = patrol => return failed,
            worked = work => worked.err(),
        };
        // The log, not the controls, says which of them the turn read.
        session.controls().take_prompts();
        self.post.slots.leave(&member.id);
        self.meter.borrow_mut().set_working(false);
        self.store.clear_requests(&member.id)?;
        self.save_spent()?;
        if failure.as_ref().is_some_and(|error| error.code == Code::RetryLater) {
            // Somebody else is working in the folder, so the prompt goes back in the queue.
            tokio::time::sleep(PATROL).await;
        }
        self.square(
            session,
            failure.filter(|error| !matches!(error.code, Code::RetryLater | Code::Interrupted)),
        )
        .await
    }

    /// Carries out the commands that come during a turn.
    async fn listen(&self, session: &OpenSession, prompt: &Prompt, turn: u32) -> Result<(), Error> {
        let (id, mut news) = (&self.post.session, self.post.news.clone());
        loop {
            let (is_closing, prompts) = (*news.borrow_and_update(), self.store.unended_prompts(id)?);
            let Member { project, connection, standing, .. } = self.member()?;
            let is_interrupted = prompts.iter().any(|it| it.id == prompt.id && it.is_interrupted);
            if is_closing || is_interrupted || standing.wish == Wish::Stop {
                if let Some(hold) = hold::stopping(&self.store, &project, connection.as_deref())? {
                    session.controls().interrupt(hold);
                }
                self.stop.send_replace(true);
            }
            self.limits.set(Launch::read(&self.places, id)?.settings.fleet.limits);
            self.paused.send_replace(standing.wish == Wish::Pause);
            for steer in prompts.into_iter().filter(|it| it.steers && it.turn.is_none()) {
                if self.store.assign_prompt(&steer.id, Some(turn))? {
                    session.controls().steer(steer.text.unwrap_or_default());
                }
            }
            news.changed().await.map_err(Error::failed)?;
        }
    }

    /// Closes the turn that has ended or died, and commits its files.
    async fn square(&self, session: &OpenSession, failure: Option<Error>) -> Result<(), Error> {
        let member = self.member()?;
        self.stop.send_replace(false);
        session.recover().await?;
        let save = |message: &str| ledger::save(&self.store, &member, message);
        ledger::square(&self.store, &member.id, failure, save)
    }
}

pub(crate) async fn set_up(session: &OpenSession, command: &str) -> Result<(), Error> {
    let report = session.test(Some(command.into())).await?;
    if report.status == CheckStatus::Passed {
        return Ok(());
    }
    let message = format!("the setup command `{command}` did not pass: {report}\n{}", report.excerpt);
    Err(Error::failed(session.host().secrets.mask(message.trim()))
        .hint("`tiller session resume` tries again"))
}
