//! Says in sentences what the new settings allow.

use serde_json::Value;

use crate::flows::{Flow, new_flows};
use crate::redact::without_secrets;
use crate::tables::{ChangedTable, at, changed_tables, items, main_text};

/// The lists of a grant, and what an item of each lets a guest do.
const GRANT_LISTS: [(&str, &str); 6] = [
    ("http", "send"),
    ("tools", "call the tool"),
    ("dirs", "read all in the project's folder"),
    ("sign", "sign any data with the key of the connection"),
    ("state.read", "read the state at"),
    ("state.write", "write the state at"),
];

pub fn describe(before: &Value, after: &Value) -> Vec<String> {
    let tables = changed_tables(before, after);
    let flows = new_flows(before, after).into_iter().map(|Flow { secret, address, holder }| {
        let caution = if is_unencrypted(&address) { ", with no encryption" } else { "" };
        format!("For {holder}, Tenon sends {secret} to `{address}`{caution}.")
    });
    tables.iter().flat_map(of_table).chain(flows).collect()
}

fn of_table(table: &ChangedTable) -> Vec<String> {
    let (name, keys) = (table.name.unwrap_or_default(), table.keys());
    let new = |key: &str| table.after[key].as_str().filter(|_| keys.contains(&key)).map(without_secrets);
    let sentence = match table.section {
        "grants" => return of_grant(name, table),
        "signers" => {
            let trust = |signer: &&str| match table.after.get(signer) {
                Some(_) => format!("Signatures by this key count as those of `{signer}`."),
                None => format!("Plugins that `{signer}` must have signed no longer load."),
            };
            return keys.iter().map(trust).collect();
        }
        _ if table.after.is_null() => Some(format!("Removes `{}`.", table.header())),
        "model" => Some("This is the model of every agent and node that names none.".to_owned()),
        "providers" => new("base_url").map(|url| {
            format!("Prompts for `{name}` go to `{url}`, as does any `api_key` of an agent that uses it.")
        }),
        "mcp" => new("url").map(|url| format!("Agents and workflows may call the tools at `{url}`.")),
        "apis" => {
            new("base_url").map(|url| format!("Agents and workflows may call `api:{name}` at `{url}`."))
        }
        "knowledge" => new("embeddings_provider").map(|provider| {
            format!(
                "The documents of `{name}` and its queries go to `{provider}`, which may charge for them."
            )
        }),
        "connections" => new("authorization_url").map(|url| format!("You sign in at `{url}`.")),
        "triggers" if table.after["verify"]["scheme"] == "none" => {
            Some(format!("Anyone who can reach `tenon serve` can fire `{name}`, with no secret."))
        }
        "triggers" => Some(format!("`tenon serve` fires `{name}`, and the studio does not.")),
        _ => None,
    };
    Vec::from_iter(sentence)
}

fn of_grant(name: &str, table: &ChangedTable) -> Vec<String> {
    let mut sentences = Vec::new();
    for (key, verb) in GRANT_LISTS {
        let gained: Vec<_> = table.added(key).map(|item| ability(key, verb, item)).collect();
        let lost = table.removed(key).map(|item| ability(key, verb, item)).filter(|it| !gained.contains(it));
        sentences.extend(lost.map(|ability| format!("`{name}` loses its grant to {ability}.")));
        sentences.extend(gained.iter().map(|ability| format!("`{name}` may {ability}.")));
    }
    match (table.before["model"] == true, table.after["model"] == true) {
        (false, true) => sentences.push(format!("`{name}` may call your models.")),
        (true, false) => sentences.push(format!("`{name}` loses its grant to call your models.")),
        _ => {}
    }
    if table.before.get("state").is_none() && !at(table.after, "state").is_null() {
        sentences.push(format!("`{name}` reaches no other part of the state."));
    }
    sentences
}

fn ability(key: &str, verb: &str, item: &Value) -> String {
    match key {
        "http" => {
            let methods: Vec<_> = items(&item["methods"]).iter().filter_map(Value::as_str).collect();
            let methods = if methods.is_empty() { "any".to_owned() } else { methods.join(" and ") };
            format!("{verb} {methods} requests to `{}`", without_secrets(main_text(item, "url")))
        }
        "dirs" if item["write"] == true => {
            format!("read, change and delete all in the project's folder `{}`", main_text(item, "path"))
        }
        _ => format!("{verb} `{}`", main_text(item, "path")),
    }
}

fn is_unencrypted(address: &str) -> bool {
    let address = address.to_ascii_lowercase();
    let host = address.strip_prefix("http://").and_then(|rest| rest.split([':', '/']).next());
    host.is_some_and(|host| !matches!(host, "localhost" | "127.0.0.1"))
}
