//! A loopback server that gives scripted responses, and lists the requests that it has received.

use std::sync::{Arc, Mutex};

use tenon_base::lock;
use tenon_store::MemoryStore;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::case::Response;

type Script = &'static [(&'static str, &'static [Response])];

pub struct Server {
    pub url: String,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
    /// Dropping the set stops the server.
    _task: JoinSet<()>,
}

struct Exchange {
    method: String,
    path: String,
    response: Response,
}

impl Server {
    pub async fn start(script: Script, store: Arc<MemoryStore>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (exchanges, mut task) = (Arc::<Mutex<Vec<Exchange>>>::default(), JoinSet::new());
        let log = exchanges.clone();
        task.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                // A host that crashes may drop its connection at any point.
                serve(BufReader::new(stream), script, &log, &store).await;
            }
        });
        Self { url, exchanges, _task: task }
    }

    /// Each request, as in `POST /order`.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.exchanges).iter().map(|Exchange { method, path, .. }| format!("{method} {path}")).collect()
    }

    pub fn has_accepted(&self, url: &str) -> bool {
        let accepted = |it: &Exchange| url.ends_with(&it.path) && it.response == Response::Status(200);
        lock(&self.exchanges).iter().any(accepted)
    }
}

async fn serve(
    mut stream: BufReader<TcpStream>,
    script: Script,
    exchanges: &Mutex<Vec<Exchange>>,
    store: &MemoryStore,
) -> Option<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await.ok()?;
    let mut words = head.split([' ', '?']).map(str::to_owned);
    let (method, path) = (words.next()?, words.next()?);
    let response = {
        let mut exchanges = lock(exchanges);
        let earlier = exchanges.iter().filter(|exchange| exchange.path == path).count();
        let scripted = script.iter().find(|(own, _)| *own == path).and_then(|(_, all)| all.get(earlier));
        let response = scripted.copied().unwrap_or(Response::Status(200));
        exchanges.push(Exchange { method, path, response });
        response
    };
    let status = match response {
        Response::Status(status) => status,
        Response::HangUp => return None,
        Response::HostDies => {
            store.crash();
            200
        }
    };
    let text = format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-length: 2\r\n\r\nok");
    stream.write_all(text.as_bytes()).await.ok()
}
