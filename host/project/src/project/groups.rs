//! The groups of methods that a [`Project`] hands out. Each group is implemented in its own module.

use tenon_link::Workspace;

use crate::internals::Internals;
use crate::{Project, Tokens};

/// Declares each group's type, and the method of `Project` that returns it.
macro_rules! groups {
    ($($(#[$doc:meta])* $visibility:vis $method:ident() -> $group:ident;)*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy)]
            $visibility struct $group<'a> {
                pub(crate) project: &'a Project,
                pub(crate) workspace: &'a Workspace,
            }
        )*

        impl Project {
            $(
                $(#[$doc])*
                $visibility fn $method(&self) -> $group<'_> {
                    $group { project: self, workspace: self.workspace() }
                }
            )*
        }
    };
}

groups! {
    /// The definitions as an editor sees them: texts with versions, to check and save.
    pub definitions() -> Definitions;
    /// The tools, node types, plugins and models that definitions can refer to.
    pub registry() -> Registry;
    /// Tools and node types on their own, to list, call and export.
    pub guests() -> Guests;
    /// The definitions and components that untrusted authors have submitted.
    pub submissions() -> Submissions;
    /// The grants that a tenant sets for its own code.
    pub grants() -> Grants;
    /// What the journals of stored runs say, such as open questions and usage.
    pub journals() -> Journals;
    /// Journals as files, which replay without a store.
    pub replays() -> Replays;
    /// The stored conversations.
    pub threads() -> Threads;
    /// The schedules, webhooks and other triggers, to list and try.
    pub triggers() -> Triggers;
    /// Sends events to the runs that wait for them.
    pub events() -> Events;
    /// The files that callers send ahead of a run.
    pub uploads() -> Uploads;
    /// The stored variables and credentials.
    pub variables() -> Variables;
    /// The connections, which authenticate requests.
    pub connections() -> Connections;
    /// The knowledge bases.
    pub knowledge() -> Knowledge;
    /// The store as a whole, to check, back up, restore and move.
    pub store() -> StoreAdmin;
    /// The limits of `[capacity]`, and the present load.
    pub capacity() -> Capacity;
    /// A tenant's quotas of requests, disk and spending.
    pub quotas() -> Quotas;
    /// All that is stored for a tenant, for the operator to export and erase.
    pub tenant_data() -> TenantData;
    /// Resumes and cancels runs.
    pub(crate) resumer() -> Resumer;
    /// Exports and opens bundles.
    pub(crate) bundles() -> Bundles;
    /// Adds, updates and removes plugins.
    pub(crate) installer() -> Installer;
}

impl Project {
    /// The bearer tokens that the project's server accepts, beside the operator's.
    pub fn tokens(&self) -> Tokens {
        Tokens::of(self)
    }

    /// The entry point for `tenon-service`. It is not part of the library's interface.
    #[doc(hidden)]
    pub fn internals(&self) -> Internals<'_> {
        Internals::of(self)
    }
}
