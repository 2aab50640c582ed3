// Sends email through Resend's HTTP API. The host adds the key, so this code never holds it.

import { context, InvalidInput, node, plugin, state, tool } from "tenon-sdk";

const ENDPOINT = "https://api.resend.com/emails";
/** The statuses with which the service blames the message. */
const BAD_MESSAGE = [400, 422];
const EXCERPT_CHARS = 300;

/** `ana@example.com`, or `Ana <ana@example.com>`. */
const address = /** @type {const} */ ({ type: "string", pattern: "^[^\\r\\n]+@[^\\r\\n]+$" });
const addresses = /** @type {const} */ ({ anyOf: [address, { type: "array", items: address, minItems: 1, maxItems: 50 }] });

const message = /** @type {const} */ ({
  type: "object",
  properties: {
    from: { ...address, description: "The sender, at a domain that the account has verified." },
    to: { ...addresses, description: "One address, or a list." },
    cc: addresses,
    bcc: addresses,
    reply_to: addresses,
    subject: { type: "string", pattern: "^[^\\r\\n]+$", description: "One line." },
    text: { type: "string", description: "The body as plain text. Give this, `html` or both." },
    html: { type: "string", description: "The body as HTML." },
  },
  required: ["from", "to", "subject"],
});

/**
 * The same in every attempt to send this message in this step, so the service drops a repeat.
 * @param {string} body
 */
async function idempotencyKey(body) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(context.idempotency_key + body));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {import("tenon-sdk").FromSchema<typeof message>} fields
 * @returns {Promise<{id: string}>}
 */
async function send({ from, to, cc, bcc, reply_to, subject, text, html }) {
  if (!text && !html) throw new InvalidInput("the message is empty; give `text`, `html` or both");
  const body = JSON.stringify({ from, to, cc, bcc, reply_to, subject, text, html });
  const headers = {
    "content-type": "application/json",
    "idempotency-key": await idempotencyKey(body),
    "user-agent": "tenon-plugin-email",
  };
  const response = await fetch(ENDPOINT, { method: "POST", headers, body });
  if (response.ok) return { id: (await response.json()).id };
  const cause = `Resend answered ${response.status}: ${(await response.text()).slice(0, EXCERPT_CHARS)}`;
  throw BAD_MESSAGE.includes(response.status) ? new InvalidInput(cause) : new Error(cause);
}

export default plugin({
  name: "email",
  needs: {
    http: [{ url: ENDPOINT, methods: ["POST"] }],
    credentials: [{ name: "RESEND_API_KEY", host: ENDPOINT, help: "Create a key with sending access in Resend's dashboard" }],
  },
  tools: {
    send_email: tool({
      description: "Sends an email, and returns its id.",
      input_schema: message,
      // A model chooses the recipients and the words.
      require_approval: true,
      run: send,
    }),
  },
  nodes: {
    send: node({
      description: "Sends an email, and writes its id.",
      label: "Send email",
      icon: "mail",
      category: "integration",
      config_schema: { ...message, properties: { ...message.properties, output_key: { type: "string", default: "email" } } },
      async run(data) {
        state.set(data.output_key, await send(data));
      },
    }),
  },
});
