//! JSON responses that may be large, and are counted until the client has taken them.

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::auth::Caller;
use crate::portion::Taken;

/// No more than a connection's buffer takes.
const SHORT_BYTES: usize = 64 << 10;
/// Stands for the size of a long response until that is known.
const LONG_BYTES: usize = 1 << 20;

struct Short(Vec<u8>);

struct Counted {
    text: Vec<u8>,
    _taken: Arc<Taken>,
}

impl Caller {
    pub fn reply(&self, value: impl Serialize) -> Response {
        let mut short = Short(Vec::with_capacity(1 << 10));
        let body = if serde_json::to_writer(&mut short, &value).is_ok() {
            Bytes::from(short.0)
        } else {
            let held = &self.taken.held;
            held.force_reserve(LONG_BYTES);
            let text = held.compute(move || serde_json::to_vec(&value).expect("keys are text"));
            held.clear();
            held.force_reserve(text.len());
            Bytes::from_owner(Counted { text, _taken: self.taken.clone() })
        };
        ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
    }
}

impl io::Write for Short {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > SHORT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}
