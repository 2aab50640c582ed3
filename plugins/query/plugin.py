"""Pick and reshape JSON with JMESPath."""

import json
from typing import Annotated, Any, Literal

import jmespath
import tenon
from jmespath.exceptions import JMESPathError

plugin = tenon.Plugin("query", version="0.1.0", description="Pick and reshape JSON with JMESPath")

Expression = Annotated[
    str, "A JMESPath expression, such as `orders[?total > `100`].{id: id, by: customer.name}`."
]
Data = Annotated[Any, "Any JSON value. A string is read as JSON text."]


@plugin.tool(idempotent=True)
def search(expression: Expression, data: Data) -> object:
    """Filters, sorts and reshapes JSON with a JMESPath expression. The result is null if nothing matches."""
    try:
        return jmespath.search(expression, tenon.loads(data) if isinstance(data, str) else data)
    except json.JSONDecodeError as cause:
        raise tenon.InvalidInput(f"`data` is text that is not JSON: {cause}") from cause
    except (JMESPathError, TypeError) as cause:
        raise tenon.InvalidInput(f"the expression does not work: {cause}") from cause


@plugin.node(label="Query JSON", icon="filter", category="data", idempotent=True)
def select(expression: Expression, data: Data, output_key: str = "selected") -> Literal["default", "empty"]:
    """Writes the result of a JMESPath expression. Leaves by `empty` if that is null or an empty list."""
    result = search(expression, data)
    tenon.state.set(output_key, result)
    return "empty" if result is None or result == [] else "default"
