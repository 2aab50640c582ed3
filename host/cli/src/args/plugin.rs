//! The arguments of `plugin`.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum PluginCommand {
    #[command(flatten)]
    Authoring(super::AuthoringCommand),
    /// Install a plugin, and grant it what you accept
    #[command(
        alias = "install",
        after_help = "Examples:\n  tenon plugin add mail.wasm\n  tenon plugin add oci://registry.example.com/acme/mail:1.2 --grant all --credential API_KEY=env:MAIL_KEY"
    )]
    Add {
        /// A file, a URL, or oci://REGISTRY/REPOSITORY:TAG
        source: String,
        /// Its name in this project; the default is its own
        #[arg(long, visible_alias = "as")]
        name: Option<String>,
        /// Require a signature by this key of [signers] in tenon.toml
        #[arg(long, value_name = "NAME")]
        signer: Option<String>,
        /// Descriptions that its toolchain left out: a `.wit` file, a WIT folder or a command's `.json`
        #[arg(long, value_name = "PATH")]
        docs: Option<String>,
        #[command(flatten)]
        consent: ConsentArgs,
    },
    /// Show what a plugin offers, needs and imports, and who signed it
    Inspect {
        /// An installed plugin's name, a file, a URL, or oci://REGISTRY/REPOSITORY:TAG
        plugin: String,
    },
    /// List the installed plugins
    List,
    /// Fetch a plugin again, show what changed, and ask about new needs
    Update {
        /// Its name; the default is every plugin
        name: Option<String>,
        /// Where it comes from now, such as another tag
        source: Option<String>,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        consent: ConsentArgs,
    },
    /// Remove a plugin, with its grants, limits and stored credentials
    #[command(alias = "uninstall")]
    Remove {
        /// Its name
        name: String,
    },
    /// Make a key for signing; TENON_KEY_PASSWORD, if set, encrypts it
    Keygen {
        /// The file for the secret key; the public key goes to FILE.pub
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Sign a component's digest and needs, or a bundle, into FILE.sig
    Sign {
        /// The component or the bundle
        file: PathBuf,
        /// The secret key; the default is the one that `plugin keygen` makes
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Push a component, with its signature if it has one, to an OCI registry
    Publish {
        /// The component
        file: PathBuf,
        /// oci://REGISTRY/REPOSITORY:TAG; without a tag, the plugin's version
        reference: String,
    },
}

#[derive(clap::Args)]
pub struct ConsentArgs {
    /// Grant this without asking: `all`, `none`, a kind such as `http`, or one need as `plugin inspect`
    /// lists it; may be repeated
    #[arg(long, value_name = "NEED")]
    pub grant: Vec<String>,
    /// The same as `--grant all`
    #[arg(short, long, conflicts_with = "grant")]
    pub yes: bool,
    /// Grant a credential: NAME=env:VARIABLE, NAME=var:VARIABLE, or for the vault NAME=@FILE or
    /// NAME=VALUE; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub credential: Vec<String>,
}
