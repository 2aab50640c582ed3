//! `serve` and `token`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tenon::{Result, Token, Tokens};
use tenon_server::{Server, ServerOptions, Studio};

use super::CommandContext;
use crate::{Exit, args, view};

impl CommandContext {
    pub(super) async fn serve(&self, args: args::ServeArgs) -> Result<Exit> {
        let announce = |url: &str, made: Option<String>| {
            if self.is_json {
                view::print_json(&json!({ "url": url, "token": made }));
            } else {
                let token =
                    made.map(|token| format!("\nThe operator's token, until the server stops: {token}"));
                view::print_text(&format!("Serving on {url}{}", token.unwrap_or_default()));
            }
        };
        self.serve_with(args, None, announce).await
    }

    /// `announce` gets the server's address, and the operator's token if that was made here.
    pub(super) async fn serve_with(
        &self,
        args: args::ServeArgs,
        studio: Option<Arc<Studio>>,
        announce: impl FnOnce(&str, Option<String>),
    ) -> Result<Exit> {
        let given = std::env::var_os("TENON_TOKEN").map(|token| token.to_string_lossy().into_owned());
        let made = given.is_none().then(Tokens::new_secret);
        let options = ServerOptions {
            listen: args.listen,
            operator_token: given.or(made.clone()).unwrap_or_default(),
            is_studio: args.studio,
            studio,
            allowed_hosts: args.allow_host,
            allowed_origins: args.allow_origin,
            client_timeout: Duration::from_secs(args.client_timeout.into()),
            grace: Duration::from_secs(args.grace.into()),
        };
        let server = Server::start(self.project.clone(), options).await?;
        let stop = self.first_signal(if self.project.store().is_shared() {
            "Stopping. Unfinished runs go on with another server. Press Ctrl-C again to stop at once."
        } else {
            "Stopping. Unfinished runs go on at the next start. Press Ctrl-C again to stop at once."
        })?;
        view::problems::show(self.project.check().await.iter().filter(|problem| problem.is_error()));
        if !args.studio && !tenon::scaffold::is_project(self.project.root()) {
            let folder = self.project.root().display();
            view::warning(format_args!(
                "{folder} has no tenon.toml and no definitions; choose a project with -C"
            ));
        }
        if !args.listen.ip().is_loopback() {
            view::warning(
                "this address is not on loopback, and HTTP is not encrypted; put a TLS proxy in front",
            );
        }
        if made.is_some() && self.project.store().is_shared() {
            view::warning("only this server knows the operator's token; give all the same TENON_TOKEN");
        }
        self.project.store().unmoved_runs().await.into_iter().for_each(view::warning);
        announce(&format!("http://{}", server.address()), made);
        #[cfg(target_env = "gnu")]
        std::thread::spawn(crate::allocator::return_free_pages);
        server.serve(stop).await;
        Ok(Exit::Completed)
    }

    pub(super) async fn token(&self, command: args::TokenCommand) -> Result<Exit> {
        let tokens = self.project.tokens();
        match command {
            args::TokenCommand::Add { name, scope, tenant, events } => {
                let token = Token { tenant, events, ..Token::new(name, scope) };
                let secret = tokens.add(token.clone()).await?;
                let mut added = json!(token);
                added["token"] = secret.as_str().into();
                if !self.is_json {
                    view::print_text(&secret);
                }
                self.done(added, "Keep it now: only its digest is stored.")
            }
            args::TokenCommand::List => {
                let none = "There are no tokens; `tenon token add NAME` makes one.";
                Ok(self.list(
                    &tokens.list().await?,
                    ["NAME", "SCOPES", "TENANT", "EVENTS", "MADE"],
                    none,
                    |token| {
                        let scopes: Vec<_> = token.scopes.iter().map(ToString::to_string).collect();
                        let tenant = token.tenant.clone().unwrap_or_default();
                        [
                            token.name.clone(),
                            scopes.join(", "),
                            tenant,
                            token.events.join(", "),
                            view::local_time(token.created_ms * 1000),
                        ]
                    },
                ))
            }
            args::TokenCommand::Remove { name } => {
                tokens.remove(&name).await?;
                self.done(json!({ "ok": true }), format_args!("Revoked {name}."))
            }
        }
    }
}
