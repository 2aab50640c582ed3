import OpenAI from "openai";
const client = new OpenAI({ apiKey: "unused", baseURL: `${input.url}/v1` });
const request = { model: "m", messages: [{ role: "user", content: "Hi" }] };
let streamed = "";
for await (const chunk of await client.chat.completions.create({ ...request, stream: true })) streamed += chunk.choices[0].delta.content;
return [(await client.chat.completions.create(request)).path, streamed];
