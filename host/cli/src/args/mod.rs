//! What the command line takes.

mod agents;
mod authoring;
mod connect;
mod plugin;
mod refactor;
mod runs;
mod serve;
mod tenant;
mod testing;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use tenon::{Language, Status};

pub use self::agents::{ChatArgs, KbCommand, ThreadsCommand, VarCommand};
pub use self::authoring::{AuthoringCommand, InstallArgs, MockArgs};
pub use self::connect::ConnectArgs;
pub use self::plugin::{ConsentArgs, PluginCommand};
pub use self::refactor::{DeleteArgs, NamedKind, RenameArgs, ReviewArgs, UndoArgs};
pub use self::runs::{SearchArgs, UpgradeArgs, UsageArgs, UsageGroup};
pub use self::serve::{SendArgs, ServeArgs, StudioArgs, TokenCommand, TriggerCommand};
pub use self::tenant::TenantCommand;
pub use self::testing::{EvalArgs, TestArgs};

const AFTER_HELP: &str = "\
Start here:
  tenon init demo
  tenon -C demo run hello \"Tenon joins the parts\"

Results go to stdout; progress and diagnostics go to stderr.
Exit status: 0 completed, 1 failed or cancelled, 2 bad usage or definitions, 3 paused, 130 interrupted.";

