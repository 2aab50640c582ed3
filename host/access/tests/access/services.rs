//! The operator's services: their grants, streamed responses, and masking outside HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use tenon_access::{Egress, Grant, HttpStream, SecretText, SendError};
use tenon_base::FaultKind;

use crate::support::{KEY, LIMIT, Server, get, gzip, header, name, reply, secrets, text};

async fn open(url: &str, key: &str) -> Result<HttpStream, SendError> {
    let key = key.parse::<SecretText>().unwrap().after("Bearer ");
    let grant = Grant::for_service(url, [("Authorization".to_owned(), key)]).unwrap();
    Egress::new(secrets()).stream(&name("service"), &grant, get(url), LIMIT).await
}

async fn next(stream: &mut HttpStream) -> Option<String> {
    stream.lines().await.unwrap().map(|lines| String::from_utf8(lines).unwrap())
}

#[tokio::test]
async fn lines_arrive_before_the_end_and_a_credential_across_chunks_is_masked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (proceed, wait) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty);
        write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\none\n{}", &KEY[..9]).unwrap();
        wait.recv().unwrap();
        write!(socket, "{}\nlast {KEY}", &KEY[9..]).unwrap();
    });

    let mut stream = open(&url, "env:KEY").await.unwrap();
    assert_eq!(next(&mut stream).await.unwrap(), "one\n");
    proceed.send(()).unwrap();
    assert_eq!(next(&mut stream).await.unwrap(), "[redacted]\n");
    assert_eq!(next(&mut stream).await.unwrap(), "last [redacted]");
    assert_eq!(next(&mut stream).await, None);
}

#[tokio::test]
async fn an_unexpectedly_compressed_stream_is_still_masked() {
    let server = Server::start(|_| reply(200, &[("content-encoding", "gzip")], gzip(KEY.as_bytes())));
    let mut stream = open(&server.origin, "env:KEY").await.unwrap();
    assert_eq!(next(&mut stream).await.unwrap(), "[redacted]");
    assert_eq!(header(&server.seen()[0].headers, "accept-encoding"), ["identity"]);
}

#[tokio::test]
async fn a_placeholder_key_is_masked_only_in_a_failure() {
    let server = Server::start(|seen| reply(seen.target[1..].parse().unwrap(), &[], "none left"));
    let mut success = open(&format!("{}/200", server.origin), "none").await.unwrap();
    assert_eq!(next(&mut success).await.unwrap(), "none left");
    let failure = open(&format!("{}/401", server.origin), "none").await.unwrap();
    assert_eq!(text(failure.head()), "[redacted] left");
}

#[tokio::test]
async fn a_stream_obeys_its_grant_and_its_size_limit() {
    let other = Server::ok();
    let location = other.origin.clone();
    let server = Server::start(move |seen| match seen.target.as_str() {
        "/away" => reply(307, &[("location", &location)], ""),
        _ => reply(200, &[], vec![b'a'; LIMIT + 1]),
    });
    let error = open(&format!("{}/away", server.origin), "env:KEY").await.unwrap_err();
    assert!(error.fault.kind == FaultKind::Denied && other.seen().is_empty(), "{error}");
    let mut stream = open(&server.origin, "env:KEY").await.unwrap();
    assert_eq!(stream.lines().await.unwrap_err().kind, FaultKind::OutputLimit);
}

#[test]
fn a_masker_hides_the_credentials_among_settings() {
    let settings = [("", "--key={{env.KEY}}"), ("Authorization", "Token abc123"), ("MODE", "fast")];
    let settings = settings.map(|(name, value)| (name, value.parse::<SecretText>().unwrap()));
    let masker = secrets().masker(settings.iter().map(|(name, value)| (*name, value)));
    assert_eq!(masker.text(format!("fast {KEY} abc123")), "fast [redacted] [redacted]");
}
