"""Each kind of request, for each provider, on a current model and an older one."""

import base64
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import PRODUCT, SERVER, SUM, TOOLS, VendorTest
from vendors.common import COMPLETION_TOKENS, PROMPT_TOKENS, SEAL, SOURCE, THOUGHT, Reply

FILES = {
    "png": b"\x89PNG\r\n\x1a\n image",
    "jpg": b"\xff\xd8\xff\xe0 image",
    "gif": b"GIF89a image",
    "webp": b"RIFF\0\0\0\0WEBPVP8 ",
    "pdf": b"%PDF-1.4 document",
    "mp3": b"ID3\x03 sound",
    "wav": b"RIFF\0\0\0\0WAVEfmt ",
    "mp4": b"\0\0\0\x18ftypmp42 video",
}
IMAGES = "png jpg gif webp"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SUNNY = Reply("It is sunny.")


@dataclass(frozen=True)
class Target:
    """`can` lists the kinds of file that the model takes, and which of these hold for it:

    reasons: it takes a level of reasoning, and shows some. seals: it wants its reasoning back.
    forces: it can be made to call a tool. hosts: it has hosted tools. priced: cached tokens cost less.
    """

    provider: str
    model: str
    can: str


TARGETS = [
    Target("openai", "", f"{IMAGES} pdf reasons seals forces hosts priced"),
    Target("openai", "gpt-6.2-sol", "reasons seals forces"),
    Target("openai", "gpt-4.1", "forces priced"),
    Target("gateway", "gpt-5.6-terra", f"{IMAGES} pdf forces"),
    Target("gateway", "gpt-4.1", "mp3 wav forces"),
    Target("azure", "production", "png pdf forces"),
    Target("anthropic", "claude-sonnet-5-6", f"{IMAGES} pdf reasons hosts"),
    Target("anthropic", "claude-haiku-5-5", "reasons forces priced"),
    Target("anthropic", "claude-haiku-4-5", "reasons forces priced"),
    Target("gemini", "", f"{IMAGES} pdf mp3 wav mp4 reasons seals forces hosts priced"),
    Target("gemini", "gemini-2.5-flash-lite", "reasons seals forces priced"),
    Target("vertex", "gemini-3.8-flash", "png pdf reasons seals forces hosts priced"),
    Target("bedrock", "", "png pdf reasons forces priced"),
    Target("bedrock", "openai.gpt-6-luna", "reasons seals forces priced"),
    Target("bedrock", "openai.gpt-oss-120b", "forces"),
    Target("mistral", "", "png pdf mp3 reasons forces priced"),
    Target("groq", "openai/gpt-oss-120b", "png reasons forces priced"),
    Target("openrouter", "anthropic/claude-haiku-4.5", "png pdf mp3 reasons seals forces"),
    Target("deepseek", "", "reasons priced"),
    Target("cohere", "", ""),
    Target("huggingface", "Qwen/Qwen3-8B", "png forces"),
    Target("ollama", "gpt-oss", "png reasons"),
    Target("ollama", "llama3.2", ""),
]


def needs(*abilities: str) -> Callable[[Callable], Callable]:
    """Leaves a case out for a target that has none of these abilities."""

    def mark(case: Callable) -> Callable:
        case.abilities = abilities
        return case

    return mark


