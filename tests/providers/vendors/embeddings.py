"""Each vendor's endpoint for embeddings."""

from collections.abc import Iterator
from typing import TypedDict

from google.genai import types as gemini
from mistralai.client import models as mistral
from ollama import _types as ollama
from openai import types as openai

from .common import Api, Json, Reply, Request

VECTOR = [0.6, 0.8]
MISTRAL_MAX_TOKENS = 16_384


class OpenAi(Api):
    request_type = openai.EmbeddingCreateParams
    reply_type = openai.CreateEmbeddingResponse

    def whole(self, request: Request, reply: Reply) -> Json:
        indexes = range(len(request.body["input"]))
        data = [{"object": "embedding", "index": index, "embedding": VECTOR} for index in indexes]
        usage = {"prompt_tokens": 5, "total_tokens": 5}
        return {"object": "list", "model": request.model, "data": data, "usage": usage}


class Mistral(OpenAi):
    request_type = mistral.EmbeddingRequest
    reply_type = mistral.EmbeddingResponse

    def refusals(self, request: Request) -> Iterator[str]:
        if sum(len(text) for text in request.body["input"]) / 4 > MISTRAL_MAX_TOKENS:
            yield "Too many tokens overall, split into more batches."

    def whole(self, request: Request, reply: Reply) -> Json:
        return {"id": "embd-1", **super().whole(request, reply)}


class Ollama(Api):
    request_type = ollama.EmbedRequest
    reply_type = ollama.EmbedResponse

    def whole(self, request: Request, reply: Reply) -> Json:
        return {"embeddings": [VECTOR] * len(request.body["input"]), "prompt_eval_count": 5}


class EmbedContentRequest(TypedDict):
    model: str
    content: gemini.Content


class BatchEmbedContentsRequest(TypedDict):
    """The SDK builds this envelope in code."""

    requests: list[EmbedContentRequest]


class Gemini(Api):
    request_type = BatchEmbedContentsRequest
    reply_type = gemini.EmbedContentResponse

    def whole(self, request: Request, reply: Reply) -> Json:
        return {"embeddings": [{"values": VECTOR}] * len(request.body["requests"])}
