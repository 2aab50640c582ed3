"""A real llama.cpp server, on each of the three protocols that it speaks."""

import json
import os
import re
import unittest

from project import ProjectTest

URL = os.environ.get("TENON_TEST_LLAMA_CPP_URL")
SHORT = {"temperature": 0, "max_tokens": 80}
# `required` lets a model write before its call, and this one would never stop. It can copy, though.
CALL = '<tool_call>\n{"name": "rate", "arguments": {"tier": "lukewarm"}}\n</tool_call>'
TIER = {"type": "object", "properties": {"tier": {"enum": ["lukewarm"]}}, "required": ["tier"]}


@unittest.skipUnless(URL, "run it under scripts/with-llama-cpp")
class ChatCompletions(ProjectTest):
    api = "openai"

    def setUp(self):
        super().setUp()
        provider = f'api = "{self.api}"\nbase_url = "{URL}/v1"\ndefault_model = "smollm2"'
        self.write("tenon.toml", f'[model]\nprovider = "local"\n[providers.local]\n{provider}')

    def answer(self, *arguments, **fields):
        outcome = self.run_agent(*arguments, **SHORT, **fields)
        self.assertEqual(outcome["status"], "completed", outcome["error"])
        self.assertGreater(outcome["usage"]["prompt_tokens"], 10)
        return outcome["state"]["answer"]

    def test_a_conversation_whole_and_streamed(self):
        self.assertIn("Rome", self.answer("--thread=ana", message="What is the capital of Italy?"))
        answer = self.answer("--thread=ana", message="What is the capital of France?", stream=True)
        self.assertIn("Paris", answer)
        self.assertEqual(self.tokens(), answer)

    def test_an_output_schema(self):
        outcome = self.run_agent(message="Rate it.", output_schema=TIER, **SHORT)
        if self.api == "openai":
            self.assertEqual(outcome["state"]["answer"], {"tier": "lukewarm"})
        else:
            # The server ignores a schema on the other protocols, and the model cannot follow one alone.
            self.assertIn("use a stronger model", outcome["error"]["message"])

    def test_a_forced_tool_call(self):
        self.write("tools/rate.yaml", {"description": "Rates it", "input_schema": TIER, "body": "return 1"})
        for stream in (False, True):
            fields = {"tools": ["tool:rate"], "tool_choice": "required", "require_tool_approval": True}
            outcome = self.run_agent(message=CALL, stream=stream, **SHORT, **fields)
            self.assertEqual(outcome["status"], "paused", outcome)
            self.assertIn('{"tier": "lukewarm"}', json.dumps(outcome["pauses"]))

    def test_the_live_check_finds_that_the_model_calls_no_tools(self):
        agent = {"instructions": "Reply with one word.", "tools": ["toolkit:calculator"], "temperature": 0}
        self.write("agents/sums.yaml", agent | {"max_tokens": 200})
        process = self.tenon("check", "--live", "--json")
        [result] = json.loads(process.stdout)["live"]
        self.assertEqual(process.returncode, 1, result)
        self.assertIn("did not call the tool", json.dumps(result["error"]))

    def test_a_prompt_past_the_window_fails(self):
        error = self.run_agent(message="one two three four " * 300, **SHORT)["error"]
        self.assertEqual(error["kind"], "model")
        self.assertIn("1024", error["message"])

    def test_old_turns_give_way_when_the_window_is_full(self):
        filler = "1 2 3 4 5 6 7 8 9 " * 31
        for country in ("Italy", "France"):
            self.answer("--thread=ana", message=f"{filler}\nCapital of {country}?")
            # One turn takes over half of the window, so two cannot have been sent.
            self.assertIn(self.events[-1]["outcome"]["usage"]["prompt_tokens"], range(513, 1024))


@unittest.skipUnless(URL, "run it under scripts/with-llama-cpp")
class Embeddings(ProjectTest):
    def test_a_search_by_meaning(self):
        knowledge = 'embeddings_provider = "local"\nembeddings_model = "smollm2"'
        self.write("tenon.toml", f'[providers.local]\nbase_url = "{URL}/v1"\n[knowledge.notes]\n{knowledge}')
        self.write("knowledge/notes/weather.md", "Heavy rain and wind")
        self.write("knowledge/notes/code.md", "def f(x): return x[0] + 1")
        # The query shares no word with either file.
        process = self.tenon("kb", "search", "notes", "Stormy skies with showers", "--json")
        self.assertEqual(re.findall(r"\w+\.md", process.stdout)[0], "weather.md", process.stderr)


class Responses(ChatCompletions):
    api = "openai-responses"


class Messages(ChatCompletions):
    api = "anthropic"
