//! `run`, `ask` and `resume`: three ways to start a turn.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};
use tiller_agent::Update;
use tiller_agent::executor::OWN;
use tiller_agent::turn::Order;
use tiller_core::event::Event;
use tiller_core::outcome::{Intent, TurnResult};
use tiller_core::settings::{Approval, Layer};
use tiller_core::units::Span;
use tiller_store::Store;

use crate::confinement::Confinement;
use crate::context::{Folder, Which, ledger};
use crate::open::Place;
use crate::operation::{Operation, Output, one_of};
use crate::player::{Player, Seat};
use crate::{About, Context, Error, OpenSession, View, attempts, team};

#[derive(Args, Clone, Default)]
pub struct Limits {
    /// When to ask: never (auto), before what is risky (ask), or before every change (paranoid)
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Approval>(&["auto", "ask", "paranoid"]))]
    approval: Option<Approval>,
    /// Stop after this many model requests [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// Make no request after this long, such as 10m
    #[arg(long, value_name = "DURATION")]
    max_time: Option<Span>,
    /// Make no request after this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The model to ask
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// What does the work: tiller, claude-code, codex or acp:NAME [default: tiller]
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// Work through this account, model endpoint or pool, from `tiller connection list`
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// A way of collaborating, such as research/deep or learn
    #[arg(long, value_name = "NAME")]
    mode: Option<String>,
    #[command(flatten)]
    confinement: Confinement,
}

impl Limits {
    /// Those that give another session this one's model and approval level.
    pub(crate) fn like(session: &OpenSession) -> Self {
        let (settings, executor) = (&session.host().settings, session.executor());
        Self {
            approval: Some(session.controls().level()),
            model: settings.model.name.clone().filter(|_| executor == OWN),
            executor: Some(executor),
            connection: settings.connection.clone(),
            ..Self::default()
        }
    }

    /// Whether they say who does the work.
    pub(crate) fn names_player(&self) -> bool {
        self.model.is_some() || self.executor.is_some() || self.connection.is_some()
    }

    /// The same, with another model or in another seat. A model of the old seat does not go along to the new.
    pub(crate) fn played_by(self, player: Option<&Player>) -> Self {
        let Some(Player { model, seat }) = player.cloned() else { return self };
        match seat {
            None => Self { model: model.or(self.model), ..self },
            Some(Seat::Executor(name)) if self.executor.as_deref().unwrap_or(OWN) == name => {
                Self { model: model.or(self.model), executor: Some(name), ..self }
            }
            Some(Seat::Executor(name)) => Self { model, executor: Some(name), connection: None, ..self },
            Some(Seat::Connection(name)) => Self { model, executor: None, connection: Some(name), ..self },
        }
    }

    pub(crate) fn open(
        mut self,
        context: &Context,
        store: Store,
        place: Place,
    ) -> Result<OpenSession, Error> {
        // Unlike the setting, the flag changes the mode of a resumed session too.
        let mode = self.mode.take();
        OpenSession::at(context, store, place, self.flags(), mode.as_deref())
    }

    /// The flags as settings.
    pub fn flags(self) -> Layer {
        self.confinement
            .flags()
            .with("approval.level", self.approval)
            .with("budget.steps", self.max_steps)
            .with("budget.time", self.max_time)
            .with("budget.tokens", self.max_tokens)
            .with("connection", self.connection)
            .with("executor", self.executor)
            .with("model.name", self.model)
            .with("mode", self.mode)
    }
}

/// The flags of a session that a person stays with.
#[derive(Args)]
pub struct Terms {
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    limits: Limits,
}

impl Terms {
    /// A new session, and what each of its turns is ordered with, but for the prompt.
    pub fn open(self, context: &Context) -> Result<(OpenSession, Order), Error> {
        let session = self.limits.open(context, context.store()?, (self.folder.locate()?, None))?;
        Ok((session, self.proving.order(Intent::Work, None)))
    }
}

#[derive(Args, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proving {
    /// The command that proves the project works [default: detected]
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// Run no check; changes are then unverified
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// Count the turn's edits to existing tests as honest
    #[arg(long)]
    accept_test_changes: bool,
}

impl Proving {
    /// The same, with this check if there is one.
    pub(crate) fn or_check(self, check: Option<String>) -> Self {
        if check.is_some() { Self { check, no_check: false, ..self } } else { self }
    }

    pub(crate) fn order(self, intent: Intent, prompt: Option<String>) -> Order {
        let Self { check, no_check, accept_test_changes } = self;
        Order { prompt, intent, check, skip_check: no_check, accept_test_changes, ..Order::of(String::new()) }
    }
}

