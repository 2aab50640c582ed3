//! Components in OCI registries, in the CNCF's wasm artifact layout.
//!
//! Registry libraries read responses without a size limit, so this module makes its own requests.

mod reference;
mod session;

use std::collections::BTreeMap;

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

pub use self::reference::OciReference;
use tenon_base::{message, refused};

use self::session::Session;
use crate::{Digest, FetchedPlugin, MAX_PLUGIN_BYTES, Result, http, refuse, too_large};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// These types are accepted only so that an error can say what the artifact is.
const OTHER_MANIFESTS: &str =
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
/// The layout's layer type, and its older name.
const LAYERS: [&str; 2] = ["application/wasm", "application/vnd.wasm.content.layer.v1+wasm"];
/// The signature is an annotation, so the artifact keeps a single layer and a copy stays signed.
const SIGNATURE: &str = "dev.tenon.signature";
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// What `publish` pushes.
pub struct Artifact<'a> {
    /// The component, with its signature.
    pub fetched: &'a FetchedPlugin,
    /// The name that the plugin gives itself.
    pub name: &'a str,
    /// The plugin's version.
    pub version: &'a str,
    /// What the plugin is for.
    pub description: &'a str,
}

#[derive(Deserialize)]
struct OciManifest {
    #[serde(default)]
    layers: Vec<OciDescriptor>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct OciDescriptor {
    media_type: String,
    digest: Digest,
    size: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

impl OciReference {
    pub(crate) async fn pull(&self) -> Result<FetchedPlugin> {
        let mut session = Session::new(self, "pull")?;
        let url = self.url(&format!("manifests/{}", self.version()));
        let accepted = format!("{MANIFEST}, {OTHER_MANIFESTS}");
        let response = session.send(Method::GET, &url, |request| request.header(ACCEPT, &accepted)).await?;
        let text = http::read(response, MAX_MANIFEST_BYTES).await?;
        self.digest().map_or(Ok(()), |digest| self.check(digest, &text))?;
        let mut manifest: OciManifest = serde_json::from_slice(&text).map_err(
            |cause| refused!(Invalid, "the manifest of {self} is not valid ({cause})"; "check the reference"),
        )?;
        manifest.layers.retain(OciDescriptor::is_wasm);
        let [layer] = &manifest.layers[..] else {
            return refuse(message!(
                "{self} is not a wasm artifact, as it has {} layers of the type {}", manifest.layers.len(), LAYERS[0];
                "publish it with exactly one"
            ));
        };
        if layer.size > MAX_PLUGIN_BYTES {
            return refuse(message!("{self} is {}", too_large(MAX_PLUGIN_BYTES); "use a smaller build"));
        }
        let wasm = self.blob(&mut session, &layer.digest).await?;
        self.check(&layer.digest, &wasm)?;
        Ok(FetchedPlugin {
            wasm,
            digest: layer.digest.clone(),
            signature: manifest.annotations.remove(SIGNATURE),
        })
    }

    pub(crate) async fn pull_blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.blob(&mut Session::new(self, "pull")?, digest).await
    }

    /// Pushes under this tag, and returns the digest of the manifest.
    pub async fn push(&self, artifact: &Artifact<'_>) -> Result<Digest> {
        if self.digest().is_some() {
            return refuse(message!("a digest is given by the registry"; "publish under a tag"));
        }
        let (mut session, FetchedPlugin { wasm, signature, .. }) =
            (Session::new(self, "pull,push")?, artifact.fetched);
        let mut layer = self.upload(&mut session, LAYERS[0], wasm).await?;
        let file = self.repository().rsplit('/').next().unwrap_or_default();
        layer.annotations.insert(oci_annotation("title"), format!("{file}.wasm"));
        let config =
            self.upload(&mut session, CONFIG, config_of(artifact.fetched).to_string().as_bytes()).await?;
        let described =
            [("title", artifact.name), ("version", artifact.version), ("description", artifact.description)];
        let annotations: BTreeMap<_, _> =
            (described.into_iter().map(|(key, text)| (oci_annotation(key), text)))
                .chain(signature.as_deref().map(|text| (SIGNATURE.to_owned(), text)))
                .filter(|(_, text)| !text.is_empty())
                .collect();
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer], "annotations": annotations,
        })
        .to_string();
        let url = self.url(&format!("manifests/{}", self.version()));
        session
            .send(Method::PUT, &url, |request| request.header(CONTENT_TYPE, MANIFEST).body(manifest.clone()))
            .await?;
        Ok(Digest::of(manifest))
    }

    async fn blob(&self, session: &mut Session<'_>, digest: &Digest) -> Result<Vec<u8>> {
        let response =
            session.send(Method::GET, &self.url(&format!("blobs/{digest}")), |request| request).await?;
        http::read(response, MAX_PLUGIN_BYTES).await
    }

    async fn upload(
        &self,
        session: &mut Session<'_>,
        media_type: &str,
        bytes: &[u8],
    ) -> Result<OciDescriptor> {
        let start = self.url("blobs/uploads/");
        let begun = session.send(Method::POST, &start, |request| request.header("content-length", 0)).await?;
        let location = begun.headers().get(LOCATION).and_then(|place| start.join(place.to_str().ok()?).ok());
        let Some(mut url) = location else {
            return refuse(message!(
                "the registry of {self} names no place to upload to"; "check that it takes pushes"
            ));
        };
        let digest = Digest::of(bytes);
        url.query_pairs_mut().append_pair("digest", &digest.to_string());
        let fill = |request: reqwest::RequestBuilder| {
            request.header(CONTENT_TYPE, "application/octet-stream").body(bytes.to_vec())
        };
        session.send(Method::PUT, &url, fill).await?;
        let (media_type, size) = (media_type.to_owned(), bytes.len() as u64);
        Ok(OciDescriptor { media_type, digest, size, annotations: BTreeMap::new() })
    }

    fn check(&self, digest: &Digest, bytes: &[u8]) -> Result<()> {
        if Digest::of(bytes) == *digest {
            return Ok(());
        }
        refuse(message!(
            "what the registry sent for {self} does not have the digest {digest}"; "tell its operator"
        ))
    }
}

impl OciDescriptor {
    /// `oras push` without a media type records only the file's name, so a `.wasm` title counts too.
    fn is_wasm(&self) -> bool {
        LAYERS.contains(&&*self.media_type)
            || self.annotations.get(&oci_annotation("title")).is_some_and(|title| title.ends_with(".wasm"))
    }
}

fn oci_annotation(annotation: &str) -> String {
    format!("org.opencontainers.image.{annotation}")
}

fn config_of(FetchedPlugin { wasm, digest, .. }: &FetchedPlugin) -> Value {
    let created = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let mut config =
        json!({ "created": created, "architecture": "wasm", "os": "wasip1", "layerDigests": [digest] });
    if Parser::is_component(wasm) {
        let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
        for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(section) if depth == 1 => {
                    imports.extend(section.into_iter().flatten().map(|import| import.name.name));
                }
                Payload::ComponentExportSection(section) if depth == 1 => {
                    exports.extend(section.into_iter().flatten().map(|export| export.name.name));
                }
                _ => {}
            }
        }
        config["os"] = "wasip2".into();
        config["component"] = json!({ "exports": exports, "imports": imports });
    }
    config
}
