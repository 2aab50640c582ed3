//! The parts of Python's standard library that the engine adapts to the sandbox.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::python::{call, python, with_python};
use super::{assert_error, json_of};
use crate::support::{Project, Response, Server, wait_until};

/// Describes each request. `/login` redirects with a cookie, and `/together` answers once three have come.
pub fn web_server() -> Server {
    let arrived = AtomicUsize::new(0);
    Server::start(move |request| {
        let (mut status, mut headers) = (200, Vec::new());
        match request.path.split('?').next().unwrap() {
            "/login" => {
                (status, headers) =
                    (303, vec![("location", "/home".into()), ("set-cookie", "session=1".into())]);
            }
            "/missing" => return Some(Response { status: 404, ..Response::ok("") }),
            "/slow" => std::thread::sleep(Duration::from_millis(1500)),
            "/together" => {
                arrived.fetch_add(1, Ordering::SeqCst);
                wait_until("the requests overlap", || arrived.load(Ordering::SeqCst) >= 3);
            }
            _ => {}
        }
        let body = json!({ "path": request.path, "cookie": request.header("cookie"), "body": request.body });
        Some(Response { status, headers, body: body.to_string() })
    })
}

/// Calls `code` as a tool that may reach `server`, whose address is in `url`.
#[track_caller]
fn call_with(server: &Server, code: &str, status: i32) -> Value {
    let project = Project::new(&[("tenon.toml", &format!("[grants.t]\nhttp = ['{}']", server.url))]);
    call(&project, &format!("url = '{}'\n{code}", server.url), status)
}

#[test]
fn time_zones_databases_and_temporary_files_work() {
    let project = Project::new(&[("tools/t.yaml", "language: python\nsource: t.py")]);
    project.write("tools/t.py", include_str!("adapted_library.py.txt"));
    let [first, second] = [0, 1].map(|_| json_of(&mut with_python(&project, &["tool", "call", "t"]), 0));
    assert_ne!(first["result"].as_i64().unwrap(), second["result"].as_i64().unwrap());
}

#[test]
fn the_order_of_a_set_is_the_same_in_every_build_of_the_engine() {
    let code = "return [hash('a'), list({'a', 'b', 'c', 'd'})]";
    assert_eq!(call(&Project::new(&[]), code, 0)["result"], json!([1_264_704_442, ["c", "b", "a", "d"]]));
}

#[test]
fn urllib_and_http_client_send_requests() {
    let code = r#"import http.client, json, urllib.error, urllib.request
opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
seen = [json.load(opener.open(url + "/login", b"user=Ana"))["cookie"]]
try:
    urllib.request.urlopen(url + "/missing")
except urllib.error.HTTPError as error:
    seen.append(str(error))
connection = http.client.HTTPConnection(url.removeprefix("http://"))
for body in ["São".encode(), iter([b"a" * 20, b"\r\n0\r\n\r\n"])]:
    connection.request("PUT", "/", body, {"Expect": "100-continue"})
    seen.append(json.load(connection.getresponse())["body"])
return seen"#;
    let expected = json!(["session=1", "HTTP Error 404: Not Found", "São", "a".repeat(20) + "\r\n0\r\n\r\n"]);
    assert_eq!(call_with(&web_server(), code, 0)["result"], expected);
}

#[test]
fn a_socket_reaches_only_what_is_granted_and_only_by_http() {
    let (server, other) = (web_server(), web_server());
    let connect =
        "import socket\nhost, port = url[7:].split(':')\nsock = socket.create_connection((host, port))";
    for (code, kind, words) in [
        (format!("import urllib.request\nurllib.request.urlopen('{}')", other.url), "denied", "[grants.t]"),
        (format!("{connect}\nsock.sendall(b'PING\\r\\n')"), "guest_error", "carry only HTTP"),
        (format!("{connect}\nsock.recv(1)"), "guest_error", "carry only HTTP"),
        (format!("{connect}\nsock.listen()"), "guest_error", "cannot listen"),
        ("import threading\nthreading.Thread().start()".into(), "guest_error", "use asyncio"),
        ("import asyncio\nasyncio.run(asyncio.Event().wait())".into(), "guest_error", "would never end"),
    ] {
        assert_error(&call_with(&server, &code, 1), kind, &["t.yaml:", words]);
    }
    assert!(server.requests().is_empty() && other.requests().is_empty());
}

