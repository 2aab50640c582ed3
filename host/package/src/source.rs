//! Where a plugin comes from.

use std::fmt;
use std::path::{Path, PathBuf};

use reqwest::{Method, Url};

use tenon_base::{message, refused};

use crate::http::{self, HttpClient};
use crate::signature::{self, MAX_SIGNATURE_BYTES, signature_file};
use crate::{Digest, Error, OciReference, Result, files, refuse};

/// The largest component that is fetched.
pub const MAX_PLUGIN_BYTES: u64 = 256 << 20;

/// A file, a URL or an OCI reference.
#[derive(Clone, Debug, PartialEq)]
pub enum PackageSource {
    /// A file. A relative path is resolved against the `root` that is passed to `fetch`.
    File(PathBuf),
    /// HTTPS, or HTTP on loopback.
    Url(Url),
    /// An artifact in a registry.
    Oci(OciReference),
}

/// A component that was just fetched from its source.
pub struct FetchedPlugin {
    /// The component.
    pub wasm: Vec<u8>,
    /// The component's digest.
    pub digest: Digest,
    /// The signature that came with the component. It has not been verified.
    pub signature: Option<String>,
}

impl PackageSource {
    /// Parses a source that a user typed. Text without a scheme is a file, unless it begins with a registry's
    /// host and no such file exists.
    pub fn parse(text: &str) -> Result<Self> {
        let has_host = text.split_once('/').is_some_and(|(host, _)| {
            host == "localhost" || (host.contains(['.', ':']) && !host.starts_with('.'))
        });
        if text.contains("://") || (has_host && !text.ends_with(".wasm") && !Path::new(text).exists()) {
            return Self::remote(text);
        }
        Ok(Self::File(text.into()))
    }

    /// Parses a URL or an OCI reference.
    pub fn remote(text: &str) -> Result<Self> {
        if text.split_once("://").is_none_or(|(scheme, _)| scheme == "oci") {
            return OciReference::parse(text).map(Self::Oci);
        }
        // The text is not quoted, in case it holds a password.
        match Url::parse(text) {
            Err(cause) => refuse(message!("the plugin's URL is not valid ({cause})"; "correct it")),
            Ok(url) if !url.username().is_empty() || url.password().is_some() => refuse(message!(
                "a plugin's URL is written into tenon.toml, so it takes no login";
                "use a registry, or a file"
            )),
            Ok(url) if !http::may_follow(&url, &url) => refuse(message!(
                "plain HTTP is only for this machine, and other schemes are not fetched";
                "use https://, oci:// or a file"
            )),
            Ok(url) => Ok(Self::Url(url)),
        }
    }

    /// The source as it is written in a project's files: a file's path is relative if the file is under
    /// `root`, and absolute otherwise.
    pub fn relative_to(self, root: &Path) -> Result<Self> {
        let Self::File(path) = self else { return Ok(self) };
        let folder = std::path::absolute(&path).and_then(|whole| whole.with_file_name("").canonicalize());
        let whole =
            folder.map_err(|cause| unreadable(&path, &cause))?.join(path.file_name().unwrap_or_default());
        if whole.to_str().is_none() {
            return refuse(message!("the path {} is not Unicode", whole.display(); "rename it"));
        }
        Ok(Self::File(whole.strip_prefix(root).unwrap_or(&whole).to_owned()))
    }

    /// The last segment of the source's path, without an extension.
    pub fn stem(&self) -> String {
        let path = match self {
            Self::File(path) => path,
            Self::Url(url) => Path::new(url.path()),
            Self::Oci(reference) => Path::new(reference.repository()),
        };
        path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Fetches the source's current component and its signature.
    pub async fn fetch(&self, root: &Path) -> Result<FetchedPlugin> {
        let (wasm, signature) = match self {
            Self::File(path) => (read_file(root, path)?, self.signature_beside(root)?),
            Self::Oci(reference) => return reference.pull().await,
            Self::Url(url) => {
                let http = HttpClient::new(url)?;
                (download(&http, url).await?, download_signature(&http, url).await?)
            }
        };
        Ok(FetchedPlugin { digest: Digest::of(&wasm), wasm, signature })
    }

    /// The content of `FILE.sig`, if the source is a file with a signature beside it.
    pub fn signature_beside(&self, root: &Path) -> Result<Option<String>> {
        let Self::File(path) = self else { return Ok(None) };
        files::text(&signature_file(&root.join(path)), MAX_SIGNATURE_BYTES)
    }

    /// Fetches the locked component, without verifying it. A registry serves it even if the tag has moved.
    pub(crate) async fn fetch_again(&self, root: &Path, digest: &Digest) -> Result<Vec<u8>> {
        match self {
            Self::File(path) => read_file(root, path),
            Self::Url(url) => download(&HttpClient::new(url)?, url).await,
            Self::Oci(reference) => reference.pull_blob(digest).await,
        }
    }
}

impl fmt::Display for PackageSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Url(url) => url.fmt(formatter),
            Self::Oci(reference) => reference.fmt(formatter),
        }
    }
}

fn read_file(root: &Path, path: &Path) -> Result<Vec<u8>> {
    files::read(&root.join(path), MAX_PLUGIN_BYTES).map_err(|cause| unreadable(path, &cause))
}

fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    refused!(Invalid, "cannot read {}: {cause}", path.display(); "give the path of a `.wasm` file")
}

async fn download(http: &HttpClient, url: &Url) -> Result<Vec<u8>> {
    let response = http.send(http.request(Method::GET, url)?).await?;
    let answered = format!("{} answered {}", http::redacted(url), response.status());
    match response.status() {
        status if status.is_success() => http::read(response, MAX_PLUGIN_BYTES).await,
        status if status.is_server_error() => Err(Error::System(message!("{answered}"; "try again later"))),
        _ => refuse(message!("{answered}"; "check the address")),
    }
}

/// Servers report a missing file in many ways, some with a page and status 200. Treating all of those as
/// "unsigned" is safe, because whoever could cause such a response could also delete the signature.
async fn download_signature(http: &HttpClient, url: &Url) -> Result<Option<String>> {
    let mut beside = url.clone();
    beside.set_path(&format!("{}.sig", url.path()));
    let response = http.send(http.request(Method::GET, &beside)?).await?;
    let body = http::read(response, MAX_SIGNATURE_BYTES).await;
    if body.is_err() {
        tracing::info!("no signature could be read beside a plugin, so it counts as unsigned");
    }
    Ok(body
        .ok()
        .and_then(|body| String::from_utf8(body).ok())
        .filter(|text| signature::looks_like_signature(text)))
}
