body: |
  await fetch(`http://shop.test/${data.path}`, {method: "POST", body: JSON.stringify({id: state.get("id")})});
  if (data.checks && !(await (await fetch("http://shop.test/ready")).json()).ready) throw new Error("Not ready");
  if (data.asks) state.set("said", await host.ask("Go on?"));
