//! What a change may do. The rules compare the two versions of the settings, and so hold whatever made the change.
//!
//! A change sets only listed keys, so a new setting cannot be reached until it is listed here. It never makes the
//! host run a program, and the only secrets that it can send somewhere new are stored keys and connections.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tenon_base::{Error, Result, refused};
use tenon_graph::is_control_or_bidi;
use tenon_link::config::{profile_file, profiles_in};
use tenon_package::SettingsEditor;

use crate::flows::{Flow, Secret, is_cloud_identity, new_flows, references};
use crate::folders;
use crate::redact::{HIDDEN, is_literal_secret, without_secrets};
use crate::tables::{ChangedTable, changed_tables, items, members, strings};

const BY_HAND: &str = "edit tenon.toml itself";

/// The keys that a change may set, by section. `*` stands for any name.
const ALLOWED_KEYS: &[(&str, &str)] = &[
    ("grants", "http tools dirs state model sign"),
    ("model", "provider name model"),
    (
        "providers",
        "api base_url region api_key auth headers timeout_ms idle_timeout_ms max_retries models default_model \
         prices context_windows prompt_caching",
    ),
    ("mcp", "url headers auth timeout_ms enabled only_tools exclude_tools idempotent"),
    ("apis", "spec base_url auth headers query rate only exclude paged"),
    (
        "connections",
        "type grant token_url discover issuer client_id client_metadata_url client_secret client_auth scopes params \
         authorization_url redirect_url device_url refresh_token key algorithm key_id claims lifetime_seconds \
         username password secret secret_encoding encoding header prefix message timestamp_header access_key_id \
         secret_access_key session_token region service",
    ),
    (
        "triggers",
        "workflow event key state timezone cron every missed overlap verify respond wait_ms on watch",
    ),
    ("knowledge", "embeddings_provider embeddings_model top_k threshold chunk_words chunk_overlap"),
    ("plugins", "source path id signer"),
    ("signers", "*"),
];

pub fn shown_sections() -> impl Iterator<Item = &'static str> {
    ALLOWED_KEYS.iter().map(|(section, _)| *section)
}

/// Refuses what a change may not do, and returns remarks on what it may.
pub fn check(root: &Path, before: &Value, after: &Value) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for table in changed_tables(before, after) {
        remarks.extend(check_profiles(root, &table)?);
        if table.after.is_null() {
            continue;
        }
        check_keys(&table)?;
        check_kind(&table)?;
        check_texts(&table)?;
        table.added("dirs").try_for_each(|entry| folders::check_granted(root, entry, after))?;
        if table.section == "apis" && table.keys().contains(&"spec") {
            folders::inside(root, table.after["spec"].as_str().unwrap_or_default())?;
        }
    }
    new_flows(before, after).iter().try_for_each(check_flow)?;
    Ok(remarks)
}

fn check_keys(table: &ChangedTable) -> Result<()> {
    let allowed =
        ALLOWED_KEYS.iter().find(|(section, _)| *section == table.section).map_or("", |(_, keys)| *keys);
    let is_allowed = |key: &&str| allowed == "*" || allowed.split(' ').any(|own| own == *key);
    // Dropping the name of an environment variable is how a stored key takes its place.
    let is_dropped = |key: &&str| *key == "token_env" && table.after.get(key).is_none();
    match table.keys().into_iter().find(|key| !is_allowed(key) && !is_dropped(key)) {
        None if !allowed.is_empty() => Ok(()),
        key => Err(refused!(Denied,
            "the studio cannot set `{:.80}` under {}", key.unwrap_or("anything"), table.header(); "{BY_HAND}"
        )),
    }
}

/// Some tables are closed as a whole.
fn check_kind(table: &ChangedTable) -> Result<()> {
    let only_disables = || table.keys() == ["enabled"] && table.after["enabled"] == false;
    let cause = match table.section {
        "mcp" if table.after.get("command").is_some() && !only_disables() => {
            "runs a program, so the studio can only turn it off or remove it"
        }
        "connections" if is_cloud_identity(table.before) || is_cloud_identity(table.after) => {
            "is this machine's cloud identity, which the studio cannot set"
        }
        _ => return Ok(()),
    };
    Err(refused!(Denied, "{} {cause}", table.header(); "{BY_HAND}"))
}

