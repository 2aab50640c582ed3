//! The arguments of `tenant`.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Show how much of its quotas a tenant has used
    Quotas {
        /// Its name in tenon.toml
        name: String,
    },
    /// Write all of a tenant's data but its credentials to a file, as JSON Lines
    Export {
        /// The tenant's name
        name: String,
        /// The file to write
        file: PathBuf,
    },
    /// Revoke a tenant's tokens, and delete all its data for good
    Erase {
        /// The tenant's name
        name: String,
        /// Confirm that the data is to be deleted
        #[arg(long, required = true)]
        yes: bool,
    },
}
