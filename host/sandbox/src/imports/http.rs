//! The `http` import.

use tenon_access::{Effect, HttpRequest, Reply};
use wasmtime::{Result, bail};

use super::Fallible;
use crate::bindings::http;
use crate::instance_state::InstanceState;

impl InstanceState {
    pub(crate) fn begin_request(&mut self, request: HttpRequest) -> Result<u32> {
        let HttpRequest { method, url, headers, body, .. } = &request;
        let header_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len() + 48).sum();
        let bytes = method.len() + url.len() + header_bytes + body.len();
        self.begin(Effect::Http(request), bytes)
    }
}

impl http::Host for InstanceState {
    fn start(&mut self, http::Request { method, url, headers, body }: http::Request) -> Result<u32> {
        self.begin_request(HttpRequest { method, url, headers, body, returns_redirects: false })
    }

    fn start_without_redirects(
        &mut self,
        http::Request { method, url, headers, body }: http::Request,
    ) -> Result<u32> {
        self.begin_request(HttpRequest { method, url, headers, body, returns_redirects: true })
    }

    async fn finish(&mut self, task: u32) -> Fallible<http::Response> {
        Ok(match self.reply(task).await? {
            Ok(Reply::Http(got)) => {
                Ok(http::Response { status: got.status, url: got.url, headers: got.headers, body: got.body })
            }
            Ok(_) => bail!("task {task} is not a request, so `http.finish` cannot collect it"),
            Err(error) => Err(error),
        })
    }
}
