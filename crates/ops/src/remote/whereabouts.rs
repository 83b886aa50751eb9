//! A folder of one machine, described so that another can find its own copy.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tiller_store::{Store, checkout_of, project_of};

use crate::places::real;
use crate::{Error, Places};

#[derive(Clone, Serialize, Deserialize)]
pub struct Whereabouts {
    /// That of the project's folder.
    pub name: String,
    /// Where it is cloned from, as a team knows it.
    origin: String,
    under_home: Option<PathBuf>,
    /// The way from the project's top to the folder.
    pub inside: PathBuf,
}

impl Whereabouts {
    /// `None` if the current folder is gone, or its path is not text. The command then runs in the home folder.
    pub fn here() -> Option<Self> {
        std::env::current_dir()
            .ok()
            .filter(|folder| folder.to_str().is_some())
            .map(|folder| Self::of(&folder))
    }

    pub fn of(folder: &Path) -> Self {
        let project = project_of(folder);
        let (top, home) = (Path::new(&project), std::env::home_dir().map(|home| real(&home)));
        Self {
            name: top.file_name().unwrap_or_default().to_string_lossy().into(),
            origin: tiller_team::name_of(&project),
            under_home: home.and_then(|home| Some(top.strip_prefix(home).ok()?.into())),
            inside: folder.strip_prefix(checkout_of(folder)).unwrap_or(Path::new("")).into(),
        }
    }

    /// Whether a project of this machine's has the same origin.
    pub fn is_of(&self, project: &str) -> bool {
        tiller_team::name_of(project) == self.origin
    }

    /// This machine's copy: a named project with the same origin or name, or else the same place in the home folder.
    pub fn project(&self, store: &Store) -> Result<Option<PathBuf>, Error> {
        let named = store.named_projects()?;
        let same_origin = named.iter().filter(|(_, path)| self.is_of(path));
        let same_name = named.iter().filter(|(name, _)| *name == self.name);
        let same_place = std::env::home_dir().zip(self.under_home.as_ref()).map(|(home, way)| home.join(way));
        let all = same_origin.chain(same_name).map(|(_, path)| PathBuf::from(path));
        Ok(all.chain(same_place).find(|folder| folder.is_dir()))
    }

    pub(super) fn folder(&self, places: &Places) -> Result<Option<PathBuf>, Error> {
        let top = self.project(&Store::open(&places.data)?)?;
        Ok(top.map(|top| Some(top.join(&self.inside)).filter(|folder| folder.is_dir()).unwrap_or(top)))
    }
}
