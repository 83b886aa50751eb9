//! `view`: queries that have a name, by which other queries and the dashboard know them.

use clap::Args;
use tiller_core::fault::Code;
use tiller_core::units::Span;
use tiller_observe::gist;
use tiller_store::{Limits, SavedView};

use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const MAX_NAME_BYTES: usize = 64;
const MAX_QUERY_BYTES: usize = 64 << 10;

/// List the saved views
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

/// Save a query as a view, in place of any that has its name
#[derive(Args)]
pub struct Save {
    /// Letters, digits and `_`, starting with a letter
    name: String,
    /// A SELECT in SQLite's dialect [default: what is piped in]
    query: Option<String>,
    /// How the dashboard draws it
    #[arg(long, default_value = "table", value_parser = ["table", "bar", "line"])]
    chart: String,
}

/// Remove a saved view
#[derive(Args)]
pub struct Remove {
    /// Its name
    name: String,
}

#[derive(serde::Serialize)]
pub struct Changed {
    #[serde(flatten)]
    view: SavedView,
    removed: bool,
}

impl Operation for List {
    const ABOUT: About = About::reads("view list", "tiller view list");
    type Output = list::List<SavedView>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(context.store()?.saved_views()?))
    }
}

impl Row for SavedView {
    const HEADINGS: &[&str] = &["name", "chart", "query"];

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.chart.clone(), gist(&self.query, 100)]
    }
}

impl Operation for Save {
    const ABOUT: About = About::changes(
        "view save",
        "tiller view save output 'SELECT model, sum(output) FROM usage GROUP BY model' --chart bar",
    );
    type Output = Changed;

    async fn run(self, context: &Context) -> Result<Changed, Error> {
        let name = self.name.trim().to_lowercase();
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            && !["sqlite_", "pragma_"].iter().any(|start| name.starts_with(start));
        if !is_plain || name.len() > MAX_NAME_BYTES {
            return Err(Error::usage(format!("`{}` cannot name a view", gist(&self.name, 80))).hint(
                format!("use up to {MAX_NAME_BYTES} letters, digits and `_`, and start with a letter"),
            ));
        }
        let query = context.text(self.query, "query").await?;
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::usage(format!("the query is over {MAX_QUERY_BYTES} bytes")));
        }
        let (store, view) = (context.store()?, SavedView { name, query, chart: self.chart });
        store.try_view(&view, &Limits { rows: 0, time: Span::seconds(10), project: None })?;
        store.save_view(&view)?;
        Ok(Changed { view, removed: false })
    }
}

impl Operation for Remove {
    const ABOUT: About = About::changes("view remove", "tiller view remove output");
    type Output = Changed;

    async fn run(self, context: &Context) -> Result<Changed, Error> {
        let store = context.store()?;
        let view =
            store.saved_views()?.into_iter().find(|view| view.name.eq_ignore_ascii_case(self.name.trim()));
        let view = view.ok_or_else(|| {
            Error::new(Code::UnknownId, format!("no view is named {}", self.name))
                .hint("`tiller view list` shows the names")
        })?;
        store.remove_view(&view.name)?;
        Ok(Changed { view, removed: true })
    }
}

impl Output for Changed {
    fn view(&self) -> View {
        let SavedView { name, query, .. } = &self.view;
        View::Text(match self.removed {
            true => format!("Removed {name}, which was: {query}"),
            false => format!("Saved {name}; `tiller sql 'SELECT * FROM {name}'` runs it."),
        })
    }
}
