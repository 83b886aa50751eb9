//! A file of tasks: a prompt a line, or a JSON object a line.

use serde::Deserialize;

use crate::ClusterError;

const MAX_TASKS: usize = 100_000;

/// What a line says. The command's flags give the rest.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    #[serde(skip)]
    pub number: usize,
    #[serde(alias = "task")]
    pub prompt: String,
    #[serde(alias = "repo", alias = "url")]
    pub repository: Option<String>,
    pub base: Option<String>,
    pub check: Option<String>,
    pub queue: Option<String>,
}

/// Empty lines, and those that start with `#`, are skipped.
pub fn lines(text: &str) -> Result<Vec<Line>, ClusterError> {
    let all = text.trim_start_matches('\u{FEFF}').lines().map(str::trim).zip(1..);
    let read = |(text, number): (&str, usize)| match text.starts_with('{') {
        true => serde_json::from_str(text).map(|line| Line { number, ..line }).map_err(|error| {
            ClusterError::Unfit(format!("line {number}: {}", error.to_string().replace(" line 1 ", " ")))
        }),
        false if text == "[" || text.starts_with("[{") => {
            Err(ClusterError::Unfit(format!("line {number}: give one JSON object a line, and no list")))
        }
        false => Ok(Line { number, prompt: text.into(), ..Line::default() }),
    };
    let tasks = all.filter(|(text, _)| !text.is_empty() && !text.starts_with('#')).take(MAX_TASKS + 1);
    match tasks.map(read).collect::<Result<Vec<_>, _>>()? {
        tasks if tasks.is_empty() => Err(ClusterError::Unfit("the file has no task".into())),
        tasks if tasks.len() > MAX_TASKS => {
            Err(ClusterError::Unfit(format!("the file has over {MAX_TASKS} tasks")))
        }
        tasks => Ok(tasks),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_survive_however_the_file_was_saved() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..200 {
            let mut prompt =
                || (0..6).map(|_| random.choice(["a", "é", "\"", "\\", "{", "#", " b"]).unwrap()).collect();
            let prompts: Vec<String> =
                (0..5).map(|_| prompt()).map(|text: String| format!("do {text}")).collect();
            let mut text = String::from(random.choice(["", "\u{FEFF}"]).unwrap());
            for prompt in &prompts {
                text += random.choice(["", "\n", "# a comment\r\n", "  "]).unwrap();
                text += &if random.bool() {
                    prompt.clone()
                } else {
                    serde_json::json!({"prompt": prompt}).to_string()
                };
                text += random.choice(["\n", "\r\n", " \n"]).unwrap();
            }

            assert_eq!(
                lines(&text).unwrap().into_iter().map(|line| line.prompt).collect::<Vec<_>>(),
                prompts
            );
        }
    }
}
