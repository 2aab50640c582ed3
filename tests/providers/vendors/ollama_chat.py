"""Ollama's own chat API."""

import json
from collections.abc import Iterator

from ollama import _types as types

from strict import Checker

from .common import COMPLETION_TOKENS, PROMPT_TOKENS, THOUGHT, Api, Json, Reply, Request, halves


class Ollama(Api):
    request_type = types.ChatRequest
    reply_type = event_type = types.ChatResponse
    stream_type = "application/x-ndjson"
    checker = Checker(
        {
            # The server has these keys and its SDK does not. The live tests send them to a real one.
            "ChatRequest": {"truncate": bool, "shift": bool, "options": types.Options},
            "ToolCall": {"id": str},
            # The SDK wraps an image in a class, which it writes as base64.
            "Message": {"tool_call_id": str, "images": list[bytes]},
        }
    )

    def error(self, message: str) -> Json:
        return {"error": message}

    def effort(self, body: Json) -> object:
        return body.get("think")

    def refusals(self, request: Request) -> Iterator[str]:
        if request.body.get("think") and not request.model.startswith("gpt-oss"):
            yield f'"{request.model}" does not support thinking'

    def whole(self, request: Request, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text}
        if request.body.get("think"):
            message["thinking"] = THOUGHT
        if reply.calls:
            message["tool_calls"] = [
                {"id": request.call_id(index), "function": {"name": name, "arguments": arguments}}
                for index, (name, arguments) in enumerate(reply.calls)
            ]
        counts = {"prompt_eval_count": PROMPT_TOKENS, "eval_count": COMPLETION_TOKENS}
        return {"model": request.model, "message": message, "done": True, "done_reason": "stop", **counts}

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        last, empty = self.whole(request, reply), {"role": "assistant", "content": ""}
        for message in [
            last["message"] | empty,
            *({**empty, "content": half} for half in halves(reply.text)),
        ]:
            yield {"model": request.model, "message": message, "done": False}
        yield {**last, "message": empty}

    def frame(self, event: Json) -> str:
        return json.dumps(event) + "\n"
