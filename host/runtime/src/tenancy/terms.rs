//! The `[submissions]`, `[tenants.NAME]` and `[capacity]` tables of `tenon.toml`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;
use tenon_access::Ceiling;
use tenon_graph::{Fault, FaultKind};
use tenon_sandbox::{Capacity, Share};
use toml::Spanned;

use crate::config::LimitTable;
use crate::link::Owner;

const MAX_NAME_BYTES: usize = 64;
const EVERYTHING: &str = "*";
/// By default a tenant may have one part in so many of each capacity.
const PARTS: usize = 4;

/// What the operator allows strangers. The default shares nothing.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terms {
    /// Refs of what the project has.
    pub shared: Vec<Spanned<String>>,
    /// `PROVIDER/MODEL`, `PROVIDER/*` or `*`.
    pub models: Vec<String>,
    /// For a tenant, this takes the place of `expose` under `[mcp_server]`.
    pub expose: Vec<Spanned<String>>,
    pub http: Option<Ceiling>,
    pub limits: LimitTable,
    pub capacity: Option<CapacityTable>,
    pub max_definitions: usize,
    pub definitions_mb: u32,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            shared: Vec::new(),
            models: Vec::new(),
            expose: Vec::new(),
            http: None,
            limits: LimitTable::default(),
            capacity: None,
            max_definitions: 200,
            definitions_mb: 64,
        }
    }
}

impl Terms {
    /// Whether `owner` may use the project's `SORT:NAME`. A tool's sort may be left out of the list.
    pub fn lets_use(&self, owner: Owner, sort: &str, name: &str) -> bool {
        let lists = |entry: &str| {
            entry == EVERYTHING || entry.split_once(':').unwrap_or(("tool", entry)) == (sort, name)
        };
        !owner.is_stranger() || self.shared.iter().any(|entry| lists(entry.get_ref()))
    }

    pub fn lists_model(&self, provider: &str, model: &str) -> bool {
        self.models.iter().any(|entry| match entry.split_once('/') {
            Some((listed, name)) => listed == provider && (name == EVERYTHING || name == model),
            None => entry == EVERYTHING,
        })
    }

    pub fn lists_provider(&self, provider: &str) -> bool {
        self.models.iter().any(|entry| entry == EVERYTHING || entry.split('/').next() == Some(provider))
    }

    /// The same whether or not the project has such a model.
    pub fn model_denial(&self, owner: Owner, provider: Option<&str>, model: Option<&str>) -> Fault {
        let named: Vec<_> = [provider, model].into_iter().flatten().filter(|name| !name.is_empty()).collect();
        let what = match named[..] {
            [] => "the default model".to_owned(),
            _ => format!("the model `{}`", named.join("/")),
        };
        let choice = match self.models[..] {
            [] => String::new(),
            _ => format!("choose from {}, or ", self.models.join(", ")),
        };
        let message =
            format!("{what} is not open to submitted definitions; {choice}{}", listing(owner, "models"));
        Fault::new(FaultKind::Denied, message)
    }

    /// Help for a stranger whose ref leads nowhere. It does not say whether the project has such a thing.
    pub fn sharing_help(owner: Owner) -> String {
        format!("to use what the project has, {}", listing(owner, "shared"))
    }
}

fn listing(owner: Owner, key: &str) -> String {
    match owner {
        Owner::Tenant => format!("ask the operator to list it in your `{key}`"),
        _ => format!("list it in `{key}` under [submissions] in tenon.toml"),
    }
}

/// How much may go on at one time.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CapacityTable {
    max_runs: Option<NonZeroUsize>,
    max_queue: Option<usize>,
    queue_ms: Option<u32>,
    max_instances: Option<NonZeroUsize>,
    guest_memory_mb: Option<NonZeroU32>,
    host_memory_mb: Option<NonZeroU32>,
}

/// A [`CapacityTable`] with nothing left out.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub runs: usize,
    pub queue: usize,
    pub patience: Duration,
    pub guests: Capacity,
    pub host_bytes: usize,
}

/// That of one party, and that of the process.
#[derive(Clone, Copy)]
pub(crate) struct Rooms {
    pub party: u64,
    pub own: Room,
    pub all: Room,
}

impl CapacityTable {
    /// `tenant` is a party and its table. Unless the operator has bounded them, the totals leave
    /// room for one call of `call_bytes`.
    pub fn rooms(&self, tenant: Option<(u64, Self)>, call_bytes: usize) -> Rooms {
        let (usual, least) = (Capacity::default(), call_bytes.saturating_mul(2));
        let guests = Capacity { memory_bytes: usual.memory_bytes.max(least), ..usual };
        let all = self.over(Room {
            runs: 2048,
            queue: 256,
            patience: Duration::from_secs(1),
            guests,
            host_bytes: 2048 << 20,
        });
        let Some((party, table)) = tenant else { return Rooms { party: 0, own: all, all } };
        let part = |whole: usize| whole.div_ceil(PARTS);
        let memory_bytes = part(all.guests.memory_bytes).max(least);
        let guests = Capacity { instances: part(all.guests.instances), memory_bytes };
        let own = table.over(Room {
            runs: part(all.runs),
            queue: part(all.queue),
            guests,
            host_bytes: part(all.host_bytes),
            ..all
        });
        Rooms { party, own, all }
    }

    pub fn check(&self) -> Result<(), String> {
        let most = Capacity::MAX_INSTANCES;
        if self.max_instances.is_some_and(|instances| instances.get() > most) {
            return Err(format!("`max_instances` is more than the sandbox holds; set it to {most} or less"));
        }
        Ok(())
    }

    fn over(&self, usual: Room) -> Room {
        Room {
            runs: self.max_runs.map_or(usual.runs, usize::from),
            queue: self.max_queue.unwrap_or(usual.queue),
            patience: self.queue_ms.map_or(usual.patience, |ms| Duration::from_millis(ms.into())),
            host_bytes: self.host_memory_mb.map_or(usual.host_bytes, |mb| (mb.get() as usize) << 20),
            guests: Capacity {
                instances: self.max_instances.map_or(usual.guests.instances, usize::from),
                memory_bytes: self
                    .guest_memory_mb
                    .map_or(usual.guests.memory_bytes, |mb| (mb.get() as usize) << 20),
            },
        }
    }
}

impl Rooms {
    pub fn share(&self) -> Share {
        Share { party: self.party, own: self.own.guests, all: self.all.guests }
    }
}

/// For tenants and for what is submitted. Such a name holds no mark, path or ref.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if is_plain
        && name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    Err(format!(
        "`{name:.80}` cannot name a {what}; use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`, and begin with a letter or a digit"
    ))
}
