"""Adds up the records in state.json, as the benchmark's Python node does."""

import json

with open("state.json", "rb") as file:
    print(sum(record["cents"] for record in json.load(file)["records"]))
