//! Exercises in the layout of Aider's polyglot benchmark, which is Exercism's.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::task::{File, Files, Task, at, files_in, inside};
use crate::{Error, settings};

const CONFIG: &str = ".meta/config.json";
const DOCS: [&str; 3] = [".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md"];

/// A test file's extension, its language, and the command that runs every test. Exercism switches most tests off,
/// for learners to switch on one by one.
const LANGUAGES: [(&str, &str, &str); 6] = [
    ("cpp", "cpp", "cmake -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build"),
    ("go", "go", "go test -v ./..."),
    (
        "java",
        "java",
        r"find src/test -name '*.java' -exec sed -i.off '/^[[:space:]]*@Disabled/d' {} + && sh gradlew test",
    ),
    (
        "js",
        "javascript",
        r"sed -i.off -E 's/(^|[^[:alnum:]_])x(test|it|describe)([(.])/\1\2\3/' *.spec.js && npm install && npm test",
    ),
    ("py", "python", "python3 -m pytest"),
    ("rs", "rust", "cargo test --target-dir target -- --include-ignored"),
];

#[derive(Deserialize)]
struct Config {
    files: Roles,
}

#[derive(Deserialize)]
struct Roles {
    solution: Vec<PathBuf>,
    test: Vec<PathBuf>,
    #[serde(default)]
    example: Vec<PathBuf>,
}

pub fn is_exercise(folder: &Path) -> bool {
    folder.join(CONFIG).is_file()
}

pub fn task(folder: &Path) -> Result<Task, Error> {
    let file = folder.join(CONFIG);
    let Config { files: roles } = serde_json::from_str(&settings::text(&file)?).map_err(at(&file))?;
    let is_tested_in =
        |extension: &str| roles.test.iter().any(|test| test.extension().is_some_and(|it| it == extension));
    let known = LANGUAGES.iter().find(|(extension, ..)| is_tested_in(extension));
    let (_, language, hidden_check) =
        known.ok_or_else(|| at(&file)("its tests are not in C++, Go, Java, JavaScript, Python or Rust"))?;

    let mut start = files_in(folder)?;
    let mut take = |path: &PathBuf| {
        let path = inside(path).map_err(at(&file))?;
        let taken = start.remove(&path).ok_or_else(|| at(&file)(format!("{} is missing", path.display())))?;
        Ok::<(PathBuf, File), Error>((path, taken))
    };
    let mut hidden: Files = roles.test.iter().map(&mut take).collect::<Result<_, _>>()?;
    let mut solution = Files::new();
    for example in &roles.example {
        solution.insert(inside(&place(example, &roles.solution)).map_err(at(&file))?, take(example)?.1);
    }
    // The dependencies of Rust's example are not listed with it.
    solution.extend(start.remove(Path::new(".meta/Cargo-example.toml")).map(|it| ("Cargo.toml".into(), it)));
    // Go keeps a test's cases in a file that is not listed as one.
    hidden.extend(start.extract_if(.., |path, _| path.to_string_lossy().ends_with("_test.go")));
    // These hold solutions, and discussions of them.
    start.retain(|path, _| {
        ![".meta", ".docs", ".approaches", ".articles"].iter().any(|it| path.starts_with(it))
    });

    let docs = DOCS.iter().map(|name| settings::text(&folder.join(name))).collect::<Result<Vec<_>, _>>()?;
    let files = Vec::from_iter(roles.solution.iter().map(|path| path.display().to_string())).join(", ");
    Ok(Task {
        name: format!("{language}/{}", folder.file_name().unwrap_or_default().display()),
        prompt: format!(
            "{}\n\nImplement this in {files}. Hidden tests use the names that are there now, so keep them. Add no dependency.",
            docs.join("\n").trim()
        ),
        hidden_check: (*hidden_check).into(),
        start,
        hidden,
        solution,
        ..Task::default()
    })
}

/// Where an example goes. Java's have their own names, and any other stands in for the file of its type.
fn place(example: &Path, solution: &[PathBuf]) -> PathBuf {
    let same_type = solution.iter().find(|file| file.extension() == example.extension());
    let name = example.file_name().unwrap_or_default();
    match same_type {
        Some(file) if file.extension().is_some_and(|it| it == "java") => file.with_file_name(name),
        Some(file) => file.clone(),
        None => name.into(),
    }
}
