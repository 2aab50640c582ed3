body: |
  await host.tool("refund", {id: state.get("id"), amount: 5});
