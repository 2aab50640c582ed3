//! The OpenTelemetry exporter, with its requests leaving through Tenon's egress.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use serde::Deserialize;
use serde_json::json;
use tenon_access::{Egress, Grant, HttpRequest, Secrets};
use tenon_base::lock;

use super::settings::ExportSettings;

const MAX_RESPONSE_BYTES: usize = 1 << 20;

pub(super) struct Collector {
    exporter: opentelemetry_otlp::SpanExporter,
    client: Arc<CollectorClient>,
}

impl Collector {
    pub fn new(settings: &ExportSettings) -> Result<Self, String> {
        // The causes would quote the address, which may hold a credential.
        let wrong_address = || "its address is not valid; give one such as http://localhost:4318".to_owned();
        settings.url.parse::<http::Uri>().map_err(|_| wrong_address())?;
        let grant = Grant::deserialize(json!({ "http": [{ "url": settings.url.split('?').next() }] }))
            .map_err(|_| wrong_address())?;
        let egress = Egress::new(Secrets::from_environment());
        let client =
            Arc::new(CollectorClient { egress, grant, timeout: settings.timeout, failure: Mutex::default() });
        let mut exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_shared_http_client(client.clone())
            .with_endpoint(&settings.url)
            .with_protocol(settings.protocol)
            .with_timeout(settings.timeout)
            .build()
            .map_err(|error| error.to_string())?;
        exporter.set_resource(&settings.resource);
        Ok(Self { exporter, client })
    }

    /// Sends one request, and repeats it where OTLP allows. The thread sleeps between the tries.
    pub async fn send(&self, spans: Vec<SpanData>) -> Result<(), String> {
        let sent = self.exporter.export(spans).await;
        let failure = lock(&self.client.failure).take();
        sent.map_err(|error| failure.unwrap_or_else(|| error.to_string()))
    }
}

struct CollectorClient {
    egress: Egress,
    grant: Grant,
    timeout: Duration,
    /// Why the last request failed. The exporter's own error leaves the cause out.
    failure: Mutex<Option<String>>,
}

impl CollectorClient {
    fn fail(&self, cause: String) -> HttpError {
        lock(&self.failure).insert(cause).as_str().into()
    }
}

impl fmt::Debug for CollectorClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
impl HttpClient for CollectorClient {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter();
        let request = HttpRequest {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers: headers
                .map(|(name, value)| {
                    (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
                })
                .collect(),
            body: body.into(),
            returns_redirects: false,
        };
        let sender = tenon_base::Owner::Project.qualify("OTLP");
        let sending = self.egress.send(&sender, &self.grant, request, MAX_RESPONSE_BYTES);
        let response = tokio::time::timeout(self.timeout, sending)
            .await
            .map_err(|_| self.fail("it did not answer in time".to_owned()))?
            .map_err(|error| self.fail(error.to_string()))?;
        *lock(&self.failure) = match response.status {
            200..300 => None,
            415 => Some("it refused the encoding; change OTEL_EXPORTER_OTLP_PROTOCOL".to_owned()),
            status => Some(format!("it answered with the status {status}")),
        };
        let mut answer = http::Response::builder().status(response.status);
        if let Some(wait) = response.header("retry-after") {
            answer = answer.header("retry-after", wait);
        }
        Ok(answer.body(response.body.into())?)
    }
}
