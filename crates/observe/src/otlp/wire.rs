//! The forms in which an export arrives, and is answered.

use std::io::Read;

use flate2::read::{GzEncoder, MultiGzDecoder, ZlibDecoder};
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{MAX_BODY, OtlpError, Signal, Taken};

const WHY_SKIPPED: &str = "a span needs a trace id and a span id, and a data point a finite value";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Deflate,
}

/// The answer to a stored export. It has this shape for all three signals.
#[derive(Message)]
struct Receipt {
    #[prost(message, tag = "1")]
    partial_success: Option<Remark>,
}

/// A number and a text: the shape of a partial success, and of `google.rpc.Status` too.
#[derive(Message)]
struct Remark {
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(string, tag = "2")]
    message: String,
}

impl Encoding {
    /// By the value of `Content-Type`.
    pub fn named(header: &str) -> Result<Self, OtlpError> {
        match header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "application/x-protobuf" | "application/protobuf" => Ok(Self::Protobuf),
            "application/json" => Ok(Self::Json),
            _ => {
                Err(OtlpError::Unsupported("Content-Type must be application/x-protobuf or application/json"))
            }
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    pub(super) fn decode<T: Message + Default + DeserializeOwned>(self, body: &[u8]) -> Result<T, OtlpError> {
        let decoded = match self {
            Self::Protobuf => T::decode(body).map_err(|error| error.to_string()),
            // An encoder leaves an empty list out, and the types insist on this one.
            Self::Json if body.trim_ascii() == b"{}" => Ok(T::default()),
            Self::Json => crate::json::parse(body)
                .or_else(|_| crate::json::parse(body).map(spelled_out).and_then(serde_json::from_value))
                .map_err(|error| error.to_string()),
        };
        // A complaint can quote the body at any length.
        decoded.map_err(|why| OtlpError::Malformed(why.chars().take(300).collect()))
    }

    pub fn receipt(self, signal: Signal, Taken { skipped, .. }: Taken) -> Vec<u8> {
        let rejected = match signal {
            Signal::Traces => "rejectedSpans",
            Signal::Logs => "rejectedLogRecords",
            Signal::Metrics => "rejectedDataPoints",
        };
        match self {
            Self::Protobuf => {
                let partial_success =
                    (skipped > 0).then(|| Remark { number: skipped, message: WHY_SKIPPED.into() });
                Receipt { partial_success }.encode_to_vec()
            }
            Self::Json if skipped == 0 => b"{}".into(),
            Self::Json => {
                let partial = json!({rejected: skipped.to_string(), "errorMessage": WHY_SKIPPED});
                json!({"partialSuccess": partial}).to_string().into()
            }
        }
    }

    pub fn complaint(self, message: &str) -> Vec<u8> {
        match self {
            Self::Protobuf => Remark { number: 0, message: message.into() }.encode_to_vec(),
            Self::Json => json!({"message": message}).to_string().into(),
        }
    }
}

/// The form in which Tiller sends an export: protobuf, gzipped.
pub(super) fn pack(export: &impl Message) -> Vec<u8> {
    let mut packed = Vec::new();
    // From memory to memory, nothing can fail.
    let _ = GzEncoder::new(&export.encode_to_vec()[..], flate2::Compression::fast()).read_to_end(&mut packed);
    packed
}

/// Rewrites what protobuf's JSON allows and the types refuse: a null, a list left out, and a number that is not finite.
fn spelled_out(value: Value) -> Value {
    let field = |(key, value): (String, Value)| match (key.as_str(), spelled_out(value)) {
        (_, Value::Null) => None,
        ("arrayValue" | "kvlistValue", list) if list.get("values").is_none() => {
            Some((key, json!({"values": []})))
        }
        ("doubleValue", text @ Value::String(_)) => Some(("stringValue".into(), text)),
        (_, value) => Some((key, value)),
    };
    match value {
        Value::Object(fields) => fields.into_iter().filter_map(field).collect(),
        Value::Array(members) => members.into_iter().map(spelled_out).collect(),
        plain => plain,
    }
}

impl Compression {
    /// By the value of `Content-Encoding`.
    pub fn named(header: &str) -> Result<Self, OtlpError> {
        match header.trim().to_ascii_lowercase().as_str() {
            "" | "identity" => Ok(Self::None),
            "gzip" => Ok(Self::Gzip),
            "deflate" => Ok(Self::Deflate),
            _ => Err(OtlpError::Unsupported("Content-Encoding must be gzip or deflate, or absent")),
        }
    }

    pub(super) fn unpack(self, body: Vec<u8>) -> Result<Vec<u8>, OtlpError> {
        let packed: Box<dyn Read> = match self {
            Self::None => return Ok(body),
            Self::Gzip => Box::new(MultiGzDecoder::new(&body[..])),
            Self::Deflate => Box::new(ZlibDecoder::new(&body[..])),
        };
        let mut plain = Vec::new();
        match packed.take(MAX_BODY.0 + 1).read_to_end(&mut plain) {
            Ok(size) if size as u64 > MAX_BODY.0 => Err(OtlpError::TooLarge),
            Ok(_) => Ok(plain),
            Err(error) => Err(OtlpError::Malformed(error.to_string())),
        }
    }
}
