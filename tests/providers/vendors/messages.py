"""Anthropic's Messages API. What each model refuses is as in Pydantic AI's profiles."""

import hashlib
import json
from collections.abc import Iterator

from anthropic import types
from anthropic.types.beta.message_create_params import MessageCreateParams as BetaParams
from anthropic.types.message_create_params import MessageCreateParams

from strict import Checker

from .common import (
    COMPLETION_TOKENS,
    PROMPT_TOKENS,
    SEAL,
    SOURCE,
    THOUGHT,
    Api,
    Json,
    Reply,
    Request,
    halves,
    objects,
)

# The SDK has dropped these keys, but Claude 4.6 and earlier take them under the API version 2023-06-01.
SAMPLING = {"temperature": float, "top_p": float}
ALWAYS_THINKS = ("claude-sonnet-5-6", "claude-opus-5-5", "claude-opus-5-6")
MAX_UNIONS, MAX_OPTIONAL, MAX_CACHE_MARKS = 16, 24, 4


class Messages(Api):
    request_type = MessageCreateParams
    reply_type = types.Message
    event_type = types.RawMessageStreamEvent
    checker = Checker({f"MessageCreateParams{kind}": SAMPLING for kind in ("Streaming", "NonStreaming")})

    def mismatches(self, request: Request) -> list[str]:
        expected = BetaParams if "anthropic-beta" in request.headers else MessageCreateParams
        return self.checker.mismatches(request.body, expected)

    def error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def effort(self, body: Json) -> object:
        thinking = body.get("thinking", {})
        return body.get("output_config", {}).get("effort") or thinking.get("budget_tokens")

    def refusals(self, request: Request) -> Iterator[str]:
        body = request.body
        yield from self.refused_settings(request)
        if not request.model.endswith("5-6"):
            yield from refused_schema(body.get("output_config", {}).get("format"))
        if (marks := sum("cache_control" in block for block in objects(body))) > MAX_CACHE_MARKS:
            yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
        calls = [block["id"] for block in objects(body["messages"]) if block.get("type") == "tool_use"]
        results = [block for block in objects(body["messages"]) if block.get("type") == "tool_result"]
        if calls != [block["tool_use_id"] for block in results]:
            yield "`tool_use` ids were found without `tool_result` blocks immediately after"
        binding = body.get("thinking", {}).get("block_binding") or {}
        for index, message in enumerate(body["messages"]):
            for position, block in enumerate(blocks(message["content"])):
                if block["type"] == "text" and not block["text"].strip():
                    yield "messages: text content blocks must contain non-whitespace text"
                is_stale = block["type"] == "thinking" and block["signature"] != signature(request, index)
                if is_stale and binding.get("prefix_mismatch_behavior") != "drop_block":
                    yield (
                        f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )

    def refused_settings(self, request: Request) -> Iterator[str]:
        body, thinking = request.body, request.body.get("thinking", {})
        kind, is_forced = thinking.get("type"), self.tool_choice(body) not in ("auto", "none")
        if is_current(request) or request.headers["anthropic-version"] >= "2026-10-21":
            yield from (f"`{key}` is deprecated for this model." for key in SAMPLING if key in body)
        if is_current(request):
            cannot_stop = request.model.endswith((*ALWAYS_THINKS, "claude-sonnet-5-5"))
            if kind == "enabled" or (kind == "disabled" and cannot_stop):
                yield f'"thinking.type.{kind}" is not supported for this model.'
            if kind == "between_tools" and not request.model.endswith("claude-sonnet-5-5"):
                yield f'"thinking.type.{kind}" is not supported for this model.'
            if is_forced and cannot_stop:
                yield 'tool_choice: type "tool" and "any" are not supported for this model.'
            return
        if kind in ("adaptive", "between_tools"):
            yield f"{kind} thinking is not supported on this model"
        if "effort" in body.get("output_config", {}):
            yield "This model does not support the effort parameter."
        if "temperature" in body and "top_p" in body:
            yield "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
        if kind == "enabled":
            if not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
                yield "`max_tokens` must be greater than `thinking.budget_tokens`, which is at least 1024."
            if body.get("temperature", 1) != 1:
                yield "`temperature` may only be set to 1 when thinking is enabled."
            if body.get("top_p", 1) < 0.95:
                yield "`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled."
            if is_forced:
                yield "Thinking may not be enabled when tool_choice forces tool use."

    def content(self, request: Request, reply: Reply) -> Iterator[Json]:
        thinking = request.body.get("thinking", {"type": "adaptive" if is_current(request) else "disabled"})
        if thinking["type"] in ("adaptive", "enabled"):
            display = thinking.get("display", "omitted" if is_current(request) else "summarized")
            signed = signature(request, len(request.body["messages"]))
            yield {"type": "thinking", "thinking": THOUGHT * (display == "summarized"), "signature": signed}
        text = {"type": "text", "text": reply.text}
        if reply.cites:
            page = {"url": SOURCE, "title": "Almanac"}
            found = [{"type": "web_search_result", "encrypted_content": SEAL, **page}]
            yield {
                "type": "server_tool_use",
                "id": "srvtoolu_1",
                "name": "web_search",
                "input": {"query": "sun"},
            }
            yield {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": found}
            quote = {"type": "web_search_result_location", "cited_text": "Sun", "encrypted_index": SEAL}
            text["citations"] = [quote | page]
        if reply.text:
            yield text
        for index, (name, arguments) in enumerate(reply.calls):
            call = {"id": request.call_id(index), "name": name, "input": arguments}
            yield {"type": "tool_use", "caller": {"type": "direct"}, **call}

    def whole(self, request: Request, reply: Reply) -> Json:
        # Nothing is cached unless the request asks for it.
        cached = reply.cached_tokens if request.has('"cache_control"') else 0
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": list(self.content(request, reply)),
            "stop_reason": "tool_use" if reply.calls else "end_turn",
            "usage": {
                "input_tokens": PROMPT_TOKENS - cached,
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": COMPLETION_TOKENS,
            },
        }

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        message = self.whole(request, reply)
        start = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
        yield {"type": "message_start", "message": message | start}
        for index, block in enumerate(message["content"]):
            streamed = [
                key for key in ("thinking", "signature", "text", "citations", "input") if key in block
            ]
            empty = {key: type(block[key])() for key in streamed}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas(block):
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": COMPLETION_TOKENS}
        yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}


