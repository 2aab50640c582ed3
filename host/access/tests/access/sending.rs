//! One hop: what arrives, what comes back, and how failures are reported.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use tenon_access::{Egress, HttpRequest};
use tenon_base::FaultKind;

use crate::support::*;

#[tokio::test]
async fn a_granted_request_arrives_and_a_refused_one_does_not() {
    let server = Server::start(|_| reply(418, &[("X-Mood", "calm")], "teapot"));
    let post = HttpRequest { method: "post".into(), body: "tea".into(), ..server.get("/brew?cups=2#top") };

    for refusing in [server.grant("methods = ['GET']"), grant("http = ['http://*:*']"), grant("")] {
        let error = send(&refusing, post.clone()).await.unwrap_err();
        assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Denied, false));
    }
    assert!(server.seen().is_empty());

    let response = send(&server.grant(""), post).await.unwrap();
    assert_eq!((response.status, text(&response)), (418, "teapot"));
    assert_eq!(response.url, format!("{}/brew?cups=2", server.origin));
    assert_eq!(header(&response.headers, "x-mood"), ["calm"]);
    let seen = &server.seen()[0];
    assert_eq!([&seen.method, &seen.target, &seen.body], ["POST", "/brew?cups=2", "tea"]);
}

#[tokio::test]
async fn the_host_decides_routing_and_framing() {
    let server = Server::ok();
    let dropped =
        ["transfer-encoding", "upgrade", "proxy-authorization", "x-original-url", "x-http-method-override"];
    let mut headers =
        vec![("Host", "other.test"), ("Content-Length", "99"), ("Accept-Encoding", "br"), ("X-Own", "1")];
    headers.extend(dropped.map(|name| (name, "chunked")));
    send(&server.grant("methods = ['POST']"), request("POST", &server.origin, &headers)).await.unwrap();

    let seen = &server.seen()[0].headers;
    assert_eq!(header(seen, "host"), [server.origin.trim_start_matches("http://")]);
    assert_eq!(
        ["content-length", "accept-encoding", "x-own"].map(|name| header(seen, name)),
        [["0"], ["gzip"], ["1"]]
    );
    assert!(dropped.iter().all(|name| header(seen, name).is_empty()), "{seen:?}");
}

#[tokio::test]
async fn size_is_bounded_after_decompression() {
    let server = Server::start(|seen| {
        let (coding, size) = seen.target[1..].split_once('/').unwrap();
        let body = vec![b'a'; size.parse().unwrap()];
        reply(200, &[("Content-Encoding", coding)], if coding == "gzip" { gzip(&body) } else { body })
    });
    for coding in ["identity", "gzip"] {
        let response = send(&server.grant(""), server.get(&format!("/{coding}/{LIMIT}"))).await.unwrap();
        assert_eq!(response.body.len(), LIMIT);
        let error =
            send(&server.grant(""), server.get(&format!("/{coding}/{}", LIMIT + 1))).await.unwrap_err();
        assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::OutputLimit, true));
    }
    let head = HttpRequest { method: "HEAD".into(), ..server.get("/gzip/10") };
    assert_eq!(text(&send(&server.grant(""), head).await.unwrap()), "");
}

#[tokio::test]
async fn a_refused_connection_delivers_nothing() {
    // The socket is bound, so that nothing else takes the port, but it does not listen.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    let grant = grant(&format!("http = [{{ url = '{origin}', query = {{ key = '{{{{env.KEY}}}}' }} }}]"));

    let error = send(&grant, get(&format!("{origin}/?hush"))).await.unwrap_err();
    assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Network, false));
    let message = error.fault.message;
    assert!(message.starts_with(&format!("cannot connect to {origin} (")), "{message}");
    assert!(!message.contains("hush") && !message.contains("key"), "{message}");
}

#[tokio::test]
async fn a_failed_handshake_delivers_nothing_but_a_broken_answer_may_have() {
    let cut_short = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf";
    for (scheme, answer, maybe_delivered) in
        [("https", cut_short, false), ("http", "", true), ("http", cut_short, true)]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let serving = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            stream.write_all(answer.as_bytes()).unwrap();
            listener
        });
        let error =
            send(&grant(&format!("http = ['{origin}']")), request("POST", &origin, &[])).await.unwrap_err();
        assert_eq!(
            (error.fault.kind, error.maybe_delivered),
            (FaultKind::Network, maybe_delivered),
            "{error}"
        );

        let listener = serving.join().unwrap();
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err(), "the request was sent again");
    }
}

#[tokio::test]
async fn connections_are_reused_from_a_spawned_task() {
    let server = Server::ok();
    let (grant, request) = (server.grant(""), server.get("/"));
    let sending = tokio::spawn(async move {
        let egress = Egress::new(secrets());
        for _ in 0..4 {
            egress.send(&name("weather"), &grant, request.clone(), LIMIT).await.unwrap();
        }
    });
    sending.await.unwrap();
    let seen = server.seen();
    assert!(seen.windows(2).any(|pair| pair[0].client_port == pair[1].client_port), "{seen:?}");
}

#[tokio::test]
async fn requests_beyond_the_rate_are_delayed() {
    let server = Server::ok();
    let egress = Egress::new(secrets());
    let (hourly, quick) = (server.grant("rate = '2/h'"), server.grant("rate = '1/s'"));
    let [a, b, c] = ["a", "b", "c"].map(name);
    let send = |who, grant| egress.send(who, grant, server.get("/"), LIMIT);

    send(&a, &hourly).await.unwrap();
    send(&a, &hourly).await.unwrap();
    assert!(tokio::time::timeout(Duration::from_millis(50), send(&a, &hourly)).await.is_err());
    assert_eq!(server.seen().len(), 2);
    send(&b, &hourly).await.unwrap();

    let start = Instant::now();
    tokio::try_join!(send(&c, &quick), send(&c, &quick)).unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));
}
