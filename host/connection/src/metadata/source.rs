//! The metadata services: where each is, and how it is asked.

use std::time::Duration;

use aws_credential_types::Credentials;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tenon_access::{Secrets, is_on_loopback, trusted_http1_client};
use tenon_base::{Fault, FaultKind, fault, message};
use tenon_graph::root_cause;
use url::{Position, Url};

use super::CloudIdentity;
use crate::oauth::Address;
use crate::sensitive_header;

/// EC2 and Google Cloud have their services at the same address.
const INSTANCE_SERVICE: &str = "http://169.254.169.254";
const ECS_SERVICE: &str = "http://169.254.170.2";
/// The hosts to which AWS's own libraries send a container's token without TLS, besides loopback.
const CONTAINER_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];
const RELATIVE_URI: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
const FULL_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const TOKEN_FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
const TOKEN: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: usize = 64 << 10;

/// The values of `metadata` in a connection of the type `aws_sigv4`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AwsMetadata {
    Ec2,
    Container,
}

/// The type `gcp_metadata`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GcpSettings {
    #[serde(default)]
    scopes: Vec<String>,
    metadata_url: Option<Address>,
}

/// A service with its address. Making one does no I/O.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MetadataService {
    Ec2(Url),
    Container(Url),
    Gcp(Url),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AwsAnswer {
    access_key_id: String,
    secret_access_key: String,
    token: String,
    expiration: jiff::Timestamp,
}

#[derive(Deserialize)]
struct GcpAnswer {
    access_token: String,
    expires_in: u32,
}

impl MetadataService {
    pub fn of_aws(kind: AwsMetadata, given: Option<&Address>, secrets: &Secrets) -> Result<Self, Fault> {
        Ok(match (kind, given) {
            (AwsMetadata::Ec2, _) => Self::Ec2(instance_service(given)),
            (AwsMetadata::Container, Some(given)) => Self::Container(given.url.clone()),
            (AwsMetadata::Container, None) => Self::Container(container_service(secrets)?),
        })
    }

    pub fn of_gcp(settings: &GcpSettings) -> Self {
        let service = instance_service(settings.metadata_url.as_ref());
        let mut url = beneath(&service, "computeMetadata/v1/instance/service-accounts/default/token");
        if !settings.scopes.is_empty() {
            url.query_pairs_mut().append_pair("scopes", &settings.scopes.join(","));
        }
        Self::Gcp(url)
    }

    /// Returns the identity, and when it expires in seconds since the Unix epoch.
    pub(super) async fn fetch(&self, secrets: &Secrets) -> Result<(CloudIdentity, i64), Fault> {
        let (Self::Ec2(url) | Self::Container(url) | Self::Gcp(url)) = self;
        let client = client(url.clone()).await?;
        let request = match self {
            Self::Ec2(_) => ec2_request(&client, url).await?,
            Self::Container(_) => match container_token(secrets).await? {
                Some(token) => {
                    client.get(url.clone()).header("authorization", sensitive_header(token.trim())?)
                }
                None => client.get(url.clone()),
            },
            Self::Gcp(_) => {
                let asked_at = crate::now();
                let request = client.get(url.clone()).header("metadata-flavor", "Google");
                let GcpAnswer { access_token, expires_in } = parsed(&text(request, url).await?, url)?;
                return Ok((CloudIdentity::Token(access_token), asked_at + i64::from(expires_in)));
            }
        };
        let AwsAnswer { access_key_id, secret_access_key, token, expiration } =
            parsed(&text(request, url).await?, url)?;
        let keys = Credentials::new(access_key_id, secret_access_key, Some(token), None, "metadata");
        Ok((CloudIdentity::Aws(keys), expiration.as_second()))
    }
}

fn instance_service(given: Option<&Address>) -> Url {
    given.map_or_else(|| INSTANCE_SERVICE.parse().expect("the address is valid"), |given| given.url.clone())
}

/// The address that ECS or EKS has put in the environment.
fn container_service(secrets: &Secrets) -> Result<Url, Fault> {
    let relative = variable(secrets, RELATIVE_URI).map(|path| format!("{ECS_SERVICE}{path}"));
    let written = relative.or_else(|| variable(secrets, FULL_URI)).ok_or_else(|| {
        fault!(Config,
            "neither {RELATIVE_URI} nor {FULL_URI} is set";
            "give the ECS task a role, or the EKS pod an identity"
        )
    })?;
    let is_safe = |url: &Url| {
        let is_near =
            is_on_loopback(url) || url.host_str().is_some_and(|host| CONTAINER_HOSTS.contains(&host));
        url.username().is_empty() && (url.scheme() == "https" || (url.scheme() == "http" && is_near))
    };
    Url::parse(&written).ok().filter(is_safe).ok_or_else(|| {
        fault!(Config,
            "the environment's address for a container's credentials is not AWS's, on loopback or HTTPS";
            "correct {RELATIVE_URI} or {FULL_URI}, or set `metadata_url`"
        )
    })
}

