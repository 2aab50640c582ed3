// A conversation stays whole and in order across reloads, tabs and failures.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, holds, open, openShop, parts, postsTo, SCRIPTED } from "./support.mjs";

/** A model on loopback. `answer` gets the last message, and the means to stream a reply. */
async function openModel(t, answer) {
  let calls = 0;
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    response.setHeader("content-type", "text/event-stream");
    const send = (delta, finish_reason = null) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const end = (reason = "stop") => (send({}, reason), response.end("data: [DONE]\n\n"));
    const call = (name, input) => {
      send({ tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: { name, arguments: JSON.stringify(input) } }] });
      end("tool_calls");
    };
    await answer(messages.at(-1), { say: (content) => send({ content }), call, end });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return `[model]\nprovider = "local"\nmodel = "m"\n[providers.local]\napi = "openai-chat"\nbase_url = "http://127.0.0.1:${server.address().port}/v1"\n`;
}

async function start(t, settings, agent = "") {
  const shop = await openShop(t);
  const files = {
    "tenon.toml": `${settings}\n[grants.pay]\nhttp = ["${shop.url}"]\n`,
    "tools/pay.yaml": `type: webhook\nrequire_approval: true\ninput_schema: {type: object, properties: {amount: {type: integer}}}\nconfig: {url: "${shop.url}/payments"}\n`,
    "agents/clerk.yaml": `instructions: Be brief.\ntools: [tool:pay]\n${agent}`,
  };
  const studio = await open(t, files, "agents/clerk");
  const playground = studio.page.getByRole("complementary", { name: "Playground" });
  const send = async (message, page = studio.page) => {
    await parts(page).field("Message").fill(message);
    await page.keyboard.press("Enter");
  };
  const shows = (selector, expected) => eventually(async () => assert.deepEqual(await playground.locator(selector).allTextContents(), expected));
  return { ...studio, shop, playground, send, shows };
}

const replies = (...tables) => SCRIPTED + tables.map((table) => `[[providers.scripted.replies]]\n${table}\n`).join("");
const PAYS = replies('when = { message = "pay" }\ntool_calls = [{ name = "pay", arguments = { amount = 5 } }]', 'when = { after_tool = "pay" }\ntext = "Settled."');

test("a first turn that waits for approval outlasts a reload, and no tab's message overtakes it", async (t) => {
  const { project, page, playground, send, shows, field, button, sees, shop } = await start(t, PAYS);
  await send("Please pay Ana");
  await button("Approve").waitFor();
  await page.reload();
  await button("Approve").waitFor();
  await shows(".asked", ["Please pay Ana"]);

  const other = await page.context().newPage();
  await other.goto(page.url());
  await parts(other).field("Thread").getByRole("option", { name: "Please pay Ana" }).waitFor({ state: "attached" });
  await parts(other).field("Thread").selectOption({ index: 1 });
  for (const tab of [other, page]) {
    await send("And thanks", tab);
    await parts(tab).sees("The last turn has not ended, so this message was not sent; answer it");
  }
  assert.equal(project.tenon("runs", "list").length, 1);
  await parts(other).button("Reject").click();
  await other.close();
  await shows(".call .badge", ["Rejected"]);
  await sees("Completed", playground);
  await holds(field("Message"), "And thanks");
  await button("Send").click();
  await shows(".said", ["Settled.", "And thanks"]);
  await shows("footer .badge", ["Completed", "Completed"]);

  await page.reload();
  await shows(".asked", ["Please pay Ana", "And thanks"]);
  await shows(".call .badge", ["Rejected"]);
  await playground.getByRole("link", { name: "Open the trace" }).first().click();
  await sees(/Rejected pay\s*by the studio/);
  assert.deepEqual(shop.bodies(), []);
});

test("a turn that streams outlasts a reload", async (t) => {
  let sayRest;
  const rest = new Promise((resolve) => (sayRest = resolve));
  const model = await openModel(t, async (_, { say, end }) => {
    say("First half, ");
    say(await rest);
    end();
  });
  const { page, send, shows, sees } = await start(t, model);
  const sent = postsTo(page, /chat$/);
  await send("Tell me");
  await sees("First half");
  await page.reload();
  await shows(".said", ["First half,"]);
  await send("Faster");
  await sees("so this message was not sent; wait for it");
  sayRest("second half.");
  await shows(".said", ["First half, second half."]);
  await shows(".asked", ["Tell me"]);
  assert.equal(sent.length, 1);
});

