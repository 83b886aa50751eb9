//! Who may use the dashboard: a ticket is good once, and is traded for a pass.
//!
//! A pass has two halves. A browser sends a cookie to every port of a host, and so to any development server
//! that the user opens. The other half, the key, is kept in the page's own storage, and sent as a header.
//!
//! Each ticket and pass is an empty file that is named for its hash, and whose age is the file's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST};
use ring::rand::{SystemRandom, generate};
use tiller_core::id::Digest;
use tiller_store::database::private_folder;

const TICKET_LIFE: Duration = Duration::from_secs(10 * 60);
const PASS_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// It holds the page's latest keys, with spaces between.
const KEY_HEADER: &str = "tiller-key";
const MAX_KEYS: usize = 8;

#[derive(Clone)]
pub struct Passes {
    folder: PathBuf,
}

impl Passes {
    pub fn of(data: &Path) -> Self {
        Self { folder: data.join("node/passes") }
    }

    /// The path and query of a link that signs one browser in.
    pub fn invite(&self) -> io::Result<String> {
        private_folder(&self.folder)?;
        for file in fs::read_dir(&self.folder)?.flatten().filter(|file| !is_within(&file.path(), PASS_LIFE)) {
            // One that stays admits nobody.
            let _ = fs::remove_file(file.path());
        }
        let ticket = secret()?;
        File::create(self.file(&["ticket", &ticket])).map(|_| format!("{}?ticket={ticket}", crate::SIGN_IN))
    }

    pub fn revoke_all(&self) -> io::Result<()> {
        private_folder(&self.folder).and_then(|()| fs::remove_dir_all(&self.folder))
    }

    /// The `Set-Cookie` header and the key, if the ticket is good.
    pub(crate) fn redeem(&self, ticket: &str, headers: &HeaderMap) -> io::Result<Option<(String, String)>> {
        let file = self.file(&["ticket", ticket]);
        // Of two who show it at once, only one removes it.
        if !is_within(&file, TICKET_LIFE) || fs::remove_file(file).is_err() {
            return Ok(None);
        }
        let (cookie, key, life) = (secret()?, secret()?, PASS_LIFE.as_secs());
        File::create(self.file(&["pass", &cookie, &key]))?;
        let cookie =
            format!("{}{cookie}; Path=/v1/ops; Max-Age={life}; HttpOnly; SameSite=Strict", prefix(headers));
        Ok(Some((cookie, key)))
    }

    /// Whether a request has both halves of a pass.
    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let parts = |name, between| {
            headers
                .get_all(name)
                .iter()
                .flat_map(|value| value.to_str())
                .flat_map(move |text| text.split(between))
        };
        let prefix = prefix(headers);
        let cookies = parts(COOKIE.as_str(), ';').filter_map(|cookie| cookie.trim().strip_prefix(&prefix));
        cookies.take(MAX_KEYS).any(|cookie| {
            parts(KEY_HEADER, ' ')
                .take(MAX_KEYS)
                .any(|key| is_within(&self.file(&["pass", cookie, key]), PASS_LIFE))
        })
    }

    fn file(&self, parts: &[&str]) -> PathBuf {
        self.folder.join(Digest::of(parts.join("\n").as_bytes()).to_string())
    }
}

/// The start of the cookie. It names the port, so that the nodes of two profiles keep theirs apart.
fn prefix(headers: &HeaderMap) -> String {
    let port = headers.get(HOST).and_then(|host| host.to_str().ok()?.rsplit(':').next()?.parse::<u16>().ok());
    format!("tiller-{}=", port.unwrap_or(80))
}

fn is_within(file: &Path, life: Duration) -> bool {
    // After the clock is put back, a file seems to be from the future.
    file.metadata().and_then(|it| it.modified()).is_ok_and(|made| made.elapsed().unwrap_or_default() < life)
}

fn secret() -> io::Result<String> {
    let bytes =
        generate(&SystemRandom::new()).map_err(|_| io::Error::other("there is no source of randomness"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes.expose())))
}
