label: Map and reduce
description: Runs one branch for each element of a list, and then folds the results with another
category: logic
handles: [map, reduce, default]
config_schema:
  type: object
  properties:
    items: {type: array}
    initial: {description: The first value of `total`, default: null}
    concurrency: {type: integer, minimum: 1, maximum: 1024, default: 8}
    output_key: {type: string, default: total}
  required: [items]
body: |
  const values = [];
  const waiting = data.items.entries();
  const work = async () => {
    for (const [index, item] of waiting) values[index] = await host.branch("map", { item, index });
  };
  await Promise.all(Array.from({ length: data.concurrency }, work));

  let total = data.initial;
  for (const value of values) total = await host.branch("reduce", { total, value });
  state.set(data.output_key, total);
