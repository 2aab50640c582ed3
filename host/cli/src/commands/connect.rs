//! `connect`.

use serde_json::json;
use tenon::{Result, SignInPrompt};

use super::CommandContext;
use super::studio::open_in_browser;
use crate::args::ConnectArgs;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn connect(&self, ConnectArgs { name, no_open, forget }: ConnectArgs) -> Result<Exit> {
        let fields = json!({ "ok": true, "connection": name });
        if forget {
            self.project.connections().forget(&name).await?;
            return self.done(fields, format_args!("Forgot the tokens of `{name}`."));
        }
        let prompt = |SignInPrompt { url, code }| match code {
            Some(code) => view::note(format_args!("To sign in, enter the code {code} at:\n  {url}")),
            None => {
                view::note(format_args!("To sign in, open this link on this machine:\n  {url}"));
                if !no_open {
                    open_in_browser(url);
                }
            }
        };
        self.project.connections().connect(&name, prompt).await?;
        self.done(fields, format_args!("The connection `{name}` is ready."))
    }
}
