"""The checks themselves can fail: each wrong body here differs from a right one in one place."""

import json
import unittest

from support import SERVER
from vendors.common import Reply, Request

USER = [{"role": "user", "content": "Hi"}]
TOOL = {"type": "function", "function": {"name": "sum"}}
BODIES = {
    "api.openai.com/v1/responses": {"model": "gpt-6-luna", "input": USER},
    "api.openai.com/v1/chat/completions": {"model": "gpt-6-luna", "messages": USER},
    "api.anthropic.com/v1/messages": {"model": "claude-opus-5-6", "messages": USER, "max_tokens": 9},
    "generativelanguage.googleapis.com/v1beta/models/gemini-3.8-flash:generateContent": {"contents": []},
    "api.mistral.ai/v1/chat/completions": {"model": "m", "messages": USER},
    "api.groq.com/openai/v1/chat/completions": {"model": "m", "messages": USER},
    "openrouter.ai/api/v1/chat/completions": {"model": "m", "messages": USER},
    "127.0.0.1:1/api/chat": {"model": "m", "messages": USER, "stream": False},
}


def user(part):
    return [{"role": "user", "content": [part]}]


# A part of the address, the change to its body, and a part of the error.
WRONG = [
    ("responses", {"max_tokens": 20}, "has no `max_tokens`"),
    ("responses", {"reasoning": {"effort": "huge"}}, "$.reasoning.effort"),
    ("responses", {"input": user({"type": "input_text", "text": "Hi", "x": 1})}, "has no `x`"),
    ("responses", {"tools": [{"type": "function", "name": "sum", "strict": False}]}, "needs `parameters`"),
    ("responses", {"temperature": 0.5}, "'temperature' is not supported"),
    ("openai.com/v1/chat", {"messages": user({"type": "text", "text": 1})}, "$.messages.0.content.0.text"),
    ("openai.com/v1/chat", {"tools": [TOOL]}, "Function tools with reasoning_effort"),
    ("anthropic", {"messages": user({"type": "text", "text": "Hi", "cache": True})}, "has no `cache`"),
    ("anthropic", {"max_tokens": True}, "$.max_tokens"),
    ("anthropic", {"tool_choice": {"type": "required"}}, "$.tool_choice.type"),
    ("anthropic", {"messages": user({"type": "thinking", "thinking": "", "signature": "x"})}, "is bound to"),
    ("gemini", {"generationConfig": {"thinkingConfig": {"thinkingLevel": "NONE"}}}, "thinkingLevel"),
    ("gemini", {"contents": [{"parts": [{"inlineData": {"mime": "image/png"}}]}]}, "has no `mime`"),
    ("mistral", {"stream_options": {}}, "has no `stream_options`"),
    ("mistral", {"reasoning_effort": "huge"}, "$.reasoning_effort"),
    ("mistral", {"messages": user({"type": "file", "file": {}})}, "needs `file_id`"),
    ("groq", {"messages": [{"role": "assistant", "reasoning_content": ""}]}, "has no `reasoning_content`"),
    ("openrouter", {"reasoning": {"level": "low"}}, "has no `level`"),
    ("api/chat", {"options": {"max_tokens": 9}}, "has no `max_tokens`"),
]


def answer(address, body):
    SERVER.expect(Reply("Hi"))
    host, path = address.split("/", 1)
    return SERVER.answer(Request(host, f"/{path}", {"anthropic-version": "2023-06-01"}, body))


class Checks(unittest.TestCase):
    def test_right_bodies_pass(self):
        for address, body in BODIES.items():
            self.assertEqual((answer(address, body)[0], SERVER.requests[0].mismatches), (200, []), address)

    def test_wrong_bodies_fail(self):
        for part, change, expected in WRONG:
            with self.subTest(json.dumps(change)):
                [address] = [address for address in BODIES if part in address]
                status, _, text = answer(address, BODIES[address] | change)
                self.assertEqual(status, 400)
                self.assertIn(expected, text)
