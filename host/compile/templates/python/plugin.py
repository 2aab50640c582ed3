from typing import Annotated, Literal

import tenon

plugin = tenon.Plugin("PLUGIN_NAME", version="0.1.0", description="Greets people and measures text")


# The schemas come from the type hints, and the descriptions from the docstrings.
@plugin.tool(idempotent=True)
def greet(name: Annotated[str, "Whom to greet."]) -> str:
    """Greets a person by name."""
    if not name:
        raise tenon.InvalidInput("the name is empty")
    return f"Hello, {name}!"


@plugin.node(label="Measure text")
def measure(
    text: str, output_key: Annotated[str, "The state key that receives the count."]
) -> Literal["short", "long"]:
    """Counts the words of a text. Leaves by `long` if there are more than ten."""
    words = len(text.split())
    tenon.state.set(output_key, words)
    return "long" if words > 10 else "short"
