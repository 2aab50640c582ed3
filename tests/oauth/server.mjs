// oidc-provider on a free port of loopback, beside the APIs that its tokens open. It prints its address and its
// test keys as one line, and ends when its stdin closes. The argument is the lifetime of access tokens in seconds.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import aws4 from "aws4";
import { decodeProtectedHeader, jwtVerify } from "jose";
import Provider from "oidc-provider";

// oidc-provider prints its notices on stdout.
console.info = () => {};

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
// These characters are escaped within Basic authentication.
const SECRET = "made-up+secret/with:odd%characters";
const lifetime = Number(process.argv[2]);
const pairs = {
  rsa: generateKeyPairSync("rsa", { modulusLength: 2048 }),
  rsa_short: generateKeyPairSync("rsa", { modulusLength: 1024 }),
  p256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
  p384: generateKeyPairSync("ec", { namedCurve: "P-384" }),
  ed25519: generateKeyPairSync("ed25519"),
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const machine = { grant_types: ["client_credentials"], response_types: [], redirect_uris: [] };
const provider = new Provider(url, {
  clients: [
    { ...machine, client_id: "basic", client_secret: SECRET },
    { ...machine, client_id: "post", client_secret: SECRET, token_endpoint_auth_method: "client_secret_post" },
    {
      ...machine,
      client_id: "keyed",
      token_endpoint_auth_method: "private_key_jwt",
      jwks: { keys: [pairs.rsa.publicKey.export({ format: "jwk" })] },
    },
    {
      client_id: "person",
      application_type: "native",
      token_endpoint_auth_method: "none",
      redirect_uris: ["http://127.0.0.1/callback"],
      grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
    },
  ],
  scopes: ["openid", "offline_access", "contacts"],
  features: {
    clientCredentials: { enabled: true },
    deviceFlow: { enabled: true },
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "tools", accessTokenFormat: "opaque" }) },
  },
  pkce: { required: () => true },
  // A refresh token that is sent twice revokes the whole sign-in.
  rotateRefreshToken: true,
  ttl: { AccessToken: lifetime, ClientCredentials: lifetime },
});

// `grants` has the grant type of each request for tokens, or its error. `tokens` has all that were issued.
const log = { grants: [], tokens: [], calls: 0 };
let delay = 0;
provider.use(async (context, next) => {
  await next();
  if (context.path !== "/token") return;
  const { error, access_token, refresh_token } = context.body;
  log.grants.push(error ?? context.oidc.params.grant_type.split(":").at(-1));
  log.tokens.push(...[access_token, refresh_token].filter(Boolean));
  await new Promise((resolve) => setTimeout(resolve, delay));
});

const revoked = new Set();
const assertionTokens = new Map();

async function holderOf(request) {
  log.calls++;
  const token = request.headers.authorization?.replace("Bearer ", "") ?? "none";
  const found = (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token));
  log.audience = found?.aud;
  log.scope = found?.scope;
  return revoked.has(token) ? undefined : (found?.accountId ?? found?.clientId ?? assertionTokens.get(token));
}

function verifyJwt(token, options) {
  const { alg } = decodeProtectedHeader(token);
  const pair = { ES256: pairs.p256, ES384: pairs.p384, EdDSA: pairs.ed25519 }[alg] ?? pairs.rsa;
  return jwtVerify(token, alg.startsWith("HS") ? Buffer.from(SECRET) : pair.publicKey, options);
}

function isSignedForAws(request, body) {
  const names = request.headers.authorization.match(/SignedHeaders=([^,]+)/)[1].split(";");
  const headers = Object.fromEntries(names.map((name) => [name, request.headers[name]]));
  const signed = { method: request.method, path: request.url, headers, body, doNotModifyHeaders: true };
  const signer = new aws4.RequestSigner(
    { ...signed, service: "bedrock-mantle", region: "eu-west-1" },
    { accessKeyId: "AKIDMADEUP", secretAccessKey: SECRET },
  );
  signer.datetime = headers["x-amz-date"];
  return signer.authHeader() === request.headers.authorization && headers["x-amz-security-token"] === "made-up-session";
}

function answerMcp({ id, method }, result) {
  if (id === undefined) return [202];
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
    "tools/list": { tools: [{ name: "whoami", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: result }] },
  };
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: "unknown" } };
  return [200, { jsonrpc: "2.0", id, ...answer }];
}

// Each route gives a status, and a body or headers. The APIs echo credentials, as a careless server would.
const routes = {
  log: () => [200, log],
  revoke() {
    log.tokens.forEach((token) => revoked.add(token));
    return [200, {}];
  },
  slow() {
    delay = 3000;
    return [200, {}];
  },
  async api(request, body) {
    const who = await holderOf(request);
    const secret = who === "basic" ? SECRET : undefined;
    return [who ? 200 : 401, { who, body, echo: request.headers.authorization, secret }];
  },
  closed: async (request) => (await holderOf(request), [401, {}]),
  async mcp(request, body) {
    const who = await holderOf(request);
    if (!who) return [401, undefined, { "www-authenticate": `Bearer resource_metadata="${url}/metadata"` }];
    return request.method === "POST" ? answerMcp(JSON.parse(body), `${who} ${request.headers.authorization}`) : [405];
  },
  metadata: () => [200, { resource: `${url}/mcp`, authorization_servers: [url], scopes_supported: ["tools"] }],
  async jwt(request) {
    const { payload, protectedHeader } = await verifyJwt(request.headers.authorization.replace("Bearer ", ""));
    return [200, { ...payload, ...protectedHeader, echo: request.headers.authorization }];
  },
  // This is RFC 7523 as Google has it, with no client. oidc-provider has no such grant.
  async assertion(_, body) {
    const form = new URLSearchParams(body);
    const { payload, protectedHeader } = await verifyJwt(form.get("assertion"), { audience: `${url}/assertion` });
    if (form.get("grant_type") !== JWT_BEARER) return [400, { error: "unsupported_grant_type" }];
    const access_token = `made-up-${payload.jti}`;
    assertionTokens.set(access_token, `${payload.iss} ${protectedHeader.kid} ${payload.scope}`);
    log.tokens.push(access_token);
    return [200, { access_token, expires_in: lifetime }];
  },
  async vertex(request) {
    const parts = [{ text: `${await holderOf(request)} ${request.headers.authorization}` }];
    return [200, { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] }];
  },
  aws(request, body) {
    const message = { role: "assistant", content: `signed ${request.headers["x-amz-security-token"]}` };
    return isSignedForAws(request, body) ? [200, { choices: [{ message, finish_reason: "stop" }] }] : [403, {}];
  },
};

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ana", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "tools");
  const accepted = { login: { accountId: "ana" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, params.login_hint ? { error: "access_denied" } : accepted);
}

const answerOAuth = provider.callback();
server.on("request", async (request, response) => {
  const name = request.url.split(/[/?]/)[1];
  if (name === "interaction") return signIn(request, response);
  if (!routes[name]) return answerOAuth(request, response);
  const answer = async () => routes[name](request, await text(request));
  const [status, body, headers] = await answer().catch((error) => [400, { error: error.message }]);
  response.writeHead(status, body ? { "content-type": "application/json" } : headers).end(JSON.stringify(body));
});

const pem = (pair, type = "pkcs8") => pair.privateKey.export({ format: "pem", type });
const keys = Object.fromEntries(Object.entries(pairs).map(([name, pair]) => [name.toUpperCase(), pem(pair)]));
console.log(JSON.stringify({ url, variables: { ...keys, RSA_PKCS1: pem(pairs.rsa, "pkcs1"), SECRET } }));
process.stdin.on("end", () => process.exit()).resume();
