use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{
    Error, Handle, Pending, Result, Value, bail, context, ensure, files, fs, host, http, json, kv, log, node,
    state, tool,
};

tenon_sdk::plugin! {
    name: "conformance",
    tools: [echo, fail, count, guarded, about, post, gather, remember, consult, reverse],
    nodes: [copy, gate, spread],
    needs: json!({"model": true, "tools": ["double"]}),
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    value: Value,
    #[serde(default = "three")]
    times: i64,
}

fn three() -> i64 {
    3
}

/// Returns its input.
#[tool(idempotent)]
fn echo(Echo { value, times }: Echo) -> Result<Value> {
    Ok(json!({ "value": value, "times": times }))
}

#[derive(Deserialize, JsonSchema)]
struct Fail {
    how: String,
}

/// Fails.
#[tool]
fn fail(Fail { how }: Fail) -> Result<()> {
    match how.as_str() {
        "input" => Err(Error::invalid_input("not that one").into()),
        "error" => bail!("it broke"),
        _ => panic!("it crashed"),
    }
}

/// Counts the calls of this instance.
#[tool]
fn count() -> Result<u32> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    Ok(CALLS.fetch_add(1, Ordering::Relaxed) + 1)
}

/// Waits for approval.
#[tool(require_approval)]
fn guarded() -> Result<&'static str> {
    Ok("approved")
}

/// Logs, sleeps, and says where it is.
#[tool]
fn about() -> Result<Value> {
    log::warn("careful");
    let now = || context::now().duration_since(UNIX_EPOCH).map(|time| time.as_millis() as u64);
    let (before, info) = (now()?, context::info()?);
    tenon_sdk::sleep(Duration::from_millis(20));
    let random = u64::from_le_bytes(context::random());
    Ok(
        json!({ "run_id": info.run_id, "key": info.idempotency_key, "before": before, "after": now()?, "random": random }),
    )
}

#[derive(Deserialize, JsonSchema)]
struct Post {
    url: String,
    body: String,
}

/// Sends a request.
#[tool]
fn post(Post { url, body }: Post) -> Result<Value> {
    let response = http::post(url).header("x-question", "why").body(body).send()?;
    Ok(json!({ "status": response.status, "answer": response.header("x-answer"), "body": response.text() }))
}

#[derive(Deserialize, JsonSchema)]
struct Gather {
    urls: Vec<String>,
}

/// Overlaps requests, and gives each body or the kind of its error.
#[tool]
fn gather(Gather { urls }: Gather) -> Result<Vec<String>> {
    let started: Vec<_> = urls.iter().map(|url| http::get(url).start()).collect();
    let responses = started.into_iter().map(|pending| pending.wait());
    Ok(responses.map(|got| got.map_or_else(|error| error.kind().into(), |got| got.text())).collect())
}

/// Uses each key-value operation.
#[tool]
fn remember() -> Result<Value> {
    let visits = kv::get("visits")?.unwrap_or(0) + 1;
    kv::set("visits", &visits)?;
    let swaps = [
        kv::swap("a/1", None, Some("x"))?,
        kv::swap("a/1", Some("y"), Some("z"))?,
        kv::swap("a/2", None, Some("y"))?,
    ];
    let keys = kv::keys("a/", None)?;
    kv::delete("a/1")?;
    kv::swap("a/2", Some("y"), None)?;
    Ok(json!({ "visits": visits, "swaps": swaps, "keys": keys, "left": kv::keys("", None)? }))
}

/// Asks a tool, a model and a person, and signs.
#[tool]
fn consult() -> Result<(Value, Value, String, String)> {
    let doubled = host::tool("double", &json!({ "n": 21 }))?;
    let (reply, answer) = (host::model(&json!({ "prompt": "ping" }))?, host::ask("Go on?")?);
    let signature = host::sign("key", b"\0\xff")?.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok((doubled, reply, answer, signature))
}

#[derive(Deserialize, JsonSchema)]
struct Reverse {
    file: files::Entry,
}

/// Reverses a file, by way of a folder.
#[tool]
fn reverse(Reverse { file }: Reverse) -> Result<files::Entry> {
    let mut content = files::read(&file)?;
    content.reverse();
    fs::write("out/kept", content)?;
    Ok(files::store(&format!("reversed-{}", file.name), "", &fs::read("out/kept")?)?)
}

#[derive(Deserialize, JsonSchema)]
struct Copying {
    source: String,
    output_key: String,
}

#[derive(Handle)]
enum Copied {
    Found,
    Missing,
}

/// Copies state.
#[node(label = "Copy state", icon = "copy", category = "data", toolable, tool_exposure = json!({"slug": "copy_state"}))]
fn copy(Copying { source, output_key }: Copying) -> Result<Copied> {
    let value: Option<Value> = state::get(&source)?;
    state::set(&output_key, &value)?;
    ensure!(value != Some("poison".into()), "it broke");
    Ok(if value.is_some() { Copied::Found } else { Copied::Missing })
}

/// Waits for approval.
#[node(require_approval)]
fn gate() -> Result<()> {
    Ok(())
}

#[derive(Handle)]
enum Spread {
    #[allow(dead_code, reason = "the node never leaves by the handle of its branch")]
    Item,
    Default,
}

/// Lists the results of two branches as they end.
#[node]
fn spread() -> Result<Spread> {
    let start = |n: u8| host::start_branch::<Value>("item", &json!({ "n": n }));
    let mut both = vec![start(1)?, start(2)?];
    let winner = Pending::first(&both).expect("there are two");
    state::set("out", &[both.remove(winner).wait()?, both.remove(0).wait()?])?;
    Ok(Spread::Default)
}
