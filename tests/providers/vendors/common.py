"""What every vendor's imitation shares."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from strict import Checker

Json = dict[str, Any]

PROMPT_TOKENS, COMPLETION_TOKENS = 1000, 100
THOUGHT = "Pondering"
COMMENTARY = "I will look into it."
SOURCE = "https://example.com/almanac"
# What a model must be given back in order to continue its reasoning.
SEAL = "c2VhbGVk"


@dataclass(frozen=True)
class Reply:
    """What the model does next, in no protocol's terms."""

    text: str = ""
    calls: tuple[tuple[str, Json], ...] = ()
    cites: bool = False
    cached_tokens: int = 0
    # One of Gemini's finish reasons.
    finish: str = "STOP"


@dataclass
class Request:
    host: str
    path: str
    headers: dict[str, str]
    body: Json
    number: int = 0
    mismatches: list[str] = field(default_factory=list)
    refusal: str | None = None

    @property
    def model(self) -> str:
        return self.body.get("model") or re.search(r"models/([^:]+):", self.path)[1]

    @property
    def streams(self) -> bool:
        return self.body.get("stream", ":stream" in self.path)

    def call_id(self, index: int) -> str:
        """Nine letters and digits, which is the only form that Mistral takes."""
        return f"call{self.number:03}{index:02}"

    def has(self, text: str) -> bool:
        return text in json.dumps(self.body, ensure_ascii=False)


class Api:
    """One endpoint of a service."""

    request_type: object
    reply_type: object
    event_type: object = None
    checker = Checker()
    stream_type = "text/event-stream"
    stream_end = ""

    def mismatches(self, request: Request) -> list[str]:
        return self.checker.mismatches(request.body, self.request_type)

    def refusals(self, request: Request) -> Iterator[str]:
        """The errors with which the service answers a request although it fits the types."""
        yield from ()

    def error(self, message: str) -> Json:
        param = re.search(r"'(\w+)'", message)
        details = {"type": "invalid_request_error", "param": param and param[1], "code": None}
        return {"error": {"message": message, **details}}

    def whole(self, request: Request, reply: Reply) -> Json:
        raise NotImplementedError

    def events(self, request: Request, reply: Reply) -> Iterator[Json]:
        raise NotImplementedError

    def frame(self, event: Json) -> str:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    def tool_choice(self, body: Json) -> str:
        """`auto`, `none`, `required` or a tool's name."""
        choice = body.get("tool_choice", "auto")
        if isinstance(choice, dict):
            choice = choice.get("function", choice).get("name") or choice["type"]
        return {"any": "required"}.get(choice, choice) if body.get("tools") else "none"

    def effort(self, body: Json) -> object:
        """The part of a request that says how much to reason."""
        return body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")


def halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def objects(value: object) -> Iterator[Json]:
    """Every object in a value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)
