//! The address on this machine to which a browser brings the authorization code (RFC 8252).

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use tenon_base::{Fault, fault};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::{Host, form_urlencoded};

use super::client::quoted;
use super::settings::Address;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct RedirectListener {
    pub url: String,
    listener: TcpListener,
}

impl RedirectListener {
    /// Listens at the operator's address, or else on a free port.
    pub async fn bind(address: Option<&Address>) -> Result<Self, Fault> {
        let ip: IpAddr = match address.and_then(|address| address.url.host()) {
            Some(Host::Ipv4(ip)) => ip.into(),
            Some(Host::Ipv6(ip)) => ip.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let port = address.and_then(|address| address.url.port_or_known_default()).unwrap_or(0);
        let remedy = "free the port, or change its `redirect_url`";
        let unusable = |error| fault!(Config, "cannot listen on port {port} ({error})"; "{remedy}");
        let listener = TcpListener::bind((ip, port)).await.map_err(unusable)?;
        let url = match address {
            Some(address) => address.written.clone(),
            None => format!("http://{}/callback", listener.local_addr().map_err(unusable)?),
        };
        Ok(Self { url, listener })
    }

    /// Waits for the request that has this `state`, and returns its code and any issuer that it names. Browsers
    /// also open idle connections and ask for icons.
    pub async fn code(&self, state: &str) -> Result<(String, Option<String>), Fault> {
        let mut requests = JoinSet::new();
        let mut query = loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, _) = accepted
                        .map_err(|error| fault!(Network, "cannot take the browser's request ({error})"; "try again"))?;
                    requests.spawn(tokio::time::timeout(READ_TIMEOUT, answer(stream, state.to_owned())));
                }
                Some(answered) = requests.join_next() => {
                    if let Ok(Ok(Some(query))) = answered {
                        break query;
                    }
                }
            }
        };
        query.remove("code").map(|code| (code, query.remove("iss"))).ok_or_else(|| {
            let said =
                ["error", "error_description"].map(|key| query.remove(key).unwrap_or_default()).join(" ");
            fault!(Config, "the sign-in was refused ({})", quoted(&said); "check its `scopes`, and try again")
        })
    }
}

/// Answers one request, and returns its query if that has the right `state`.
async fn answer(mut stream: TcpStream, state: String) -> Option<HashMap<String, String>> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    // Closing a socket that has unread data would reset the connection.
    while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}
    let query = first.split(' ').nth(1)?.split_once('?').unwrap_or_default().1;
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let is_awaited = query.get("state") == Some(&state);
    let (status, text) = match is_awaited {
        true => ("200 OK", "You can close this page, and go back to the terminal."),
        false => ("400 Bad Request", "This is not the sign-in that Tenon is waiting for."),
    };
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\n");
    let response = format!("{head}content-length: {}\r\n\r\n{text}", text.len());
    if let Err(error) = stream.write_all(response.as_bytes()).await {
        tracing::debug!("the browser left before it was answered: {error}");
    }
    is_awaited.then_some(query)
}
