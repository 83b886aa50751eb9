//! Just enough HTTP/1.1 to play a model server, misbehaviour included.

use std::io::{self, BufRead, Write};
use std::net::TcpStream;

use serde_json::Value;

const CHAT_PATHS: [&str; 4] = ["/v1/chat/completions", "/api/chat", "/v1/messages", "/v1/responses"];

/// One HTTP request, as it arrived.
#[derive(Debug, Clone)]
pub struct Received {
    pub path: String,
    pub body: String,
    /// Which of the server's connections carried it, counted from 0.
    pub connection: usize,
    headers: Vec<(String, String)>,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Whether it asks the model for a reply, on any wire.
    pub fn is_chat(&self) -> bool {
        CHAT_PATHS.contains(&self.route())
    }

    /// The path without its query.
    pub(super) fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    pub(super) fn read(reader: &mut impl BufRead, connection: usize) -> io::Result<Option<Self>> {
        let mut lines = reader.by_ref().lines();
        let Some(start) = lines.next().transpose()? else { return Ok(None) };
        let path = start.split(' ').nth(1).unwrap_or_default().to_owned();
        let mut request = Self { path, body: String::new(), connection, headers: Vec::new() };
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else { break };
            request.headers.push((name.into(), value.trim().into()));
        }
        let mut body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        request.body = String::from_utf8_lossy(&body).into();
        Ok(Some(request))
    }
}

pub(super) struct Response {
    /// With no status, not even the head is sent.
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    pub chunks: Vec<Vec<u8>>,
    pub ending: Ending,
}

pub(super) enum Ending {
    Whole,
    /// The connection closes in the middle of the body.
    Cut,
    /// Nothing more is sent until the client gives up.
    Stall,
}

impl Response {
    pub fn whole(status: u16, body: String) -> Self {
        let is_stream = body.starts_with("data:") || body.starts_with("event:");
        let kind = if is_stream { "text/event-stream" } else { "application/json" };
        let headers = vec![("content-type".into(), kind.into())];
        Self { status: Some(status), headers, chunks: vec![body.into()], ending: Ending::Whole }
    }

    pub fn send(self, mut socket: &TcpStream) -> io::Result<()> {
        let mut bytes = Vec::new();
        if let Some(status) = self.status {
            write!(bytes, "HTTP/1.1 {status} Scripted\r\ntransfer-encoding: chunked\r\n")?;
            for (name, value) in &self.headers {
                write!(bytes, "{name}: {value}\r\n")?;
            }
            bytes.extend(b"\r\n");
        }
        for chunk in self.chunks.iter().filter(|chunk| !chunk.is_empty()) {
            write!(bytes, "{:x}\r\n", chunk.len())?;
            bytes.extend(chunk.iter().chain(b"\r\n"));
        }
        if let Ending::Whole = self.ending {
            bytes.extend(b"0\r\n\r\n");
        }
        socket.write_all(&bytes)?;
        match self.ending {
            Ending::Whole => Ok(()),
            Ending::Cut => Err(io::ErrorKind::ConnectionAborted.into()),
            Ending::Stall => io::copy(&mut socket, &mut io::sink()).map(drop),
        }
    }
}
