//! The arguments of the commands that concern the server.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tenon::Scope;

#[derive(clap::Args)]
pub struct ServeArgs {
    /// HOST:PORT, or a port on loopback; port 0 takes a free one
    #[arg(long, alias = "port", value_name = "ADDR", default_value = "127.0.0.1:7410", value_parser = address)]
    pub listen: SocketAddr,
    /// Also answer to this name in `Host`, as behind a proxy; may be repeated
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// Let the pages of this site call the API, as in https://app.example.com; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// How long a client may take to send a request, stay idle, or leave a response unread
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = clap::value_parser!(u16).range(1..))]
    pub client_timeout: u16,
    /// How long runs have to end after Ctrl-C or SIGTERM, before they are interrupted
    #[arg(long, value_name = "SECONDS", default_value = "3")]
    pub grace: u16,
    /// Serve as for the studio: the operator's token edits the project's files and variables
    #[arg(long)]
    pub studio: bool,
}

#[derive(clap::Args)]
#[command(mut_arg("studio", |studio| studio.hide(true)))]
pub struct StudioArgs {
    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
    #[command(flatten)]
    pub serve: ServeArgs,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it, once
    Add {
        /// What to call it
        name: String,
        /// What it may do
        #[arg(long, value_delimiter = ',', default_value = "run", value_parser = scopes())]
        scope: Vec<Scope>,
        /// The tenant of tenon.toml that it acts as
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        /// An event that it may send; a name may end in *, and the option may be repeated
        #[arg(long = "event", value_name = "NAME")]
        events: Vec<String>,
    },
    /// List the tokens, without their secrets
    List,
    /// Revoke a token, also on a server that is running
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct SendArgs {
    /// The event's name
    pub event: String,
    /// What the event is about, such as an order's number
    pub key: String,
    /// What the `wait` node writes to the state
    #[arg(value_name = "JSON|@FILE")]
    pub data: Option<String>,
    /// Drop the event if one with this name, key and id was sent before
    #[arg(long)]
    pub id: Option<String>,
    /// How long to keep the event if no run waits for it [default: 7 days]
    #[arg(long, value_name = "MS")]
    pub ttl_ms: Option<u64>,
    /// Send it to this tenant's runs
    #[arg(long, value_name = "NAME")]
    pub tenant: Option<String>,
}

#[derive(Subcommand)]
pub enum TriggerCommand {
    /// List the triggers, with their next times and last runs
    List,
    /// Run a trigger's workflow now
    #[command(
        after_help = "Examples:\n  tenon trigger fire morning\n  tenon trigger fire pushes '{\"body\": {\"ref\": \"main\"}}'"
    )]
    Fire {
        /// Its name in tenon.toml
        name: String,
        /// Fields of `trigger` in the state, in place of the samples
        #[arg(value_name = "JSON|@FILE")]
        fields: Option<String>,
    },
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write it as in 127.0.0.1:7410".to_owned())
}

fn scopes() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(["run", "author", "approve"])
        .try_map(|name| serde_json::from_value(name.into()))
}
