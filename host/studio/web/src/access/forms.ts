/** The form of each kind of table in `tenon.toml`. The server decides which keys may be set. */
import { fieldsOf, textOf, type Fields } from "../json";
import type { SectionName } from "./tables";

export interface TableField {
  /** A dotted key. One that begins with `$` only chooses among the other fields, and is not written. */
  key: string;
  label: string;
  /** `secret` is the name of a stored key, and `list` is words. The default is a line of text. */
  type?: "list" | "number" | "switch" | "secret" | "json";
  choices?: Record<string, string>;
  suggests?: "providers" | "workflows";
  help?: string;
  isRequired?: boolean;
  when?: (table: Fields) => boolean;
}

export interface TableForm {
  noun: string;
  fields: TableField[];
  credential?: "provider" | "service";
  /** What the form starts with, besides the table's own keys. */
  start?: (table: Fields) => Fields;
}

const is =
  (key: string, ...values: string[]) =>
  (table: Fields) =>
    values.includes(textOf(table[key]));
const isOauth =
  (...grants: string[]) =>
  (table: Fields) =>
    table.type === "oauth2" && (grants.length === 0 || is("grant", ...grants)(table));
const unlessDiscovered = (when: (table: Fields) => boolean) => (table: Fields) => when(table) && !table.discover;
const signsJwt = (table: Fields) =>
  table.type === "jwt" || (isOauth()(table) && (is("grant", "jwt_bearer")(table) || !!table.key));
const verifies =
  (...schemes: string[]) =>
  (table: Fields) =>
    table.$when === "verify" && is("scheme", ...schemes)(fieldsOf(table.verify));
const sendsEvent = (table: Fields) => table.$when === "verify" && table.$does === "event";
const TIMEOUT: TableField = { key: "timeout_ms", label: "Time limit in ms", type: "number" };

const CONNECTION: TableField[] = [
  {
    key: "type",
    label: "Type",
    choices: {
      oauth2: "OAuth 2",
      basic: "User name and password",
      jwt: "JWT",
      hmac: "HMAC",
      aws_sigv4: "AWS signature",
    },
  },
  {
    key: "grant",
    label: "The first token comes from",
    when: isOauth(),
    choices: {
      client_credentials: "The client's own secret",
      authorization_code: "A person, in a browser",
      device_code: "A person, with a code",
      refresh_token: "A refresh token",
      jwt_bearer: "A service account's key",
    },
  },
  {
    key: "discover",
    label: "MCP server",
    help: "The address of an MCP server that names the other addresses, if this is for one.",
    when: isOauth("client_credentials", "authorization_code"),
  },
  { key: "issuer", label: "Issuer", when: (table) => isOauth()(table) && !!table.discover },
  {
    key: "authorization_url",
    label: "Sign-in page",
    isRequired: true,
    when: unlessDiscovered(isOauth("authorization_code")),
  },
  { key: "device_url", label: "Device address", isRequired: true, when: isOauth("device_code") },
  { key: "token_url", label: "Token address", isRequired: true, when: unlessDiscovered(isOauth()) },
  { key: "client_id", label: "Client id", when: isOauth() },
  { key: "client_secret", label: "Client secret's name", type: "secret", when: isOauth() },
  {
    key: "refresh_token",
    label: "Refresh token's name",
    type: "secret",
    isRequired: true,
    when: isOauth("refresh_token"),
  },
  { key: "scopes", label: "Scopes", type: "list", when: isOauth() },
  {
    key: "redirect_url",
    label: "Redirect address",
    help: "If the service wants a fixed one, such as `http://127.0.0.1:8765/callback`.",
    when: isOauth("authorization_code"),
  },
  { key: "username", label: "User name", isRequired: true, when: is("type", "basic") },
  { key: "password", label: "Password's name", type: "secret", when: is("type", "basic") },
  { key: "key", label: "Private key's name", type: "secret", isRequired: true, when: signsJwt },
  { key: "claims", label: "Claims", type: "json", when: signsJwt },
  { key: "secret", label: "Secret's name", type: "secret", isRequired: true, when: is("type", "hmac") },
  { key: "message", label: "What is signed", help: "`{body}` by default.", when: is("type", "hmac") },
  { key: "header", label: "Signature's header", when: is("type", "hmac") },
  { key: "algorithm", label: "Algorithm", when: (table) => table.type === "hmac" || signsJwt(table) },
  { key: "region", label: "Region", isRequired: true, when: is("type", "aws_sigv4") },
  { key: "service", label: "Service", isRequired: true, when: is("type", "aws_sigv4") },
  { key: "access_key_id", label: "Key id's name", type: "secret", isRequired: true, when: is("type", "aws_sigv4") },
  {
    key: "secret_access_key",
    label: "Secret key's name",
    type: "secret",
    isRequired: true,
    when: is("type", "aws_sigv4"),
  },
];