#[derive(Serialize)]
pub struct Turned {
    #[serde(flatten)]
    result: TurnResult,
    #[serde(skip)]
    intent: Intent,
    #[serde(flatten)]
    team: Option<team::Teamwork>,
    #[serde(flatten)]
    field: Option<attempts::Field>,
}

impl Turned {
    fn of(result: TurnResult, intent: Intent) -> Self {
        Self { result, intent, team: None, field: None }
    }

    /// The result of several turns. It is in no log, but a stream of events ends with it as with any other.
    fn summing_up(context: &Context, result: TurnResult) -> Self {
        context.front.show(Update::Event(&Event::TurnEnded { result: result.clone() }));
        Self::of(result, Intent::Work)
    }
}

impl Output for Turned {
    fn view(&self) -> View {
        View::Turn(self.result.clone().into(), self.intent)
    }

    fn exit(&self) -> u8 {
        self.result.outcome.exit(self.intent)
    }
}

/// Opens a session for one turn.
async fn turn(
    context: &Context,
    store: Store,
    place: Place,
    limits: Limits,
    order: Order,
) -> Result<Turned, Error> {
    let (session, intent) = (limits.open(context, store, place)?, order.intent);
    tiller_agent::turn::can_be_attended(&session.host().settings, intent, &context.front)?;
    let plan_first = session.controls().level() == Approval::Ask;
    let result = session.turn(Order { plan_first, last: true, ..order }).await;
    session.close().await;
    Ok(Turned::of(result?, intent))
}

/// Work on a task, and prove the result with the project's tests
#[derive(Args)]
pub struct Run {
    /// What to do, as one quoted argument [default: read from stdin]
    task: Option<String>,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    roles: team::Roles,
    #[command(flatten)]
    contest: attempts::Contest,
}

impl Operation for Run {
    const ABOUT: About = About::changes("run", "tiller run 'fix the failing test'").streaming();
    type Output = Turned;

    async fn run(self, context: &Context) -> Result<Turned, Error> {
        let (workspace, task) = (self.folder.locate()?, context.text(self.task, "task").await?);
        let Self { proving, limits, roles, contest, .. } = self;
        // These two are boxed so that a plain run's future stays small.
        if roles.team {
            let (result, team) =
                Box::pin(team::run(context, &workspace, &task, (roles, proving, limits))).await?;
            return Ok(Turned { team: Some(team), ..Turned::summing_up(context, result) });
        }
        if contest.attempts.is_some() {
            let terms = (contest, roles.reviewer, proving, limits);
            let (result, field) = Box::pin(attempts::run(context, &workspace, &task, terms)).await?;
            return Ok(Turned { field: Some(field), ..Turned::summing_up(context, result) });
        }
        if roles.reviewer.is_some() {
            return Err(Error::usage("a plain run has no reviewer").hint("add --team or --attempts N"));
        }
        turn(context, context.store()?, (workspace, None), limits, proving.order(Intent::Work, Some(task)))
            .await
    }
}

/// Answer a question about the project, and change nothing
#[derive(Args)]
pub struct Ask {
    /// The question, as one quoted argument [default: read from stdin]
    question: Option<String>,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    limits: Limits,
}

impl Operation for Ask {
    const ABOUT: About =
        About::changes("ask", "tiller ask 'where are dates parsed?'").streaming().read_only();
    type Output = Turned;

    async fn run(self, context: &Context) -> Result<Turned, Error> {
        let (workspace, question) = (self.folder.locate()?, context.text(self.question, "question").await?);
        let order = Proving::default().order(Intent::Answer, Some(question));
        turn(context, context.store()?, (workspace, None), self.limits, order).await
    }
}

/// Go on with a session: finish its task, or give it the next
#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    which: Which,
    /// What to do next; `-` reads it from stdin [default: finish the task]
    prompt: Option<String>,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    limits: Limits,
}

impl Operation for Resume {
    const ABOUT: About = About::changes("resume", "tiller resume 'now add a test for it'").streaming();
    type Output = Turned;

    async fn run(mut self, context: &Context) -> Result<Turned, Error> {
        if self.prompt.is_none() {
            // No id holds a space, so such an argument is the prompt.
            self.prompt =
                self.which.session.take_if(|text| text == "-" || text.contains(char::is_whitespace));
        }
        let prompt = match self.prompt {
            Some(prompt) => Some(context.text(Some(prompt), "prompt").await?),
            None => None,
        };
        let store = context.store()?;
        let session = self
            .which
            .find_among(&store, crate::context::can_be_resumed, |ledger| !ledger.turns().is_empty())?;
        let unfinished =
            ledger(&store, &session)?.turns().last().filter(|_| prompt.is_none()).map(|turn| turn.intent);
        let order = self.proving.order(unfinished.unwrap_or(Intent::Work), prompt);
        turn(context, store, (session.workspace, Some(session.id)), self.limits, order).await
    }
}