def is_current(request: Request) -> bool:
    """Whether the model is Claude 5.5 or later."""
    return "-5-5" in request.model or "-5-6" in request.model


def blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(request: Request, earlier_messages: int) -> str:
    """A current model binds its thinking to the system prompt, the tools and the earlier messages."""
    if not is_current(request):
        return SEAL
    body = request.body
    parts = [body.get("system", []), body.get("tools", [])]
    parts += [message["content"] for message in body["messages"][:earlier_messages]]
    prefix = [
        [{**block, "cache_control": None} for block in blocks(part) if block.get("type") != "thinking"]
        for part in parts
    ]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def refused_schema(output: Json | None) -> Iterator[str]:
    schemas = [schema for schema in objects(output) if schema.get("type") == "object"]
    fields = [field for schema in schemas for field in schema.get("properties", {}).values()]
    unions = sum("anyOf" in field or isinstance(field.get("type"), list) for field in fields)
    if unions > MAX_UNIONS:
        yield f"Schemas contains too many parameters with union types ({unions}, limit: 16 parameters)."
    if (optional := len(fields) - sum(len(schema.get("required", ())) for schema in schemas)) > MAX_OPTIONAL:
        yield f"Schemas contains too many optional parameters ({optional}) (limit: 24)."
    if any(schema.get("additionalProperties") is not False for schema in schemas):
        yield "output_config.format.schema: For 'object' type, 'additionalProperties' must be set to false"


def deltas(block: Json) -> Iterator[Json]:
    for citation in block.get("citations", ()):
        yield {"type": "citations_delta", "citation": citation}
    for key in ("thinking", "signature"):
        if block.get(key):
            yield {"type": f"{key}_delta", key: block[key]}
    for half in halves(block.get("text", "")):
        yield {"type": "text_delta", "text": half}
    for half in halves(json.dumps(block["input"]) if "input" in block else ""):
        yield {"type": "input_json_delta", "partial_json": half}
