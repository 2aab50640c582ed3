//! Those who start runs and answer them, through a round-robin balancer.
//!
//! None resumes a run that has no question, or repeats a start that was accepted, so a run that
//! the servers dropped would stay unfinished.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::shop::Shop;
use crate::serve::fixture::OPERATOR;
use crate::support::wait_until;

/// After this long, a client takes its server to be frozen.
const TIMEOUT: Duration = Duration::from_secs(5);
const ANSWERERS: usize = 8;

#[derive(Default)]
pub struct Clients {
    /// The addresses of the servers that are in service.
    pub addresses: Mutex<Vec<String>>,
    turn: AtomicUsize,
    /// Each run and pause whose answer was accepted.
    answered: Mutex<HashSet<(String, String)>>,
    /// The bodies of the POSTs whose outcome was asked about.
    pub doubted: Mutex<HashSet<String>>,
    /// How many of those had not arrived, and were asked for again.
    pub retries: AtomicUsize,
}

impl Clients {
    /// Starts these runs, and returns once each has been accepted.
    pub fn start(&self, numbers: std::ops::Range<usize>) {
        in_parallel(&Vec::from_iter(numbers), |number| {
            let id = format!("r{number}");
            let body = json!({ "workflow": "order", "id": id, "message": id, "background": true });
            wait_until("a run is accepted", || self.send("POST /api/runs", &body).is_some());
        });
    }

    /// Answers what is in the inbox. A POST that has not arrived is asked for again only `in_calm`,
    /// since a frozen server may still send what it had committed to.
    pub fn answer(&self, shop: &Shop, in_calm: bool) {
        let Some(Value::Array(inbox)) = self.send("GET /api/inbox?limit=1000", &Value::Null) else { return };
        in_parallel(&inbox, |run| {
            let (id, pause) = (run["run_id"].as_str().unwrap(), &run["pauses"][0]);
            let key = (id.to_owned(), pause["id"].as_str().unwrap().to_owned());
            assert!(!self.answered.lock().unwrap().contains(&key), "an accepted answer was lost: {run}");
            // A pause that is not yet the end of a turn may be one that a crash takes back.
            if run["status"] != "paused" {
                return;
            }
            let doubted = pause["request"]["body"].as_str();
            self.doubted.lock().unwrap().extend(doubted.map(str::to_owned));
            let mut answer = match doubted {
                None => json!({ "message": format!("yes to {id}") }),
                Some(body) if shop.arrivals(body) > 0 => json!({ "done": body }),
                Some(_) if in_calm => json!({ "retry": true }),
                Some(_) => return,
            };
            (answer["pause"], answer["background"]) = (pause["id"].clone(), true.into());
            if self.send(&format!("POST /api/runs/{id}/resume"), &answer).is_some() {
                self.answered.lock().unwrap().insert(key);
                self.retries.fetch_add(usize::from(answer["retry"] == true), SeqCst);
            }
        });
    }

    /// `None` if the next server did not answer, or could not do it just then.
    pub fn send(&self, line: &str, body: &Value) -> Option<Value> {
        let address = {
            let addresses = self.addresses.lock().unwrap();
            addresses[self.turn.fetch_add(1, SeqCst) % addresses.len()].clone()
        };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let head = format!("host: {address}\r\nauthorization: Bearer {OPERATOR}\r\nconnection: close");
        let request = format!("{line} HTTP/1.1\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut response) = (TcpStream::connect(&address).ok()?, String::new());
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response)).ok()?;
        let (head, body) = response.split_once("\r\n\r\n")?;
        match head.split(' ').nth(1).unwrap() {
            "200" | "202" => serde_json::from_str(body).ok(),
            // The answer to an earlier try got through, although its response did not.
            "409" if line.ends_with("/resume") => None,
            "503" => {
                thread::sleep(Duration::from_millis(50));
                None
            }
            _ => panic!("{line}: {response}"),
        }
    }
}

pub fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    thread::scope(|scope| {
        for part in items.chunks(items.len().div_ceil(ANSWERERS).max(1)) {
            scope.spawn(|| part.iter().for_each(&work));
        }
    });
}
