"""A loopback server that stands in for every vendor.

It is also an HTTPS proxy that ends TLS itself and forwards nothing, so Tenon can use its built-in addresses.
"""

import functools
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from vendors import chat, embeddings, gemini, messages, ollama_chat, responses
from vendors.common import Api, Reply, Request

LOOPBACK = r"127\.0\.0\.1:\d+"
OPENAI = rf"(api\.openai\.com|\w+\.openai\.azure\.com/openai|{LOOPBACK})/v1"
GOOGLE_AI = r"generativelanguage\.googleapis\.com/v1beta"
VERTEX = r"aiplatform\.googleapis\.com/v1(beta1)?/publishers/google"
BEDROCK = r"(bedrock-mantle\.[\w-]+\.api\.aws|bedrock-runtime\.[\w-]+\.amazonaws\.com)"
ROUTES: dict[str, Api] = {
    rf"({OPENAI}|{BEDROCK}(/openai)?/v1)/responses": responses.Responses(),
    rf"{OPENAI}/chat/completions": chat.OpenAi(),
    rf"(router\.huggingface\.co|{BEDROCK}(/openai)?)/v1/chat/completions": chat.Chat(),
    r"api\.deepseek\.com/v1/chat/completions": chat.DeepSeek(),
    r"api\.cohere\.ai/compatibility/v1/chat/completions": chat.Cohere(),
    r"api\.mistral\.ai/v1/chat/completions": chat.Mistral(),
    r"api\.groq\.com/openai/v1/chat/completions": chat.Groq(),
    r"openrouter\.ai/api/v1/chat/completions": chat.OpenRouter(),
    rf"(api\.anthropic\.com|{BEDROCK}/anthropic)/v1/messages": messages.Messages(),
    rf"({GOOGLE_AI}|{VERTEX})/models/[^/]+:(generateContent|streamGenerateContent\?alt=sse)": gemini.Gemini(),
    rf"{LOOPBACK}/api/chat": ollama_chat.Ollama(),
    rf"({OPENAI}|api\.cohere\.ai/compatibility/v1)/embeddings": embeddings.OpenAi(),
    r"api\.mistral\.ai/v1/embeddings": embeddings.Mistral(),
    rf"{GOOGLE_AI}/models/[^/]+:batchEmbedContents": embeddings.Gemini(),
    rf"{LOOPBACK}/api/embed": embeddings.Ollama(),
}
AUTHORITY = trustme.CA()


def route(address: str) -> Api | None:
    return next((api for pattern, api in ROUTES.items() if re.fullmatch(pattern, address)), None)


@functools.cache
def tls_context(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(host).configure_cert(context)
    return context


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.expect(Reply("Hi"))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, *replies: Reply) -> None:
        """Forgets earlier requests. These replies are given in order, and the last is repeated."""
        self.replies = list(replies)
        self.requests: list[Request] = []

    def answer(self, request: Request) -> tuple[int, str, str]:
        """The status, the content type and the body."""
        request.number = len(self.requests)
        self.requests.append(request)
        if not (api := route(request.host + request.path)):
            request.mismatches.append(f"no vendor serves {request.host}{request.path}")
            return 404, "text/plain", "Not found"
        request.mismatches += api.mismatches(request)
        request.refusal = next(iter(request.mismatches), None) or next(api.refusals(request), None)
        if request.refusal:
            return 400, "application/json", json.dumps(api.error(request.refusal))

        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        values = list(api.events(request, reply)) if request.streams else [api.whole(request, reply)]
        for value in values:
            expected = api.event_type if request.streams else api.reply_type
            request.mismatches += api.checker.mismatches(value, expected, "reply")
        if request.streams:
            return 200, api.stream_type, "".join(map(api.frame, values)) + api.stream_end
        return 200, "application/json", json.dumps(values[0])


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with tls_context(self.path.split(":")[0]).wrap_socket(self.connection, server_side=True) as tunnel:
            Handler(tunnel, self.client_address, self.server)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, content_type, text = self.server.answer(Request(headers["host"], self.path, headers, body))
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass
