//! What the manual and the hints say of Tiller is so: their commands parse, their links lead somewhere, and the crates
//! lie as ARCHITECTURE.md says.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tiller_testkit::*;

/// From the top down. A crate may use only those of later rows.
const LAYERS: [&str; 11] = [
    "cli",
    "tui acp telegram",
    "ops",
    "team cluster",
    "fleet node executor mcp memory show",
    "observe web",
    "agent",
    "project host",
    "model workspace sandbox check guard",
    "store",
    "core testkit",
];

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The text of each page, and of each source file, since hints and prompts name commands too.
fn texts(extension: &str) -> Vec<(PathBuf, String)> {
    let mut files: Vec<_> = entries(checkout()).chain(entries(&checkout().join("bench"))).collect();
    for folder in
        entries(&checkout().join("crates")).map(|it| it.join("src")).chain([checkout().join("docs")])
    {
        files.extend(tree_of(&folder).into_keys().map(|path| folder.join(path)));
    }
    files.retain(|file| file.extension().is_some_and(|it| it == extension));
    files.into_iter().map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

/// The arguments of each `tiller` in a line of shell. Those of a mention end at the first that stands for others.
fn calls(line: &str, is_whole: bool) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("; ", " ; ")).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", "||", ";", ">", "<"].contains(&word.as_str()));
    let arguments = |command: &[String]| {
        let mut words = command.iter().skip_while(|word| word.contains('=') || *word == "$");
        words.next().filter(|program| program.rsplit('/').next() == Some("tiller"))?;
        let is_literal = |word: &&String| {
            is_whole || !word.contains(['…', '[', '{']) && !word.chars().all(char::is_uppercase)
        };
        Some(words.take_while(is_literal).cloned().collect())
    };
    commands.filter_map(arguments).collect()
}

#[test]
fn every_command_that_is_shown_parses() {
    // By its arguments: where it is shown, and whether as a whole command or as a mention within a sentence.
    let mut shown = BTreeMap::new();
    for (file, text) in texts("md").into_iter().chain(texts("rs")) {
        for (place, part) in text.split("```").enumerate() {
            let (is_block, part) = (place % 2 == 1, part.replace("\\\n", " "));
            let mention =
                |after: &str| format!("tiller {}", after.split('`').next().unwrap().replace('\n', " "));
            let lines: Vec<_> = match is_block {
                true => part.strip_prefix("sh\n").unwrap_or_default().lines().map(String::from).collect(),
                false => part.split("`tiller ").skip(1).map(mention).collect(),
            };
            shown.extend(
                lines
                    .iter()
                    .flat_map(|line| calls(line, is_block))
                    .map(|words| ((words, is_block), file.clone())),
            );
        }
    }
    assert!(shown.len() > 100);

    // A profile that cannot exist stops a command as soon as it has been parsed.
    let project = Project::empty().with_env("TILLER_PROFILE", "/");
    project.plainly(&["status"]).refused(64, "cannot name a profile");
    let fault = |((mut words, is_whole), file): ((Vec<String>, bool), PathBuf)| {
        if let Some(at) = words.iter().position(|word| word == "--profile") {
            words.drain(at..words.len().min(at + 2));
        }
        let said = Ran::of(project.command(binary()).args(&words)).stderr;
        let is_partial = ["required arguments were not provided", "a value is required"]
            .iter()
            .any(|it| said.contains(it));
        let parses = said.is_empty()
            || said.contains("cannot name a profile")
            || said.contains("needs a person")
            || is_partial && !is_whole;
        (!parses).then(|| format!("{}: {words:?}: {said}", file.display()))
    };
    let faults: String = shown.into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (file, text) in texts("md") {
        let links = text.split("](").skip(1).filter_map(|after| after.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (page, heading) = link.split_once('#').unwrap_or((link, ""));
            let page = if page.is_empty() { file.clone() } else { file.with_file_name(page) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !page.exists() || !heading.is_empty() && !fs::read_to_string(page).is_ok_and(has_heading) {
                broken.push(format!("{}: {link}", file.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn dependencies_point_down() {
    let layer = |name: &str| {
        let row = LAYERS.iter().position(|row| row.split(' ').any(|it| it == name));
        row.unwrap_or_else(|| panic!("give the crate `{name}` a place in LAYERS, and in ARCHITECTURE.md"))
    };
    for folder in entries(&checkout().join("crates")) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let (own, manifest) = (layer(name), fs::read_to_string(folder.join("Cargo.toml")).unwrap());
        for used in manifest.lines().filter_map(|line| line.strip_prefix("tiller-")?.split(['.', ' ']).next())
        {
            assert!(layer(used) > own, "`{name}` uses `{used}`, which does not lie below it");
        }
    }
}
