// What each page takes for granted, and which of its blocks cannot run.
//
//   given            Commands that run before the page.
//   before           Commands that run before the block that begins so.
//   after            Commands that run after the page. `example LANGUAGE` prints its block in that language.
//   standIns         Text of the page, and what takes its place.
//   notRun           Blocks, by how they begin, with the reason.
//   fetchesPackages  Its builds use npm's or cargo's registry.
//   hasPostgres      It has a cluster with the role `tenon`. $BILLING is the URL of a database to make there.
//
// The ports 7410 to 7419 stand for free ones.

const BUILDS_TENON = "It builds Tenon";
const INSTALLS = "It installs a toolchain";
const OWN_DATABASE = { "postgres://tenon:PASSWORD@db.internal/billing": "$BILLING" };
const CALL_COMPANY = `tenon tool call company '{"domain": "example.com"}' --plugin leads/leads.wasm \\
  --http '[{"url": "https://api.example.com/companies?domain=example.com", "body": 40}]' | grep -x 40`;

export const PAGES = {
  "README.md": {
    given: 'cp -r "$REPOSITORY/examples" .; rm -rf examples/*/.tenon',
    standIns: { "cargo run --release --": "tenon", "cargo install --locked --path host/cli": "" },
    notRun: { "scripts/test": "It is what runs this test" },
  },

  "agents.md": {
    given: `tenon init --template support
      cat > tenon.toml <<END
[model]
provider = "scripted"
[[providers.scripted.replies]]
when = { message = "refund both" }
tool_calls = [
  { name = "issue_refund", arguments = { order_id = "4821", amount = 50 } },
  { name = "issue_refund", arguments = { order_id = "4822", amount = 50 } },
]
END`,
    standIns: { RUN: "$(paused_run chat support 'Refund both')" },
  },

  "bundles.md": {
    given: `tenon init --template support
      tenon init production --template support
      echo '{nodes: [{id: a, type: start, next: b}, {id: b, type: stop}]}' > review.yaml
      mkdir workflows; mv review.yaml workflows`,
    before: { "tenon -C live serve": "cp review.tenon support.tenon live; export TENON_TOKEN=for-this-page" },
  },

  "components.md": {
    fetchesPackages: true,
    before: {
      "jco componentize": `example wit > text.wit
        cp "$REPOSITORY"/tests/manual/components/* "$REPOSITORY"/tests/guests/foreign/js/{.npmrc,package*.json} .
        npm ci --no-audit --no-fund
        PATH=$PATH:$PWD/node_modules/.bin:\${COMPONENTIZE_PY%/*}`,
      "GOOS=wasip1": `echo 'plugins.convert.path = "convert.wasm"' > tenon.toml; use_go`,
    },
  },

  "deployment.md": {
    hasPostgres: true,
    given: "createdb --owner=tenon billing; export TENON_STORE=$BILLING; tenon init; tenon run hello Hi",
    after: "pg_restore --list monday.dump | grep 'TABLE DATA tenon runs'",
    notRun: {
      "TENON_STORE=": "It is a file of variables",
      "docker build": "It needs a container engine",
      useradd: "It installs a service",
    },
  },

  "getting-started.md": {
    fetchesPackages: true,
    standIns: {
      "shop.log 2>&1 &": "shop.log 2>&1 & wait_until listening 7411",
      "sleep 2; kill -9 $!": "wait_until grep -q ^refund shop.log; kill -9 $!; exits_with 137 wait $!",
    },
  },

  "grants.md": { given: "mkdir tools; echo 'return 1' > tools/lookup.js" },

  "library.md": { notRun: { "scripts/build-guests": `${BUILDS_TENON}; scripts/test runs that example` } },

  "mcp.md": { notRun: { "npm ci": BUILDS_TENON } },

  "performance.md": { notRun: { "scripts/bench": BUILDS_TENON } },

  "packages.md": {
    fetchesPackages: true,
    notRun: { "tenon install --php": "It needs Packagist, and the end-to-end tests install from folders" },
  },

  "evaluations.md": { given: `echo 'model.provider = "scripted"' > tenon.toml` },

  "php.md": {
    after: `tenon plugin new leads --lang php
      cp plugin.php leads
      tenon plugin build leads
      ${CALL_COMPANY}
      tenon node call score '{"employees": 60}' --plugin leads/leads.wasm --json | grep hot`,
  },

  "installing.md": {
    notRun: {
      "pip install": "scripts/check-install installs the packages",
      "npm install": "scripts/check-install installs the packages",
      "tar -xzf": "scripts/check-install installs the packages",
      "cargo install": BUILDS_TENON,
      "scripts/package": BUILDS_TENON,
    },
  },

  "php-engine.md": { notRun: { "tenon build-php": "scripts/test runs it" } },

  "plugins.md": {
    given: `start_registry 7412
      cp "$GUESTS/courier.wasm" mail.wasm
      for tag in 1.2 1.3; do tenon plugin publish mail.wasm oci://registry.example.com/acme/mail:$tag; done`,
    standIns: {
      "registry.example.com": "127.0.0.1:7412",
      "# asks about each need": "--name mail --yes",
    },
  },

  "postgres.md": {
    hasPostgres: true,
    given: "tenon init; tenon run hello Hi --id earlier",
    standIns: OWN_DATABASE,
    after: "tenon runs show earlier",
  },

  "profiles.md": {},

  "python.md": {
    fetchesPackages: true,
    notRun: { "pip install": INSTALLS },
    after: `tenon plugin new leads --lang python
      cp plugin.py leads
      tenon plugin build leads
      ${CALL_COMPANY}
      tenon node call score '{"employees": 60}' --plugin leads/leads.wasm --json | grep hot`,
  },

  "runs.md": {
    given: `tenon init
      echo '{nodes: [{id: a, type: start, next: b}, {id: b, type: human, next: c}, {id: c, type: stop}]}' > workflows/ask.yaml
      cp workflows/hello.yaml workflows/triage.yaml
      printf '"Late"\\n{"message": "Broken"}\\n' > tickets.jsonl
      mkdir -p tests`,
    before: {
      "tenon resume RUN": "RUN() { paused_run run ask; }",
      "tenon replay RUN": "tenon run hello Hi --id done; RUN() { echo done; }",
    },
    standIns: { " RUN ": " $(RUN) ", "--pause p2": "--pause p1" },
    notRun: { TENON_TEST_KILLS: BUILDS_TENON },
  },

  "servers.md": {
    hasPostgres: true,
    given: "createdb --owner=tenon billing",
    standIns: { ...OWN_DATABASE, "…": "$(openssl rand -hex 32)", "0.0.0.0": "127.0.0.1" },
    after: "curl localhost:7410/api/health",
  },

  "serving.md": { before: { "tenon token add shop": "echo '[tenants.acme]' > tenon.toml" } },

  "studio.md": { given: "tenon init" },

  "tenants.md": { before: { "TOKEN=": "tenon serve &" } },

  "tools.md": { fetchesPackages: true, notRun: { "rustup target add": INSTALLS } },

  "without-an-sdk.md": { given: 'mkdir examples; cp -r "$REPOSITORY"/examples/*-plugin examples; use_go; use_zig' },

  "workflows.md": { given: "mkdir tools; for tool in price stock; do echo 'body: return 1' > tools/$tool.yaml; done" },

  "writing-plugins.md": {
    fetchesPackages: true,
    before: {
      "tenon tool call company": `tenon plugin new leads --lang ts
        cp -r hello/node_modules hello/package-lock.json leads
        example ts > leads/src/index.ts
        tenon plugin build leads -o leads.wasm`,
    },
    after: `tenon plugin new money --lang c
      example c > money/src/plugin.c
      tenon plugin build money
      tenon tool call rates --plugin money/money.wasm --http '[{"url": "https://*", "body": {"EUR": 2}}]' | grep -x 2

      rm -r leads
      tenon plugin new leads --lang rust
      example rust > leads/src/lib.rs
      tenon plugin build leads --build-dir "$TARGET/plugin-builds/rust"
      ${CALL_COMPANY}`,
  },
};
