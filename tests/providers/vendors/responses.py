"""OpenAI's Responses API."""

import json
from collections.abc import Iterator

from openai.types import responses
from openai.types.responses.response_create_params import ResponseCreateParams

from . import openai_rules
from .common import (
    COMMENTARY,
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
)


class Responses(Api):
    request_type = ResponseCreateParams
    reply_type = responses.Response
    event_type = responses.ResponseStreamEvent

    def refusals(self, request: Request) -> Iterator[str]:
        body = request.body
        output = body.get("text", {}).get("format", {})
        yield from openai_rules.refusals(request, self.effort(body), "reasoning.effort", output)
        if body.get("max_output_tokens", 16) < 16:
            yield "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
        items = body["input"] if isinstance(body["input"], list) else []
        calls, results = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if calls != results:
            yield "No tool output found for function call."
        for item in items:
            if item.get("type") == "reasoning" and item.get("encrypted_content") != SEAL:
                yield f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."

    def output(self, request: Request, reply: Reply) -> Iterator[Json]:
        def message(phase: str, text: str, annotations: list[Json]) -> Json:
            part = {"type": "output_text", "text": text, "annotations": annotations}
            item = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
            return item | ({"phase": phase} if levels else {})

        levels = openai_rules.efforts(request)
        if levels and self.effort(request.body) != "none":
            is_asked = request.body.get("reasoning", {}).get("summary")
            summary = [{"type": "summary_text", "text": THOUGHT}] if is_asked else []
            yield {"type": "reasoning", "summary": summary, "encrypted_content": SEAL}
        if levels:
            yield message("commentary", COMMENTARY, [])
        citation = {
            "type": "url_citation",
            "url": SOURCE,
            "title": "Almanac",
            "start_index": 0,
            "end_index": 1,
        }
        if reply.cites:
            yield {
                "type": "web_search_call",
                "status": "completed",
                "action": {"type": "search", "query": "sun"},
            }
        if reply.text:
            yield message("final_answer", reply.text, [citation] if reply.cites else [])
        for index, (name, arguments) in enumerate(reply.calls):
            call = {"call_id": request.call_id(index), "name": name, "arguments": json.dumps(arguments)}
            yield {"type": "function_call", "status": "completed", **call}

    def whole(self, request: Request, reply: Reply) -> Json:
        items = enumerate(self.output(request, reply))
        # A completed reply stays under its limit.
        written = min(COMPLETION_TOKENS, request.body.get("max_output_tokens", 1000) // 4)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": request.model,
            "status": "completed",
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "output": [{"id": f"item_{request.number}_{index}", **item} for index, item in items],
            "usage": {
                "input_tokens": PROMPT_TOKENS,
                "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 1},
                "total_tokens": PROMPT_TOKENS + written,
            },
        }

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        response = self.whole(request, reply)
        events = [
            ("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}})
        ]
        for index, item in enumerate(response["output"]):
            events += [(kind, {**event, "output_index": index}) for kind, event in item_events(item)]
        events.append(("completed", {"response": response}))
        for number, (kind, event) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number, **event}


def item_events(item: Json) -> Iterator[tuple[str, Json]]:
    empty = {key: type(item[key])() for key in ("content", "summary", "arguments") if key in item}
    yield "output_item.added", {"item": item | empty}
    for part in item.get("summary", ()):
        place = {"item_id": item["id"], "summary_index": 0}
        yield "reasoning_summary_part.added", {**place, "part": {**part, "text": ""}}
        yield "reasoning_summary_text.delta", {**place, "delta": part["text"]}
    for part in item.get("content", ()):
        place = {"item_id": item["id"], "content_index": 0}
        yield "content_part.added", {**place, "part": {**part, "text": "", "annotations": []}}
        for half in halves(part["text"]):
            yield "output_text.delta", {**place, "delta": half, "logprobs": []}
        yield "content_part.done", {**place, "part": part}
    for half in halves(item.get("arguments", "")):
        yield "function_call_arguments.delta", {"item_id": item["id"], "delta": half}
    yield "output_item.done", {"item": item}
