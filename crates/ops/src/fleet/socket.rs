//! How a session's programs reach the node from their sandbox, where Tiller's store and token are hidden: a
//! socket of the session's own, which takes nothing but a session's credential.

use std::io;
use std::path::PathBuf;

use clap::ArgMatches;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use tiller_core::environment;
use tiller_core::id::SessionId;
use tiller_store::database::private_folder;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use crate::api::Request;
use crate::{Context, Entry, Error, Places, Reply, access};

const MAX_CALL_BYTES: u64 = 8 << 20;
const MAX_CALLS: usize = 64;

pub(super) fn path(places: &Places, session: &SessionId) -> PathBuf {
    places.data.join(format!("node/s/{session}"))
}

/// Has the node run an operation as the session that this works for.
pub async fn call_as_session(entry: &Entry, given: &ArgMatches, context: &Context) -> Result<Reply, Error> {
    let credential = Some(access::credential()?);
    let request = Request { credential, ..Request::typed(entry, given, context).await? };
    let Some(socket) = environment::get(access::SOCKET) else {
        return context.front.unless_stopped(request.answer(context.places.clone())).await;
    };
    let call = async {
        let mut stream = UnixStream::connect(socket).await?;
        stream.write_all(format!("{}\n", json!(request)).as_bytes()).await?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).await?;
        Ok(serde_json::from_slice(&reply)?)
    };
    // The socket closes when the session does, and its credential is then void.
    let ended = |error: io::Error| Err(access::bad_credential().hint(format!("its socket says: {error}")));
    context.front.unless_stopped(async { call.await.unwrap_or_else(ended) }).await
}

pub(super) fn bind(places: &Places, session: &SessionId) -> Result<UnixListener, Error> {
    let path = path(places, session);
    let bind = || {
        private_folder(path.parent().unwrap_or(&path))?;
        tiller_sandbox::remove_state(&path)?;
        UnixListener::bind(&path)
    };
    bind().map_err(|error| {
        Error::failed(format!("cannot listen at {}: {error}", path.display()))
            .hint("a socket's path has at most 100 bytes; set TILLER_HOME to a shorter one")
    })
}

/// Answers for as long as the future lives.
pub(super) async fn serve(listener: UnixListener, places: &Places) {
    let mut calls = FuturesUnordered::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept(), if calls.len() < MAX_CALLS => calls.push(answer(places, stream)),
            // A caller that hangs up has nobody to be told.
            Some(_) = calls.next() => {}
            else => return,
        }
    }
}

async fn answer(places: &Places, mut stream: UnixStream) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new(&mut stream).take(MAX_CALL_BYTES).read_until(b'\n', &mut line).await?;
    let mut request: Request = serde_json::from_slice(&line)?;
    // Nobody is the user here.
    request.credential.get_or_insert_default();
    let reply = tokio::select! {
        reply = request.answer(places.clone()) => reply,
        _ = stream.read_u8() => return Ok(()),
    };
    stream.write_all(&serde_json::to_vec(&reply)?).await
}
