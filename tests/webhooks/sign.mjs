// Prints the headers with which a vendor's own library signs a body.
// Arguments: the scheme, the secret, the time in seconds, and the body.

import { createHmac } from "node:crypto";

const [scheme, secret, seconds, body] = process.argv.slice(2);
const time = Number(seconds);

const signers = {
  async github() {
    const { sign } = await import("@octokit/webhooks-methods");
    return { "x-hub-signature-256": await sign(secret, body) };
  },
  async stripe() {
    const { default: Stripe } = await import("stripe");
    return { "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload: body, secret, timestamp: time }) };
  },
  // Slack's library only verifies, so it confirms a signature that is made here.
  async slack() {
    const { verifySlackRequest } = await import("@slack/bolt");
    const signature = `v0=${createHmac("sha256", secret).update(`v0:${time}:${body}`).digest("hex")}`;
    const headers = { "x-slack-signature": signature, "x-slack-request-timestamp": time };
    verifySlackRequest({ signingSecret: secret, body, headers, nowMilliseconds: time * 1000 });
    return { ...headers, "x-slack-request-timestamp": seconds };
  },
  async standard() {
    const { Webhook } = await import("standardwebhooks");
    const { id } = JSON.parse(body);
    const signature = new Webhook(secret).sign(id, new Date(time * 1000), body);
    return { "webhook-id": id, "webhook-timestamp": seconds, "webhook-signature": signature };
  },
  async hmac() {
    return { "x-shop-check": `mac=${createHmac("sha512", secret).update(body).digest("base64")}` };
  },
};

console.log(JSON.stringify(await signers[scheme]()));
