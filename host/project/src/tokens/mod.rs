//! The bearer tokens of a project's server. Only their digests are stored.

mod file;
mod rows;

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tenon_base::{Result, digest, refused};
use tenon_journal::{Answer, now_us};
use tenon_store::KvWrite;

use self::file::TokenFile;
use self::rows::TokenRows;
use crate::Project;

const MAX_NAME_BYTES: usize = 64;

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Start, read, continue and cancel runs, and answer their questions.
    Run,
    /// Read, check and save definitions.
    Author,
    /// Read runs, and answer any pause.
    Approve,
}

impl Scope {
    /// Every scope.
    pub const ALL: [Self; 3] = [Self::Run, Self::Author, Self::Approve];

    /// Passes if any of these is held, and otherwise gives the refusal's message.
    pub fn check(held: &BTreeSet<Self>, any_of: &[Self]) -> Result<(), String> {
        if any_of.iter().any(|scope| held.contains(scope)) {
            return Ok(());
        }
        let names: Vec<_> = any_of.iter().map(|scope| format!("`{scope}`")).collect();
        Err(format!("this needs the scope {}; ask the operator for a token that has it", names.join(" or ")))
    }

    /// The scopes, any of which may resume a run with this answer.
    pub fn for_resuming(answer: Option<&Answer>) -> &'static [Self] {
        match answer {
            None => &[Self::Run],
            Some(Answer::Text(_)) => &[Self::Run, Self::Approve],
            // To settle an unknown outcome is to send a request again, or to vouch for its result.
            Some(Answer::Decide(_) | Answer::Retry | Answer::Done(_) | Answer::Fail) => &[Self::Approve],
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A token without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// The operator's name for the token.
    pub name: String,
    /// What the token may do.
    pub scopes: BTreeSet<Scope>,
    /// The tenant that the token acts as, if not as the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The names of the events that the token may send. A name may end in `*`, which stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// When the token was created, in milliseconds since the Unix epoch.
    pub created_ms: u64,
}

impl Token {
    /// A token whose creation time is now.
    pub fn new(name: impl Into<String>, scopes: impl IntoIterator<Item = Scope>) -> Self {
        Self {
            name: name.into(),
            scopes: scopes.into_iter().collect(),
            tenant: None,
            events: Vec::new(),
            created_ms: now_us() / 1000,
        }
    }
}

/// Recognises a token's secret without holding it.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenDigest(String);

impl TokenDigest {
    /// The digest of a secret.
    pub fn of(secret: &str) -> Self {
        Self(digest(secret))
    }

    /// Compares in constant time.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredToken {
    #[serde(flatten)]
    token: Token,
    sha256: TokenDigest,
}

/// The tokens of one project. Other processes' changes show at the next call.
pub struct Tokens {
    project: Project,
    file: TokenFile,
}

impl Tokens {
    pub(crate) fn of(project: &Project) -> Self {
        Self { project: project.clone(), file: TokenFile::of(project) }
    }

    /// A secret of 256 random bits.
    pub fn new_secret() -> String {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system has randomness");
        format!("tenon_{}", hex::encode(bytes))
    }

    /// Stores a token and returns its secret, which cannot be read again later.
    pub async fn add(&self, token: Token) -> Result<String> {
        let Token { name, scopes, .. } = &token;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
            return Err(refused!(Invalid,
                "`{name}` cannot name a token"; "use up to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`"
            ));
        }
        if scopes.is_empty() {
            return Err(refused!(Invalid, "a token needs a scope"; "give run, author or approve"));
        }
        if !token.events.is_empty() && !scopes.contains(&Scope::Run) {
            return Err(
                refused!(Invalid, "a token that sends events needs the scope `run`"; "add that scope"),
            );
        }
        if let Some(tenant) = &token.tenant {
            self.project.workspace().config.current()?.check_tenant(tenant)?;
        }
        let secret = Self::new_secret();
        let new = StoredToken { token: token.clone(), sha256: TokenDigest::of(&secret) };
        let is_added = match self.rows()? {
            Some(rows) => rows.add(&new).await?,
            None => self.file.add(new)?,
        };
        is_added.then_some(secret).ok_or_else(
            || refused!(Conflict, "there is already a token `{name}`"; "remove it, or choose another name"),
        )
    }

    /// Revokes a token.
    pub async fn remove(&self, name: &str) -> Result<()> {
        let is_removed = match self.rows()? {
            Some(rows) => rows.remove(name).await?,
            None => self.file.remove(name)?,
        };
        is_removed.then_some(()).ok_or_else(
            || refused!(Missing, "there is no token `{name}`"; "`tenon token list` shows those there are"),
        )
    }

    /// The tokens, oldest first.
    pub async fn list(&self) -> Result<Vec<Token>> {
        let stored = match self.rows()? {
            Some(rows) => rows.list().await?,
            None => self.file.list()?.to_vec(),
        };
        Ok(stored.into_iter().map(|stored| stored.token).collect())
    }

    /// The token whose secret has this digest.
    pub async fn find(&self, digest: &TokenDigest) -> Result<Option<Token>> {
        let found = match self.rows()? {
            Some(rows) => rows.find(digest).await?,
            None => self.file.find(digest)?,
        };
        Ok(found.map(|stored| stored.token))
    }

    /// The file's tokens, as rows for a shared store.
    pub(crate) fn rows_of_file(&self) -> Result<Vec<KvWrite>> {
        Ok(self.file.list()?.iter().flat_map(rows::rows_of).collect())
    }

    /// The tokens' rows in a shared store, or `None` if the tokens are in the file.
    fn rows(&self) -> Result<Option<TokenRows<'_>>> {
        self.project.check_operator("manage tokens")?;
        Ok(self.project.shared.backend.secrets_store().map(TokenRows))
    }
}
