//! `search`: the lines that match a pattern, in the files that are not ignored.

use schemars::JsonSchema;
use serde::Deserialize;
use tiller_workspace::MAX_TEXT_FILE;
use tiller_workspace::search::{MAX_MATCHES, files, search};
use tiller_workspace::text::clipped;

use super::{Action, Desk, Outcome, Output, Tool, ToolError};

const MAX_SHOWN: usize = 100;
const MAX_LINE_BYTES: usize = 240;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// regex
    #[serde(alias = "query", alias = "regex")]
    pattern: String,
    path: Option<String>,
    #[serde(alias = "include")]
    glob: Option<String>,
}

impl Tool for Search {
    const NAME: &str = "search";
    const ALIASES: &[&str] = &["grep", "rg", "search_files", "grep_search"];
    const DESCRIPTION: &str = "Search the files' text.";

    fn action(self) -> Result<Action, ToolError> {
        Ok(Action::Look(Box::new(move |desk| self.run(desk))))
    }
}

impl Search {
    fn run(self, desk: &Desk) -> Outcome {
        let start = desk.existing(self.path.as_deref())?;
        let glob = self.glob.as_deref().filter(|glob| !glob.is_empty());
        let found =
            search(&desk.jail, &self.pattern, &start, glob).map_err(|e| ToolError::Refused(e.to_string()))?;
        let (mut text, mut shown) = (String::new(), 0);
        for (path, lines) in found.files.iter().filter(|(path, _)| !desk.is_hidden(path)) {
            if shown >= MAX_SHOWN || text.len() >= desk.limit {
                break;
            }
            // A line of a private key shows what it is only in its file. One too large to read is masked by lines.
            let masked = desk.jail.read(path, MAX_TEXT_FILE).ok().and_then(|bytes| desk.text(path, &bytes));
            let masked: Vec<_> = masked.iter().flat_map(|text| text.lines()).collect();
            for (number, line) in lines {
                if shown < MAX_SHOWN && text.len() < desk.limit {
                    let line = masked
                        .get(*number as usize - 1)
                        .map_or(line.into(), |line| clipped(line.trim_end(), MAX_LINE_BYTES));
                    text += &format!("{path}:{number}:{line}\n");
                    shown += 1;
                }
            }
        }
        if shown == 0 {
            text += "No match in the files that are not ignored.";
            if self.pattern.contains('\n') || found.literal && self.pattern.contains("\\n") {
                return Ok(Output::from(text).and("A pattern cannot span lines; search for one of them."));
            }
            let any =
                |glob| files(&desk.jail, &start, Some(glob), |_| Some(())).is_ok_and(|all| !all.is_empty());
            if glob.is_some_and(|glob| !any(glob)) {
                return Ok(Output::from(text).and("No file matches the glob."));
            }
        } else if shown < found.count {
            let total = if found.count < MAX_MATCHES {
                found.count.to_string()
            } else {
                format!("over {MAX_MATCHES}")
            };
            text += &format!("[{shown} of {total} matches. For the rest, narrow the pattern, path or glob.]");
        }
        let note =
            found.literal.then_some("The pattern is not a valid regex, so it was taken as plain text.");
        Ok(note.into_iter().fold(text.into(), Output::and))
    }
}
