"""A project in a temporary folder, and the binary that runs it."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TENON = os.environ.get("TENON_BINARY") or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/tenon"


class ProjectTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # Nothing else is inherited, so a developer's real keys and addresses stay out of the tests.
        inherited = ("PATH", "HOME", "XDG_CACHE_HOME")
        self.environment = {name: os.environ[name] for name in inherited if name in os.environ}

    def write(self, path: str, content: str | bytes | dict[str, Any]) -> None:
        """An object is written as JSON, which is also YAML."""
        content = json.dumps(content) if isinstance(content, dict) else content
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def tenon(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        options = {"capture_output": True, "text": True, "timeout": 300, "stdin": subprocess.DEVNULL}
        return subprocess.run(
            [TENON, *arguments], cwd=self.folder, env=self.environment, check=False, **options
        )

    def run_agent(self, *arguments: str, message: str = "Weather?", **fields: object) -> dict[str, Any]:
        """Runs an agent with these fields, and gives the outcome. Its answer is at `answer` in the state."""
        data = {"instructions": "Be brief.", "output_key": "answer", **fields}
        nodes = [
            {"id": "start", "type": "start", "next": "ask"},
            {"id": "ask", "type": "agent", "data": data, "next": "stop"},
            {"id": "stop", "type": "stop"},
        ]
        self.write("workflows/ask.yaml", {"nodes": nodes})
        return self.outcome(self.tenon("run", "ask", message, "--events", *arguments))

    def outcome(self, process: subprocess.CompletedProcess[str]) -> dict[str, Any]:
        self.events = [json.loads(line) for line in process.stdout.splitlines()]
        self.assertTrue(self.events, process.stderr)
        return self.events[-1]["outcome"]

    def tokens(self) -> str:
        return "".join(event["delta"] for event in self.events if event["event"] == "token")
