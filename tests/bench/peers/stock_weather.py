"""The benchmark's tool as a plain componentize-py app, with nothing of Tenon's but its WIT."""

import json
from importlib import import_module

guest = import_module("wit_world.exports.guest")


class Guest:
    def describe(self) -> object:
        return guest.Manifest(
            "stock", "0.1.0", "", [guest.Tool("weather", "", "{}", True, "{}")], [], "{}", "{}"
        )

    def call_tool(self, name: str, input: str) -> str:
        return json.dumps(f"Weather in {json.loads(input)['city']}: sunny, 21 degrees")

    def run_node(self, name: str, data: str) -> str:
        return "default"
