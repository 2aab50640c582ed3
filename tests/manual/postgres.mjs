// A reader's PostgreSQL, from what scripts/install-postgres installs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import readline from "node:readline";

/** Makes the role that the pages name, prints the variables, and waits for its input to close. */
const WITHIN = `psql --quiet --command "CREATE ROLE tenon LOGIN PASSWORD 'PASSWORD'" >&2 &&
  echo "ready $PGUSER $PGPASSWORD" && cat`;

/** The variables that lead to a cluster on loopback, which goes away with the test `t`. */
export async function cluster(t, port) {
  const options = { env: { PATH: process.env.PATH, PGPORT: port }, stdio: ["pipe", "pipe", "inherit"] };
  const keeper = spawn("pg_virtualenv", ["-t", "sh", "-c", WITHIN], options);
  const ended = once(keeper, "exit");
  t.after(() => keeper.stdin.end() && ended);
  for await (const line of readline.createInterface(keeper.stdout)) {
    const [word, PGUSER, PGPASSWORD] = line.split(" ");
    if (word !== "ready") continue;
    const BILLING = `postgres://tenon:PASSWORD@127.0.0.1:${port}/billing`;
    return { PGHOST: "127.0.0.1", PGPORT: port, PGUSER, PGPASSWORD, BILLING };
  }
  assert.fail("PostgreSQL did not start");
}
