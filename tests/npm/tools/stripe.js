import Stripe from "stripe";
const { hostname, port } = new URL(input.url);
const stripe = new Stripe("sk_test_1", { host: hostname, port, protocol: "http" });
const created = await stripe.customers.create({ email: "a@example.com" });
const payload = '{"id":"evt_1"}';
const header = await stripe.webhooks.generateTestHeaderStringAsync({ payload, secret: "whsec_1" });
return [created.path, created.body, (await stripe.webhooks.constructEventAsync(payload, header, "whsec_1")).id];
