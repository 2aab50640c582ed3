body: |
  const post = (path, value) => fetch(`http://shop.test/${path}`, {method: "POST", body: JSON.stringify(value)});
  const count = (await kv.get("count") ?? 0) + 1;
  await kv.set("count", count);
  await post(`js/${state.get("id")}`, {id: state.get("id"), at: Date.now(), luck: Math.random()});
  const answer = await host.ask("Go on?");
  await post("js/after", {id: state.get("id"), answer, count});
