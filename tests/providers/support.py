"""Runs Tenon against the stand-in for the vendors."""

import subprocess
from typing import Any

from project import ProjectTest
from server import AUTHORITY, Server, route
from vendors.common import Api, Reply, Request

KEY = "sk-test-4f9Qz81LmX"
SERVER = Server()
# What a provider needs beside its key. All others are reached at their built-in addresses.
SETTINGS = {
    "gateway": f'base_url = "{SERVER.url}/v1"',
    "ollama": f'base_url = "{SERVER.url}"',
    "azure": 'base_url = "https://acme.openai.azure.com"',
}
TOOLS = ["toolkit:calculator:sum", "toolkit:calculator:multiply"]
SUM = ("sum", {"number1": 1200, "number2": 34})
PRODUCT = ("multiply", {"number1": 111, "number2": 7})


class VendorTest(ProjectTest):
    provider = "openai"
    # Empty for the provider's default.
    model = ""

    def setUp(self) -> None:
        super().setUp()
        self.write("authority.pem", AUTHORITY.cert_pem.bytes())
        authority = str(self.folder / "authority.pem")
        self.environment |= {"HTTPS_PROXY": SERVER.url, "SSL_CERT_FILE": authority, "AWS_REGION": "us-east-1"}
        self.configure(self.provider, self.model)

    def configure(self, provider: str, model: str = "", more: str = "") -> None:
        name = f'name = "{model}"' if model else ""
        table = f'[providers.{provider}]\napi_key = "{KEY}"\n{SETTINGS.get(provider, "")}'
        self.write("tenon.toml", f'[model]\nprovider = "{provider}"\n{name}\n{table}\n{more}')

    def ask(self, *replies: Reply, arguments: tuple[str, ...] = (), **fields: object) -> dict[str, Any]:
        """Runs an agent, which must complete although the vendor checks each request."""
        SERVER.expect(*replies)
        outcome = self.run_agent(*arguments, **fields)
        self.assert_completed(outcome)
        return outcome

    def assert_completed(self, outcome: dict[str, Any]) -> None:
        self.assert_types_fit()
        self.assertTrue(outcome["status"] == "completed", outcome["error"])

    def assert_succeeded(self, process: subprocess.CompletedProcess[str]) -> None:
        self.assert_types_fit()
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)

    def assert_types_fit(self) -> None:
        if mismatches := [found for request in SERVER.requests for found in request.mismatches]:
            self.fail("\n".join(mismatches))

    @property
    def accepted(self) -> list[Request]:
        return [request for request in SERVER.requests if not request.refusal]

    @property
    def last(self) -> Request:
        return self.accepted[-1]

    @property
    def api(self) -> Api:
        return route(self.last.host + self.last.path)
