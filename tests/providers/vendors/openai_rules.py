"""What OpenAI's models refuse, on either protocol. The abilities are those in Pydantic AI's profiles."""

import re
from collections.abc import Iterator

from .common import Json, Request, objects

# An Azure deployment's name says nothing about its model.
DEPLOYMENTS = {"production": "gpt-6-luna"}
EFFORTS = {
    "gpt-5-mini": ("minimal", "low", "medium", "high"),
    "gpt-5.6": ("none", "low", "medium", "high", "xhigh"),
    "gpt-6-luna": ("none", "low", "medium", "high", "xhigh", "max"),
    "gpt-6-sol": ("none", "low", "medium", "high", "xhigh", "max"),
    "gpt-6.1-terra": ("none", "low", "medium", "high", "xhigh", "max"),
    "gpt-6": ("low", "medium", "high", "xhigh", "max"),
}


def efforts(request: Request) -> tuple[str, ...]:
    """Empty for a model that does not reason."""
    model = DEPLOYMENTS.get(request.model, request.model).removeprefix("openai.")
    return next((levels for prefix, levels in EFFORTS.items() if model.startswith(prefix)), ())


def refusals(request: Request, effort: object, effort_key: str, output: Json) -> Iterator[str]:
    body, levels = request.body, efforts(request)
    if effort and not levels:
        yield f"Unsupported parameter: '{effort_key}' is not supported with this model."
    if effort and effort not in levels:
        yield (
            f"Unsupported value: '{effort_key}' does not support '{effort}' with this model. "
            f"Supported values are: {', '.join(map(repr, levels))}."
        )
    for key in ("temperature", "top_p"):
        if key in body and levels and effort != "none":
            yield f"Unsupported parameter: '{key}' is not supported with this model."
    if "tool_choice" in body and not body.get("tools"):
        yield "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified."
    for schema in objects([body.get("tools"), output]):
        if re.search(r"\(\?<?[=!]", str(schema.get("pattern"))):
            yield "Invalid JSON schema: regex lookaround is not supported."
    for schema in objects(output.get("schema") if output.get("strict") else None):
        if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
            yield "Invalid schema: 'additionalProperties' is required to be supplied and to be false."
        if schema.get("type") == "object" and set(schema.get("required", ())) != set(schema["properties"]):
            yield "Invalid schema: 'required' is required to be an array including every key in properties."
