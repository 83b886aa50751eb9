//! The node's part: it sends what no turn has, such as imports, forwarded telemetry and what an outage held up.

use std::time::{Duration, Instant};

use futures_util::future::join;
use tiller_core::settings::Settings;
use tiller_store::Store;

use crate::Error;

const TICK: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How often every session is compared with the team's.
const SWEEP: Duration = Duration::from_secs(5 * 60);
/// A connection that has died unnoticed is given up. What it had committed stays sent.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Starts a thread, if there is anywhere to send to. It ends with the process.
pub(crate) fn start(store: Store, settings: Settings) {
    if settings.postgres.url.is_none() && settings.otlp.endpoint.is_none() {
        return;
    }
    std::thread::spawn(move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            runtime.block_on(join(team(&store, &settings), otlp(&store, &settings)));
        }
        Err(error) => eprintln!("nothing is sent on: {error}"),
    });
}

async fn team(store: &Store, settings: &Settings) {
    let (mut sent, mut swept) = (0, None::<Instant>);
    let round = async || {
        let (last, is_thorough) = (store.last_event()?, swept.is_none_or(|at| at.elapsed() > SWEEP));
        if is_thorough || last != sent {
            super::send(store, settings, is_thorough).await?;
            (sent, swept) = (last, if is_thorough { Some(Instant::now()) } else { swept });
        }
        Ok(())
    };
    if settings.postgres.url.is_some() {
        repeat(round).await;
    }
}

async fn otlp(store: &Store, settings: &Settings) {
    let mut sent = None;
    let round = async || {
        let last = Some(store.last_event()?);
        if last != sent || store.oldest_export()?.is_some() {
            let rejected = super::export(store, settings).await?.map_or(0, |done| done.rejected);
            if rejected > 0 {
                eprintln!("the OTLP endpoint rejected {}", tiller_core::units::count(rejected, "request"));
            }
            sent = last;
        }
        Ok(())
    };
    if settings.otlp.endpoint.is_some() {
        repeat(round).await;
    }
}

/// For ever, and less often while it fails. The node's log hears of each outage once.
async fn repeat(mut round: impl AsyncFnMut() -> Result<(), Error>) {
    let mut pause = TICK;
    loop {
        pause = match tokio::time::timeout(PATIENCE, round()).await {
            Ok(Err(error)) => {
                if pause == TICK {
                    eprintln!("{}", super::advice(&error));
                }
                (pause * 3 / 2).min(LONGEST_PAUSE)
            }
            _ => TICK,
        };
        tokio::time::sleep(pause).await;
    }
}
