"""What one service does differently from the others."""

import time

from support import SERVER, SUM, TOOLS, VendorTest
from vendors.common import SOURCE, Reply
from vendors.gemini import CONTINUATION_TOKEN

SUNNY = Reply("It is sunny.")


class OpenAi(VendorTest):
    def test_its_own_address_gets_responses(self):
        self.ask(SUNNY)
        self.assertEqual(self.last.path, "/v1/responses")

    def test_another_address_gets_chat_completions(self):
        self.environment["OPENAI_BASE_URL"] = f"{SERVER.url}/v1"
        self.ask(SUNNY, model="gpt-4.1")
        self.assertEqual(self.last.path, "/v1/chat/completions")

    def test_audio_goes_by_chat_completions(self):
        self.write("a.mp3", b"ID3\x03 sound")
        self.ask(SUNNY, model="gpt-audio-1.5", arguments=("--attach=a.mp3",))
        self.assertTrue(self.last.has("input_audio"))

    def test_a_search_model_cites_on_chat_completions(self):
        self.configure("gateway", "gpt-5-search-api")
        self.ask(Reply(SUNNY.text, cites=True), tools=["provider:web_search"])
        self.assertIn(SOURCE, str(self.events))

    def test_fewer_tokens_than_responses_allows(self):
        self.ask(SUNNY, model="gpt-4.1", max_tokens=5)


class Claude(VendorTest):
    provider, model = "anthropic", "claude-sonnet-5-6"

    def test_the_support_template_holds_a_conversation(self):
        self.assert_succeeded(self.tenon("init", "--template", "support", "shop"))
        self.configure(self.provider, self.model)
        self.write("shop/tenon.toml", (self.folder / "tenon.toml").read_text())
        systems = []
        for message in ("Where is order 4821?", "And 4822?", "Thanks"):
            SERVER.expect(Reply(calls=(("find_order", {"order_id": "4821"}),)), Reply("It was delivered."))
            process = self.tenon("-C", "shop", "chat", "support", message, "--thread", "ana", "--events")
            self.assert_completed(self.outcome(process))
            self.assertEqual(len(SERVER.requests), 2)
            systems.append(self.last.body["system"])
            # A prompt that holds the time would now differ.
            time.sleep(1)
        self.assertTrue(self.last.has("Where is order 4821?") and self.last.has('"cache_control"'))
        self.assertEqual(systems, systems[:1] * 3)

    def test_thinking_goes_back_while_its_prefix_is_unchanged(self):
        for turn in (1, 2):
            self.ask(Reply(calls=(SUM,)), SUNNY, tools=TOOLS, arguments=("--thread", "ana"))
            self.assertEqual(str(self.last.body).count("'signature'"), turn * 2 - 1)

    def test_the_prompt_and_the_tools_change_within_a_thread(self):
        for fields in ({}, {"instructions": "Be kind."}, {"tools": TOOLS[:1]}, {}, {}):
            self.ask(Reply(calls=(SUM,)), SUNNY, **{"tools": TOOLS, **fields}, arguments=("--thread", "ana"))
            self.assertEqual(len(SERVER.requests), 2)

    def test_old_turns_are_left_out(self):
        options = {"memory_config": {"context_window": 1000}, "arguments": ("--thread", "ana")}
        for turn in range(6):
            self.ask(SUNNY, message=f"Turn {turn}. " + "word " * 200, **options)
        self.assertTrue(self.last.has("Turn 4") and not self.last.has("Turn 0"))

    def test_a_tool_round_goes_on_after_a_pause_for_approval(self):
        SERVER.expect(Reply(calls=(SUM,)), SUNNY)
        fields = {"tools": TOOLS, "require_tool_approval": True, "instructions": "It is {{__studio_now}}."}
        paused = self.run_agent(**fields)
        time.sleep(1)
        self.assert_succeeded(self.tenon("resume", paused["run_id"], "--approve"))
        self.assertTrue(self.last.has("1234"))


class Gemini(VendorTest):
    provider = "gemini"

    def test_a_reply_is_continued(self):
        for stream in (False, True):
            outcome = self.ask(Reply("It is ", finish="CONTINUATION"), Reply("sunny."), stream=stream)
            first, second = (request.body for request in SERVER.requests)
            self.assertEqual(second, {**first, "continuationToken": CONTINUATION_TOKEN})
            self.assertEqual(outcome["state"]["answer"], SUNNY.text)

    def test_a_faulty_reply_is_asked_for_again(self):
        for finish in ("UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL", "STOP"):
            with self.subTest(finish):
                outcome = self.ask(Reply(finish=finish), SUNNY, tools=TOOLS)
                self.assertEqual(outcome["state"]["answer"], SUNNY.text)
                self.assertFalse(self.last.has("unknown"))


class EveryProvider(VendorTest):
    def test_embeddings(self):
        self.write("knowledge/notes/long.md", " ".join(f"weather{number}" for number in range(15_000)))
        for provider in ("openai", "azure", "gemini", "mistral", "cohere", "ollama"):
            with self.subTest(provider):
                model = 'embeddings_model = "vectors"' if provider == "azure" else ""
                self.configure(
                    provider, "any", f'[knowledge.notes]\nembeddings_provider = "{provider}"\n{model}'
                )
                SERVER.expect(SUNNY)
                self.assert_succeeded(self.tenon("kb", "search", "notes", "sunshine"))
                self.assertTrue(any(request.has("weather14999") for request in self.accepted))
                self.assertTrue(self.last.has("sunshine"))

    def test_each_default_model_has_a_price(self):
        for provider in ("openai", "anthropic", "gemini", "mistral", "deepseek", "cohere"):
            with self.subTest(provider):
                self.configure(provider, more="[limits]\nmax_cost = 1")
                outcome = self.ask(Reply(calls=(SUM,)), SUNNY, tools=TOOLS)
                self.assertGreater(outcome["usage"]["estimated_cost"], 0)
