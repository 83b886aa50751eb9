//! Running somebody's SQL: one statement that reads the views and nothing else, within limits.

use std::time::Instant;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::Serialize;
use serde_json::Value;
use tiller_core::units::Span;

use crate::{SavedView, Store, StoreError, views};

/// The most that one value may hold, and the size at which a result is cut short.
const MAX_VALUE_BYTES: i32 = 128 << 20;
const MAX_RESULT_BYTES: usize = 16 << 20;

pub struct Limits {
    pub rows: usize,
    pub time: Span,
    /// The views hold only this project's rows.
    pub project: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than the limits allow.
    pub truncated: bool,
}

impl Store {
    pub fn query(&self, sql: &str, limits: &Limits) -> Result<Rows, StoreError> {
        self.query_with(&self.saved_views()?, sql, limits)
    }

    /// Makes sure that a view could be read if it were saved, in place of any that has its name.
    pub fn try_view(&self, view: &SavedView, limits: &Limits) -> Result<(), StoreError> {
        let SavedView { name, query, .. } = view;
        let sql = "SELECT 1 FROM sqlite_schema WHERE name = ?1 UNION SELECT 1 FROM pragma_module_list WHERE name = ?1";
        if views::definitions(None).any(|(own, _)| own == name)
            || self.with(|db| db.prepare(sql)?.exists([name]))?
        {
            return Err(StoreError::Query(format!("the name `{name}` is one of Tiller's own")));
        }
        let mut saved = self.saved_views()?;
        saved.retain(|other| other.name != *name);
        let refused = |error| match error {
            StoreError::Database { cause, .. } => StoreError::Query(cause.to_string()),
            other => other,
        };
        // On its own first, since only there is it known to be one SELECT.
        self.query_with(&saved, query, &Limits { rows: 0, project: None, ..*limits })?;
        saved.push(view.clone());
        self.query_with(&saved, &format!("SELECT * FROM \"{name}\" LIMIT 0"), limits)
            .map(drop)
            .map_err(refused)
    }

    fn query_with(&self, saved: &[SavedView], sql: &str, limits: &Limits) -> Result<Rows, StoreError> {
        let (db, stage) = self.with(|_| self.readers(saved, limits))?;
        let rehearsal =
            stage.prepare(sql).map(|statement| statement.is_explain() == 0 && statement.column_count() > 0);
        match rehearsal.and_then(|is_select| is_select.then(|| run(&db, sql, limits.rows)).transpose()) {
            Ok(Some(rows)) => Ok(rows),
            Ok(None) => Err(StoreError::Query("it is not a SELECT".into())),
            Err(rusqlite::Error::SqlInputError { msg, .. }) => Err(StoreError::Query(msg)),
            Err(error) => Err(match error.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => StoreError::QueryTooSlow(limits.time),
                Some(ErrorCode::AuthorizationForStatementDenied) => {
                    StoreError::Query("it does something other than read the views".into())
                }
                _ => StoreError::Query(error.to_string()),
            }),
        }
    }

    /// A connection that has the views, and an empty stage that has only tables of the same shape.
    ///
    /// An authorizer cannot tell a view's reads from those of a subquery that takes the view's name. But a
    /// statement that compiles on the stage names nothing except the views.
    fn readers(&self, saved: &[SavedView], limits: &Limits) -> rusqlite::Result<(Connection, Connection)> {
        let mut db = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut stage = Connection::open_in_memory()?;
        let mut names = vec!["json_each", "json_tree"];
        for (name, query) in views::definitions(limits.project.as_deref()) {
            db.execute(&format!("CREATE TEMP VIEW {name} AS {query}"), [])?;
            let columns = db.prepare(&query)?.column_names().collect::<Vec<_>>().join("\", \"");
            stage.execute(&format!("CREATE TEMP TABLE {name} (\"{columns}\")"), [])?;
            names.push(name);
        }
        for SavedView { name, query, .. } in saved {
            let create = format!("CREATE TEMP VIEW \"{name}\" AS {query}");
            db.execute(&create, []).and_then(|_| stage.execute(&create, []))?;
        }
        // SQLite sets these up on first use, by statements that the authorizer would refuse.
        stage.prepare("SELECT 1 FROM json_each('[]'), json_tree('[]')")?;
        let hidden: Vec<String> = db
            .prepare("SELECT name FROM main.sqlite_schema UNION SELECT name FROM pragma_module_list")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        stage.authorizer(Some(move |asked: AuthContext<'_>| match asked.action {
            AuthAction::Select | AuthAction::Recursive | AuthAction::Function { .. } => Authorization::Allow,
            AuthAction::Read { table_name, .. } => {
                // Besides the views, it may be a name that the statement itself has made up.
                let table = table_name.to_ascii_lowercase();
                let is_internal =
                    hidden.contains(&table) || table.starts_with("sqlite_") || table.starts_with("pragma_");
                if names.contains(&&*table) || !is_internal {
                    Authorization::Allow
                } else {
                    Authorization::Deny
                }
            }
            _ => Authorization::Deny,
        }))?;
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        let (began, time) = (Instant::now(), limits.time.0);
        db.progress_handler(100, Some(move || began.elapsed() > time))?;
        Ok((db, stage))
    }
}

fn run(db: &Connection, sql: &str, most: usize) -> rusqlite::Result<Rows> {
    let mut statement = db.prepare(sql)?;
    let columns: Vec<_> = statement.column_names().map(String::from).collect();
    let (mut found, mut rows, mut bytes) = (statement.query([])?, Vec::new(), 0);
    while let Some(row) = found.next()? {
        let cells = (0..columns.len()).map(|column| row.get_ref(column)).collect::<Result<Vec<_>, _>>()?;
        bytes += cells.iter().map(|cell| cell.as_bytes().map_or(8, <[u8]>::len)).sum::<usize>();
        if rows.len() == most || bytes > MAX_RESULT_BYTES {
            return Ok(Rows { columns, rows, truncated: true });
        }
        rows.push(cells.into_iter().map(json).collect());
    }
    Ok(Rows { columns, rows, truncated: false })
}

fn json(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}
