//! A server's settings with their secrets filled in.

use std::collections::BTreeMap;

use tenon_access::{Credential, Masker, SecretText, Secrets};
use tenon_base::Fault;

use crate::ServerConfig;
use crate::failure::McpError;
use crate::process::ServerCommand;
use crate::remote::Remote;

/// The settings that decide whether an open connection can be reused. They hold credentials, so the type has
/// no `Debug`.
#[derive(PartialEq)]
pub(crate) enum ServerEndpoint {
    ServerCommand(ServerCommand),
    Remote(Remote),
}

impl ServerEndpoint {
    /// Returns the endpoint of a valid config, and a masker for the credentials in it.
    pub fn resolve(
        config: &ServerConfig,
        secrets: &Secrets,
        credential: Option<&Credential>,
    ) -> Result<(Self, Masker), McpError> {
        let mut resolver = SecretResolver { secrets, rendered: Vec::new() };
        let endpoint = if let Some(url) = &config.url {
            let mut headers = resolver.table("headers", &config.headers)?;
            if let Some(token) = &config.token_env {
                headers.push(("Authorization".to_owned(), resolver.bearer(token)?));
            }
            let authorization = credential.and_then(Credential::authorization);
            headers.extend(authorization.map(|value| ("Authorization".to_owned(), value.to_owned())));
            Self::Remote(Remote::new(&resolver.text("url", "", url)?, headers)?)
        } else {
            Self::ServerCommand(ServerCommand {
                command: config.command.clone().unwrap_or_default(),
                args: config
                    .args
                    .iter()
                    .map(|arg| resolver.text("args", "", arg))
                    .collect::<Result<_, _>>()?,
                env: resolver.table("env", &config.env)?,
            })
        };
        let masker = secrets.masker(resolver.rendered.iter().map(|(name, text)| (*name, text)));
        Ok((endpoint, credential.iter().fold(masker, |masker, credential| masker.and(&credential.masker))))
    }
}

/// Remembers each value that may hold a credential, with its name, for masking.
struct SecretResolver<'config> {
    secrets: &'config Secrets,
    rendered: Vec<(&'config str, SecretText)>,
}

impl<'config> SecretResolver<'config> {
    fn text(&mut self, setting: &str, name: &'config str, text: &str) -> Result<String, McpError> {
        let parsed: SecretText = text.parse().map_err(|fault| unresolved(setting, fault))?;
        let value = parsed.render(self.secrets).map_err(|fault| unresolved(setting, fault))?;
        // A literal is kept as written, since parsing trims and an argument may be a space.
        let value = if parsed.is_literal() { text.to_owned() } else { value };
        // Masking a literal folder or address would corrupt honest results.
        if !parsed.is_literal() || setting.starts_with("headers") || names_a_credential(name) {
            self.rendered.push((name, parsed));
        }
        Ok(value)
    }

    fn table(
        &mut self,
        setting: &str,
        table: &'config BTreeMap<String, String>,
    ) -> Result<Vec<(String, String)>, McpError> {
        let entry = |(name, text): (&'config String, &String)| {
            Ok((name.clone(), self.text(&format!("{setting}.{name}"), name, text)?))
        };
        table.iter().map(entry).collect()
    }

    fn bearer(&mut self, token_env: &str) -> Result<String, McpError> {
        let is_reference = token_env.parse::<SecretText>().is_ok_and(|text| !text.is_literal());
        let reference = if is_reference { token_env.to_owned() } else { format!("{{{{env.{token_env}}}}}") };
        let is_plainly_a_name =
            token_env.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        match self.text("token_env", "", &reference) {
            Ok(token) => Ok(format!("Bearer {token}")),
            Err(failure) if is_reference || is_plainly_a_name => Err(failure),
            // The setting may hold the token itself, so the message does not quote it.
            Err(_) => Err(McpError::config(
                "needs the name of an environment variable that is set, or a secret reference, in `token_env`",
            )),
        }
    }
}

fn names_a_credential(variable: &str) -> bool {
    ["KEY", "PASSWORD", "SECRET", "TOKEN"].iter().any(|ending| variable.to_uppercase().ends_with(ending))
}

fn unresolved(setting: &str, fault: Fault) -> McpError {
    McpError::config(format!("cannot fill in its `{setting}`: {fault}"))
}
