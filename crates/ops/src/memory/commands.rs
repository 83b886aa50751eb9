//! `memory add`, `search`, `recall`, `list` and `forget`.

use clap::Args;
use serde::Serialize;
use tiller_core::units::{count, some_of};
use tiller_memory::{Category, Draft, Filter, Hit, Memory, Note, Recalled};
use tiller_observe::gist;
use tiller_store::project_of;

use super::{Notes, is_undone};
use crate::context::Folder;
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output, one_of};
use crate::{About, Context, Error, View, share};

/// List this project's notes, the newest first
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    choice: Choice,
    /// List those that the rest of the team has kept instead
    #[arg(long)]
    team: bool,
    #[command(flatten)]
    paging: Paging,
}

/// Keep a note for later sessions in this project
#[derive(Args)]
pub struct Add {
    /// One fact that makes sense on its own [default: what is piped in]
    text: Option<String>,
    /// What kind of note it is
    #[arg(short, long, default_value = "general", ignore_case = true, value_parser = one_of::<Category>(Category::NAMES))]
    category: Category,
    /// Tags to find it by
    #[arg(short, long = "tag", alias = "tags", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Keep it for every project
    #[arg(long)]
    global: bool,
    /// Make a note of each line
    #[arg(long)]
    lines: bool,
    #[command(flatten)]
    folder: Folder,
}

/// Find notes by their words and, with an embedding model, by their meaning
#[derive(Args)]
pub struct Search {
    /// What to look for, in any words
    #[arg(required = true, value_name = "WORDS")]
    query: Vec<String>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    paging: Paging,
}

/// Show what an agent would be reminded of before a task
#[derive(Args)]
pub struct Recall {
    /// The task [default: what is piped in]
    task: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

/// Delete notes
#[derive(Args)]
pub struct Forget {
    /// Their ids, as `memory list` shows them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<u32>,
}

#[derive(Args)]
struct Choice {
    /// Only notes of this kind
    #[arg(short, long, ignore_case = true, value_parser = one_of::<Category>(Category::NAMES))]
    category: Option<Category>,
    /// Only notes with all of these tags
    #[arg(short, long = "tag", alias = "tags", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// The notes of other projects too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Serialize)]
pub struct Added {
    ids: Vec<u32>,
    /// `None` if they are for every project.
    project: Option<String>,
}

#[derive(Serialize)]
pub struct Forgotten {
    forgotten: Vec<Note>,
}

#[derive(Serialize)]
pub struct Found(list::List<Hit>);

impl Choice {
    fn filter(&self, context: &Context) -> Result<Filter, Error> {
        let project = context.within((!self.all).then_some(project_of(&self.folder.any()?)))?;
        Ok(Filter { project, category: self.category, tags: self.tags.clone() })
    }
}

impl Operation for List {
    const ABOUT: About = About::reads("memory list", "tiller memory list --category decision");
    type Output = list::List<Note>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let (filter, Paging { from, limit }) = (self.choice.filter(context)?, &self.paging);
        if self.team {
            let team = share::required_team(&context.store()?, &context.user_settings()?).await?;
            return Ok(self.paging.rest(team.list(&filter, *from, limit + 1).await?));
        }
        let notes = Memory::open(&context.places.data)?.list(&filter, *from as usize, *limit as usize + 1)?;
        Ok(self.paging.rest(notes))
    }
}

impl Row for Note {
    const HEADINGS: &[&str] = &["id", "project", "category", "tags", "note"];

    fn cells(&self) -> Vec<String> {
        let Draft { text, category, tags, .. } = &self.content;
        vec![handle(self), scope(self), category.name().into(), gist(&tags.join(","), 24), gist(text, 80)]
    }
}

/// Its id, or for another machine's, that machine.
fn handle(note: &Note) -> String {
    note.id.map_or_else(|| gist(note.by.as_deref().unwrap_or_default(), 40), |id| id.to_string())
}

fn scope(note: &Note) -> String {
    note.content.project.as_deref().map_or("(all)".into(), crate::record::project_name)
}

impl Operation for Add {
    const ABOUT: About =
        About::changes("memory add", "tiller memory add 'Money is kept in whole cents' --category decision");
    type Output = Added;

