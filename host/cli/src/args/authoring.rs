//! The arguments for installing packages, and for writing and trying plugins.

use std::path::PathBuf;

use clap::Subcommand;
use tenon::authoring::PluginLanguage;

#[derive(Subcommand)]
pub enum AuthoringCommand {
    /// Write a plugin to start from, with one tool and one node
    New {
        /// Its folder, which also names it; the default is the project's
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        #[arg(long, value_name = "LANGUAGE", default_value = "js", help = languages())]
        lang: PluginLanguage,
    },
    /// Build a plugin's source into a component, with the compiler confined
    Build {
        /// Its folder; the default is the project's
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        /// The file to write; the default is NAME.wasm in its folder
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Keep crates, Python packages and compiled parts here, in place of .tenon/build
        #[arg(long, value_name = "DIR")]
        build_dir: Option<PathBuf>,
        /// Let the compiler also read this folder; may be repeated
        #[arg(long, value_name = "DIR")]
        readable: Vec<PathBuf>,
        /// Build even if this system cannot confine the compiler
        #[arg(long)]
        trust: bool,
    },
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// npm packages to add to package.json first
    #[arg(value_name = "PACKAGE")]
    pub packages: Vec<String>,
    /// The packages are Python's, and go in requirements.txt
    #[arg(long, requires = "packages")]
    pub python: bool,
    /// The packages are PHP's, and go in composer.json
    #[arg(long, requires = "packages", conflicts_with = "python")]
    pub php: bool,
}

#[derive(clap::Args)]
pub struct MockArgs {
    /// Take it from this component, which need not be installed
    #[arg(long, value_name = "FILE")]
    pub plugin: Option<PathBuf>,
    /// Send no HTTP, and answer from this list of {url, method, when_body_has, status, headers, body, error}
    #[arg(long, value_name = "JSON|@FILE")]
    pub http: Option<String>,
}

fn languages() -> String {
    format!("Its language: {}", PluginLanguage::ALL.map(|language| language.names()[0]).join(", "))
}