/// EKS replaces the file from time to time, so it is read for each request.
async fn container_token(secrets: &Secrets) -> Result<Option<String>, Fault> {
    let Some(path) = variable(secrets, TOKEN_FILE) else { return Ok(variable(secrets, TOKEN)) };
    let read = tokio::fs::read_to_string(&path).await;
    read.map(Some).map_err(|cause| fault!(Config, "cannot read {path} ({cause})"; "correct {TOKEN_FILE}"))
}

fn variable(secrets: &Secrets, name: &str) -> Option<String> {
    secrets.render(&format!("env:{name}")).ok()
}

/// The request for the credentials of the instance's role, with a session of IMDSv2. Version 1 is never tried.
async fn ec2_request(client: &Client, service: &Url) -> Result<RequestBuilder, Fault> {
    let opening = client.put(beneath(service, "latest/api/token")).header("content-length", 0);
    let session = text(opening.header("x-aws-ec2-metadata-token-ttl-seconds", 60), service).await?;
    let session = sensitive_header(session.trim())?;
    let get = |url: Url| client.get(url).header("x-aws-ec2-metadata-token", session.clone());
    let mut url = beneath(service, "latest/meta-data/iam/security-credentials/");
    let roles = text(get(url.clone()), service).await?;
    let role = roles.lines().next().unwrap_or_default().trim();
    url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().push(role);
    Ok(get(url))
}

fn beneath(service: &Url, path: &str) -> Url {
    let mut url = service.clone();
    url.set_path(&format!("{}/{path}", service.path().trim_end_matches('/')));
    url
}

/// The client follows no redirect, and uses no proxy, which would answer with its own machine's identity.
async fn client(url: Url) -> Result<Client, Fault> {
    let build = move || {
        let builder = trusted_http1_client(&url).map_err(|error| error.to_string())?;
        builder.no_proxy().timeout(REQUEST_TIMEOUT).build().map_err(|error| error.to_string())
    };
    let built = tokio::task::spawn_blocking(build).await.unwrap_or_else(|error| Err(error.to_string()));
    built.map_err(|cause| fault!(Config, "cannot set up a connection to the metadata service: {cause}"))
}

/// The body of a successful answer. Errors quote neither a path nor a body, since both may hold a credential.
async fn text(request: RequestBuilder, service: &Url) -> Result<String, Fault> {
    let place = &service[..Position::BeforePath];
    let unreachable = |error: reqwest::Error| {
        fault!(Network,
            "the metadata service at {place} did not answer ({})", root_cause(&error.without_url());
            "check that Tenon runs in that cloud, and in a container on EC2 that the instance's hop limit is 2"
        )
    };
    let mut response = request.send().await.map_err(unreachable)?;
    let status = response.status().as_u16();
    if status != 200 {
        let (kind, remedy) = match status {
            429 | 500.. => (FaultKind::Network, "try again later"),
            _ => (FaultKind::Config, "check that it is on, and that this machine has a role or an account"),
        };
        return Err(Fault::new(
            kind,
            message!("the metadata service at {place} answered {status}"; "{remedy}"),
        ));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(no_credentials(service));
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

fn parsed<T: DeserializeOwned>(text: &str, service: &Url) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|_| no_credentials(service))
}

fn no_credentials(service: &Url) -> Fault {
    fault!(Config,
        "the metadata service at {} gave no credentials of up to 64 KB", &service[..Position::BeforePath];
        "check that this machine has a role or an account, and any `metadata_url`"
    )
}

/// These tests only compare addresses. None may call `fetch`, which would reach a real service.
#[cfg(test)]
mod tests {
    use super::*;

    fn container(variables: &[(&str, &str)]) -> Option<String> {
        container_service(&Secrets::from_map(variables.iter().copied())).ok().map(String::from)
    }

    #[test]
    fn the_default_addresses_are_those_of_the_clouds() {
        let (url, nothing) = (|text: &str| text.parse().unwrap(), Secrets::from_map([("", ""); 0]));
        let ec2 = MetadataService::of_aws(AwsMetadata::Ec2, None, &nothing).unwrap();
        assert_eq!(ec2, MetadataService::Ec2(url("http://169.254.169.254")));
        assert_eq!(
            MetadataService::of_gcp(&GcpSettings { scopes: Vec::new(), metadata_url: None }),
            MetadataService::Gcp(url(
                "http://169.254.169.254/computeMetadata/v1/instance/service-accounts/default/token"
            ))
        );
        let both = [(RELATIVE_URI, "/v2/credentials/1"), (FULL_URI, "https://a.test")];
        assert_eq!(container(&both).unwrap(), "http://169.254.170.2/v2/credentials/1");
    }

    #[test]
    fn a_containers_token_goes_in_the_clear_only_to_aws_or_this_machine() {
        for url in
            ["http://169.254.170.23/v1", "http://[fd00:ec2::23]/v1", "http://localhost/", "https://a.test/"]
        {
            assert_eq!(container(&[(FULL_URI, url)]).unwrap(), url);
        }
        for variable in [
            (FULL_URI, "http://a.test"),
            (FULL_URI, "file:///a"),
            (RELATIVE_URI, "@a.test"),
            (RELATIVE_URI, ".a.test"),
        ] {
            assert_eq!(container(&[variable]), None, "{variable:?}");
        }
        assert_eq!(container(&[]), None);
    }
}
