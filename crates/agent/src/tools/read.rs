//! `read`: a page of a file, or a folder's names.

use schemars::JsonSchema;
use serde::Deserialize;
use tiller_core::event::Sight;
use tiller_core::id::Digest;
use tiller_core::units::Size;
use tiller_workspace::{FileError, MAX_TEXT_FILE};

use super::jobs::{JobOutput, OUTPUT_PATH};
use super::page::{Page, page};
use super::{Action, Desk, Outcome, Output, Tool, ToolError};

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    #[serde(alias = "file_path", alias = "filePath", alias = "file")]
    path: String,
    /// first line
    #[serde(alias = "start_line", alias = "line_start", alias = "startLine")]
    offset: Option<isize>,
    /// lines
    limit: Option<usize>,
    #[serde(alias = "line_end", alias = "endLine")]
    #[schemars(skip)]
    end_line: Option<isize>,
}

impl Tool for Read {
    const NAME: &str = "read";
    const ALIASES: &[&str] = &["read_file", "view", "cat", "ls", "list_dir", "list_directory"];
    const DESCRIPTION: &str = "Read a file, or list a folder.";

    fn action(self) -> Result<Action, ToolError> {
        match self.path.strip_prefix(OUTPUT_PATH).and_then(|id| id.parse().ok()) {
            // Without an offset, that tool shows the end.
            Some(id) => {
                JobOutput { id, offset: self.offset.unwrap_or(1).try_into().ok(), limit: self.limit }.action()
            }
            None => Ok(Action::Look(Box::new(move |desk| self.run(desk)))),
        }
    }
}

impl Read {
    fn page(&self, text: &str, desk: &Desk) -> Page {
        // A negative number counts from the end.
        let line = |number: isize| match usize::try_from(number) {
            Ok(number) => number,
            Err(_) => (text.lines().count() + 1).saturating_add_signed(number),
        };
        let first = self.offset.map_or(1, line).max(1);
        let count = self.limit.or(self.end_line.map(|last| (line(last) + 1).saturating_sub(first)));
        page(text, Some(first), count, desk.limit)
    }

    fn run(mut self, desk: &Desk) -> Outcome {
        // Search results and compilers name a place as `path:line`.
        if let Some((file, line)) = self.path.split_once(':')
            && let Some(Ok(line)) = line.split([':', '-']).next().map(str::parse)
            && !desk.jail.root().join(&self.path).exists()
        {
            (self.path, self.offset) = (file.into(), self.offset.or(Some(line)));
        }
        let path = desk.resolve(&self.path)?;
        let bytes = match desk.jail.read(&path, MAX_TEXT_FILE) {
            Ok(bytes) => bytes,
            Err(FileError::Missing(_)) => return Err(desk.missing(&path)),
            Err(error @ FileError::NotAFile(_)) => {
                let names = desk.jail.list(&path).map_err(|_| error)?.join("\n");
                return Ok(self.page(&names, desk).text.into());
            }
            Err(error) => return Err(error.into()),
        };
        let Some(text) = desk.text(&path, &bytes) else {
            let size = Size(bytes.len() as u64);
            return Err(ToolError::Refused(format!(
                "{path} is a binary file of {size}; inspect it with a shell command"
            )));
        };
        let page = self.page(&text, desk);
        let lines = if page.clips { 0 } else { page.last };
        let sight =
            Sight { path, content: Digest::of(&bytes), lines, whole: page.reaches_end && !page.clips };
        Ok(Output { text: page.text, failed: false, sight: Some((page.skipped, sight)) })
    }
}
