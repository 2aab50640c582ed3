//! Accepting connections, and the limits on what a client can hold open.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const MAX_CONNECTIONS: u64 = 10_000;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// The most that one connection reads ahead, or buffers for a client that does not read.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // The usual soft limit is less than one socket for each waiting run.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::info!("cannot raise the limit on open files: {error}");
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Clients get half of the file descriptors, so that runs always have the other half.
pub fn max_connections() -> usize {
    getrlimit(Resource::Nofile).current.map_or(u64::MAX, |files| files / 2).min(MAX_CONNECTIONS) as usize
}

/// Accepts connections until the future is dropped.
pub async fn accept(
    listener: TcpListener,
    router: Router,
    timeout: Duration,
    open: &TaskTracker,
    closing: &CancellationToken,
) {
    let permits = Arc::new(Semaphore::new(max_connections()));
    loop {
        let permit = permits.clone().acquire_owned().await;
        let log =
            |error: &io::Error| tenon_base::throttled!(tracing::warn!("cannot accept a connection: {error}"));
        let Ok((stream, _)) = listener.accept().await.inspect_err(log) else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let (router, closing) = (router.clone(), closing.child_token());
        open.spawn(async move {
            serve_connection(stream, router, timeout, closing).await;
            drop(permit);
        });
    }
}

async fn serve_connection(
    mut stream: TcpStream,
    router: Router,
    timeout: Duration,
    closing: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    // This option ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(timeout));
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(timeout);
        builder.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_BUFFER_BYTES);
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router)));
        let log = |error| tracing::debug!("a connection ended early: {error}");
        let Some(ended) = closing.run_until_cancelled(connection.as_mut()).await else {
            connection.as_mut().graceful_shutdown();
            return connection.await.unwrap_or_else(log);
        };
        ended.unwrap_or_else(log);
    }
    // Closing with an unread body would reset the connection, and the client would lose the error.
    let _ = stream.shutdown().await;
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