class Cases:
    can: list[str]

    def test_a_tool_round_with_sampling_settings(self):
        settings = {"temperature": 0.2, "top_p": 0.9, "max_tokens": 900}
        outcome = self.ask(Reply(calls=(SUM,)), SUNNY, tools=TOOLS, **settings)
        self.assertEqual(outcome["state"]["answer"], SUNNY.text)
        self.assertTrue(self.last.has("1234") and self.last.has(": 900"), self.last.body)
        self.assert_usage(outcome, calls=2)
        if "seals" in self.can:
            self.assertTrue(self.last.has(SEAL), self.last.body)

    def test_streamed_parallel_calls_and_a_second_turn(self):
        options = {"tools": TOOLS, "stream": True, "arguments": ("--thread", "ana")}
        outcome = self.ask(Reply(calls=(SUM, PRODUCT)), SUNNY, **options)
        self.assertEqual((outcome["state"]["answer"], self.tokens()), (SUNNY.text, SUNNY.text))
        self.assertTrue(self.last.streams and self.last.has("1234") and self.last.has("777"), self.last.body)
        self.assert_usage(outcome, calls=2)
        self.ask(Reply("Still."), message="And now?", **options)
        self.assertTrue(self.last.has("It is ") and self.last.has("777"), self.last.body)

    @needs(*FILES)
    def test_files(self):
        files = {f"a.{kind}": content for kind, content in FILES.items() if kind in self.can}
        for name, content in {**files, "a.txt": b"Dear reader"}.items():
            self.write(name, content)
        self.ask(SUNNY, arguments=tuple(f"--attach={name}" for name in [*files, "a.txt"]))
        for content in files.values():
            self.assertTrue(self.last.has(base64.b64encode(content).decode()), content)
        self.assertTrue(self.last.has("Dear reader"))

    @needs("png", "pdf")
    def test_files_from_a_tool(self):
        kinds = [kind for kind in ("png", "pdf") if kind in self.can]
        made = [f"new File([new Uint8Array({list(FILES[kind])})], 'a.{kind}')" for kind in kinds]
        self.write("tools/draw.yaml", {"body": f"return [{', '.join(made)}]"})
        self.ask(Reply(calls=(("draw", {}),)), SUNNY, tools=["draw"])
        for kind in kinds:
            self.assertTrue(self.last.has(base64.b64encode(FILES[kind]).decode()), self.last.body)

    def test_an_output_schema_with_and_without_tools(self):
        for tools in ([], TOOLS):
            outcome = self.ask(Reply('{"city": "Évora"}'), output_schema=CITY, tools=tools)
            self.assertEqual(outcome["state"]["answer"], {"city": "Évora"})
            self.assertTrue(self.last.has("city"))

    def test_schemas_with_many_unions_and_lookaround(self):
        script = Path(__file__).with_name("mail_server.py")
        server = f'[mcp.mail]\ncommand = "{sys.executable}"\nargs = ["-S", "{script}"]'
        self.configure(self.provider, self.model, server)
        fields = {f"field{number}": {"type": ["string", "null"]} for number in range(17)}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        answer = dict.fromkeys(fields)
        outcome = self.ask(Reply(json.dumps(answer)), output_schema=schema, tools=["mcp:mail"])
        self.assertTrue(self.last.has("email"))
        self.assertEqual(outcome["state"]["answer"], answer)

    def test_each_level_of_reasoning(self):
        efforts = {}
        for level in ("none", "low", "medium", "high"):
            outcome = self.ask(SUNNY, reasoning=level, temperature=0.2, stream=level != "low")
            self.assertEqual(outcome["state"]["answer"], SUNNY.text)
            efforts[level] = self.api.effort(self.last.body)
        if "reasons" in self.can:
            self.assertTrue(efforts["high"] and efforts["high"] != efforts["none"], efforts)
            self.assertIn(THOUGHT, json.dumps(self.events))
            self.assertEqual(self.tokens(), SUNNY.text)

    def test_reasoning_in_a_forced_tool_round_with_few_tokens(self):
        settings = {"reasoning": "high", "max_tokens": 2000, "tool_choice": "required"}
        self.ask(Reply(calls=(SUM,)), SUNNY, tools=TOOLS, **settings)
        self.assertTrue(self.last.has("1234"))

    def test_each_tool_choice(self):
        self.ask(SUNNY, tools=TOOLS, tool_choice="none")
        self.assertEqual(self.api.tool_choice(self.last.body), "none")
        for choice in ("required", "sum"):
            outcome = self.ask(Reply(calls=(SUM,)), SUNNY, tools=TOOLS, tool_choice=choice)
            choices = [self.api.tool_choice(request.body) for request in self.accepted]
            if "forces" in self.can or choices[0] != "auto":
                self.assertEqual(choices, [choice, "auto"])
            else:
                self.assertIn("tool_choice", json.dumps(outcome["warnings"]))

    @needs("hosts")
    def test_hosted_tools_and_their_citations(self):
        tools = ["provider:web_search", "provider:code_execution", *TOOLS]
        tools += ["provider:web_fetch"] * (self.provider != "openai")
        for stream in (False, True):
            options = {"tools": tools, "stream": stream, "arguments": ("--thread", "ana")}
            self.ask(Reply(SUNNY.text, cites=True), **options)
            self.assertIn(SOURCE, json.dumps(self.events))

    @needs("priced")
    def test_cached_tokens_cost_less(self):
        full = self.ask(SUNNY)["usage"]["estimated_cost"]
        outcome = self.ask(Reply(SUNNY.text, cached_tokens=900), stream=True)
        self.assert_usage(outcome, calls=1)
        self.assertTrue(full and 0 < outcome["usage"]["estimated_cost"] < full, (outcome["usage"], full))

    def test_provider_options(self):
        options = {
            "gemini": {"generationConfig": {"stopSequences": ["ana"]}},
            "vertex": {"generationConfig": {"stopSequences": ["ana"]}},
            "ollama": {"options": {"stop": ["ana"]}},
        }.get(self.provider, {"metadata": {"user_id": "ana"}})
        self.ask(SUNNY, provider_options=options, max_tokens=900)
        self.assertTrue(self.last.has('"ana"') and self.last.has(": 900"), self.last.body)

    def test_the_live_check(self):
        SERVER.expect(Reply(calls=(("get_code", {"door": "front"}),)), Reply("It is 4821."))
        process = self.tenon("check", "--live", "--json")
        self.assert_succeeded(process)
        [result] = json.loads(process.stdout)["live"]
        self.assertEqual((result["error"], len(self.accepted)), (None, 2))
        # On Chat Completions, this model takes tools only if it does not reason, and the user is told so.
        expected = [True] if self.model == "gpt-5.6-terra" else []
        self.assertEqual(["reason" in warning for warning in result["warnings"]], expected, result)

    def assert_usage(self, outcome, calls):
        counts = [outcome["usage"][key] for key in ("prompt_tokens", "completion_tokens")]
        self.assertEqual(counts, [PROMPT_TOKENS * calls, COMPLETION_TOKENS * calls])


def test_class(target: Target) -> type:
    can = target.can.split()
    cases = {
        name: case
        for name, case in vars(Cases).items()
        if callable(case) and (not hasattr(case, "abilities") or set(case.abilities) & set(can))
    }
    name = f"{target.provider}/{target.model or 'default'}"
    return type(name, (VendorTest,), {**cases, **vars(target), "can": can})


globals().update({cls.__name__: cls for cls in map(test_class, TARGETS)})
