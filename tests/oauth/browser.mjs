// Stands in for a person: opens a link, follows its redirects, and submits each form with the device's code.

const [link, code] = process.argv.slice(2);
const cookies = new Map();
let [url, form] = [new URL(link), undefined];
for (let step = 0; step < 20; step++) {
  if (url.hostname !== "127.0.0.1") throw new Error(`${url} is not on loopback`);
  const headers = { cookie: [...cookies.values()].join("; ") };
  const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
  for (const [pair] of response.headers.getSetCookie().map((cookie) => cookie.split(";"))) {
    cookies.set(pair.split("=")[0], pair);
  }
  const page = await response.text();
  const next = response.headers.get("location") ?? page.match(/<form[^>]* action="([^"]+)"/)?.[1];
  if (!next) {
    console.log(response.status, page);
    break;
  }
  const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, ...pair]) => pair);
  const fields = new URLSearchParams({ user_code: code, ...Object.fromEntries(hidden) });
  form = response.headers.has("location") ? undefined : fields;
  url = new URL(next, url);
}
