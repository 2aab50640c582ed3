label: Race
description: Runs two branches, keeps the result of the first to succeed, and cancels the other
category: logic
handles: [a, b, default]
config_schema:
  type: object
  properties:
    output_key: {type: string, default: winner}
body: |
  const run = async (handle) => ({ handle, result: await host.branch(handle) });
  try {
    state.set(data.output_key, await Promise.any([run("a"), run("b")]));
  } catch (error) {
    throw error.errors?.[0] ?? error;
  }
