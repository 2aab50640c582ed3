//! The arguments of the commands that concern agents.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(clap::Args)]
pub struct ChatArgs {
    /// The agent's name
    pub agent: String,
    /// One message; without it, each line of stdin is one
    pub message: Option<String>,
    /// Continue this conversation
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
    /// The turn's run id, and by default its thread; repeating it continues that turn or returns its result
    #[arg(long, requires = "message")]
    pub id: Option<String>,
    /// What the agent's tools may read, as an object
    #[arg(long, value_name = "JSON|@FILE", alias = "context")]
    pub state: Option<String>,
    /// Send a file with the first message; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Save the files of the result in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub events: bool,
}

#[derive(Subcommand)]
pub enum ThreadsCommand {
    /// List threads, in the order of their ids
    List {
        /// How many
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
        /// Begin after this thread: the next page
        #[arg(long, value_name = "THREAD")]
        after: Option<String>,
    },
    /// Delete a thread, the contents of its runs, and the files that nothing else names
    Delete {
        /// The thread's id
        thread: String,
    },
}

#[derive(Subcommand)]
pub enum VarCommand {
    /// Store a variable, encrypted
    Set {
        /// Capital letters, digits and `_`
        name: String,
        /// Without it, the value is read from stdin, which keeps it out of the shell's history
        value: Option<String>,
        /// It is no secret, and templates may show it as {{var.NAME}}
        #[arg(long)]
        generic: bool,
    },
    /// List the variables, without the values of credentials
    List,
    /// Delete a variable
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum KbCommand {
    /// Search a knowledge base, after indexing what has changed
    #[command(allow_missing_positional = true)]
    Search {
        /// A folder of knowledge/; needed only if there are several
        base: Option<String>,
        /// What to look for
        query: String,
        /// How many hits at most
        #[arg(long, value_name = "N")]
        top_k: Option<u32>,
        /// The lowest score that counts, from 0 to 1
        #[arg(long)]
        threshold: Option<f64>,
    },
    /// Index what has changed
    Index {
        /// A folder of knowledge/; the default is all of them
        base: Option<String>,
    },
}
