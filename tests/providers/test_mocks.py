"""The replies that the mocks of the Rust tests gave, against the SDKs' types.

A mock may leave out what Tenon does not read. Whatever it does say must exist, with that type and spelling.
"""

import json
import os
import re
import unittest
from dataclasses import replace
from pathlib import Path

from vendors import chat, embeddings, gemini, messages, ollama_chat, responses

RECORD = os.environ.get("TENON_TEST_REPLIES")
# A path does not say whose dialect a mock speaks, so a reply must fit one of them.
APIS = {
    "/chat/completions": [chat.OpenAi(), chat.DeepSeek(), chat.Mistral(), chat.Groq(), chat.OpenRouter()],
    "/responses": [responses.Responses()],
    "/messages": [messages.Messages()],
    "enerateContent": [gemini.Gemini()],
    "/api/chat": [ollama_chat.Ollama()],
    "/embeddings": [embeddings.OpenAi()],
    ":batchEmbedContents": [embeddings.Gemini()],
    "/api/embed": [embeddings.Ollama()],
}
# These tests give errors within a reply, and replies that are cut off or are no JSON.
BROKEN_ON_PURPOSE = "failures::"
# What a mock says although no SDK here has it.
EXCEPTIONS = [
    # vLLM's finish reason.
    r"chat::.*'abort' is not",
    # Some compatible servers leave out a streamed call's index, and write null for its name.
    r"chat::\w*calls\w*joined.*function\.name: None",
    # Gemini's compatible endpoint puts a thought signature here.
    r"chat::.*has no `extra_content`",
    # DeepSeek's count of cached tokens.
    r"caching::.*has no `prompt_cache_hit_tokens`",
    # OpenRouter's SDK has `reasoning` and OpenAI's has `annotations`. One mock gives both.
    r"reasoning::every_protocol.*ChatCompletionMessage has no `reasoning`",
    # This stream withholds a message's phase until its end.
    r"reasoning::commentary.*\$\.item: None",
    # OpenAI's SDK omits this code from those of a failed response.
    r"windows::.*'context_length_exceeded' is not",
]


def values(body):
    """The JSON values in a reply, and whether they are a stream's events."""
    if events := re.findall(r"^data: ?(.*)$", body, re.MULTILINE):
        return [json.loads(event) for event in events if event.strip() != "[DONE]"], True
    try:
        return [json.loads(body)], False
    except ValueError:
        return [json.loads(line) for line in body.splitlines()], True


def mismatches(api, body):
    replies, streams = values(body)
    checker = replace(api.checker, allows_missing=True)
    # Anthropic's SDK skips these events before it parses.
    replies = [reply for reply in replies if reply != {"type": "ping"}]
    expected = api.event_type if streams else api.reply_type
    return [found for reply in replies for found in checker.mismatches(reply, expected)]


@unittest.skipUnless(RECORD, "scripts/test records the replies")
class Mocks(unittest.TestCase):
    def test_each_reply_fits_an_sdk(self):
        checked, problems = set(), set()
        for record in map(json.loads, set(Path(RECORD).read_text().split("\n")[:-1])):
            if not record["test"].startswith(BROKEN_ON_PURPOSE):
                path = next(path for path in APIS if path in record["path"])
                checked.add(path)
                found = min((mismatches(api, record["body"]) for api in APIS[path]), key=len)
                problems |= {f"{record['test']}: {line}" for line in found}
        if problems := [line for line in problems if not re.match("|".join(EXCEPTIONS), line)]:
            self.fail("\n".join(sorted(problems)))
        self.assertEqual(checked, set(APIS))
