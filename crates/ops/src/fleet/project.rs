//! `project`: names for the folders that sessions work on.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_store::{Store, project_of};

use super::commit;
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List the projects that have names
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

/// Name a project, so that sessions can be created in it from anywhere
#[derive(Args)]
pub struct Add {
    /// A folder of the project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// What to call it [default: its folder's name]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

/// Forget a project's name; its files and sessions stay
#[derive(Args)]
pub struct Remove {
    /// Its name or its path
    project: String,
}

#[derive(Serialize)]
pub struct Project {
    name: String,
    path: String,
}

impl Operation for List {
    const ABOUT: About = About::reads("project list", "tiller project list");
    type Output = list::List<Project>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(all(&context.store()?)?))
    }
}

impl Operation for Add {
    const ABOUT: About = About::changes("project add", "tiller project add ~/code/shop").atomic();
    type Output = Project;

    async fn run(self, context: &Context) -> Result<Project, Error> {
        let path = project_of(&tiller_workspace::locate(&self.folder, std::env::home_dir().as_deref())?);
        let name = self
            .name
            .unwrap_or_else(|| Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into());
        let store = context.store()?;
        commit(context, &store, || {
            match all(&store)?.into_iter().find(|it| it.name == name && it.path != path) {
                Some(other) => Err(Error::usage(format!("{} is named {name}", other.path))
                    .hint("choose another with --name")),
                None => Ok(store.name_project(&name, &path).map(|()| Project { name, path })?),
            }
        })
    }
}

impl Operation for Remove {
    const ABOUT: About = About::changes("project remove", "tiller project remove shop").atomic();
    type Output = Project;

    async fn run(self, context: &Context) -> Result<Project, Error> {
        let store = context.store()?;
        commit(context, &store, || {
            let project = find(&store, &self.project)?;
            Ok(store.forget_project(&project.name).map(|()| project)?)
        })
    }
}

/// The folder of the project with this name.
pub(super) fn locate(store: &Store, named: &str) -> Result<PathBuf, Error> {
    Ok(tiller_workspace::locate(find(store, named)?.path.as_ref(), std::env::home_dir().as_deref())?)
}

/// The project that has this name or holds this folder, as the record names it.
pub(super) fn exactly(store: &Store, named: &str) -> Result<String, Error> {
    find(store, named).map(|project| project.path).or_else(|unknown| {
        let folder = Path::new(named).canonicalize().ok().filter(|folder| folder.is_dir());
        folder
            .map(|folder| project_of(&folder))
            .ok_or(unknown.hint("give a name from `tiller project list`, or a folder"))
    })
}

fn find(store: &Store, named: &str) -> Result<Project, Error> {
    all(store)?
        .into_iter()
        .find(|project| project.name == named || Path::new(&project.path) == Path::new(named))
        .ok_or_else(|| {
            Error::new(Code::UnknownId, format!("no project is named {named}"))
                .hint("`tiller project list` shows the names")
        })
}

fn all(store: &Store) -> Result<Vec<Project>, Error> {
    Ok(store.named_projects()?.into_iter().map(|(name, path)| Project { name, path }).collect())
}

impl Row for Project {
    const HEADINGS: &[&str] = &["name", "path"];

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.path.clone()]
    }
}

impl Output for Project {
    fn view(&self) -> View {
        View::Text(format!("{}  {}", self.name, self.path))
    }
}
