//! A compiled guest, together with its name and its manifest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tenon_access::Grant;
use tenon_base::{Fault, FaultKind, Owner, QualifiedName, digest, fault, lock};
use tenon_compile::confine::BuildTrust;
use tenon_compile::{BodySource, BuildPolicy, Imports, Language};
use tenon_graph::{BodyOrigin, Manifest};
use tenon_sandbox::{Guest, GuestKind, Sandbox};

use crate::config::Config;

/// The size of the cache. It is enough for any project, and bounds what a long series of edits leaves behind.
const MAX_CACHED: usize = 4096;
/// The cache counts against no quota, so it keeps no submission whose schemas take more than this.
const MAX_CACHED_SCHEMA_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Component {
    /// The NAME of the component's `[grants.NAME]`.
    pub name: QualifiedName,
    /// The name under which the component's key-value data is stored.
    kv_namespace: QualifiedName,
    pub origin: Origin,
    pub manifest: Manifest,
    pub guest: Guest,
}

#[derive(Clone)]
pub enum Origin {
    /// Built from a body in the project's own files.
    Project {
        language: Language,
        body: Arc<str>,
        is_method: bool,
        imports: Imports,
        place: BodyOrigin,
    },
    Plugin,
}

/// The two names of a [`Component`].
pub struct Identity {
    pub(crate) name: QualifiedName,
    pub(crate) kv_namespace: QualifiedName,
}

impl Identity {
    pub fn own(name: QualifiedName) -> Self {
        Self { kv_namespace: name.clone(), name }
    }
}

impl Component {
    pub fn is_plugin(&self) -> bool {
        matches!(self.origin, Origin::Plugin)
    }

    /// About how much memory the schemas of the manifest take.
    pub fn schema_bytes(&self) -> usize {
        let inputs = self.manifest.tools.iter().map(|tool| &tool.input_schema);
        let settings = self.manifest.nodes.iter().map(|node| &node.config_schema);
        inputs.chain(settings).map(tenon_graph::Schema::compiled_bytes).sum()
    }

    /// Interpreters probe for files that nobody meant them to have. So a guest that could ask for
    /// folders has a file system only if it asks or is granted some.
    pub fn has_files(&self, grant: &Grant) -> bool {
        grant.has_dirs()
            || self.guest.kind() != GuestKind::Plugin
            || self.manifest.needs.get("dirs").is_some()
    }

    /// Whether the component's nodes may call `host.branch`. An interpreter has every import, so a body is
    /// judged by its text, unless it imports files. Only the checks of a workflow's paths depend on this.
    pub fn may_branch(&self) -> bool {
        match &self.origin {
            Origin::Project { body, imports, .. } => {
                body.contains("branch") || body.contains("Branch") || !imports.is_empty()
            }
            Origin::Plugin => self.guest.imports_branch(),
        }
    }

    /// Whether the component has the imports to use a `dirs` grant.
    pub fn can_open_files(&self) -> bool {
        self.guest.capabilities().contains("files")
    }

    /// The component under the name that `config` gives it. A plugin that was removed after linking is renamed,
    /// so that it does not get the grant of a later plugin with the same name.
    pub fn as_of(self: &Arc<Self>, config: &Config) -> Arc<Self> {
        let present = || config.plugins.get(self.name.as_str())?.id.as_deref();
        match self
            .kv_namespace
            .as_str()
            .strip_prefix(self.name.as_str())
            .and_then(|rest| rest.strip_prefix('@'))
        {
            Some(id) if Some(id) != present() => {
                Arc::new(Self { name: self.kv_namespace.clone(), ..(**self).clone() })
            }
            _ => self.clone(),
        }
    }

    /// The store's scope for the component's key-value data. A tool, a node type and a plugin never share a
    /// scope.
    pub fn kv_scope(&self) -> String {
        let origin = match self.origin {
            Origin::Plugin => "plugin",
            Origin::Project { .. } if self.manifest.nodes.is_empty() => "tool",
            Origin::Project { .. } => "node",
        };
        kv_scope(origin, &self.kv_namespace)
    }

    /// Adds the guest's name to a fault or, for a body, the file and the line.
    pub fn attribute(&self, name: &str, fault: Fault) -> Fault {
        let located = match &self.origin {
            Origin::Project { place, .. } => match tenon_compile::locate(&fault.message, place) {
                (text, Some(line)) => Some(format!("{}:{line}: {text}", place.file)),
                (_, None) => None,
            },
            Origin::Plugin => None,
        };
        let mut message = located.unwrap_or_else(|| format!("`{name}` failed: {}", fault.message));
        if message.ends_with('`')
            && matches!(fault.kind, FaultKind::Timeout | FaultKind::Memory | FaultKind::OutputLimit)
        {
            message += &format!(" under {} in tenon.toml", limits_table(&self.name));
        }
        Fault::new(fault.kind, message)
    }
}

