description: Posts a message to a channel of the team's chat
input_schema:
  type: object
  properties:
    channel: {type: string}
    text: {type: string}
  required: [channel, text]
needs: {http: [{url: "https://chat.example.com/messages", methods: [POST]}]}
body: |
  const response = await fetch("https://chat.example.com/messages", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(input),
  });
  if (!response.ok) throw new Error(`the chat answered ${response.status}`);
