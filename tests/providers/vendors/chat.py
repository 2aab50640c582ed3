"""Chat Completions, as the SDKs of OpenAI, Mistral, Groq and OpenRouter each describe it."""

import json
from collections.abc import Iterator

from groq.types import chat as groq
from groq.types.chat.completion_create_params import CompletionCreateParams as GroqParams
from mistralai.client import models as mistral
from openai.types import chat as openai
from openai.types.chat.completion_create_params import CompletionCreateParams
from openrouter import components as openrouter

from strict import Checker

from . import openai_rules
from .common import COMPLETION_TOKENS, PROMPT_TOKENS, SEAL, SOURCE, THOUGHT, Api, Json, Reply, Request, halves


class Chat(Api):
    """The protocol alone, for vendors who tell their users to take OpenAI's SDK."""

    request_type = CompletionCreateParams
    reply_type = openai.ChatCompletion
    event_type = openai.ChatCompletionChunk
    stream_end = "data: [DONE]\n\n"

    def refusals(self, request: Request) -> Iterator[str]:
        messages = request.body["messages"]
        calls = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
        if calls != [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
            yield "An assistant message with 'tool_calls' must be followed by tool messages."

    def thought(self) -> Json:
        """The members of a message that carry its reasoning."""
        return {}

    def head(self, request: Request, kind: str) -> Json:
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.model}

    def usage(self, reply: Reply) -> Json:
        return {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        }

    def calls(self, request: Request, reply: Reply) -> list[Json]:
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply.calls]
        return [
            {"id": request.call_id(index), "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]

    def whole(self, request: Request, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text or None, **self.thought()}
        if isinstance(message["content"], list) and reply.text:
            message["content"].append({"type": "text", "text": reply.text})
        if reply.calls:
            message["tool_calls"] = self.calls(request, reply)
        if reply.cites:
            citation = {"url": SOURCE, "title": "Almanac", "start_index": 0, "end_index": 1}
            message["annotations"] = [{"type": "url_citation", "url_citation": citation}]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}
        return {**self.head(request, "chat.completion"), "choices": [choice], "usage": self.usage(reply)}

    def call_deltas(self, index: int, call: Json) -> Iterator[Json]:
        yield {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        for half in halves(call["function"]["arguments"]):
            yield {"index": index, "function": {"arguments": half}}

    def usage_members(self, request: Request, reply: Reply) -> Json:
        """What the last chunk says about usage."""
        return {"usage": self.usage(reply)}

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        def chunk(delta: Json, finish: str | None = None) -> Json:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return {**self.head(request, "chat.completion.chunk"), "choices": [choice]}

        yield chunk({"role": "assistant", **self.thought()})
        for half in halves(reply.text):
            yield chunk({"content": half})
        for index, call in enumerate(self.calls(request, reply)):
            for delta in self.call_deltas(index, call):
                yield chunk({"tool_calls": [delta]})
        yield chunk({}, "tool_calls" if reply.calls else "stop") | self.usage_members(request, reply)


class OpenAi(Chat):
    def refusals(self, request: Request) -> Iterator[str]:
        yield from super().refusals(request)
        body, levels, effort = request.body, openai_rules.efforts(request), self.effort(request.body)
        output = body.get("response_format", {}).get("json_schema", {})
        yield from openai_rules.refusals(request, effort, "reasoning_effort", output)
        if levels and "max_tokens" in body:
            yield (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if "xhigh" in levels and body.get("tools") and effort != "none":
            yield (
                f"Function tools with reasoning_effort are not supported for {request.model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort "
                "to 'none'."
            )
        if "web_search_options" in body and "search" not in request.model:
            yield "Unknown parameter: 'web_search_options'."

    def usage_members(self, request: Request, reply: Reply) -> Json:
        return {}

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        yield from super().events(request, reply)
        if request.body.get("stream_options", {}).get("include_usage"):
            yield {**self.head(request, "chat.completion.chunk"), "choices": [], "usage": self.usage(reply)}


class DeepSeek(Chat):
    """DeepSeek has no SDK. Its guide to thinking adds these keys to OpenAI's."""

    checker = Checker(
        {
            "CompletionCreateParamsNonStreaming": {"thinking": dict},
            "CompletionCreateParamsStreaming": {"thinking": dict},
            "ChatCompletionAssistantMessageParam": {"reasoning_content": str},
            "ChatCompletionMessage": {"reasoning_content": str},
            "ChoiceDelta": {"reasoning_content": str},
        }
    )

    def thought(self) -> Json:
        return {"reasoning_content": THOUGHT}

    def effort(self, body: Json) -> object:
        return super().effort(body) or body.get("thinking")


class Cohere(Chat):
    """Cohere's SDK covers only its own API. Its guide to the compatible one puts the schema here."""

    checker = Checker({"ResponseFormatJSONObject": {"schema": dict}})


class Mistral(Chat):
    request_type = mistral.ChatCompletionRequest
    reply_type = mistral.ChatCompletionResponse
    event_type = mistral.CompletionChunk

    def thought(self) -> Json:
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}]}

    def call_deltas(self, index: int, call: Json) -> Iterator[Json]:
        yield {**call, "index": index}


class Groq(Chat):
    request_type = GroqParams
    reply_type = groq.ChatCompletion
    event_type = groq.ChatCompletionChunk

    def refusals(self, request: Request) -> Iterator[str]:
        yield from super().refusals(request)
        if "gpt-oss" in request.model and self.effort(request.body) not in (None, "low", "medium", "high"):
            yield "`reasoning_effort` must be one of `low`, `medium`, or `high`"

    def thought(self) -> Json:
        return {"reasoning": THOUGHT}

    def usage_members(self, request: Request, reply: Reply) -> Json:
        return {"x_groq": {"id": "req_1", "usage": self.usage(reply)}}


class OpenRouter(Chat):
    request_type = openrouter.ChatRequest
    reply_type = openrouter.ChatResult
    event_type = openrouter.ChatStreamChunk

    def head(self, request: Request, kind: str) -> Json:
        return {**super().head(request, kind), "system_fingerprint": "fp_1"}

    def thought(self) -> Json:
        detail = {"type": "reasoning.text", "text": THOUGHT, "signature": SEAL, "index": 0}
        return {"reasoning": THOUGHT, "reasoning_details": [detail]}