pub fn kv_scope(kind: &str, kv_namespace: &QualifiedName) -> String {
    format!("{kind}:{kv_namespace}")
}

/// Where the limits of the guest with this NAME are set.
pub(crate) fn limits_table(grantee: &QualifiedName) -> String {
    match grantee.owner() {
        Owner::Tenant => "the tenant's `limits`".to_owned(),
        _ => format!("[limits.{}]", crate::config::key_of(grantee.as_str())),
    }
}

/// The components that this process has loaded, cached by content.
#[derive(Default)]
pub struct Components(Mutex<HashMap<String, Arc<Component>>>);

impl Components {
    pub async fn body(
        &self,
        name: &QualifiedName,
        source: BodySource<'_>,
        place: BodyOrigin,
        policy: &BuildPolicy,
    ) -> Result<Arc<Component>, Fault> {
        let BodySource { language, body, is_method, manifest, imports } = source;
        let is_trusted = policy.trust == BuildTrust::Declared;
        let key = json!([
            language,
            manifest,
            body,
            is_method,
            imports.digest(),
            place.file,
            place.line,
            place.verbatim,
            is_trusted
        ]);
        let key = digest(key.to_string());
        let compile = async {
            let guest = tenon_compile::compile(source, policy).await?;
            Ok(Component {
                name: name.clone(),
                kv_namespace: name.clone(),
                origin: Origin::Project {
                    language,
                    body: body.into(),
                    is_method,
                    imports: imports.clone(),
                    place,
                },
                manifest: manifest.clone(),
                guest,
            })
        };
        self.get_or_load(key, compile).await
    }

    /// Loads a body that was compiled elsewhere. Its manifest comes from its definition, as for any body.
    pub async fn prebuilt(
        &self,
        name: QualifiedName,
        manifest: &Manifest,
        origin: Origin,
        wasm_digest: &str,
        wasm: impl Future<Output = tenon_base::Result<Arc<[u8]>>>,
    ) -> Result<Arc<Component>, Fault> {
        let guest = load(wasm_digest, None, wasm).await?;
        Ok(Arc::new(Component {
            kv_namespace: name.clone(),
            name,
            origin,
            manifest: manifest.clone(),
            guest,
        }))
    }

    /// `wasm` is awaited only if no code is cached for its digest.
    pub async fn plugin(
        &self,
        Identity { name, kv_namespace }: Identity,
        wasm_digest: &str,
        docs: Option<&str>,
        wasm: impl Future<Output = tenon_base::Result<Arc<[u8]>>>,
    ) -> Result<Arc<Component>, Fault> {
        let key = digest(json!([name, kv_namespace, wasm_digest, docs]).to_string());
        let load = async {
            let guest = load(wasm_digest, docs, wasm).await?;
            Ok(Component {
                name,
                kv_namespace,
                origin: Origin::Plugin,
                manifest: guest.describe().await?,
                guest,
            })
        };
        self.get_or_load(key, load).await
    }

    /// Evicts every component with this name. Programs that are already linked keep their components.
    pub fn forget(&self, name: &QualifiedName) {
        lock(&self.0).retain(|_, component| component.name != *name);
    }

    async fn get_or_load(
        &self,
        key: String,
        load: impl Future<Output = Result<Component, Fault>>,
    ) -> Result<Arc<Component>, Fault> {
        if let Some(component) = lock(&self.0).get(&key) {
            return Ok(component.clone());
        }
        let component = Arc::new(load.await?);
        if component.name.is_restricted() && component.schema_bytes() > MAX_CACHED_SCHEMA_BYTES {
            return Ok(component);
        }
        let mut kept = lock(&self.0);
        if kept.len() == MAX_CACHED {
            kept.clear();
        }
        kept.insert(key, component.clone());
        Ok(component)
    }
}

async fn load(
    digest: &str,
    docs: Option<&str>,
    wasm: impl Future<Output = tenon_base::Result<Arc<[u8]>>>,
) -> Result<Guest, Fault> {
    let sandbox = Sandbox::shared()?;
    if let Some(guest) = sandbox.load_cached(digest, docs) {
        return guest;
    }
    let wasm = wasm.await.map_err(|error| fault!(Config, error.to_string()))?;
    let (digest, docs) = (digest.to_owned(), docs.map(str::to_owned));
    tenon_base::blocking(move || sandbox.load_with_digest(&digest, &wasm, docs.as_deref())).await
}
