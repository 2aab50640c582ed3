//! Tenon's HTTP API: a thin layer over [`tenon::Service`]. `openapi.yaml` describes it.

mod auth;
mod body;
mod connections;
mod error;
mod guard;
mod mcp;
mod metrics;
mod quota;
mod reply;
mod routes;
mod run_polling;
mod sse;
mod streams;
mod studio;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tenon::{Error, Project, Result, Service, ServiceOptions, TokenDigest, Tokens};
use tenon_base::{message, refused};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::mcp::stdio::serve_mcp_on_stdio;
pub use self::studio::Studio;

/// Off loopback, anyone who can connect can guess at the token.
const MIN_EXPOSED_TOKEN_BYTES: usize = 16;
/// How long clients have to read their last responses when the server stops.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// How to serve a project.
pub struct ServerOptions {
    /// Where to listen. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// The secret of the operator's token, which has every scope.
    pub operator_token: String,
    /// Whether the operator edits the project's files through the API, and runs them as they are.
    pub is_studio: bool,
    /// The page to serve at `/`, if any.
    pub studio: Option<Arc<Studio>>,
    /// Further host names that the server answers to, without ports.
    pub allowed_hosts: Vec<String>,
    /// The origins of other sites whose pages may call the server.
    pub allowed_origins: Vec<String>,
    /// How long a client may take to send a request's head, stay idle, or leave a response unread.
    pub client_timeout: Duration,
    /// How long runs have to end when the server stops.
    pub grace: Duration,
}

/// The state that all requests share.
struct App {
    service: Service,
    tokens: Tokens,
    operator: TokenDigest,
    is_studio: bool,
    studio: Option<Arc<Studio>>,
    guard: guard::Guard,
    bodies: body::BodyLimits,
    quotas: quota::TenantQuotas,
    metrics: metrics::Metrics,
    evaluations: tenon::testing::eval::BackgroundEvaluations,
}

type AppState = Arc<App>;

/// A server that has bound its address and linked the project.
pub struct Server {
    app: AppState,
    listener: TcpListener,
    address: SocketAddr,
    client_timeout: Duration,
    grace: Duration,
}

impl Server {
    /// Listens, links every definition, and begins to continue interrupted runs and to fire triggers.
    pub async fn start(project: Project, options: ServerOptions) -> Result<Self> {
        let ServerOptions { listen, operator_token, is_studio, client_timeout, grace, .. } = options;
        check_operator_token(&operator_token, listen)?;
        let guard = guard::Guard::new(listen.ip(), options.allowed_hosts, options.allowed_origins)?;
        let unusable = |cause| {
            Error::System(
                message!("cannot listen on {listen}: {cause}"; "choose another address with --listen"),
            )
        };
        let listener = connections::listen(listen).map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        project.store().check_writable()?;
        project.variables().check_key().await?;
        let tokens = project.tokens();
        let service = Service::new(project, ServiceOptions { keeps_last_good: !is_studio });
        service.keep_up().await;
        if !is_studio {
            service.run_triggers();
            service.run_retention();
        }
        let app = App {
            service,
            tokens,
            operator: TokenDigest::of(&operator_token),
            is_studio,
            studio: options.studio,
            guard,
            bodies: body::BodyLimits::new(client_timeout),
            quotas: quota::TenantQuotas::default(),
            metrics: metrics::Metrics::new(),
            evaluations: Default::default(),
        };
        Ok(Self { app: app.into(), listener, address, client_timeout, grace })
    }

    /// The address on which the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until `stop` ends. Runs then get the grace period, and those still running are
    /// interrupted. On a shared store the server keeps answering meanwhile, so that a load balancer sees it
    /// drain.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let (open, closing) = (TaskTracker::new(), CancellationToken::new());
        let router = routes::router(self.app.clone());
        let service = &self.app.service;
        let drains = service.project().store().is_shared();
        let until_closing = async {
            stop.await;
            if drains {
                service.stop(self.grace).await;
            }
        };
        tokio::select! {
            () = connections::accept(self.listener, router, self.client_timeout, &open, &closing) => {}
            () = until_closing => {}
        }
        closing.cancel();
        open.close();
        if !drains {
            service.stop(self.grace).await;
        }
        if tokio::time::timeout(CLOSE_TIMEOUT, open.wait()).await.is_err() {
            tracing::info!(connections = open.len(), "closing the connections that are still open");
        }
        service.close().await;
    }
}

fn check_operator_token(token: &str, listen: SocketAddr) -> Result<()> {
    let why = if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        "must be printable ASCII without spaces".to_owned()
    } else if !listen.ip().is_loopback() && token.len() < MIN_EXPOSED_TOKEN_BYTES {
        format!("needs {MIN_EXPOSED_TOKEN_BYTES} characters or more, since {listen} is not on loopback")
    } else {
        return Ok(());
    };
    Err(refused!(Invalid, "TENON_TOKEN {why}"; "unset it to have one made"))
}
