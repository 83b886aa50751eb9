//! `queue submit`: a workflow for each task of a file.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tiller_cluster::{ClusterError, Status, Task};
use tiller_core::id::Digest;
use tiller_core::units::{Size, Span, count};
use tiller_guard::secret::Secrets;
use tiller_observe::{gist, origin_of};
use tiller_store::project_of;

use super::{DEFAULT_QUEUE, connect, exit_of, for_each, standing};
use crate::list::List;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const MAX_FILE: Size = Size::mib(64);
const LEAST_PATIENCE: Span = Span::seconds(2);
/// A result lists this many tasks. `queue list` pages through the rest.
const MAX_SHOWN: usize = 1000;

/// Give the tasks of a file to workers on any machine, through Temporal
#[derive(Args)]
pub struct Submit {
    /// A prompt a line, or JSON lines with prompt, repository, base, check and queue; `-` is stdin
    file: String,
    /// The git URL that workers clone and push to [default: this project's origin]
    #[arg(long, alias = "repo", value_name = "URL")]
    repository: Option<String>,
    /// The branch, tag or whole commit id to start from
    #[arg(long, value_name = "REVISION", default_value = "HEAD")]
    base: String,
    /// The command that proves the project works [default: detected]
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// Only workers on this task queue take them
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE, value_parser = NonEmptyStringValueParser::new())]
    queue: String,
    /// The batch's name. A task is worked once under each [default: the file's]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Retry a task elsewhere once its worker has been silent for this long
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    lost_after: Span,
    /// Wait for the results, and exit with the highest of their codes
    #[arg(long)]
    wait: bool,
}

/// What a line of the file says. The flags give the rest.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(alias = "task", alias = "message")]
    prompt: String,
    #[serde(alias = "repo", alias = "url")]
    repository: Option<String>,
    base: Option<String>,
    check: Option<String>,
    queue: Option<String>,
}

#[derive(Serialize)]
pub struct Submitted {
    batch: String,
    tasks: usize,
    /// The others were open or done already.
    started: usize,
    /// With --wait, how many ended in each way.
    endings: BTreeMap<String, usize>,
    #[serde(flatten)]
    page: List<Status>,
    #[serde(skip)]
    exit: u8,
}

impl Operation for Submit {
    // A repeat starts only the tasks that are missing.
    const ABOUT: About = About::changes("queue submit", "tiller queue submit tasks.jsonl --wait").atomic();
    type Output = Submitted;

    async fn run(self, context: &Context) -> Result<Submitted, Error> {
        let text = match self.file.as_str() {
            "-" => context.text(None, "list of tasks").await?,
            file if Path::new(file).exists() => crate::settings::text_within(file.as_ref(), MAX_FILE)?,
            file => return Err(Error::usage(format!("there is no file {file}")).hint("name a file of tasks")),
        };
        let here = std::env::current_dir().map_err(Error::failed)?;
        let secrets = crate::context::secrets(&context.store()?, &context.user_settings()?)?;
        tiller_agent::learn_top_dotenvs(tiller_store::checkout_of(&here), &secrets);
        let batch = self.batch()?;
        let tasks = self.tasks(
            &batch,
            crate::batch::file::lines(&self.file, &text)?,
            origin_of(project_of(&here).as_ref()),
            &secrets,
        )?;

        let cluster = connect(context).await?;
        let submit =
            async |(task, queue): &(Task, String)| cluster.submit(task, queue, gist(&task.prompt, 120)).await;
        let started = for_each(context, &tasks, submit).await?.into_iter().filter(|is_new| *is_new).count();
        let ids = tasks.iter().map(|(task, _)| &task.id);
        let (mut items, mut endings, mut exit) = (Vec::new(), BTreeMap::new(), 0);
        if self.wait {
            context.notice(&format!(
                "waiting for {}; Ctrl-C leaves them to the workers",
                count(tasks.len(), "task")
            ));
            let wait = async |id: &String| {
                cluster.wait(id).await.inspect(|it| context.notice(&format!("{id} is {}", standing(it))))
            };
            items = for_each(context, ids, wait).await?;
            items.iter().for_each(|status| *endings.entry(standing(status)).or_default() += 1);
            exit = items.iter().map(exit_of).max().unwrap_or(0);
            items.truncate(MAX_SHOWN);
        } else {
            items.extend(for_each(context, ids.take(MAX_SHOWN), async |id| cluster.status(id).await).await?);
        }
        Ok(Submitted { batch, tasks: tasks.len(), started, endings, page: List { items, next: None }, exit })
    }
}

