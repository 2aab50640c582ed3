"""Records `stored.tar.xz` with the binary of the release that has format version 1.

    python3 record.py PATH/TO/tenon

It was run once, with commit 9d316d0, and shows how each sample came about. The samples are never
recorded again. `shop.test` is a mock on loopback that is reached as a proxy, so that no stored
definition holds a port.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TENON = Path(sys.argv[1]).resolve()
ID = 7302145598120334817
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"))
NOBODY = 65534
ROUNDS = [
    [
        ("note", {"order": ID, "tags": ["a", "b"], "comment": None}),
        ("refund", {"id": ID, "amount": "5"}),
    ],
    [("refund", {"id": ID, "amount": 5})],
]


def model_reply(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """A turn that asks for a refund takes both rounds, and any other is answered at once."""
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    done = sum(message["role"] == "assistant" for message in messages[last:])
    if "refund" not in str(messages[last]["content"]) or done == len(ROUNDS):
        return {"message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}
    calls = [
        {
            "index": index,
            "id": f"c{done}{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(ROUNDS[done])
    ]
    return {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}


class Mock(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length") or 0))
        print("   ", self.command, self.path, body[:120])
        if self.path.endswith("/lost"):
            return
        kind, text = "application/json", json.dumps({"id": ID, "ready": False})
        if self.path.endswith("/chat/completions"):
            request = json.loads(body)
            choice = {"index": 0, **model_reply(request["messages"])}
            text = json.dumps({"choices": [choice]})
            if request.get("stream"):
                choice["delta"] = choice.pop("message")
                event = json.dumps({"choices": [choice]})
                kind, text = "text/event-stream", f"data: {event}\n\ndata: [DONE]\n\n"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: object) -> None:
        pass


def tenon(status: int, *arguments: str) -> str:
    print("tenon", *arguments)
    done = subprocess.run(
        [TENON, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done
    return done.stdout


def record_runs() -> None:
    state = json.dumps({"id": ID})
    tenon(0, "var", "set", "SHOP_KEY", "the-shops-own-key")
    tenon(0, "var", "set", "REGION", "north", "--generic")
    for name in ["js", "python", "branch", "gated"]:
        tenon(3, "run", name, "--id", name, "--state", state)
    tenon(3, "run", "js.tenon", "--id", "bundled", "--state", state)
    tenon(1, "run", "failed", "--id", "failed", "--state", state)
    tenon(1, "run", "lost", "--id", "lost", "--state", state)
    tenon(3, "resume", "lost")
    tenon(3, "run", "files", "--id", "files")
    tenon(3, "resume", "files", "Here", "--attach", "receipt.txt")

    tenon(0, "chat", "clerk", "I am Ana", "--thread", "ana", "--attach", "letter.txt")
    tenon(3, "chat", "clerk", "A refund, please", "--thread", "ana", "--id", "agent")
    tenon(3, "chat", "clerk", "A refund, please", "--id", "edited")
    tenon(3, "resume", "edited", "--approve", "--edit", 'c10={"amount": 200}')
    tenon(0, "chat", "clerk", "I am Bo", "--thread", "bo")
    tenon(3, "chat", "clerk", "A refund, please", "--thread", "bo", "--id", "done")
    tenon(0, "resume", "done", "--approve")


def record_tenant() -> str:
    added = tenon(0, "token", "add", "app", "--tenant", "acme", "--scope", "run,author", "--json")
    token: str = json.loads(added)["token"]
    server = subprocess.Popen([TENON, "serve", "--listen", "0", "--json"], stdout=subprocess.PIPE)
    assert server.stdout
    url = json.loads(server.stdout.readline())["url"]
    headers = {"Authorization": "Bearer {{var.ACME_KEY}}"}
    body = (
        "await kv.set('who', await host.ask('Who?'));"
        "await fetch('http://shop.test/acme', {method: 'POST', body: await kv.get('who')})"
    )
    nodes = [
        {"id": "start", "type": "start", "next": "greet"},
        {"id": "greet", "type": "greet", "next": "end"},
        {"id": "end", "type": "stop", "data": {"reply": "Greeted"}},
    ]
    for method, path, value in [
        ("PUT", "variables/ACME_KEY", {"value": "the-tenants-own-key"}),
        ("PUT", "tools/double", {"body": "return input.n * 2"}),
        ("PUT", "nodes/greet", {"body": body}),
        ("PUT", "grants/greet", {"http": [{"url": "http://shop.test", "headers": headers}]}),
        ("PUT", "workflows/greeting", {"nodes": nodes}),
        ("POST", "runs", {"workflow": "greeting", "id": "greeting"}),
    ]:
        request = urllib.request.Request(
            f"{url}/api/{path}",
            json.dumps(value).encode(),
            {"Authorization": f"Bearer {token}"},
            method=method,
        )
        print(method, path, urllib.request.urlopen(request).read()[:120])
    server.terminate()
    server.wait()
    return token


def record_interrupted_run() -> None:
    arguments = ["run", "sleeping", "--id", "sleeping", "--state", json.dumps({"id": ID})]
    run = subprocess.Popen([str(TENON), *arguments, "--events"], stdout=subprocess.PIPE, text=True)
    assert run.stdout
    next(line for line in run.stdout if '"nap"' in line)
    time.sleep(1)
    run.terminate()
    run.wait()


@contextmanager
def database() -> Iterator[str]:
    user = NOBODY if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            os.chown(folder, user, user)

        def run(program: str, *arguments: str) -> None:
            subprocess.run([POSTGRES / program, *arguments], user=user, cwd=folder, check=True)

        run("initdb", "-D", "data", "-U", "tenon", "--no-locale", "-E", "UTF8", "-A", "trust")
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder}")
        try:
            yield f"postgres://tenon@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "-D", "data")


def record(out: Path) -> None:
    os.chdir(shutil.copytree(HERE / "project", out / "project"))
    tenon(0, "export", "workflow", "js", "-o", "js.tenon")
    tenon(0, "export", "tool", "shout", "-o", "loud.wasm")
    tenon(0, "plugin", "add", "loud.wasm", "--name", "loud", "--yes")
    shutil.copytree(".", out / "second")

    record_runs()
    (out / "local.token").write_text(record_tenant())
    record_interrupted_run()
    tenon(0, "runs", "export", "done", "-o", str(out / "done.jsonl"))
    tenon(0, "runs", "backup", str(out / "backup"))

    os.chdir(out / "second")
    with database() as url:
        os.environ["TENON_STORE"] = url
        record_runs()
        (out / "postgres.token").write_text(record_tenant())
        record_interrupted_run()
        dump = [str(POSTGRES / "pg_dump"), "--no-owner", "-f", str(out / "dump.sql"), url]
        subprocess.run(dump, check=True)
    os.chdir(out)
    shutil.rmtree("second")


def main() -> None:
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    os.environ.update(
        http_proxy=f"http://127.0.0.1:{mock.server_port}",
        HTTP_PROXY=f"http://127.0.0.1:{mock.server_port}",
        no_proxy="127.0.0.1",
        NO_PROXY="127.0.0.1",
        TENON_VAULT_KEY="the key of the samples of version 1",
    )
    with tempfile.TemporaryDirectory() as out:
        record(Path(out))
        with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
            for path in sorted(Path(out).iterdir()):
                archive.add(path, path.name)


main()