    async fn run(self, context: &Context) -> Result<Added, Error> {
        let (text, folder) = (context.text(self.text, "note").await?, self.folder.any()?);
        let (notes, project) = (Notes::open(context, &folder)?, (!self.global).then(|| project_of(&folder)));
        let text = notes.secrets.mask(&text);
        let tags: Vec<String> = self.tags.iter().map(|tag| notes.secrets.mask(tag).into()).collect();
        let texts = text.split(|letter| self.lines && letter == '\n').map(str::trim);
        let draft = |text: &str| Draft {
            text: text.into(),
            category: self.category,
            tags: tags.clone(),
            project: project.clone(),
            origin: None,
        };
        let ids = notes.memory.add(&texts.filter(|text| !text.is_empty()).map(draft).collect::<Vec<_>>())?;
        notes.with_embedder(async |embedder| notes.tidy(embedder).await).await?;
        notes.share().await;
        Ok(Added { ids, project })
    }
}

impl Output for Added {
    fn view(&self) -> View {
        let notes = match &self.ids[..] {
            [id] => format!("note {id}"),
            ids => count(ids.len(), "note"),
        };
        View::Text(format!("Kept {notes} for {}.", self.project.as_deref().unwrap_or("every project")))
    }
}

impl Operation for Search {
    const ABOUT: About = About::reads("memory search", "tiller memory search how are prices rounded");
    type Output = Found;

    async fn run(self, context: &Context) -> Result<Found, Error> {
        let query = context.text(Some(self.query.join(" ")), "query").await?;
        let (filter, notes) =
            (self.choice.filter(context)?, Notes::open(context, &self.choice.folder.any()?)?);
        let most = self.paging.from as usize + self.paging.limit as usize + 1;
        Ok(Found(
            self.paging.page(notes.seek(&query, &filter, |query| notes.memory.search(query, most)).await?),
        ))
    }
}

impl Output for Found {
    fn view(&self) -> View {
        let hit = |Hit { note, .. }: &Hit| {
            let Draft { text, category, tags, .. } = &note.content;
            let about = format!("{}  {}  {}  {}", handle(note), scope(note), category.name(), tags.join(","));
            format!("{}\n  {}\n", about.trim_end(), text.replace('\n', "\n  "))
        };
        View::Text(match &self.0.items[..] {
            [] => "No note matches.".into(),
            hits => hits.iter().map(hit).collect::<String>() + &self.0.more(),
        })
    }
}

impl Operation for Recall {
    const ABOUT: About = About::reads("memory recall", "tiller memory recall 'add a refund endpoint'");
    type Output = Recalled;

    async fn run(self, context: &Context) -> Result<Recalled, Error> {
        let (task, filter) = (context.text(self.task, "task").await?, self.choice.filter(context)?);
        let notes = Notes::open(context, &self.choice.folder.any()?)?;
        notes
            .seek(&task, &filter, |task| notes.memory.recall(task, |note| !is_undone(&notes.store, note)))
            .await
    }
}

impl Output for Recalled {
    fn view(&self) -> View {
        View::Text(if self.items.is_empty() { "No note is relevant." } else { &self.text }.into())
    }
}

impl Operation for Forget {
    const ABOUT: About = About::changes("memory forget", "tiller memory forget 12");
    type Output = Forgotten;

    async fn run(self, context: &Context) -> Result<Forgotten, Error> {
        let forgotten = Memory::open(&context.places.data)?.forget(&self.ids.into_iter().collect())?;
        share::with_team(&context.front, &context.store()?, &context.user_settings()?).await;
        Ok(Forgotten { forgotten })
    }
}

impl Output for Forgotten {
    fn view(&self) -> View {
        View::Text(match &self.forgotten[..] {
            [note] => format!("Forgot note {}: {}", handle(note), note.content.text),
            notes => format!("Forgot notes {}.", some_of(notes.iter().map(handle))),
        })
    }
}
