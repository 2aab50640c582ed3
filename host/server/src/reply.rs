//! JSON responses. A large response counts against the host's memory until the client has read it.

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::auth::Caller;
use crate::error::ApiResult;
use crate::quota::RequestResources;

/// A response up to this size fits a connection's buffer, and is not counted.
const SHORT_BYTES: usize = 64 << 10;
/// The size that is reserved for a long response until its real size is known.
const LONG_BYTES: usize = 1 << 20;

struct ShortBuffer(Vec<u8>);

struct ReservedBody {
    bytes: Vec<u8>,
    _resources: Arc<RequestResources>,
}

impl Caller {
    pub fn reply(&self, value: impl Serialize) -> Response {
        let mut short = ShortBuffer(Vec::with_capacity(1 << 10));
        let body = if serde_json::to_writer(&mut short, &value).is_ok() {
            Bytes::from(short.0)
        } else {
            let memory = &self.resources.memory;
            memory.force_reserve(LONG_BYTES);
            let text = memory.compute(move || serde_json::to_vec(&value).expect("keys are text"));
            memory.clear();
            memory.force_reserve(text.len());
            self.reserved_body(text)
        };
        ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
    }

    /// Replies with what `work` makes of the definitions. A tenant may ask for many long lists and read none, so
    /// each is refused once the earlier ones fill its memory.
    pub async fn reply_in_turn<T: Serialize>(
        &self,
        work: impl Future<Output = tenon::Result<T>> + Send,
    ) -> ApiResult {
        let reply = async {
            let value = work.await?;
            self.resources.memory.reserve(0)?;
            Ok(self.reply(value))
        };
        self.project().submissions().in_turn(reply).await
    }

    /// A body that keeps the request's memory reserved until it has been sent.
    pub fn reserved_body(&self, bytes: Vec<u8>) -> Bytes {
        Bytes::from_owner(ReservedBody { bytes, _resources: self.resources.clone() })
    }
}

impl io::Write for ShortBuffer {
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

impl AsRef<[u8]> for ReservedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
