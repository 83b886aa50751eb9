//! The workspace in a few words, for the footer.

use std::path::Path;

/// `~/src/calc (main)`
pub fn of(workspace: &Path) -> String {
    let folder = match std::env::home_dir().and_then(|home| workspace.strip_prefix(home).ok()) {
        Some(within) => format!("~/{}", within.display()),
        None => workspace.display().to_string(),
    };
    branch(workspace).map_or(folder.clone(), |branch| format!("{folder} ({branch})"))
}

fn branch(workspace: &Path) -> Option<String> {
    // Whatever cannot be read names no branch.
    let read = |file: &Path| file.is_file().then(|| std::fs::read_to_string(file).ok()).flatten();
    let top = workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let link = read(&top.join(".git"));
    let git =
        top.join(link.as_deref().and_then(|link| link.trim().strip_prefix("gitdir: ")).unwrap_or(".git"));
    // A repository that keeps its references in a reftable has this name for every branch.
    Some(
        read(&git.join("HEAD"))?
            .trim()
            .strip_prefix("ref: refs/heads/")
            .filter(|name| *name != ".invalid")?
            .into(),
    )
}