/// Runs workflows whose tools and nodes are sandboxed WebAssembly components
#[derive(Parser)]
#[command(name = "tenon", version, after_help = AFTER_HELP)]
pub struct Args {
    /// The project's folder
    #[arg(short = 'C', value_name = "DIR", global = true, default_value = ".", display_order = 100)]
    pub project: PathBuf,
    /// Lay tenon.NAME.toml over tenon.toml; the default is TENON_PROFILE
    #[arg(long, value_name = "NAME", global = true, display_order = 100)]
    pub profile: Option<String>,
    /// Print JSON, for programs
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a project that runs as it is
    Init {
        /// Where; the default is the project's folder
        dir: Option<PathBuf>,
        /// Which project to start from
        #[arg(long, value_name = "ID", value_parser = templates())]
        template: Option<String>,
    },
    /// Make a project from another product's definitions and code
    #[command(subcommand)]
    Import(ImportCommand),
    /// Report every problem in the project, with file, line and remedy
    Check {
        /// Also send each of the project's models a small tool call, which its provider may charge for
        #[arg(long)]
        live: bool,
    },
    /// Fetch and lock the packages that bodies import, running none of their scripts
    #[command(
        after_help = "Examples:\n  tenon install\n  tenon install zod luxon@3\n  tenon install --python requests"
    )]
    Install(InstallArgs),
    /// Build the PHP engine from PHP's source, unless this Tenon has it already
    BuildPhp {
        /// Also copy the engine to this folder. Tenon finds it there if that is its own folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Build the Python engine's file with componentize-py, unless this Tenon has it already
    BuildPython {
        /// Also copy the engine to this folder. Tenon finds it there if that is its own folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Run a workflow
    #[command(
        after_help = "Examples:\n  tenon run triage \"My order is late\"\n  tenon run report --state @month.json --json\n  tenon run triage --each tickets.jsonl --jobs 8"
    )]
    Run(RunArgs),
    /// Run the cases in tests/, offline and on a store of their own
    #[command(
        after_help = "Examples:\n  tenon test\n  tenon test refund --watch\n  tenon test --from-run RUN"
    )]
    Test(TestArgs),
    /// Score what real models make of a data set, and compare variants
    #[command(
        after_help = "Examples:\n  tenon eval support\n  tenon eval support --baseline latest --fail-if-worse\n  tenon eval support --show latest --baseline previous"
    )]
    Eval(EvalArgs),
    /// Answer a pause, or continue after a crash or a failure
    Resume(ResumeArgs),
    /// Talk to an agent: one turn, or a conversation
    Chat(ChatArgs),
    /// Print all that has been said in a thread
    Transcript {
        /// The thread's id
        thread: String,
    },
    /// List and delete the threads in which agents have answered
    #[command(subcommand)]
    Threads(ThreadsCommand),
    /// Run a run again offline from its journal, and name the first step that differs
    Replay {
        /// A run's id, or a file from `runs export`, which is replayed against the present definitions
        run: String,
        /// Use the definitions as they are now
        #[arg(long)]
        latest: bool,
    },
    /// List, inspect, cancel and prune runs
    Runs {
        /// The tenant whose runs are meant, and not the project's own
        #[arg(long, global = true, value_name = "NAME")]
        tenant: Option<String>,
        #[command(subcommand)]
        command: RunsCommand,
    },
    /// Write, list and try tools
    #[command(subcommand)]
    Tool(ToolCommand),
    /// Write, list and try custom nodes
    #[command(subcommand)]
    Node(NodeCommand),
    /// Write, build, install, sign and publish plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Store keys and other variables
    #[command(subcommand)]
    Var(VarCommand),
    /// Rename a definition, a custom node's handle or a variable, with all that refers to it
    #[command(
        after_help = "Examples:\n  tenon rename tool lookup find_order\n  tenon rename node score --handle hot urgent\n  tenon rename variable KEY CRM_KEY --dry-run"
    )]
    Rename(RenameArgs),
    /// Delete a definition with its grant and data, or a variable, after showing what depends on it
    Delete(DeleteArgs),
    /// Undo a rename or a deletion
    Undo(UndoArgs),
    /// Index and search knowledge bases
    #[command(subcommand)]
    Kb(KbCommand),
    /// Write a tool or a node as a self-contained component, or a workflow or an agent as a bundle
    Export {
        /// What to export
        kind: ExportKind,
        /// Its name
        name: String,
        /// The file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Serve the project's HTTP API. The operator's token is TENON_TOKEN, or is made and printed
    Serve(ServeArgs),
    /// Open the project in a browser, to draw, write, try and debug it
    Studio(StudioArgs),
    /// Offer tools, plugins, agents and workflows to an MCP client, on stdin and stdout
    #[command(after_help = "Example:\n  tenon mcp word_count plugin:csv agent:support workflow:triage")]
    Mcp {
        /// What to offer, in place of `expose` under [mcp_server] in tenon.toml
        #[arg(value_name = "REF")]
        refs: Vec<String>,
        /// Offer `run_code` and `find_tools` in place of the tools, so that the client's model calls them from programs
        #[arg(long, value_name = "LANG", num_args = 0..=1, require_equals = true, default_missing_value = "js", value_parser = ["js", "python"])]
        code_mode: Option<String>,
    },
    /// Send an event, and continue the runs that wait for it
    #[command(after_help = "Example:\n  tenon send paid order-17 '{\"amount\": 40}'")]
    Send(SendArgs),
    /// List and try the schedules, webhooks and other triggers that `serve` runs
    #[command(subcommand)]
    Trigger(TriggerCommand),
    /// Sign in to a connection, or try one that needs no person
    Connect(ConnectArgs),
    /// Make, list and revoke the server's tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// Show a tenant's quotas, and export or erase its data
    #[command(subcommand)]
    Tenant(TenantCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(tenon completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum ImportCommand {
    /// Import a NeuronAI Studio application, and list what needs a person. No file is overwritten
    #[command(after_help = "Example:\n  tenon -C agents import studio ~/shop")]
    Studio {
        /// The Laravel application, or a folder of Studio's exports
        #[arg(value_name = "DIR")]
        application: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A workflow's name, a file, or a bundle
    pub workflow: String,
    /// The message, which becomes `input` in the state
    #[arg(conflicts_with_all = ["each", "message_file"])]
    pub message: Option<String>,
    /// Read the message from a file, or from stdin with `-`
    #[arg(long, value_name = "FILE", conflicts_with = "each")]
    pub message_file: Option<String>,
    /// The initial state, as an object; `@-` reads stdin
    #[arg(long, value_name = "JSON|@FILE")]
    pub state: Option<String>,
    /// Send a file to the models and the tools; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Save the files of the result in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The conversation that the run belongs to
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
    /// The run's id; repeating it continues that run or returns its result. With --each, the batch's
    #[arg(long)]
    pub id: Option<String>,
    /// The time zone of dates in rules and templates [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
    /// The locale in which JS formats and sorts, such as de-DE [default: that of tenon.toml, or en]
    #[arg(long)]
    pub locale: Option<String>,
    /// Print each event as a line of JSON
    #[arg(long, conflicts_with = "each")]
    pub events: bool,
    /// Fail at the first warning
    #[arg(long)]
    pub strict: bool,
    /// Run once for each line of JSON Lines (`-` for stdin), and print the results in order
    #[arg(long, value_name = "FILE")]
    pub each: Option<String>,
    /// How many lines run at once [default: 4]
    #[arg(long, value_name = "N", requires = "each")]
    pub jobs: Option<NonZeroUsize>,
    /// Write the lines that failed to this file
    #[arg(long, value_name = "FILE", requires = "each")]
    pub failures: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("verdict"), group = clap::ArgGroup::new("decision"))]
pub struct ResumeArgs {
    /// The run's id
    pub run: String,
    /// The answer to a question, or with --approve or --reject, words for the model
    #[arg(conflicts_with_all = ["retry", "fail", "done"])]
    pub message: Option<String>,
    /// Which pause to answer, if several are open
    #[arg(long, value_name = "ID")]
    pub pause: Option<String>,
    /// Send a file with the answer; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Save the files of the result in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Let the pending tool calls run
    #[arg(long, groups = ["verdict", "decision"])]
    pub approve: bool,
    /// Do not let them run
    #[arg(long, groups = ["verdict", "decision"])]
    pub reject: bool,
    /// Decide the other way for this call; may be repeated
    #[arg(long, value_name = "CALL", requires = "decision")]
    pub except: Vec<String>,
    /// Replace some arguments of a call, and keep the others; may be repeated
    #[arg(long, value_name = "CALL=JSON", requires = "decision")]
    pub edit: Vec<String>,
    /// Give a call exactly these arguments; may be repeated
    #[arg(long, value_name = "CALL=JSON", requires = "decision")]
    pub arguments: Vec<String>,
    /// The request whose outcome is unknown did not arrive: send it again
    #[arg(long, group = "verdict")]
    pub retry: bool,
    /// It arrived: go on with this as the body of its response
    #[arg(long, value_name = "RESULT", group = "verdict")]
    pub done: Option<String>,
    /// Tell the node that it failed
    #[arg(long, group = "verdict")]
    pub fail: bool,
    /// Continue a failed run with the definitions as they are now
    #[arg(long)]
    pub latest: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub events: bool,
}

#[derive(Subcommand)]
pub enum RunsCommand {
    /// List or search runs, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        search: SearchArgs,
        /// How many
        #[arg(long, value_name = "N", default_value = "50")]
        limit: NonZeroUsize,
        /// Begin after this run: the next page
        #[arg(long, value_name = "RUN")]
        after: Option<String>,
    },
    /// Draw a run's steps, branches, effects and logs
    Show {
        /// The run's id
        run: String,
    },
    /// Stop a run for good, also one that another process is advancing
    Cancel {
        /// The run's id
        run: String,
    },
    /// Delete runs and free their space; without --status, those that completed or were cancelled
    Prune {
        #[command(flatten)]
        filter: Filter,
    },
    /// Move unfinished runs to the present definitions, keeping their ids; exits with 1 if any does not fit
    Upgrade(UpgradeArgs),
    /// Sum the tokens and the cost of runs, by model, day or workflow
    Usage(UsageArgs),
    /// Start a new run from one of a run's steps; effects from there on are made again
    Fork {
        /// The run's id
        run: String,
        /// The first step to run again, as `runs show` numbers it
        #[arg(long, value_name = "STEP")]
        from: u64,
        /// Use the definitions as they are now
        #[arg(long)]
        latest: bool,
    },
    /// Keep a run's journal as a file, for `replay` to use as a regression test
    Export {
        /// The run's id
        run: String,
        /// The file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Write the whole local store to a file
    Backup {
        /// The file to write
        file: PathBuf,
    },
    /// Fill an empty local store from a backup
    Restore {
        /// The backup
        file: PathBuf,
    },
    /// Copy the local store into the PostgreSQL database that `store` or TENON_STORE names
    Move,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only runs with one of these statuses
    #[arg(long, value_delimiter = ',', value_parser = statuses())]
    pub status: Vec<Status>,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Only runs last changed more than this long ago, as in 30d or 12h
    #[arg(long, value_name = "AGE")]
    pub older_than: Option<jiff::Span>,
}

#[derive(Subcommand)]
pub enum ToolCommand {
    /// Write a tool to start from
    New {
        /// Its name
        name: String,
        #[arg(long, value_name = "LANGUAGE", default_value = "js", help = languages())]
        lang: Language,
    },
    /// List the tools of the project and its plugins
    List,
    /// Call a tool once
    Call {
        /// Its name, or PLUGIN/NAME
        name: String,
        /// Its input; `@-` reads stdin
        #[arg(value_name = "JSON|@FILE", default_value = "{}")]
        input: String,
        /// Save the files of the result in this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        mocks: MockArgs,
    },
}

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Write a custom node to start from
    New {
        /// Its name
        name: String,
        #[arg(long, value_name = "LANGUAGE", default_value = "js", help = languages())]
        lang: Language,
    },
    /// List the node types of the project and its plugins
    List,
    /// Run a node once, and print its handle and the state
    Call {
        /// Its type, or PLUGIN/NAME
        name: String,
        /// Its data; `@-` reads stdin
        #[arg(value_name = "JSON|@FILE", default_value = "{}")]
        data: String,
        /// The state that it finds
        #[arg(long, value_name = "JSON|@FILE")]
        state: Option<String>,
        #[command(flatten)]
        mocks: MockArgs,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportKind {
    Tool,
    Node,
    Workflow,
    Agent,
}

fn languages() -> String {
    let names: Vec<_> = Language::ALL.iter().map(|language| language.names()[0]).collect();
    format!("The language of its body: {}", names.join(", "))
}

fn templates() -> clap::builder::PossibleValuesParser {
    let value = |template: &tenon::scaffold::ProjectTemplate| {
        clap::builder::PossibleValue::new(template.id).help(template.description)
    };
    clap::builder::PossibleValuesParser::new(tenon::scaffold::TEMPLATES.iter().map(value))
}

fn statuses() -> impl clap::builder::TypedValueParser<Value = Status> {
    use clap::builder::TypedValueParser;
    let names = ["running", "interrupted", "paused", "completed", "failed", "cancelled"];
    clap::builder::PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}
