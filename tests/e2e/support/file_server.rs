//! A server on loopback for downloads that are not text.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use tiny_http::Response;

pub struct FileServer {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    requests: Arc<AtomicUsize>,
}

impl FileServer {
    /// `content` gives what is at a path, if anything is.
    pub fn start(content: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (url, requests) = (format!("http://{}", server.server_addr()), Arc::<AtomicUsize>::default());
        let counter = requests.clone();
        thread::spawn(move || {
            for request in server.incoming_requests() {
                counter.fetch_add(1, Ordering::SeqCst);
                let missing = || Response::from_data([]).with_status_code(404);
                let response = content(request.url()).map_or_else(missing, Response::from_data);
                let _ = request.respond(response);
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}
