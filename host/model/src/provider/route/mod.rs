//! Where a provider's requests go, and in which protocol.

use tenon_access::Secrets;
use tenon_base::{Fault, fault};

use super::Provider;
use super::presets::Platform;
use crate::catalog::CatalogRow;
use crate::protocol::{Anthropic, Protocol, Responses};
use crate::{Message, Request};

const REGION_VARIABLES: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];

/// A provider's base URL, as its settings and the environment give it now.
pub(super) struct ServerAddress {
    pub url: String,
    /// Whether the vendor's own APIs are known to be there. Any other server gets the preset's plain protocol.
    pub is_vendors: bool,
}

impl Provider {
    /// The protocol for a request, and what comes between the base URL and that protocol's paths.
    /// A scripted provider has none.
    pub(super) fn protocol(
        &self,
        address: &ServerAddress,
        request: &Request,
    ) -> Option<(&'static dyn Protocol, &'static str)> {
        let (preset, model) = (self.preset(), request.model.as_str());
        let plain = preset.protocol?;
        let row = || CatalogRow::find(preset.vendor, model).or_else(|| CatalogRow::of_maker(model));
        let responses_if_possible = || -> &'static dyn Protocol {
            if has_audio(request) || row().is_some_and(CatalogRow::lacks_responses) {
                plain
            } else {
                &Responses
            }
        };
        Some(match preset.service {
            _ if !address.is_vendors => (plain, ""),
            Platform::Plain | Platform::Vertex => (plain, ""),
            Platform::OpenAi | Platform::Azure => (responses_if_possible(), ""),
            Platform::Bedrock if model.contains("anthropic.") => (&Anthropic, "/anthropic/v1"),
            Platform::Bedrock => {
                let is_openais = model.contains("openai.") && !model.contains("gpt-oss");
                match row().and_then(CatalogRow::path).unwrap_or(if is_openais {
                    "/openai/v1"
                } else {
                    "/v1"
                }) {
                    path if is_openais => (responses_if_possible(), path),
                    path => (plain, path),
                }
            }
        })
    }

    pub(super) fn address(&self, secrets: &Secrets) -> Result<ServerAddress, Fault> {
        let preset = self.preset();
        let written = match &self.config.base_url {
            Some(url) => Some(url.render(secrets).map_err(|fault| self.unusable(&fault))?),
            None => variable(secrets, preset.url_variables).map(|(_, url)| url),
        };
        let url = written.as_deref().unwrap_or(preset.base_url).trim_end_matches('/');
        let (origin, path) =
            url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(start, _)| start));
        let vendors = |url| Ok(ServerAddress { url, is_vendors: true });
        match preset.service {
            Platform::Azure if written.is_none() => Err(self.misconfigured(
                "has no address",
                "set the environment variable AZURE_OPENAI_ENDPOINT to \
                 https://RESOURCE.openai.azure.com, or set `base_url` to that",
            )),
            // Azure's portal shows the endpoint with several endings.
            Platform::Azure if path.is_empty() || self.config.base_url.is_none() => {
                vendors(format!("{origin}{}/openai/v1", path.split("/openai").next().unwrap_or_default()))
            }
            Platform::Bedrock if written.is_none() => {
                vendors(format!("https://bedrock-mantle.{}.api.aws", self.region(secrets)?))
            }
            Platform::Bedrock if path.is_empty() => vendors(url.to_owned()),
            Platform::Vertex if path.is_empty() => vendors(format!("{url}/v1beta1/publishers/google")),
            _ => {
                let last_segment = path.rsplit('/').next().unwrap_or_default();
                let url = match preset.root {
                    Some("api") if last_segment != "api" => format!("{url}/api"),
                    Some(version) if version != "api" && !last_segment.starts_with("v1") => {
                        format!("{url}/{version}")
                    }
                    _ => url.to_owned(),
                };
                Ok(ServerAddress { is_vendors: url == preset.base_url, url })
            }
        }
    }

    /// The region becomes part of a host's name, so a dot or a slash in it could send the key elsewhere.
    fn region(&self, secrets: &Secrets) -> Result<String, Fault> {
        let configured = self.config.region.clone().map(|region| ("`region`", region));
        let (source, region) =
            configured.or_else(|| variable(secrets, &REGION_VARIABLES)).ok_or_else(|| {
                self.misconfigured(
                    "has no region",
                    "set the environment variable AWS_REGION, or set `region`",
                )
            })?;
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if !region.is_empty() && region.bytes().all(is_plain) {
            return Ok(region);
        }
        Err(fault!(Config,
            "the provider `{}` cannot use the value of {source} as a region", self.name;
            "give a name such as us-east-1"
        ))
    }
}

/// The name and the value of the first of these environment variables that is set.
fn variable(secrets: &Secrets, names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|name| Some((*name, secrets.render(&format!("env:{name}")).ok()?)))
}

/// The Responses API takes no audio.
fn has_audio(request: &Request) -> bool {
    request
        .messages
        .iter()
        .flat_map(Message::attachments)
        .any(|file| file.mime_type.starts_with("audio/") && file.is_media())
}

#[cfg(test)]
mod tests;
