//! [`Project`], a folder of definitions with its store, and everything that the library does with one.
//!
//! `project` has the facade. Most other modules implement one of the groups in `project/groups.rs`.

pub mod authoring;
mod backend;
mod batch;
mod bundles;
mod capacity;
mod chat_records;
mod connections;
mod definitions;
mod details;
mod events;
mod grants;
mod guests;
mod import;
#[allow(missing_docs)]
pub mod internals;
mod isolated;
mod journals;
mod knowledge;
mod leftovers;
mod live_check;
mod modules;
mod named_bundles;
mod overview;
mod plugins;
mod profiles;
mod project;
mod question_id;
mod quotas;
mod registry;
mod replay;
mod resume;
mod retention;
pub mod scaffold;
mod search;
mod start;
mod store;
mod submissions;
mod summary_cache;
mod tenant_data;
mod threads;
mod tokens;
mod triggers;
mod upgrade;
mod uploads;
mod variables;

pub use self::batch::Record;
pub use self::bundles::{Exported, is_bundle};
pub use self::definitions::{DefinitionSummary, Edit, LocatedProblem, Text};
pub use self::details::{DetailedRun, RunDetails};
pub use self::events::{NewEvent, Sent};
pub use self::guests::{Called, Listing, Tool};
pub use self::leftovers::Leftovers;
pub use self::live_check::LiveCheck;
pub use self::overview::{Unreadable, UsageReport, Used, Waiting};
pub use self::plugins::{
    AddOptions, Consent, InstalledPlugin, Need, PluginReport, Proposal, Published, SigningKey, publish_plugin,
};
pub use self::profiles::ProjectDir;
pub use self::project::{
    Capacity, Connections, Definitions, Events, Grants, Guests, Journals, Knowledge, Project, Registry,
    Replays, StoreAdmin, Submissions, Threads, Triggers, Uploads, Variables,
};
pub use self::project::{Quotas, TenantData};
pub use self::quotas::QuotaUse;
pub use self::registry::{PluginStatus, Registered, Services};
pub use self::replay::Replayed;
pub use self::resume::Resume;
pub use self::search::RunQuery;
pub use self::start::{Input, Workflow};
pub use self::submissions::Submission;
pub use self::tenant_data::{Erased, TenantExport};
pub use self::tokens::{Scope, Token, TokenDigest, Tokens};
pub use self::triggers::TriggerSummary;
pub use self::upgrade::{Left, Upgrade, UpgradeReport};

/// Writes an export or a build, whole or not at all, so that what is using the old file comes to no harm.
pub use tenon_package::replace as write_file;