for (const isEdited of [false, true]) {
  test(isEdited ? "after an edit, Continue asks again, and shows the payment that was made" : "Continue shows one answer and one payment, and asks nothing again", async (t) => {
    let isBroken = true;
    const model = await openModel(t, ({ role }, { say, call, end }) => {
      say(role === "user" ? "One moment." : "I have ");
      if (role === "user") return call("pay", { amount: 5 });
      if (isBroken) return end("content_filter");
      say("paid.");
      end();
    });
    const { project, page, playground, send, shows, button, sees, shop } = await start(t, model);
    await send("Pay Ana");
    await button("Approve").click();
    await shows("footer .badge", ["Failed"]);
    // On a slow connection the page hears of the pause well before it hears of the answer.
    await page.route("**/events", (route) => sleep(200).then(() => route.continue()));
    await page.reload();
    await shows("footer .badge", ["Failed"]);
    isBroken = false;
    if (isEdited) {
      project.write("agents/clerk.yaml", project.read("agents/clerk.yaml").replace("brief", "kind"));
      await sees("Be kind.");
    }
    const resumed = postsTo(page, /resume$/);
    await button("Continue").dblclick();
    if (isEdited) {
      await sees("An earlier attempt at this step has made approved calls already");
      await playground.getByText("The calls approved so far").click();
      await sees('"amount": 5', playground.getByRole("figure", { name: "pay, as approved" }));
      await button("Reject").click();
    }
    await shows("footer .badge", ["Completed"]);
    await shows(".said", ["One moment.", ...(isEdited ? ["One moment."] : []), "I have paid."]);
    await shows(".call summary", isEdited ? ['pay{"amount":5}Earlier attempt', 'pay{"amount":5}Rejected'] : ['pay{"amount":5}']);
    assert.equal(project.tenon("replay", project.tenon("runs", "list")[0].run_id).difference, null);
    assert.equal(await playground.locator(".pause").count(), 0);
    assert.deepEqual([shop.bodies(), resumed.length], [['{"amount":5}'], isEdited ? 2 : 1]);
  });
}

test("a model's program is shown with its calls in the playground, on its card and in its trace", async (t) => {
  const code = "await Promise.allSettled([5, 7].map((amount) => tools.pay({ amount })));\\nreturn new File(['5'], 'paid.csv');";
  const settings = replies(`when = { message = "pay" }\ntool_calls = [{ name = "run_code", arguments = { code = "${code}" } }]`, 'when = { after_tool = "run_code" }\ntext = "Settled."');
  const { page, playground, send, shows, visit, button, sees, shop } = await start(t, settings, "code_mode: true\n");
  const showsProgram = async (within) => {
    await sees(/allSettled[^]*\nreturn new File/, within.getByRole("figure", { name: "Code" }));
    await eventually(async () => assert.equal(await within.getByRole("group", { name: "The program's calls" }).locator(".call").count(), 2));
  };
  await send("Please pay both");
  await button("Approve").waitFor();
  await visit("inbox");
  await page.getByText("The program that makes these calls").click();
  await showsProgram(page.getByRole("article"));
  await page.getByRole("checkbox").last().uncheck();
  await button("Approve the ticked").click();
  await sees("1 of the 2 calls may run");

  await visit("agents/clerk");
  for (const isReopened of [false, true]) {
    await shows(".said", ["Settled."]);
    await button("Preview paid.csv").waitFor();
    await playground.locator("summary", { hasText: "Program" }).click();
    await showsProgram(playground);
    await shows(".call .call summary", ['pay{"amount":5}', 'pay{"amount":7}Rejected']);
    if (!isReopened) await page.reload();
  }
  await playground.getByRole("link", { name: "Open the trace" }).click();
  await sees("Approved pay, Rejected pay");
  await page.getByRole("treeitem", { name: "tool run_code" }).click();
  await showsProgram(page.getByRole("complementary", { name: "Panel" }));
  assert.deepEqual(shop.bodies(), ['{"amount":5}']);
});

test("an answer is Markdown that loads nothing and links only outwards", async (t) => {
  const markdown = [
    "# Orders &copy;\n\n**Late** and `A1`\n\n| Id | Days |\n|:--|--:|\n| A1 | 12 |\n\n- [x] refund\n- [ ] call\n\n```js\nlet a = 1;\n```",
    "![chart](https://example.com/a.png?secret=1) [docs](https://example.com/docs) [run](javascript:alert(1)) [inbox](#/inbox) [api](/api/runs) [page](data:text/html,x) [case]( JaVaScRiPt:x) <vbscript:x> [near](//example.com)",
    '<img src="https://example.com/b.png"> <b id="planted">bold</b>',
  ].join("\n\n");
  const { page, playground, send, shows, sees } = await start(t, SCRIPTED);
  const table = `${"|a".repeat(300)}\n${"|-".repeat(300)}\n${"a\n".repeat(300)}`;
  const tooMuch = ["-\t".repeat(9000) + "deep", ">".repeat(1999) + "deep", "*".repeat(9999) + "a" + "*".repeat(9999), table];
  for (const [index, text] of tooMuch.entries()) {
    await send(text);
    await shows("footer .badge", Array(index + 1).fill("Completed"));
    assert.equal((await playground.locator(".said").last().textContent()).trim(), text.trim());
  }
  assert.equal(await playground.locator("table, li, blockquote, .said strong").count(), 0);
  await send(markdown);
  const said = playground.locator(".said").last();
  await said.getByRole("cell", { name: "12" }).waitFor();
  await shows(".markdown :is(h3, strong, pre)", ["Orders ©", "Late", "let a = 1;\n"]);
  await sees('<b id="planted">bold</b>', said);
  const links = await said.locator("a").evaluateAll((all) => all.map(({ text, href, rel }) => [text, href, rel]));
  assert.deepEqual(links, [
    ["[Image: chart]", "https://example.com/a.png?secret=1", "noopener noreferrer"],
    ["docs", "https://example.com/docs", "noopener noreferrer"],
  ]);
  assert.equal(await page.locator("#planted, img").count(), 0);
});
