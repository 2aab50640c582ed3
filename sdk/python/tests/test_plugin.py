"""What works outside Tenon: schemas from type hints, and the reading of input by them."""

import random
import unittest
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import tenon
from tenon import _json, _schema


class Heat(Enum):
    HOT = "hot"
    COLD = "cold"


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


@dataclass
class Order:
    placed: date
    heat: Heat = Heat.COLD
    tags: set[str] = field(default_factory=set)


@dataclass
class Tree:
    children: list["Tree"]


def shape_of(hint: Any) -> _schema.Shape:
    def function(value: Any) -> None: ...

    function.__annotations__["value"] = hint
    schema, read = _schema.of_parameters(function)
    return _schema.Shape(schema["properties"]["value"], lambda value: read({"value": value})["value"])


def example(chance: random.Random, depth: int) -> tuple[Any, Any]:
    """A type hint, and a value of it."""
    order = Order(date(2027, 1, chance.randint(1, 28)), chance.choice(list(Heat)), {"a", "b"})
    leaves = [(int, 3), (float, 0.5), (str, "é"), (bool, True), (Heat, Heat.HOT), (Order, order)]
    if not depth:
        return chance.choice(leaves)
    hint, value = example(chance, depth - 1)
    return chance.choice(
        [
            (list[hint], [value, value]),
            (tuple[hint, int], (value, 1)),
            (tuple[hint, ...], (value,)),
            (dict[str, hint], {"key": value}),
            (hint | None, chance.choice([value, None])),
        ]
    )


class PluginTest(unittest.TestCase):
    def test_a_tool_is_described_by_its_signature(self) -> None:
        plugin = tenon.Plugin("shop")

        @plugin.tool(idempotent=True)
        def ship(to: Address, count: Annotated[int, "How many", {"minimum": 1}] = 1) -> str:
            """Ships parcels."""
            return to["city"] * count

        address = {"city": {"type": "string"}, "floor": {"type": "integer"}}
        properties = {
            "to": {"type": "object", "properties": address, "required": ["city"]},
            "count": {"type": "integer", "description": "How many", "minimum": 1, "default": 1},
        }
        (tool,) = plugin.manifest()["tools"]
        self.assertEqual(
            (tool["name"], tool["description"], tool["idempotent"]), ("ship", "Ships parcels.", True)
        )
        self.assertEqual(
            tool["input_schema"], {"type": "object", "properties": properties, "required": ["to"]}
        )
        self.assertEqual(ship({"city": "a"}, 2), "aa")

    def test_a_nodes_handles_are_those_of_its_return_type(self) -> None:
        plugin = tenon.Plugin("shop")

        @plugin.node
        def score_lead() -> Heat | Literal["skip"] | None: ...

        (node,) = plugin.manifest()["nodes"]
        self.assertEqual((node["label"], node["handles"]), ("Score lead", ["hot", "cold", "skip", "default"]))
        with self.assertRaisesRegex(ValueError, "defined twice"):
            plugin.node(score_lead)

    def test_what_is_written_is_read_back_by_its_hint(self) -> None:
        chance = random.Random(5)
        for _ in range(500):
            hint, value = example(chance, chance.randint(0, 4))
            self.assertEqual(shape_of(hint).read(_json.decode(_json.encode(value))), value, hint)

    def test_the_members_of_a_union_are_told_apart(self) -> None:
        read = shape_of(Order | Address | Heat | str).read
        self.assertEqual(read({"placed": "2027-01-02"}), Order(date(2027, 1, 2)))
        self.assertEqual([read({"city": "a"}), read("hot"), read("mild")], [{"city": "a"}, Heat.HOT, "mild"])

    def test_a_hint_without_a_schema_is_refused(self) -> None:
        for hint, words in [
            (bytes, "no JSON Schema"),
            (dict[int, str], "no JSON Schema"),
            (Tree, "holds itself"),
        ]:
            with self.assertRaisesRegex(TypeError, words):
                shape_of(hint)

    def test_the_host_is_not_there_outside_tenon(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "only inside Tenon"):
            tenon.kv.get("key")