#[test]
fn asyncio_overlaps_requests_and_timers() {
    let code = r#"import asyncio
order = []
async def note(name, seconds):
    await asyncio.sleep(seconds)
    order.append(name)
async def path(n):
    return (await http.start(f"{url}/together?{n}")).json()["path"]
async def main():
    await asyncio.gather(note("late", 0.3), note("early", 0.01))
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(path(n)) for n in range(3)]
    try:
        await asyncio.wait_for(http.start(url + "/slow"), 0.01)
    except TimeoutError:
        order.append("timed out")
    polled = asyncio.ensure_future(http.start(url))
    while not polled.done():
        await asyncio.sleep(0)
    return [order, [task.result() for task in tasks], await asyncio.to_thread(pow, 2, 3)]
return asyncio.run(main())"#;
    let expected = json!([["early", "late", "timed out"], ["/together?0", "/together?1", "/together?2"], 8]);
    assert_eq!(call_with(&web_server(), code, 0)["result"], expected);

    let failing = "import asyncio\nasync def fail():\n    raise InvalidInput('no city')\nasync def main():\n    \
                   async with asyncio.TaskGroup() as group:\n        group.create_task(fail())\nasyncio.run(main())";
    assert_error(&call(&Project::new(&[]), failing, 1), "invalid_input", &["t.yaml:5", "no city"]);
}

#[test]
fn a_paused_event_loop_goes_on_and_sends_nothing_twice() {
    let server = web_server();
    let code = r#"import asyncio, urllib.request
order = []
async def post(n):
    await asyncio.sleep(0.01)
    order.append((await http.start(f"{data['url']}/together?{n}", data="x")).url[-1])
async def main():
    await asyncio.wait_for(asyncio.gather(*map(post, range(3))), 20)
    urllib.request.urlopen(data["url"], b"x", timeout=20)
    return await host.start_ask("".join(order))
state.set("seen", [asyncio.run(main()), "".join(order)])"#;
    let settings = format!("[grants.n]\nhttp = ['{}']", server.url);
    let project = Project::new(&[("tenon.toml", &settings), ("nodes/n.yaml", &python(code))]);
    let data = json!({ "url": server.url }).to_string();
    let paused = json_of(&mut with_python(&project, &["node", "call", "n", &data]), 3);
    let done = json_of(&mut with_python(&project, &["resume", paused["run_id"].as_str().unwrap(), "yes"]), 0);
    assert_eq!(done["state"]["seen"], json!(["yes", paused["pauses"][0]["prompt"]]));
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn open_reaches_granted_folders_and_loses_no_write() {
    let settings = "[grants.t]\ndirs = ['data', { path = 'out', write = true }, { path = 'kept', as = '/tmp', write = true }]";
    let project =
        Project::new(&[("tenon.toml", settings), ("data/a.csv", "1,2\n"), ("out/log", "a"), ("kept/b", "")]);
    let code = r#"import os, pathlib, shutil
print("b", end="", file=open("out/log", "a"))
assert open("out/log").read() == "ab"
globals()["left_open"] = left_open = open("/out/open.txt", "w")
left_open.write("unclosed")
os.makedirs("out/deep/er")
shutil.copyfile("data/a.csv", "out/deep/er/b.csv")
with open("out/deep/er/b.csv", "r+") as file:
    file.write("9")
pathlib.Path("/tmp/c").write_text("kept")
return [str(path) for path in pathlib.Path("out").rglob("*.csv")]"#;
    assert_eq!(call(&project, code, 0)["result"], json!(["out/deep/er/b.csv"]));
    let read = |file| fs::read_to_string(project.path().join(file)).unwrap();
    assert_eq!(
        ["out/log", "out/open.txt", "out/deep/er/b.csv", "kept/c"].map(read),
        ["ab", "unclosed", "9,2\n", "kept"]
    );
    for path in ["data/a.csv", "new.txt"] {
        assert_error(&call(&project, &format!("open('{path}', 'w')"), 1), "denied", &["t.yaml:3", "dirs"]);
    }
    assert_eq!(read("data/a.csv"), "1,2\n");
    let dropped = "import os\nos.mkdir('out/gone')\nfile = open('out/gone/a', 'w')\nfile.write('a')\n\
                   os.remove('out/gone/a')\nos.rmdir('out/gone')\nfile.write('b')\ndel file";
    assert_error(&call(&project, dropped, 1), "guest_error", &["FileNotFoundError", "out/gone/a"]);
}
