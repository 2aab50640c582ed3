//! Accepting connections, and the limits on what a client can hold open.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tenon_base::lock;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const MAX_CONNECTIONS: u64 = 10_000;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// The most that one connection reads ahead, or buffers for a client that does not read.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);
/// A new connection has this long to send its request before it may have to make way.
const PROTECTED_FOR: Duration = Duration::from_secs(1);
const SHED_AT_ONCE: usize = 16;
const SHED_INTERVAL: Duration = Duration::from_millis(5);

/// The open connections that have not been asked to close, oldest first, each with the time at which it opened.
type OpenConnections = Mutex<BTreeMap<u64, (Instant, CancellationToken)>>;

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
    let connections = Arc::<OpenConnections>::default();
    for number in 0.. {
        let log =
            |error: &io::Error| tenon_base::throttled!(tracing::warn!("cannot accept a connection: {error}"));
        let Ok((stream, _)) = listener.accept().await.inspect_err(log) else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let permit = make_way(&permits, &connections).await;
        let (router, closing, connections) = (router.clone(), closing.child_token(), connections.clone());
        lock(&connections).insert(number, (Instant::now(), closing.clone()));
        open.spawn(async move {
            serve_connection(stream, router, timeout, closing).await;
            lock(&connections).remove(&number);
            drop(permit);
        });
    }
}

/// Closes the oldest connections until one more fits, so that idle ones lock nobody out. A connection that is
/// answering a request closes only afterwards.
async fn make_way(permits: &Arc<Semaphore>, connections: &OpenConnections) -> OwnedSemaphorePermit {
    loop {
        if permits.available_permits() == 0 {
            let mut connections = lock(connections);
            for _ in 0..SHED_AT_ONCE {
                let Some(oldest) = connections.first_entry() else { break };
                if oldest.get().0.elapsed() >= PROTECTED_FOR {
                    oldest.remove().1.cancel();
                }
            }
        }
        if let Ok(Ok(permit)) = tokio::time::timeout(SHED_INTERVAL, permits.clone().acquire_owned()).await {
            return permit;
        }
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
        let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
        let service = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            router.call(request)
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        let log = |error| tracing::debug!("a connection ended early: {error}");
        let Some(ended) = closing.run_until_cancelled(connection.as_mut()).await else {
            // A graceful shutdown would wait for the rest of a first head that never comes.
            if !has_asked.load(Ordering::Relaxed) {
                return;
            }
            connection.as_mut().graceful_shutdown();
            return connection.await.unwrap_or_else(log);
        };
        ended.unwrap_or_else(log);
    }
    // Closing with an unread body would reset the connection, and the client would lose the error.
    let _ = stream.shutdown().await;
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
