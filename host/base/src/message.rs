//! What an error says: its cause, and a remedy that each interface can word for its own users.

use std::fmt::{self, Display};
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// The cause of an error and its remedy, shown as "cause; remedy". A message is stored as that
/// text, so a message read from a journal has its whole text as its cause, unless it is a denial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ErrorMessage {
    // Both fields are boxed to keep `Result<_, Fault>` small, since every guest call returns one.
    text: Box<str>,
    /// The length of the cause in `text`, and the remedy.
    remedy: Option<Box<(usize, Remedy)>>,
}

/// What the user can do about an error. `Display` words it for the command line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Remedy {
    /// Advice that reads the same in every interface.
    #[error("{0}")]
    Advice(String),
    /// Resume the run with this id.
    #[error("go on with `tenon resume {0}`")]
    Resume(String),
    /// List the runs, to find the right id.
    #[error("`tenon runs list` shows those there are")]
    ListRuns,
    /// Name one of these pauses.
    #[error("choose one of {0} with --pause")]
    ChoosePause(String),
    /// Approve or reject the calls that wait.
    #[error("--approve or --reject")]
    Decide,
    /// Say what became of a request whose outcome is unknown.
    #[error("--retry, --done RESULT or --fail")]
    Settle,
    /// Give all the arguments of a call in place of an edit.
    #[error("to add an argument or leave one out, give the whole call with --arguments")]
    GiveWholeCall,
    /// Resume with the definitions that the run began with.
    #[error("leave --latest out")]
    OmitLatest,
    /// Grant what was denied.
    #[error("{}", .0.advice)]
    Grant(MissingGrant),
}

/// The grant that would lift a denial. Only the host makes one: a guest's error is text, whatever it says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingGrant {
    /// The NAME of `[grants.NAME]`, which is the guest that was denied.
    pub name: String,
    /// The TOML to add there.
    pub line: String,
    /// Both of those as a sentence.
    pub advice: String,
}

impl ErrorMessage {
    /// A cause with its remedy.
    pub fn new(cause: impl Display, remedy: impl Into<Remedy>) -> Self {
        let (cause, remedy) = (cause.to_string(), remedy.into());
        // These two remedies list answers, and so complete the cause's sentence.
        let separator = if matches!(remedy, Remedy::Decide | Remedy::Settle) { ':' } else { ';' };
        Self {
            text: format!("{cause}{separator} {remedy}").into(),
            remedy: Some(Box::new((cause.len(), remedy))),
        }
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        self.remedy.as_ref().map_or(&self.text, |remedy| &self.text[..remedy.0])
    }

    /// What the user can do, if that is known.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.remedy.as_ref().map(|remedy| &remedy.1)
    }

    /// The remedy as text, or `fallback` if the message has none.
    pub fn remedy_or(&self, fallback: &str) -> String {
        self.remedy().map_or_else(|| fallback.to_owned(), Remedy::to_string)
    }

    /// The whole text, with the remedy in an interface's own words if `word` gives any.
    pub fn worded(&self, word: fn(&Remedy) -> Option<String>) -> String {
        let own_words = self.remedy().and_then(|remedy| Some((remedy.to_string().len(), word(remedy)?)));
        own_words.map_or_else(
            || self.to_string(),
            |(length, words)| self[..self.len() - length].to_owned() + &words,
        )
    }

    /// The same message, with "`context`: " before its cause.
    pub fn context(&self, context: impl Display) -> Self {
        self.map_cause(|cause| format!("{context}: {cause}"))
    }

    /// The same remedy, with a reworded cause.
    pub fn map_cause(&self, reword: impl FnOnce(&str) -> String) -> Self {
        match self.remedy() {
            Some(remedy) => Self::new(reword(self.cause()), remedy.clone()),
            None => reword(self.cause()).into(),
        }
    }
}

impl Display for ErrorMessage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

impl Deref for ErrorMessage {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<String> for ErrorMessage {
    fn from(cause: String) -> Self {
        Self { text: cause.into(), remedy: None }
    }
}

impl From<&str> for ErrorMessage {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl From<ErrorMessage> for String {
    fn from(message: ErrorMessage) -> Self {
        message.text.into()
    }
}

impl<T: Into<String>> From<T> for Remedy {
    fn from(advice: T) -> Self {
        Self::Advice(advice.into())
    }
}

/// Makes a [`ErrorMessage`] of a cause and, after a semicolon, a remedy. Each is written as for `format!`,
/// and the remedy may also be a [`Remedy`]: `message!("{} is taken", name; "choose another name")`.
#[macro_export]
macro_rules! message {
    ($cause:literal $(, $a:expr)*; $remedy:literal $(, $b:expr)* $(,)?) => {
        $crate::ErrorMessage::new(format!($cause $(, $a)*), format!($remedy $(, $b)*))
    };
    ($cause:literal $(, $a:expr)*; $remedy:expr) => { $crate::ErrorMessage::new(format!($cause $(, $a)*), $remedy) };
    ($cause:literal $(, $a:expr)* $(,)?) => { $crate::ErrorMessage::from(format!($cause $(, $a)*)) };
    ($message:expr $(,)?) => { Into::<$crate::ErrorMessage>::into($message) };
}

/// Makes a [`Fault`](crate::Fault) of a [`FaultKind`](crate::FaultKind) and what [`message!`] takes.
#[macro_export]
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => { $crate::Fault::new($crate::FaultKind::$kind, $crate::message!($($message)+)) };
}

/// Makes an [`Error`](crate::Error) of a [`Refusal`](crate::Refusal) and what [`message!`] takes.
#[macro_export]
macro_rules! refused {
    ($why:ident, $($message:tt)+) => { $crate::Error::Refused($crate::Refusal::$why, $crate::message!($($message)+)) };
}