const TRIGGER: TableField[] = [
  {
    key: "$when",
    label: "Fires",
    choices: { cron: "On a schedule", every: "At an interval", verify: "On a webhook", on: "When another run stops" },
  },
  {
    key: "cron",
    label: "Schedule",
    help: "Five fields, as in `0 8 * * MON-FRI`.",
    isRequired: true,
    when: is("$when", "cron"),
  },
  { key: "every", label: "Interval", help: "Such as `10m` or `1h 30m`.", isRequired: true, when: is("$when", "every") },
  { key: "timezone", label: "Time zone", help: "Such as `Europe/Berlin`. The default is UTC." },
  {
    key: "missed",
    label: "After missed times",
    choices: { "": "Fire the last", all: "Fire all", skip: "Fire none" },
    when: is("$when", "cron", "every"),
  },
  {
    key: "overlap",
    label: "While the last run goes on",
    choices: { "": "Wait", skip: "Skip", allow: "Run both" },
    when: is("$when", "cron", "every"),
  },
  {
    key: "verify.scheme",
    label: "Verify",
    isRequired: true,
    when: is("$when", "verify"),
    choices: {
      "": "Choose",
      github: "GitHub",
      stripe: "Stripe",
      slack: "Slack",
      standard: "Standard Webhooks",
      hmac: "An HMAC of the body",
      token: "A token",
      none: "Nothing",
    },
  },
  {
    key: "verify.secret",
    label: "Secret's name",
    type: "secret",
    isRequired: true,
    when: verifies("github", "stripe", "slack", "standard", "hmac", "token"),
  },
  { key: "verify.header", label: "Header", when: verifies("hmac", "token") },
  {
    key: "$does",
    label: "Then",
    choices: { workflow: "Run a workflow", event: "Send an event" },
    when: is("$when", "verify"),
  },
  { key: "event", label: "Event", help: "A template, such as `{{body.type}}`.", isRequired: true, when: sendsEvent },
  { key: "key", label: "Event's key", help: "Such as `{{body.order}}`.", isRequired: true, when: sendsEvent },
  {
    key: "on",
    label: "When a run has",
    isRequired: true,
    choices: { "": "Choose", failed: "Failed", paused: "Paused", completed: "Completed" },
    when: is("$when", "on"),
  },
  { key: "workflow", label: "Workflow", suggests: "workflows", isRequired: true, when: (table) => !sendsEvent(table) },
  { key: "state", label: "First state", type: "json", when: (table) => !sendsEvent(table) },
];

export const FORMS: Record<Exclude<SectionName, "signers">, TableForm> = {
  model: {
    noun: "default model",
    fields: [
      { key: "provider", label: "Provider", suggests: "providers" },
      {
        key: "name",
        label: "Model",
        help: "Leave it empty for the provider's default.",
        when: (table) => !("model" in table),
      },
      { key: "model", label: "Model", when: (table) => "model" in table },
    ],
  },
  providers: {
    noun: "provider",
    credential: "provider",
    fields: [
      { key: "base_url", label: "Address", help: "Leave it empty for a built-in provider's own." },
      {
        key: "api",
        label: "Protocol",
        suggests: "providers",
        help: "A built-in provider's name. The default is this one's, or else `openai`.",
      },
      {
        key: "region",
        label: "Region",
        when: (table) => !!table.region || [table.$name, table.api].includes("bedrock"),
      },
      { key: "default_model", label: "Default model" },
      { key: "models", label: "Only these models", type: "list" },
    ],
  },
  knowledge: {
    noun: "knowledge base",
    fields: [
      {
        key: "embeddings_provider",
        label: "Provider of embeddings",
        suggests: "providers",
        help: "With one, a search matches by meaning too. Leave it empty to search by keyword alone.",
      },
      { key: "embeddings_model", label: "Model of embeddings", when: (table) => !!table.embeddings_provider },
      { key: "top_k", label: "Most hits", type: "number" },
      { key: "threshold", label: "Lowest score", type: "number", help: "From 0 to 1." },
      { key: "chunk_words", label: "Words in a chunk", type: "number" },
      { key: "chunk_overlap", label: "Words of overlap", type: "number" },
    ],
  },
  mcp: {
    noun: "MCP server",
    credential: "service",
    fields: [
      {
        key: "url",
        label: "Address",
        isRequired: true,
        help: "A server that runs as a program is set in `tenon.toml` itself.",
      },
      { key: "only_tools", label: "Only these tools", type: "list" },
      { key: "exclude_tools", label: "Not these tools", type: "list" },
      TIMEOUT,
      { key: "enabled", label: "Enabled", type: "switch" },
    ],
  },
  apis: {
    noun: "API",
    credential: "service",
    fields: [
      { key: "base_url", label: "Address", isRequired: true, help: "Each operation's path is added to it." },
      { key: "only", label: "Only these operations", type: "list" },
      { key: "exclude", label: "Not these operations", type: "list" },
    ],
  },
  connections: {
    noun: "connection",
    fields: CONNECTION,
    start: () => ({ type: "oauth2", grant: "client_credentials" }),
  },
  triggers: {
    noun: "trigger",
    fields: TRIGGER,
    start: (table) => ({
      $when: ["every", "verify", "on"].find((key) => key in table) ?? "cron",
      $does: table.event ? "event" : "workflow",
    }),
  },
};
