//! `review`, and `/review` in the terminal.

use std::path::Path;

use clap::Args;
use serde::Serialize;
use tiller_agent::Update;
use tiller_core::event::Event;
use tiller_core::message::Usage;
use tiller_core::opinion::{Review, Stance};
use tiller_core::settings::Layer;
use tiller_core::units::Size;
use tiller_workspace::merge::Changes;
use tiller_workspace::worktree::Checkout;

use super::{Case, remarks};
use crate::context::Folder;
use crate::operation::{Operation, Output};
use crate::player::Player;
use crate::turn::Limits;
use crate::{About, Context, Error, OpenSession, View, settings};

const MAX_PATCH: Size = Size::mib(16);

/// Have a model review a diff, in a fresh and read-only session
#[derive(Args)]
pub struct Command {
    /// A branch or commit to compare with, a range such as A..B, a patch file, or `-` for stdin [default: what is uncommitted]
    #[arg(value_name = "WHAT")]
    what: Option<String>,
    /// Review what is staged
    #[arg(long, conflicts_with_all = ["what", "session"])]
    staged: bool,
    /// Review a session's changes, against its prompts and its check
    #[arg(long, value_name = "SESSION", conflicts_with = "what")]
    session: Option<String>,
    /// What the change is meant to do
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
pub struct Reviewed {
    #[serde(flatten)]
    review: Review,
    usage: Usage,
}

impl Operation for Command {
    const ABOUT: About =
        About::changes("review", "tiller review main --task 'add refunds'").streaming().read_only();
    type Output = Reviewed;

    async fn run(self, context: &Context) -> Result<Reviewed, Error> {
        let store = context.store()?;
        let (case, workspace) = match &self.session {
            Some(named) => {
                let session = store.find_session(named)?;
                let host = context.host(context.store()?, session.workspace.clone(), Layer::default())?;
                // An archived session has no folder.
                let workspace =
                    if session.workspace.exists() { session.workspace } else { self.folder.locate()? };
                (Case::of_session(&host, &session.id).await?, workspace)
            }
            None => {
                let workspace = self.folder.locate()?;
                let diff = match self.what.as_deref() {
                    Some("-") => context.text(None, "diff").await?,
                    _ if self.staged => of_git(&workspace, None)?,
                    what => named_diff(&workspace, Path::new(""), what.unwrap_or("HEAD"))?,
                };
                (Case { diff, ..Case::default() }, workspace)
            }
        };
        let case = Case { task: self.task.unwrap_or(case.task), ..case };
        let settings = context.settings(&store, &workspace, Layer::default())?;
        let reviewer = Player::of(None, "team.reviewer", settings.team.reviewer.as_deref())?;
        let reviewer = reviewer.filter(|_| !self.limits.names_player());
        let (review, turn) =
            case.review(context, &workspace, self.limits.played_by(reviewer.as_ref()).flags()).await?;
        Ok(Reviewed { review, usage: turn.usage })
    }
}

/// The diff that `what` names: a patch file, which is looked for from `here`, or else git's.
fn named_diff(workspace: &Path, here: &Path, what: &str) -> Result<String, Error> {
    let file = here.join(what);
    if what == "HEAD" || !file.is_file() {
        return of_git(workspace, Some(what));
    }
    let patch = settings::text_within(&file, MAX_PATCH)?;
    match patch.lines().any(|line| line.starts_with("@@ ") || line.starts_with("diff ")) {
        true => Ok(patch),
        false => Err(Error::usage(format!("{what} is not a patch"))
            .hint(format!("for the changes to that file: git diff -- {what} | tiller review -"))),
    }
}

/// With no revision, what is staged.
fn of_git(workspace: &Path, revisions: Option<&str>) -> Result<String, Error> {
    let checkout = Checkout::around(workspace)?.ok_or_else(|| {
        Error::usage(format!("{} is in no git repository", workspace.display()))
            .hint("name a patch file, or a session with --session")
    })?;
    let named = revisions.unwrap_or_default();
    let ends = named.trim_end_matches("^!").split("..").map(|end| end.trim_start_matches('.'));
    // A repository with no commit yet has no HEAD, and all of it is uncommitted.
    if let Some(end) = ends.filter(|end| !["", "HEAD"].contains(end)).find(|end| checkout.pin(end).is_err()) {
        return Err(Error::usage(format!("`{end}` is no commit, branch or patch file"))
            .hint("--task says what a change is for, and --session names a session"));
    }
    let changes = match revisions {
        None => Changes::Staged,
        Some(range) if range.contains("..") || range.ends_with("^!") => Changes::Range(range),
        Some(base) => Changes::Since(base),
    };
    Ok(String::from_utf8_lossy(&checkout.diff(changes)?).into())
}

impl OpenSession {
    /// Has `what` reviewed, as the command takes it. With nothing, that is this session's changes, or else what is
    /// uncommitted. The conversation hears nothing of it. Returns the verdict and the remarks.
    pub async fn review(&self, what: &str) -> Result<(Stance, String), Error> {
        let host = self.host();
        let own = match self.id().filter(|_| what.is_empty()) {
            Some(id) => Some(Case::of_session(&host, &id).await?).filter(|case| !case.diff.is_empty()),
            None => None,
        };
        let case = match own {
            Some(case) => case,
            None => {
                let what = if what.is_empty() { "HEAD" } else { what };
                Case { diff: named_diff(&host.workspace, &host.workspace, what)?, ..Case::default() }
            }
        };
        let reviewer = Player::of(None, "team.reviewer", host.settings.team.reviewer.as_deref())?;
        let flags = Limits::like(self).played_by(reviewer.as_ref()).flags();
        // The front end takes any other event for one of this session's.
        let context = self.context().showing(|update| match update {
            Update::Event(event) => matches!(event, Event::ToolAnswered { .. } | Event::Decided { .. }),
            Update::Asking { .. } => false,
            _ => true,
        });
        let (review, _) = case.review(&context, &host.workspace, flags).await?;
        Ok((review.verdict, remarks(&review)))
    }
}

impl Output for Reviewed {
    fn view(&self) -> View {
        let Review { verdict, model, .. } = &self.review;
        let text = format!("{}\n\n{verdict}, in the opinion of the model {model}", remarks(&self.review));
        View::Text(text.trim_start().into())
    }

    fn exit(&self) -> u8 {
        (self.review.verdict != Stance::Approved).into()
    }
}
