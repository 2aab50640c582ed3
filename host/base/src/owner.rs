//! Whose a definition is. Grants, limits and key-value data belong to an owner and a name.
//!
//! A stranger's files and names carry their owner's mark, as in `tenant:tools/weather.yaml` and
//! `tenant:weather`. So whatever looks a grant up by name cannot find the operator's, and a pin,
//! which keeps texts by path, keeps their owners too. A bundle mixes with no other owner, so only its
//! names are marked: see `Bundled` in the linker.

/// Who wrote a definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The operator, in the project's folder.
    #[default]
    Project,
    /// Someone who submitted it to the project itself.
    Submitter,
    /// The tenant whose handle this is. No handle sees two.
    Tenant,
}

impl Owner {
    /// The owner of a file, or of the NAME of a grant.
    pub fn of(marked: &str) -> Self {
        [Self::Submitter, Self::Tenant]
            .into_iter()
            .find(|owner| marked.starts_with(owner.mark()))
            .unwrap_or_default()
    }

    /// Who wrote the grant with this NAME, and so whose names its `tools` are.
    pub fn of_grant(who: &str) -> Self {
        if Self::of(who) == Self::Tenant { Self::Tenant } else { Self::Project }
    }

    pub fn is_untrusted(self) -> bool {
        self != Self::Project
    }

    /// A path or a name as this owner's.
    pub fn marked(self, plain: &str) -> String {
        [self.mark(), plain].concat()
    }

    pub fn unmarked(marked: &str) -> &str {
        &marked[Self::of(marked).mark().len()..]
    }

    fn mark(self) -> &'static str {
        match self {
            Self::Project => "",
            Self::Submitter => "submitted:",
            Self::Tenant => TENANT_PREFIX,
        }
    }
}

/// The prefix of a tenant's files and grant names.
pub const TENANT_PREFIX: &str = "tenant:";
