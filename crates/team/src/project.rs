//! A project's name across machines: where its repository is cloned from.

use std::collections::HashMap;
use std::path::Path;

use tiller_observe::origin_of;

/// `github.com/acme/shop` for a clone of that, however it is reached. Any other folder goes by its own name.
pub fn name_of(project: &str) -> String {
    let folder = Path::new(project);
    match folder.is_absolute().then(|| origin_of(folder)).flatten() {
        Some(url) => plain(&url),
        None => folder.file_name().unwrap_or_default().to_string_lossy().into(),
    }
}

/// Without its scheme, credentials, port and `.git`.
fn plain(url: &str) -> String {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    let path = path.split('?').next().unwrap_or_default().trim_matches('/');
    format!("{host}/{}", path.trim_end_matches(".git").trim_end_matches('/')).to_lowercase()
}

/// The names of the projects that are shared, each looked up once.
pub(crate) struct Names<'a> {
    only: &'a [String],
    known: HashMap<String, Option<String>>,
}

impl<'a> Names<'a> {
    pub fn new(only: &'a [String]) -> Self {
        Self { only, known: HashMap::new() }
    }

    /// `None` for one that stays on this machine.
    pub fn of(&mut self, project: &str) -> Option<String> {
        let is_shared = |name: &String| {
            let is_under = |top: &String| {
                !top.is_empty() && Path::new(&name.to_lowercase()).starts_with(top.to_lowercase())
            };
            self.only.is_empty() || self.only.iter().any(is_under)
        };
        self.known.entry(project.into()).or_insert_with(|| Some(name_of(project)).filter(is_shared)).clone()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_way_to_a_repository_gives_one_name_and_no_credential() {
        for url in [
            "git@github.com:Acme/shop.git",
            "https://github.com/acme/shop",
            "https://ann:t0ken@github.com/acme/shop.git/",
            "ssh://git@github.com:22/acme/shop.git",
        ] {
            assert_eq!(super::plain(url), "github.com/acme/shop");
        }
        assert_eq!(["/srv/shop.git", "file:///srv/shop"].map(super::plain), ["/srv/shop"; 2]);
    }
}