impl Submit {
    fn batch(&self) -> Result<String, Error> {
        let stem = Path::new(&self.file).file_stem().unwrap_or_default().to_string_lossy();
        let words: Vec<_> =
            stem.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let own = if words.is_empty() { "tasks".into() } else { format!("{:.60}", words.join("-")) };
        match self.name.clone().unwrap_or(own) {
            name if Task::may_name(&name) && name.len() <= 60 && !name.contains('.') => Ok(name),
            name => Err(Error::usage(format!("`{name}` cannot name a batch"))
                .hint("use up to 60 letters, digits, `-` and `_`")),
        }
    }

    /// Each with its queue. An id depends only on what the task is, so a file can be edited and submitted again.
    fn tasks(
        &self,
        batch: &str,
        lines: Vec<(usize, Line)>,
        origin: Option<String>,
        secrets: &Secrets,
    ) -> Result<Vec<(Task, String)>, ClusterError> {
        if self.lost_after < LEAST_PATIENCE {
            return Err(ClusterError::Unfit(format!("--lost-after is under {LEAST_PATIENCE}")));
        }
        let mut repeats = HashMap::<Digest, u32>::new();
        let task = |(number, Line { prompt, repository, base, check, queue })| {
            let unfit =
                |why: &str| ClusterError::Unfit(format!("{}:{number}: {}", self.file, secrets.mask(why)));
            let repository = repository.or(self.repository.clone()).or(origin.clone());
            let repository = repository.ok_or_else(|| unfit("it has no repository; give --repository"))?;
            let (base, check) = (base.unwrap_or(self.base.clone()), check.or(self.check.clone()));
            let queue = queue.filter(|it| !it.is_empty()).unwrap_or(self.queue.clone());
            let prompt = secrets.mask(&prompt).into_owned();
            // A placeholder differs from one machine to the next, which must not make another task of it.
            let what = json!([repository, base, without_placeholders(&prompt), check, queue]).to_string();
            let repeat =
                *repeats.entry(Digest::of(what.as_bytes())).and_modify(|seen| *seen += 1).or_default();
            let id = format!("{batch}.{:.12}", Digest::of(format!("{what}{repeat}").as_bytes()));
            let task = Task { id, repository, base, prompt, check, lost_after: self.lost_after };
            let verbatim = [Some(&task.repository), Some(&task.base), task.check.as_ref(), Some(&queue)];
            match task.flaw() {
                Some(flaw) => Err(unfit(&flaw)),
                None if verbatim.into_iter().flatten().any(|text| secrets.mask(text) != *text) => Err(unfit(
                    "it holds a secret, which would stay in Temporal's history; give workers their own",
                )),
                None => Ok((task, queue)),
            }
        };
        lines.into_iter().map(task).collect()
    }
}

fn without_placeholders(masked: &str) -> String {
    let mut parts = masked.split("[secret-");
    parts.next().into_iter().chain(parts.map(|part| part.split_once(']').map_or(part, |it| it.1))).collect()
}

impl Output for Submitted {
    fn view(&self) -> View {
        let Self { batch, tasks, started, endings, page, .. } = self;
        let mut text = page.text();
        if endings.is_empty() {
            let rest = if started < tasks { "; the rest were there already" } else { "" };
            text += &format!(
                "\nStarted {started} of {}{rest}. `tiller queue list {batch}` follows them.",
                count(*tasks, "task")
            );
        } else {
            let endings: Vec<_> = endings.iter().map(|(ending, tasks)| format!("{tasks} {ending}")).collect();
            text +=
                &format!("\n{}. Each that changed files is on the branch tiller/TASK.", endings.join(", "));
        }
        View::Text(text)
    }

    fn exit(&self) -> u8 {
        self.exit
    }
}
