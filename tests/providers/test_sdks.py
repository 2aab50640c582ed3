"""The vendors' own clients, against the same server as Tenon.

Each must read the server's replies, whole and streamed. Tenon must send its key as they do, and where.
"""

import os
from unittest import mock

import anthropic
import groq
import ollama
import openai
from google import genai
from mistralai.client import Mistral
from openrouter import OpenRouter

from support import KEY, SERVER, SUM, VendorTest
from vendors.common import Reply

REPLY = Reply("It is sunny.", calls=(SUM,))
MESSAGES = [{"role": "user", "content": "Weather?"}]


def credentials(request):
    """The address, and the headers that hold the key."""
    headers = {name: value for name, value in request.headers.items() if KEY in value}
    # Anthropic takes a key in either header. Its SDK has moved to this one, and LiteLLM has not.
    if request.path.endswith("/messages") and headers == {"x-api-key": KEY}:
        headers = {"authorization": f"Bearer {KEY}"}
    return request.host + request.path, headers


def chat_text(chunks):
    contents = [choice.delta.content for chunk in chunks for choice in chunk.choices]
    return "".join(content for content in contents if isinstance(content, str))


class Clients(VendorTest):
    def setUp(self):
        super().setUp()
        self.enterContext(
            mock.patch.dict(os.environ, {**self.environment, "NO_PROXY": "127.0.0.1"}, clear=True)
        )
        SERVER.expect(REPLY)

    def assert_same(self, provider, model, whole, streamed):
        """`whole` and `streamed` are the texts that the client read from two requests, in that order."""
        self.assert_types_fit()
        self.assertEqual([whole, streamed], [REPLY.text] * 2)
        expected = list(map(credentials, SERVER.requests))
        self.configure(provider, model)
        for stream in (False, True):
            self.ask(Reply("Hi"), stream=stream)
            self.assertEqual(credentials(self.last), expected[stream])

    def check_chat(self, provider, model, send):
        message = send(model=model, messages=MESSAGES).choices[0].message
        self.assertEqual(message.tool_calls[0].function.name, "sum")
        streamed = chat_text(send(model=model, messages=MESSAGES, stream=True))
        self.assert_same(provider, model, message.content, streamed)

    def check_responses(self, provider, model, client):
        whole = client.responses.create(model=model, input="Weather?")
        with client.responses.stream(model=model, input="Weather?") as stream:
            streamed = stream.get_final_response()
        self.assertEqual(streamed.output[-1].name, "sum")
        self.assert_same(provider, model, *(reply.output[-2].content[0].text for reply in (whole, streamed)))

    def check_gemini(self, provider, client):
        request = {"model": "gemini-3.8-flash", "contents": "Weather?"}
        whole = client.models.generate_content(**request)
        self.assertEqual(whole.function_calls[0].args, SUM[1])
        chunks = list(client.models.generate_content_stream(**request))
        texts = [
            "".join(part.text or "" for reply in replies for part in reply.parts)
            for replies in ([whole], chunks)
        ]
        self.assert_same(provider, request["model"], *texts)

    def test_openai(self):
        self.check_responses("openai", "gpt-6-luna", openai.OpenAI(api_key=KEY))

    def test_openai_at_another_address(self):
        client = openai.OpenAI(api_key=KEY, base_url=f"{SERVER.url}/v1")
        self.check_chat("gateway", "gpt-4.1", client.chat.completions.create)

    def test_azure(self):
        client = openai.OpenAI(api_key=KEY, base_url="https://acme.openai.azure.com/openai/v1")
        self.check_responses("azure", "production", client)

    def test_bedrock(self):
        self.check_responses("bedrock", "openai.gpt-6-luna", openai.BedrockOpenAI(api_key=KEY))

    def test_claude_on_bedrock(self):
        self.check_messages(
            "bedrock", "anthropic.claude-opus-5-5", anthropic.AnthropicBedrockMantle(api_key=KEY)
        )

    def test_anthropic(self):
        self.check_messages("anthropic", "claude-sonnet-5-6", anthropic.Anthropic(api_key=KEY))

    def check_messages(self, provider, model, client):
        messages, request = client.messages, {"model": model, "messages": MESSAGES, "max_tokens": 900}
        whole = messages.create(**request)
        with messages.stream(**request) as stream:
            streamed = stream.get_final_message()
        self.assertEqual(streamed.content[2].input, SUM[1])
        self.assertEqual(streamed.content[0].signature, whole.content[0].signature)
        self.assert_same(provider, model, whole.content[1].text, streamed.content[1].text)

    def test_gemini(self):
        # The SDK defaults to `v1`. Tenon stays on the version that has the previews, as Pydantic AI does.
        self.check_gemini("gemini", genai.Client(api_key=KEY, http_options={"api_version": "v1beta"}))

    def test_vertex(self):
        self.check_gemini("vertex", genai.Client(vertexai=True, api_key=KEY))

    def test_groq(self):
        self.check_chat("groq", "openai/gpt-oss-120b", groq.Groq(api_key=KEY).chat.completions.create)

    def test_openrouter(self):
        client = OpenRouter(api_key=KEY)
        self.check_chat("openrouter", "anthropic/claude-haiku-4.5", client.chat.send)

    def test_mistral(self):
        client, request = Mistral(api_key=KEY), {"model": "mistral-small-latest", "messages": MESSAGES}
        whole = client.chat.complete(**request).choices[0].message.content[-1].text
        streamed = chat_text(event.data for event in client.chat.stream(**request))
        self.assert_same("mistral", request["model"], whole, streamed)

    def test_ollama(self):
        client = ollama.Client(SERVER.url, headers={"authorization": f"Bearer {KEY}"})
        whole = client.chat("llama3.2", MESSAGES).message.content
        streamed = "".join(chunk.message.content for chunk in client.chat("llama3.2", MESSAGES, stream=True))
        self.assert_same("ollama", "llama3.2", whole, streamed)
