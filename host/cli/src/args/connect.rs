//! The arguments of `connect`.

#[derive(clap::Args)]
pub struct ConnectArgs {
    /// The NAME of a [connections.NAME] table in tenon.toml
    pub name: String,
    /// Print the link without opening a browser
    #[arg(long)]
    pub no_open: bool,
    /// Delete the connection's stored tokens
    #[arg(long, conflicts_with = "no_open")]
    pub forget: bool,
}
