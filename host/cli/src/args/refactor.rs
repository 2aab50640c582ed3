//! The arguments for renaming, deleting and undoing.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum NamedKind {
    Workflow,
    Agent,
    Tool,
    Node,
    Schema,
    #[value(alias = "var")]
    Variable,
}

#[derive(clap::Args)]
pub struct RenameArgs {
    /// What to rename
    pub kind: NamedKind,
    /// Its name
    pub name: String,
    /// The new name
    #[arg(value_name = "NEW")]
    pub to: String,
    /// Rename this handle of the custom node, and not the node itself
    #[arg(long, value_name = "HANDLE")]
    pub handle: Option<String>,
    /// Go ahead although unfinished runs would lose a grant, limits, data or a variable
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub review: ReviewArgs,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// What to delete
    pub kind: NamedKind,
    /// Its name
    pub name: String,
    /// Keep nothing for undoing, as for a leaked key or personal data
    #[arg(long)]
    pub erase: bool,
    #[command(flatten)]
    pub review: ReviewArgs,
}

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
    /// Apply the plan without asking
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Which one, as --list shows it; the default is the newest
    pub id: Option<String>,
    /// List what can be undone
    #[arg(long, conflicts_with_all = ["id", "forget", "force"])]
    pub list: bool,
    /// Do not undo it, and erase what was kept for that, such as a deleted key
    #[arg(long)]
    pub forget: bool,
    /// Go ahead although unfinished runs use the new name, or the change was made with another store
    #[arg(long)]
    pub force: bool,
    /// Accepted as for `rename` and `delete`, although `undo` never asks
    #[arg(long, short)]
    pub yes: bool,
}
