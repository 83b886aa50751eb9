//! `bench`: how well models and executors do on a suite of tasks whose checks they cannot see.

mod arena;
mod contender;
mod history;
mod polyglot;
mod report;
mod scratch;
mod suite;
mod task;

use std::path::PathBuf;

use clap::Args;
use tiller_agent::Update;
use tiller_core::fault::Code;
use tiller_core::units::{Span, count, some_of};

use self::arena::{Arena, Standard};
use self::contender::Contender;
use self::report::{Report, Score, Skipped};
use self::suite::Suite;
use self::task::Task;
use crate::confinement::Confinement;
use crate::operation::Operation;
use crate::{About, Context, Error};

/// A contender is given up after this many tasks in a row that it never answered.
const MAX_UNANSWERED: usize = 3;
/// How many past fixes are taken, unless more are asked for.
const FIXES: usize = 20;

/// Compare models and executors on tasks with hidden checks
#[derive(Args)]
pub struct Bench {
    /// A folder of tasks, or of exercises in Aider's polyglot layout [default: Tiller's own tasks]
    #[arg(value_name = "DIR")]
    suite: Option<PathBuf>,
    /// Make the tasks from the past fixes of the repository in DIR, or in this folder
    #[arg(long)]
    history: bool,
    /// With --history, the command that runs the tests [default: detected]
    #[arg(long, value_name = "CMD", requires = "history")]
    check: Option<String>,
    /// A model to try, as NAME or NAME@CONNECTION; may be repeated [default: the one in use]
    #[arg(short, long, value_name = "NAME")]
    model: Vec<String>,
    /// Another executor to try, as NAME or MODEL@NAME; may be repeated
    #[arg(long, value_name = "NAME")]
    executor: Vec<String>,
    /// Take only the tasks whose names hold this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Take at most this many tasks [default: all, or 20 with --history]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Try each task this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// Stop a try after this many model requests
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: u32,
    /// Stop a try, or a check, after this long
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    max_time: Span,
    /// Only make sure that each task fails as it starts, and passes with its solution
    #[arg(long, conflicts_with_all = ["model", "executor", "repeat"])]
    validate: bool,
    #[command(flatten)]
    confinement: Confinement,
}

impl Operation for Bench {
    const ABOUT: About = About::changes("bench", "tiller bench -m qwen3-coder -m devstral").read_only();
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let flags = self.confinement.flags().with("check.command", self.check);
        let flags = flags.with("budget.steps", Some(self.max_steps));
        let mut suite = match (&self.suite, self.history) {
            (folder, true) => history::suite(context, folder.as_deref().unwrap_or(".".as_ref()), &flags)?,
            (Some(folder), false) => Suite::read(folder)?,
            (None, false) => Suite::own()?,
        };
        suite.keep(&self.only)?;
        let settings = context.settings_here(flags)?;
        let contenders = match self.validate {
            true => Vec::new(),
            false => Contender::all(context, &settings, &self.model, &self.executor).await?,
        };
        let arena = Arena::new(context, &suite, settings, self.max_time)?;

        let limit = self.limit.map_or(if self.history { FIXES } else { usize::MAX }, |limit| limit as usize);
        let mut report = Report::of(suite.name.clone());
        let work = async {
            let tasks = validate(&arena, &suite.tasks, limit, &mut report).await?;
            for contender in contenders.iter().filter(|_| !tasks.is_empty()) {
                report.scores.push(Score::of(contender));
                compete(&arena, contender, &tasks, self.repeat, &mut report).await?;
            }
            Ok::<_, Error>(())
        };
        match work.await {
            Err(error) if error.code == Code::Interrupted => report.interrupted = true,
            // Hours of figures are worth more than a clean error.
            Err(error) if !report.scores.is_empty() => {
                context.notice(&error.message);
                report.interrupted = true;
            }
            done => done?,
        }
        if report.tasks.is_empty() && !report.interrupted && !self.validate {
            let reasons = report.skipped.iter().map(|it| format!("{} ({})", it.task, it.reason));
            let error = Error::failed(format!("no task is fit to use: {}", some_of(reasons)));
            return Err(error.hint("a check that downloads its dependencies needs --network registries"));
        }
        Ok(report)
    }
}

/// The first tasks that can tell a solution from none on this machine.
async fn validate<'a>(
    arena: &Arena,
    tasks: &'a [Task],
    limit: usize,
    report: &mut Report,
) -> Result<Vec<(&'a Task, Standard)>, Error> {
    let mut fit = Vec::new();
    arena.say(&format!("Validating {}", count(tasks.len().min(limit), "task")));
    for task in tasks {
        match arena.validate(task).await? {
            Ok(standard) => {
                report.tasks.push(task.name.clone());
                fit.push((task, standard));
            }
            Err(reason) => {
                arena.say(&format!("{} is skipped: {reason}", task.name));
                report.skipped.push(Skipped { task: task.name.clone(), reason });
            }
        }
        if fit.len() == limit {
            break;
        }
    }
    Ok(fit)
}

/// Fills in the report's last score. One contender does all its work before the next, so that a server loads each
/// model once.
async fn compete(
    arena: &Arena,
    contender: &Contender,
    tasks: &[(&Task, Standard)],
    repeat: u32,
    report: &mut Report,
) -> Result<(), Error> {
    let (Some(score), total) = (report.scores.last_mut(), tasks.len() * repeat as usize) else {
        return Ok(());
    };
    let mut unanswered = 0;
    for (done, (task, standard)) in tasks.iter().cycle().take(total).enumerate() {
        contender.admit(&arena.context)?;
        let trial = arena.try_out(contender, task, standard).await?;
        arena.say(&format!("{} {}/{total} {trial}", score.name(), done + 1));
        unanswered = if trial.solved.is_none() { unanswered + 1 } else { 0 };
        score.add(trial);
        if unanswered == MAX_UNANSWERED {
            break;
        }
    }
    Ok(())
}

impl Arena {
    fn say(&self, line: &str) {
        self.context.front.show(Update::Output(&format!("{line}\n")));
    }
}