fn check_texts(table: &ChangedTable) -> Result<()> {
    let start: Vec<_> = [table.section].into_iter().chain(table.name).collect();
    let old = strings(table.before, &start);
    for (path, text) in strings(table.after, &start).into_iter().filter(|new| !old.contains(new)) {
        // The text is never quoted, since it may be a secret.
        let refusal = |cause: &str, remedy: &str| -> Error {
            let key = path[start.len()..].join(".").escape_debug().to_string();
            refused!(Denied, "`{key:.80}` under {} {cause}", table.header().escape_debug(); "{remedy}")
        };
        let is_address = matches!(path[..], ["grants", _, "http"])
            || matches!(path[..], [_, _, key] | ["grants", _, "http", key]
                if key.ends_with("url") || matches!(key, "discover" | "issuer"));
        let is_misleading = |c: char| is_control_or_bidi(c) && !matches!(c, '\n' | '\t');
        if text.contains(is_misleading) || path.iter().any(|key| key.contains(is_control_or_bidi)) {
            return Err(refusal("has a character that cannot be seen", "remove it"));
        } else if text.contains(HIDDEN) {
            return Err(refusal("stands for a hidden value", "give the whole value, or leave it as it is"));
        } else if references(text).iter().any(|secret| matches!(secret, Secret::Environment(_))) {
            return Err(refusal(
                "names an environment variable, which the studio cannot send",
                "use a stored key",
            ));
        } else if is_address && !is_plain_address(text) {
            return Err(refusal(
                "does not plainly name its host",
                "begin with https:// and the host in ASCII, with no login or variable",
            ));
        } else if is_literal_secret(&path, text) || (is_address && without_secrets(text) != text) {
            return Err(refusal("looks like a key, which does not belong in the file", "use a stored key"));
        } else if matches!(path[..], [_, _, "region"])
            && !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        {
            // A provider's address is made from its region.
            return Err(refusal("is not a region", "write one such as us-east-1"));
        }
    }
    Ok(())
}

/// A variable in the host could be changed later, with no preview.
fn is_plain_address(text: &str) -> bool {
    let host = text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split('/').next()?)));
    text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
        && host.is_some_and(|(scheme, host)| {
            matches!(scheme, "http" | "https") && !host.is_empty() && !host.contains(['{', '@', '#', '?'])
        })
}

fn check_flow(Flow { secret, address, .. }: &Flow) -> Result<()> {
    match secret {
        Secret::Stored(_) | Secret::Connection(..) => Ok(()),
        _ => Err(refused!(Denied,
            "that would send {secret} to {address}, which the studio cannot do";
            "choose a stored key or none in its place, or {BY_HAND}"
        )),
    }
}

/// A profile's table is merged with this one, so it could add a key or a command that the preview does not show.
fn check_profiles(root: &Path, table: &ChangedTable) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for file in profiles_in(root).iter().map(|profile| profile_file(profile)) {
        let text =
            fs::read_to_string(root.join(&file)).map_err(|cause| Error::file(&root.join(&file), cause))?;
        let not_toml = |_| refused!(Invalid, "{file} is not TOML"; "correct it first");
        let profile = SettingsEditor::parse(&text).map_err(not_toml)?.value();
        let own = table.name.map_or(&profile[table.section], |name| &profile[table.section][name]);
        let header = table.header();
        if own.is_object() && matches!(table.section, "providers" | "mcp" | "apis" | "connections") {
            return Err(refused!(Denied,
                "{file} also sets {header}, so a preview cannot show the whole result"; "edit those files themselves"
            ));
        }
        if own.is_boolean() || members(own).any(|(key, _)| table.keys().contains(&key)) {
            remarks.push(format!("Under its profile, `{file}` overrides this part of `{header}`."));
        }
        let uses = |entry: &Value| table.section == "connections" && entry["auth"].as_str() == table.name;
        let tables = members(&profile).flat_map(|(_, section)| members(section)).map(|(_, user)| user);
        if tables.flat_map(|user| items(&user["http"]).iter().chain([user])).any(uses) {
            return Err(refused!(Denied,
                "{file} uses {header}, so a preview cannot show where its keys go"; "{BY_HAND}"
            ));
        }
    }
    Ok(remarks)
}
