//! The node's side of the fleet: it gives turns to queued sessions as room allows, and a thread to each that is
//! open. A thread may block on git or a snapshot without holding any other session up.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tiller_core::id::SessionId;
use tiller_core::standing::{Activity, State, Wish};
use tiller_store::{Member, Store, StoreError};
use tokio::sync::watch;

use crate::bell::{self, Bell};
use crate::{FleetError, Slots};

/// The store is read this often without a ring, in case a command died before it could give one.
const ROUND: Duration = Duration::from_secs(2);
/// Background work yields to whatever the person is doing.
const NICENESS: i32 = 5;

/// What a session's thread is given.
pub struct Post {
    pub session: SessionId,
    /// Changes whenever the session's row has. It turns true when the node is closing.
    pub news: watch::Receiver<bool>,
    pub slots: Slots,
}

/// How much more the machine can take.
pub struct Room {
    pub max_sessions: usize,
    pub is_short_of_memory: bool,
    /// The most sessions in a turn on each connection that has a cap.
    pub caps: BTreeMap<String, u32>,
}

struct Attendant {
    news: watch::Sender<bool>,
    /// The revision and the wish that the thread was last told of.
    asked: (u32, Wish),
}

struct Supervisor<A> {
    data: PathBuf,
    store: Store,
    attend: Arc<A>,
    slots: Slots,
    attendants: HashMap<SessionId, Attendant>,
}

/// Runs sessions until `closing`, and then until each has ended its turn and its processes.
/// `attend` works for one session until it has let it go with [`Store::release`].
pub fn supervise(
    data: PathBuf,
    room: impl Fn() -> Room,
    attend: impl Fn(Post) + Send + Sync + 'static,
    closing: watch::Receiver<bool>,
) -> Result<impl Future<Output = ()>, FleetError> {
    let files = getrlimit(Resource::Nofile);
    // Each session holds a few dozen. Where this is refused, fewer can run at once, and each says why.
    let _ =
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum.map(|most| most.min(65_536)), ..files });
    let (bell, store) = (Bell::hang(&data)?, Store::open(&data)?);
    store.forget_last_node()?;
    let (attend, slots, attendants) = (Arc::new(attend), Slots::default(), HashMap::new());
    Ok(Supervisor { data, store, attend, slots, attendants }.run(bell, room, closing))
}

impl<A: Fn(Post) + Send + Sync + 'static> Supervisor<A> {
    async fn run(mut self, mut bell: Bell, room: impl Fn() -> Room, mut closing: watch::Receiver<bool>) {
        loop {
            if let Err(error) = self.make_round(&room) {
                tracing::warn!(%error, "the sessions could not be seen to");
            }
            tokio::select! {
                biased;
                _ = closing.changed() => break,
                _ = tokio::time::timeout(ROUND, bell.rung()) => {}
            }
        }
        self.attendants.values().for_each(|attendant| _ = attendant.news.send_replace(true));
        for attendant in self.attendants.values() {
            attendant.news.closed().await;
        }
    }

    fn make_round(&mut self, room: impl Fn() -> Room) -> Result<(), StoreError> {
        // A thread that has dropped its end has done all that it will, so a roster that is read afterwards shows it.
        self.attendants.retain(|_, attendant| !attendant.news.is_closed());
        let mut roster = self.store.roster()?;
        if roster.iter().any(|member| member.standing.state() == State::Queued) {
            self.admit(&mut roster, room())?;
        }
        for Member { id, standing, revision, .. } in roster {
            let asked = (revision, standing.wish);
            match self.attendants.get_mut(&id) {
                Some(attendant) if attendant.asked != asked => {
                    attendant.asked = asked;
                    attendant.news.send_replace(false);
                }
                None if standing.activity != Activity::Rest => self.start(id, asked),
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives a turn to those that have waited longest, one to a workspace.
    fn admit(&self, roster: &mut [Member], room: Room) -> Result<(), StoreError> {
        // A parent may be waiting for its children, so it takes no room that they need.
        let is_due = |member: &&Member| member.standing.has_work && member.standing.wish == Wish::Run;
        let parents: HashSet<_> = roster.iter().filter(is_due).filter_map(|it| it.parent.clone()).collect();
        let busy = || roster.iter().filter(|member| member.standing.activity.is_in_turn());
        let mut taken: HashSet<_> = busy().map(|member| member.workspace.clone()).collect();
        let mut seats: Vec<_> =
            busy().filter(|it| !parents.contains(&it.id)).map(|it| it.connection.clone()).collect();
        let (most, holds) =
            (if room.is_short_of_memory { 1 } else { room.max_sessions }, self.store.holds()?);
        for member in roster.iter_mut().filter(|member| member.standing.state() == State::Queued) {
            let connection = member.connection.as_deref();
            let is_full =
                |cap: &u32| seats.iter().filter(|it| it.as_deref() == connection).count() >= *cap as usize;
            if seats.len() >= most
                || connection.and_then(|name| room.caps.get(name)).is_some_and(is_full)
                || holds.iter().any(|hold| hold.covers(&member.project, connection))
                || !taken.insert(member.workspace.clone())
            {
                continue;
            }
            seats.push(member.connection.clone());
            self.store.transaction(|| {
                // A command may have come since the roster was read.
                if self.store.member(&member.id)?.is_some_and(|now| now.standing.state() == State::Queued) {
                    self.store.set_activity(&member.id, Activity::Working)?;
                    member.standing.activity = Activity::Working;
                }
                Ok(())
            })?;
            if let Some(attendant) = self.attendants.get(&member.id) {
                attendant.news.send_replace(false);
            }
        }
        Ok(())
    }

    fn start(&mut self, session: SessionId, asked: (u32, Wish)) {
        let (news, heard) = watch::channel(false);
        let post = Post { session: session.clone(), news: heard, slots: self.slots.clone() };
        let (attend, data) = (self.attend.clone(), self.data.clone());
        let work = move || {
            // It is a courtesy, and the work is the same without it.
            let _ = rustix::process::setpriority_process(None, NICENESS);
            attend(post);
            bell::ring(&data);
        };
        match std::thread::Builder::new().name(session.0.clone()).stack_size(8 << 20).spawn(work) {
            Ok(_) => drop(self.attendants.insert(session, Attendant { news, asked })),
            Err(error) => tracing::warn!(%error, %session, "no thread could be started; trying again soon"),
        }
    }
}
