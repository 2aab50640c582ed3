//! A streamable HTTP server's address, and the transport to it.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tenon_access::trusted_http1_client;
use tenon_base::message;
use url::Url;

use crate::failure::{MAX_MESSAGE_BYTES, McpError};
use crate::unreadable::CheckedClient;

const MAX_CONCURRENT_POSTS: usize = 256;
/// Node and uvicorn drop an idle socket after five seconds. A call that is sent at that moment would have an
/// unknown outcome, so Tenon drops the socket first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(PartialEq)]
pub(crate) struct Remote {
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
}

impl Remote {
    /// Errors quote neither the URL nor a header's value, since both may hold credentials.
    pub fn new(url: &str, headers: Vec<(String, String)>) -> Result<Self, McpError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| McpError::config("needs a `url` like https://example.com/mcp"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(McpError::config(
                message!("has a user name or password in its `url`"; "move it to `headers`"),
            ));
        }
        let header = |(name, value): (String, String)| match (name.parse(), HeaderValue::try_from(value)) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                Ok((name, value))
            }
            _ => Err(McpError::config(message!(
                "cannot send the header {name:?}";
                "remove line breaks from its value, and spaces from its name"
            ))),
        };
        Ok(Self { url, headers: headers.into_iter().map(header).collect::<Result<_, _>>()? })
    }

    pub async fn client(&self) -> Result<Client, McpError> {
        let url = self.url.clone();
        // Loading the system's roots reads many files.
        let client = async { tokio::task::spawn_blocking(move || client(&url)).await? }.await;
        client.map_err(|error| {
            McpError::config(format!(
                "cannot be reached, since TLS cannot be set up: {}",
                tenon_graph::root_cause(&*error)
            ))
        })
    }

    pub fn transport(&self, client: Client) -> StreamableHttpClientTransport<CheckedClient> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.clone())
            .max_concurrent_requests(MAX_CONCURRENT_POSTS)
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            // Starting a new session would send the call again.
            .reinit_on_expired_session(false);
        // Resuming a stream repeats no call. By default it is tried for ever, which hides a dead server.
        let mut resumption = FixedInterval::default();
        (resumption.max_times, resumption.duration) = (Some(3), Duration::from_millis(300));
        config.retry_config = Arc::new(resumption);
        StreamableHttpClientTransport::with_client(CheckedClient(client), config)
    }
}

fn client(url: &Url) -> Result<Client, Box<dyn Error + Send + Sync>> {
    Ok(trusted_http1_client(url)?.pool_idle_timeout(IDLE_TIMEOUT).build()?)
}
