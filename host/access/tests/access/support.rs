//! Grants from text, and loopback servers that record what they are sent.

use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use flate2::{Compression, write::GzEncoder};
use tenon_access::{Egress, Grant, HttpRequest, HttpResponse, Secrets, SendError};

pub const KEY: &str = "sk-live/7Qx+93kd=Zp";
pub const LIMIT: usize = 64 * 1024;

pub fn name(text: &str) -> tenon_base::QualifiedName {
    tenon_base::QualifiedName::parse(text)
}

pub fn grant(text: &str) -> Grant {
    toml::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)]) -> HttpRequest {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    HttpRequest { method: method.into(), url: url.into(), headers, ..HttpRequest::default() }
}

pub fn get(url: &str) -> HttpRequest {
    request("GET", url, &[])
}

pub fn secrets() -> Secrets {
    Secrets::from_map([("KEY", &*format!(" {KEY}\n")), ("EMPTY", " \n"), ("BROKEN", "line-one\nline-two")])
}

pub async fn send(grant: &Grant, request: HttpRequest) -> Result<HttpResponse, SendError> {
    Egress::new(secrets()).send(&name("weather"), grant, request, LIMIT).await
}

pub fn text(response: &HttpResponse) -> &str {
    str::from_utf8(&response.body).unwrap()
}

pub fn header<'a>(headers: &'a [(String, String)], wanted: &str) -> Vec<&'a str> {
    headers.iter().filter(|(name, _)| name == wanted).map(|(_, value)| value.as_str()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub type Reply = tiny_http::Response<Cursor<Vec<u8>>>;

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
    let mut reply = Reply::from_data(body).with_status_code(status);
    for &(name, value) in headers {
        reply.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
    }
    reply
}

/// A request as the server saw it.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub client_port: u16,
}

pub struct Server {
    pub origin: String,
    seen: Arc<Mutex<Vec<ReceivedRequest>>>,
    listener: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(answer: impl Fn(&ReceivedRequest) -> Reply + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server =
            Self { origin: format!("http://{}", listener.server_addr()), seen: Arc::default(), listener };
        let (listener, log) = (Arc::clone(&server.listener), Arc::clone(&server.seen));
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let headers = request.headers().iter();
                let seen = ReceivedRequest {
                    method: request.method().to_string(),
                    target: request.url().into(),
                    headers: headers
                        .map(|line| (line.field.to_string().to_lowercase(), line.value.to_string()))
                        .collect(),
                    client_port: request.remote_addr().unwrap().port(),
                    body: std::io::read_to_string(request.as_reader()).unwrap(),
                };
                let reply = answer(&seen);
                log.lock().unwrap().push(seen);
                // A client that has seen enough hangs up.
                let _ = request.respond(reply);
            }
        });
        server
    }

    pub fn ok() -> Self {
        Self::start(|_| reply(200, &[], "ok"))
    }

    pub fn get(&self, target: &str) -> HttpRequest {
        get(&format!("{}{target}", self.origin))
    }

    /// A grant of this whole server, with further keys in its entry.
    pub fn grant(&self, keys: &str) -> Grant {
        grant(&format!("[[http]]\nurl = '{}'\n{keys}", self.origin))
    }

    pub fn seen(&self) -> Vec<ReceivedRequest> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
