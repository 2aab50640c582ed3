//! A loopback server that gives scripted answers in order, and then repeats the last.

mod record;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: String,
    pub body: String,
    ending: Ending,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Clean,
    HangUp,
    Stall,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string(), ending: Ending::Clean }
    }

    pub fn json(body: Value) -> Self {
        Self::new(200, format!("{body:#}")).header("content-type", "application/json")
    }

    /// Server-sent events, each named after its `type`. A string is sent bare, as `[DONE]` is.
    pub fn events(events: Value) -> Self {
        let event = |event: &Value| match (event.as_str(), event["type"].as_str()) {
            (Some(bare), _) => format!("data: {bare}\n\n"),
            (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            _ => format!("data: {event}\r\n\r\n"),
        };
        let body: String = events.as_array().unwrap().iter().map(event).collect();
        Self::new(200, body).header("content-type", "text/event-stream")
    }

    pub fn lines(lines: Value) -> Self {
        let body: String = lines.as_array().unwrap().iter().map(|line| format!("{line}\n")).collect();
        Self::new(200, body).header("content-type", "application/x-ndjson")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

/// A request as the server saw it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub connection: usize,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub fn start(answers: impl Into<Vec<Answer>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (answers, seen) = (answers.into(), Arc::clone(&server.seen));
        let test = thread::current().name().unwrap_or_default().to_owned();
        thread::spawn(move || {
            for (connection, socket) in listener.incoming().enumerate() {
                let (answers, seen, test) = (answers.clone(), Arc::clone(&seen), test.clone());
                thread::spawn(move || serve(&socket?, connection, &answers, &seen, &test));
            }
        });
        server
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last_body(&self) -> Value {
        self.seen.lock().unwrap().last().unwrap().body.clone()
    }
}

fn serve(
    mut socket: &TcpStream,
    connection: usize,
    answers: &[Answer],
    seen: &Mutex<Vec<Seen>>,
    test: &str,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    let mut rng = fastrand::Rng::with_seed(1);
    loop {
        let head: Vec<_> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        reader.read_exact(&mut body)?;
        let answer = {
            let mut seen = seen.lock().unwrap();
            seen.push(Seen {
                target: target.to_owned(),
                headers,
                body: serde_json::from_slice(&body)?,
                connection,
            });
            &answers[seen.len().min(answers.len()) - 1]
        };
        if answer.status == 200 {
            record::record(test, target, &answer.body);
        }

        let mut wire =
            format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{}\r\n", answer.status, answer.headers)
                .into_bytes();
        // Chunks end anywhere: within a line, a line break or a character.
        let mut rest = answer.body.as_bytes();
        while !rest.is_empty() {
            let chunk = rest.split_off(..rng.usize(1..=rest.len().min(24))).unwrap();
            wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        socket.write_all(&wire)?;
        match answer.ending {
            Ending::Clean => socket.write_all(b"0\r\n\r\n")?,
            Ending::HangUp => return Ok(()),
            Ending::Stall => {}
        }
    }
}
