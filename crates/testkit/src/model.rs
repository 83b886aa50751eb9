//! A model server on loopback that answers from a script and remembers what it was asked.

mod http;
mod step;
mod wire;

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufReader};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

pub use http::Received;
use http::Response;
pub use step::*;
use wire::Asked;

/// Only a test that is already failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A running server. Dropping it closes its port and its connections.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<thread::JoinHandle<()>>,
}

type Page = Arc<dyn Fn(&Received) -> (u16, Value) + Send + Sync>;
type Responder = Box<dyn FnMut(&Value) -> Step + Send>;

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    /// What the model says once the script has run out.
    refrain: String,
    /// Stands in for the script.
    responder: Option<Responder>,
    key: Option<String>,
    pages: HashMap<String, Page>,
    received: Vec<Received>,
    chats: usize,
    sockets: Vec<TcpStream>,
    closed: bool,
}

impl Model {
    /// The name under which the server lists its one model.
    pub const NAME: &str = "scripted";

    /// Answers each chat request with the next step. After the last, it repeats that step if it is only
    /// text, and otherwise says "Done."
    pub fn scripted(steps: impl IntoIterator<Item = Step>) -> Self {
        let script: VecDeque<Step> = steps.into_iter().collect();
        let refrain = script.back().and_then(Step::only_text).unwrap_or("Done.").to_owned();
        let state = Mutex::new(State { script, refrain, ..State::default() });
        let shared = Arc::new(Shared { state, ..Shared::default() });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let acceptor = thread::spawn({
            let shared = shared.clone();
            move || shared.accept(&listener)
        });
        Self { address, shared, acceptor: Some(acceptor) }.with_window(262_144)
    }

    /// Answers each chat request with whatever `respond` makes of its body.
    pub fn responding(respond: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        let model = Self::scripted([]);
        model.shared.state().responder = Some(Box::new(respond));
        model
    }

    /// Reports this context window in `/v1/models`.
    pub fn with_window(self, tokens: u64) -> Self {
        self.serving("/v1/models", json!({"data": [{"id": Self::NAME, "max_model_len": tokens}]}))
    }

    /// Answers any request for `path` with `page`.
    pub fn serving(self, path: &str, page: Value) -> Self {
        self.shared.state().pages.insert(path.into(), Arc::new(move |_| (200, page.clone())));
        self
    }

    /// Answers any request for `path` with the status and the page that `answer` makes of its body.
    pub fn computing(
        self,
        path: &str,
        answer: impl Fn(Value) -> (u16, Value) + Send + Sync + 'static,
    ) -> Self {
        self.shared.state().pages.insert(path.into(), Arc::new(move |request| answer(request.json())));
        self
    }

    /// Refuses any request under `/v1` that lacks this key, as vLLM does.
    pub fn requiring(self, key: &str) -> Self {
        self.shared.state().key = Some(format!("Bearer {key}"));
        self
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The bodies of the chat requests so far, oldest first.
    pub fn requests(&self) -> Vec<Value> {
        self.received().into_iter().filter(Received::is_chat).map(|request| request.json()).collect()
    }

    /// The sum of the usage that its replies have reported, in Tiller's four counts.
    pub fn usage(&self) -> Value {
        let chats = self.shared.state().chats as u64;
        let [input, cached, output] = [wire::FRESH, wire::CACHED, wire::OUTPUT].map(|each| each * chats);
        json!({"input": input, "cache_read": cached, "cache_write": 0, "output": output})
    }

    /// Every HTTP request so far, probes included.
    pub fn received(&self) -> Vec<Received> {
        self.shared.state().received.clone()
    }

    /// Blocks until `count` chat requests have arrived.
    pub fn wait_for_request(&self, count: usize) {
        let (state, wait) = (self.shared.arrived)
            .wait_timeout_while(self.shared.state(), PATIENCE, |state| state.chats < count)
            .unwrap();
        drop(state);
        assert!(!wait.timed_out(), "request {count} never arrived");
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.closed = true;
        for socket in state.sockets.drain(..) {
            // The client may have closed it already.
            let _ = socket.shutdown(Shutdown::Both);
        }
        drop(state);
        // One last connection wakes the acceptor, which then sees that the server is closed.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            acceptor.join().unwrap();
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for (connection, socket) in listener.incoming().flatten().enumerate() {
            let mut state = self.state();
            if state.closed {
                return;
            }
            state.sockets.push(socket.try_clone().unwrap());
            let shared = self.clone();
            thread::spawn(move || {
                // An error means that the client hung up, which many tests do on purpose.
                let _ = shared.converse(&socket, connection);
                let _ = socket.shutdown(Shutdown::Both);
            });
        }
    }

    fn converse(&self, socket: &TcpStream, connection: usize) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut reader = BufReader::new(socket);
        while let Some(request) = Received::read(&mut reader, connection)? {
            self.answer(request, socket.local_addr()?.port()).send(socket)?;
        }
        Ok(())
    }

    fn answer(&self, request: Received, port: u16) -> Response {
        let mut state = self.state();
        let (is_chat, page) = (request.is_chat(), state.pages.get(&request.path).cloned());
        let route = request.route().to_owned();
        state.received.push(request.clone());
        let lacks_key = state.key.as_deref().is_some_and(|key| request.header("authorization") != Some(key));
        if lacks_key && request.path.starts_with("/v1") {
            return Response::whole(401, json!({"error": "Unauthorized"}).to_string());
        }
        if !is_chat {
            // A page may keep its client waiting, as a long poll does.
            drop(state);
            return match page.map(|page| page(&request)) {
                Some((status, page)) => Response::whole(status, page.to_string()),
                None => Response::whole(404, "404 page not found".into()),
            };
        }
        state.chats += 1;
        let number = state.chats;
        let step = match &mut state.responder {
            Some(respond) => respond(&request.json()),
            None => state.script.pop_front().unwrap_or_else(|| say(&state.refrain)),
        };
        drop(state);
        self.arrived.notify_all();
        step.play(&Asked { route, number, port })
    }
}
