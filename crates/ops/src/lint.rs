//! `lint`: run the project's own linters and formatters by hand.

use clap::Args;
use serde::Serialize;
use tiller_agent::lint::{LintStatus, Linted, fix, lint};
use tiller_core::path::WorkPath;
use tiller_project::{Job, LINTERS};
use tiller_workspace::Jail;

use crate::confinement::Confinement;
use crate::context::Folder;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Run the project's own linters and formatters
#[derive(Args)]
pub struct Lint {
    /// Files or folders, from the project's top [default: all of it]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Mend what can be mended, and format
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    confinement: Confinement,
}

#[derive(Serialize)]
pub struct Report {
    linters: Vec<Linted>,
}

impl Operation for Lint {
    const ABOUT: About = About::changes("lint", "tiller lint --fix");
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let host = context.host(context.store()?, self.folder.locate()?, self.confinement.flags())?;
        let jail = Jail::new(&host.workspace)?;
        let existing = |typed: &String| match jail.resolve(typed).map_err(Error::usage)? {
            path if jail.root().join(path.as_path()).exists() => Ok(path),
            path => Err(Error::usage(format!("{path} does not exist"))),
        };
        let mut paths = self.paths.iter().map(existing).collect::<Result<Vec<_>, _>>()?;
        paths.extend(self.paths.is_empty().then(WorkPath::default));
        let linters = match self.fix {
            true => fix(&host, &jail, &paths).await?,
            false => lint(&host, &jail, Job::Check, &paths).await?,
        };
        if linters.is_empty() {
            let what = if self.paths.is_empty() {
                "no linter was found"
            } else {
                "no linter applies to those paths"
            };
            return Err(Error::usage(what)
                .hint(format!("Tiller runs those that the project is set up for, of {LINTERS}")));
        }
        Ok(Report { linters })
    }
}

impl Output for Report {
    /// What each linter printed has streamed by.
    fn view(&self) -> View {
        let line = |Linted { linter, status, output, .. }: &Linted| match status {
            LintStatus::Passed => format!("{linter}: passed\n"),
            LintStatus::Failed => format!("{linter}: failed\n"),
            LintStatus::TimedOut => format!("{linter}: timed out\n"),
            LintStatus::CouldNotRun => format!("{linter}: could not run: {output}\n"),
        };
        View::Text(self.linters.iter().map(line).collect())
    }

    fn exit(&self) -> u8 {
        let exit = |linted: &Linted| match linted.status {
            LintStatus::Passed => 0,
            LintStatus::CouldNotRun => 1,
            LintStatus::Failed => 70,
            LintStatus::TimedOut => 74,
        };
        self.linters.iter().map(exit).max().unwrap_or_default()
    }
}
