//! A response that is read as it arrives, in whole lines so that a credential is never cut in two.

use std::{fmt, mem};

use reqwest::{Response, StatusCode};
use tenon_base::Fault;
use url::Url;

use super::{failure, response};
use crate::HttpResponse;
use crate::mask::Masker;

/// A response whose body may still be arriving. Reading it to its end frees the connection for reuse.
pub struct HttpStream {
    head: HttpResponse,
    /// The response being read, or `None` once the whole body has arrived.
    source: Option<Response>,
    /// What has arrived since the last line break.
    pending: Vec<u8>,
    url: Url,
    masker: Masker,
    received: usize,
    limit: usize,
}

impl HttpStream {
    pub(super) async fn open(
        mut source: Response,
        url: Url,
        masker: Masker,
        limit: usize,
    ) -> Result<Self, Fault> {
        let status = source.status();
        let (mut head, source) =
            if status == StatusCode::OK && response::codings(source.headers()).next().is_none() {
                (response::head(status, mem::take(source.headers_mut()), &url, &masker), Some(source))
            } else {
                (response::read(source, &url, &masker, limit).await?, None)
            };
        let pending = if status.is_success() { mem::take(&mut head.body) } else { Vec::new() };
        Ok(Self { head, source, pending, url, masker, received: 0, limit })
    }

    /// The status and headers. If the status is not a success, the result also holds the whole body.
    pub fn head(&self) -> &HttpResponse {
        &self.head
    }

    /// The masker that the body goes through, for text that the caller joins from its pieces.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Returns the next lines of a successful response. Each ends in a line break, except perhaps the last
    /// line of the body.
    pub async fn lines(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        while let Some(source) = &mut self.source {
            let Some(chunk) = source.chunk().await.map_err(|error| failure::no_response(&self.url, error))?
            else {
                self.source = None;
                self.pending = self.masker.bytes(mem::take(&mut self.pending));
                break;
            };
            self.received += chunk.len();
            response::check_size(self.received, self.limit, &self.url)?;
            let whole = chunk.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            if whole > 0 {
                self.pending.extend_from_slice(&chunk[..whole]);
                return Ok(Some(self.masker.bytes(mem::replace(&mut self.pending, chunk[whole..].to_vec()))));
            }
            self.pending.extend_from_slice(&chunk);
        }
        Ok(Some(mem::take(&mut self.pending)).filter(|rest| !rest.is_empty()))
    }
}

impl fmt::Debug for HttpStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpStream").field("head", &self.head).finish_non_exhaustive()
    }
}
