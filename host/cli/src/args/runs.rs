//! The arguments of `runs list`, `runs upgrade` and `runs usage`.

#[derive(clap::Args)]
pub struct SearchArgs {
    /// Only runs whose message contains this text, in any case
    #[arg(long, value_name = "TEXT")]
    pub message: Option<String>,
    /// Only runs of this thread
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
    /// Only failed runs whose error has this text in its kind, message or node
    #[arg(long, value_name = "TEXT")]
    pub error: Option<String>,
}

#[derive(clap::Args)]
pub struct UpgradeArgs {
    /// The runs' ids; the default is every unfinished run
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also move runs that still wait for approval of a tool that has changed
    #[arg(long)]
    pub allow_changed_tools: bool,
}

#[derive(clap::Args)]
pub struct UsageArgs {
    /// What each row sums
    #[arg(long, value_enum, default_value = "model")]
    pub by: UsageGroup,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Only runs begun within this time, as in 30d or 12h
    #[arg(long, value_name = "AGE")]
    pub since: Option<jiff::Span>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum UsageGroup {
    Model,
    Day,
    Workflow,
}
