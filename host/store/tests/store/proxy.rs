//! A TCP proxy on loopback in front of a database, which records requests and can lose answers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::cluster::Postgres;

pub struct Proxy {
    /// The URL of a new database, through the proxy.
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    requests: Vec<String>,
    doomed_text: Option<&'static str>,
    lost_answers: usize,
    is_silent: bool,
}

impl Proxy {
    pub fn to(postgres: &Postgres) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), postgres.port);
        let own_port = listener.local_addr().unwrap().port();
        let url = postgres.database().replace(&format!(":{port}/"), &format!(":{own_port}/"));
        let proxy = Self { url, state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                join(client.unwrap(), TcpStream::connect(("127.0.0.1", port)).unwrap(), state.clone());
            }
        });
        proxy
    }

    /// What clients have sent: one text for each write.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Delivers the next request that contains this text, and then cuts the connection before the answer.
    pub fn lose_answer_to(&self, text: &'static str) {
        self.state.lock().unwrap().doomed_text = Some(text);
    }

    pub fn lost_answers(&self) -> usize {
        self.state.lock().unwrap().lost_answers
    }

    /// While the proxy is silent, requests vanish and connections stay open.
    pub fn set_silent(&self, is_silent: bool) {
        self.state.lock().unwrap().is_silent = is_silent;
    }
}

fn join(client: TcpStream, server: TcpStream, state: Arc<Mutex<State>>) {
    let is_doomed = Arc::new(AtomicBool::new(false));
    let (sent, dooms) = (state.clone(), is_doomed.clone());
    pump(&client, &server, move |bytes, mut server| {
        let (mut state, request) = (sent.lock().unwrap(), String::from_utf8_lossy(bytes).into_owned());
        if state.doomed_text.take_if(|text| request.contains(*text)).is_some() {
            dooms.store(true, Ordering::SeqCst);
        }
        state.requests.push(request);
        state.is_silent || server.write_all(bytes).is_ok()
    });
    pump(&server, &client, move |bytes, mut client| {
        let is_lost = is_doomed.load(Ordering::SeqCst);
        state.lock().unwrap().lost_answers += usize::from(is_lost);
        !is_lost && client.write_all(bytes).is_ok()
    });
}

/// Ends the other connection when this one ends, or `pass` returns false.
fn pump(from: &TcpStream, to: &TcpStream, pass: impl Fn(&[u8], &TcpStream) -> bool + Send + 'static) {
    let (mut from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while from.read(&mut buffer).is_ok_and(|length| length > 0 && pass(&buffer[..length], &to)) {}
        _ = to.shutdown(Shutdown::Both);
    });
}
