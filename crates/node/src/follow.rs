//! Following transcripts: catching up soon after any of them grows, and now and then regardless.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use notify::{Event, RecursiveMode, Watcher};
use tiller_observe::hook::spool_folder;
use tiller_observe::{Depth, Importer};
use tiller_store::Store;

/// An agent writes several lines at once.
const SETTLE: Duration = Duration::from_millis(100);
/// How soon a folder that does not exist yet is looked for again.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Network file systems report no changes, and others lose some.
const SWEEP: Duration = Duration::from_secs(60);
/// How often telemetry that belongs to no session is held to the retention.
const EXPIRY: Duration = Duration::from_secs(60 * 60);

pub fn start(store: Store, importer: Importer) {
    let mut unwatched: Vec<_> =
        importer.folders.paths().map(PathBuf::from).chain([spool_folder(store.folder())]).collect();
    let mut expired = None::<Instant>;
    let mut catch_up = move |store: &Store| {
        importer.catch_up(store, Depth::Search, |_| {})?;
        match importer.horizon().filter(|_| expired.is_none_or(|last| last.elapsed() >= EXPIRY)) {
            Some(time) => store.expire_telemetry(time).inspect(|()| expired = Some(Instant::now())),
            None => Ok(()),
        }
    };
    std::thread::spawn(move || {
        let (stir, stirred) = mpsc::sync_channel(1);
        let tell = stir.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            // Catching up opens the files too. A full channel already holds the news.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = tell.try_send(());
            }
        })
        .inspect_err(|error| eprintln!("transcripts are read only once a minute: {error}"));
        let (mut is_stirred, mut swept) = (true, Instant::now());
        loop {
            for folder in unwatched.extract_if(.., |folder| folder.exists()) {
                is_stirred = true;
                if let Ok(Err(error)) = watcher.as_mut().map(|by| by.watch(&folder, RecursiveMode::Recursive))
                {
                    eprintln!("{} is read only once a minute: {error}", folder.display());
                }
            }
            if is_stirred || swept.elapsed() >= SWEEP {
                swept = Instant::now();
                catch_up(&store)
                    .unwrap_or_else(|error| eprintln!("cannot catch up with transcripts: {error}"));
                // However busy the agents are, following them takes a fifth of a core at most.
                std::thread::sleep((swept.elapsed() * 4).clamp(SETTLE, 5 * LOOK_AGAIN));
            }
            // The node's own sessions write no transcript, and a report would otherwise have to count their steps.
            // What fails here fails in the next sweep too, which says so.
            let _ = tiller_observe::digest_turns(&store);
            is_stirred = stirred.recv_timeout(LOOK_AGAIN).is_ok();
        }
    });
}
