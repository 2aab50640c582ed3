//! The HTTP clients. Each route has its own client, so that routes never share a connection.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tenon_base::{Fault, fault};
use tenon_graph::root_cause;
use tokio::sync::OnceCell;
use url::Url;

use crate::address;
use crate::grant::entry::HttpEntry;

/// This is shorter than a call's default timeout, so an unreachable host is reported as never reached.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How a connection is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ConnectionRoute {
    /// A wildcard entry connects only to public addresses. It uses no proxy, because a proxy would resolve
    /// the name where the address cannot be checked.
    Public,
    /// An entry that names its host connects through the environment's proxy, if there is one.
    Named,
    /// A loopback address bypasses the proxy, which would otherwise connect to its own machine.
    Loopback,
}

impl ConnectionRoute {
    pub fn of(entry: &HttpEntry, url: &Url) -> Self {
        if entry.is_public_only { Self::Public } else { Self::to_named(url) }
    }

    fn to_named(url: &Url) -> Self {
        if is_on_loopback(url) { Self::Loopback } else { Self::Named }
    }
}

/// Clients by route, each built on first use.
#[derive(Default)]
pub(super) struct Clients {
    plain: [OnceCell<Client>; 3],
    secure: [OnceCell<Client>; 3],
}

impl Clients {
    pub async fn get(&self, route: ConnectionRoute, url: &Url) -> Result<&Client, Fault> {
        let secure = url.scheme() == "https";
        let clients = if secure { &self.secure } else { &self.plain };
        // Loading the system's roots reads many files.
        let build = || async move { tokio::task::spawn_blocking(move || build(route, secure)).await? };
        clients[route as usize].get_or_try_init(build).await.map_err(|error| {
            fault!(Config, "cannot set up {} connections: {}", url.scheme(), root_cause(&*error))
        })
    }
}

/// Whether a URL names this machine.
pub fn is_on_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| address::is_loopback(&host))
}

/// A client builder for a `url` that the operator gave and that needs no grant, such as a plugin's.
pub fn trusted_client(url: &Url) -> Result<ClientBuilder, Fault> {
    builder(ConnectionRoute::to_named(url), true)
        .map_err(|error| fault!(Config, "cannot set up connections: {error}"))
}

/// An HTTP/1.1 client builder for one server that the operator runs or names. For HTTPS, this function blocks
/// while it reads the system's root certificates.
pub fn trusted_http1_client(url: &Url) -> Result<ClientBuilder, Box<dyn Error + Send + Sync>> {
    Ok(base_builder(ConnectionRoute::to_named(url), tls_config(url.scheme() == "https")?))
}

fn build(route: ConnectionRoute, secure: bool) -> Result<Client, Box<dyn Error + Send + Sync>> {
    Ok(builder(route, secure)?.build()?)
}

fn builder(route: ConnectionRoute, secure: bool) -> Result<ClientBuilder, rustls::Error> {
    let mut tls = tls_config(secure)?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    // reqwest's decoder reads only the first `Content-Encoding` header, and then removes all of them.
    Ok(base_builder(route, tls).connect_timeout(CONNECT_TIMEOUT).no_decompression())
}

/// Redirects and retries are off, so a client sends only the requests that it is given.
fn base_builder(route: ConnectionRoute, tls: ClientConfig) -> ClientBuilder {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never());
    match route {
        ConnectionRoute::Public => builder.no_proxy().dns_resolver(PublicResolver),
        ConnectionRoute::Named => builder,
        ConnectionRoute::Loopback => builder.no_proxy(),
    }
}

/// Names the crypto provider explicitly, so that a program that embeds Tenon keeps its own default.
fn tls_config(with_roots: bool) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = if with_roots {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

/// Resolves names to public addresses only. The connector uses exactly the checked addresses, which prevents
/// DNS rebinding. Literal addresses skip the resolver, and the grant checks them.
struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(public_only(found)?.into_iter()) as Addrs)
        })
    }
}

fn public_only(found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, NoPublicAddress> {
    let public: Vec<_> = found.filter(|socket| address::is_public(socket.ip())).collect();
    if public.is_empty() { Err(NoPublicAddress) } else { Ok(public) }
}

#[derive(Debug, thiserror::Error)]
#[error("the name has no public address")]
pub(super) struct NoPublicAddress;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::egress::failure;

    #[test]
    fn a_mixed_answer_keeps_only_its_public_addresses() {
        let found = ["10.0.0.1:0", "8.8.8.8:0", "[::1]:0"].map(|socket| socket.parse().unwrap());
        assert_eq!(public_only(found.into_iter()).unwrap(), [found[1]]);
    }

    #[tokio::test]
    async fn the_public_route_refuses_a_name_that_resolves_to_this_machine() {
        let url = Url::parse(&serve("private").replace("127.0.0.1", "localhost")).unwrap();
        let clients = Clients::default();
        let error =
            clients.get(ConnectionRoute::Public, &url).await.unwrap().get(url).send().await.unwrap_err();
        assert!(failure::found_no_public_address(&error) && failure::nothing_was_sent(&error), "{error:?}");
    }

    #[tokio::test]
    async fn a_plain_request_builds_one_client_and_none_that_loads_roots() {
        let clients = Clients::default();
        let built = |cells: &[OnceCell<Client>]| cells.iter().filter(|cell| cell.initialized()).count();
        assert_eq!((built(&clients.plain), built(&clients.secure)), (0, 0));

        let url = Url::parse(&serve("plain")).unwrap();
        clients.get(ConnectionRoute::Loopback, &url).await.unwrap().get(url).send().await.unwrap();
        assert_eq!((built(&clients.plain), built(&clients.secure)), (1, 0));
    }

    /// Proxies come from the environment, so the test runs itself again in a process of its own.
    #[tokio::test]
    async fn only_the_named_route_uses_a_proxy() {
        let Ok(target) = std::env::var("TENON_TEST_TARGET") else {
            let child = std::process::Command::new(std::env::current_exe().unwrap())
                .arg("only_the_named_route_uses_a_proxy")
                .env("TENON_TEST_TARGET", serve("direct"))
                .env("HTTP_PROXY", serve("proxied"))
                .env_remove("NO_PROXY")
                .env_remove("no_proxy")
                .output()
                .unwrap();
            let report = String::from_utf8_lossy(&child.stdout);
            assert!(report.contains("1 passed"), "{report}");
            return;
        };
        let (clients, url) = (Clients::default(), Url::parse(&target).unwrap());
        for (route, expected) in [
            (ConnectionRoute::Named, "proxied"),
            (ConnectionRoute::Public, "direct"),
            (ConnectionRoute::Loopback, "direct"),
        ] {
            let response = clients.get(route, &url).await.unwrap().get(url.clone()).send().await.unwrap();
            assert_eq!(response.text().await.unwrap(), expected);
        }
    }

    /// The URL of a new server that gives every request this answer.
    fn serve(answer: &'static str) -> String {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", server.server_addr());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                request.respond(tiny_http::Response::from_string(answer)).unwrap();
            }
        });
        url
    }
}
