"""Gemini's `generateContent`, at Google AI and at Vertex AI."""

from collections.abc import Iterator
from typing import Required, TypedDict

from google.genai import types

from .common import COMPLETION_TOKENS, PROMPT_TOKENS, SEAL, SOURCE, THOUGHT, Api, Json, Reply, Request, halves

CONTINUATION_TOKEN = "bW9yZQ=="


class GenerateContentRequest(TypedDict, total=False):
    """The SDK has types for the members, and builds this envelope in code."""

    contents: Required[list[types.Content]]
    systemInstruction: types.Content
    tools: list[types.Tool]
    toolConfig: types.ToolConfig
    generationConfig: types.GenerationConfig
    safetySettings: list[types.SafetySetting]
    continuationToken: bytes


class Gemini(Api):
    request_type = GenerateContentRequest
    reply_type = event_type = types.GenerateContentResponse

    def error(self, message: str) -> Json:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def effort(self, body: Json) -> object:
        return thinking(body).get("thinkingLevel") or thinking(body).get("thinkingBudget")

    def tool_choice(self, body: Json) -> str:
        config = body.get("toolConfig", {}).get("functionCallingConfig", {})
        mode = {"ANY": "required", "NONE": "none"}.get(config.get("mode"), "auto")
        return config.get("allowedFunctionNames", [mode])[0] if body.get("tools") else "none"

    def refusals(self, request: Request) -> Iterator[str]:
        body, level = request.body, thinking(request.body).get("thinkingLevel")
        is_early = request.model.startswith("gemini-2")
        if level and "thinkingBudget" in thinking(body):
            yield "You can only set only one of thinking budget and thinking level."
        if level and is_early:
            yield "Thinking level is not supported for this model."
        if level == "MINIMAL" and request.model in ("gemini-3.8-flash", "gemini-flash-latest"):
            yield "Thinking level MINIMAL is not supported for this model."
        if is_early and body.get("tools") and "responseMimeType" in body.get("generationConfig", {}):
            yield "Function calling with a response mime type: 'application/json' is unsupported"
        for content in body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            if calls and not is_early and "thoughtSignature" not in calls[0]:
                yield "Function call is missing a thought_signature in functionCall parts."

    def parts(self, request: Request, reply: Reply) -> Iterator[Json]:
        if reply.finish == "STOP" and thinking(request.body).get("includeThoughts"):
            yield {"text": THOUGHT, "thought": True}
        for half in halves(reply.text):
            yield {"text": half}
        for index, (name, arguments) in enumerate(reply.calls):
            signed = {} if index else {"thoughtSignature": SEAL}
            yield {"functionCall": {"id": request.call_id(index), "name": name, "args": arguments}, **signed}

    def whole(self, request: Request, reply: Reply) -> Json:
        content = {"role": "model", "parts": list(self.parts(request, reply))}
        candidate = {"index": 0, "content": content, "finishReason": reply.finish}
        if reply.finish == "CONTINUATION":
            candidate["continuationToken"] = CONTINUATION_TOKEN
        if reply.cites:
            candidate["groundingMetadata"] = {
                "groundingChunks": [{"web": {"uri": SOURCE, "title": "Almanac"}}],
                "groundingSupports": [{"segment": {"text": reply.text}, "groundingChunkIndices": [0]}],
            }
        usage = {
            "promptTokenCount": PROMPT_TOKENS,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": COMPLETION_TOKENS - 10,
            "thoughtsTokenCount": 10,
        }
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request.model}

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        last = self.whole(request, reply)
        parts = last["candidates"][0]["content"]["parts"]
        while len(parts) > 1:
            yield {"candidates": [{"index": 0, "content": {"role": "model", "parts": [parts.pop(0)]}}]}
        yield last


def thinking(body: Json) -> Json:
    return body.get("generationConfig", {}).get("thinkingConfig", {})
