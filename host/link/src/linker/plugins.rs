//! Loads plugins, and checks them against the lock file and the signatures that the operator demands.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use tenon_access::Needs;
use tenon_base::{Owner, Problem, QualifiedName, refused};
use tenon_package::{Digest, LOCK_FILE, LockedPlugin, PackageSource, PluginLock, SignedPayload};

use super::{Linker, Unresolved};
use crate::component::{Component, Identity};
use crate::config::{self, PluginSource, read_docs};
use crate::{Catalog, Kind, Provenance, Wasm};

/// A plugin before it is loaded.
struct FoundPlugin {
    digest: Digest,
    wasm: Wasm,
    provenance: Provenance,
    /// The needs that the lock file records.
    approved: Option<Needs>,
}

impl Linker<'_> {
    /// The names of the pin's plugins or, without a pin, of the project's plugins.
    pub(super) fn installed_names(&self) -> BTreeSet<String> {
        match &self.pinned {
            Some(pin) => pin.plugins.keys().cloned().collect(),
            None => self.config.plugins.keys().chain(self.project.registered.keys()).cloned().collect(),
        }
    }

    pub(super) async fn load_installed(&mut self, name: &str) -> Option<Arc<Component>> {
        let loaded = self.load_plugin(name).await.map_err(|(message, help)| {
            self.problems.push(match self.config.plugins.get(name) {
                Some(source) => self.config.problem(&source.written, message, help),
                None => Problem::in_file(config::FILE, message, help),
            });
        });
        loaded.ok()
    }

    /// The file of the project's tool or node type that has this name, and so would share `[grants.NAME]`.
    pub fn guest_file_named(&mut self, name: &str) -> Option<String> {
        let files = [Kind::Tool, Kind::Node].map(|kind| self.catalog.files_of(kind, Owner::Project));
        files.iter().flat_map(|files| files.iter()).find(|file| Catalog::name_of(file) == name).cloned()
    }

    async fn load_plugin(&mut self, name: &str) -> Result<Arc<Component>, Unresolved> {
        if let Some(file) = self.guest_file_named(name) {
            return Err((
                format!("the plugin `{name}` would share the grants of {file}"),
                "rename one".to_owned(),
            ));
        }
        let unloadable = |message: tenon_base::ErrorMessage| {
            let (cause, remedy) = (message.cause(), message.remedy_or("build it again"));
            (format!("cannot load the plugin `{name}`: {cause}"), remedy)
        };
        let found = self.locate(name).await.map_err(|error| unloadable(error.message()))?;
        let (identity, hex) = (self.identity_of(name, &found), found.digest.hex());
        let (docs, wasm) = (found.provenance.docs.as_deref(), found.wasm.read(hex, &*self.project.store));
        let loading = self.project.components.plugin(identity, hex, docs, wasm);
        let component = loading.await.map_err(|fault| {
            self.has_compile_error = true;
            unloadable(fault.message)
        })?;
        self.verify(name, &found, &component).map_err(|error| unloadable(error.message()))?;
        self.pin.plugins.insert(name.to_owned(), hex.to_owned());
        self.pin.components.insert(hex.to_owned(), found.wasm);
        self.pin
            .provenance
            .extend((found.provenance != Provenance::default()).then(|| (name.to_owned(), found.provenance)));
        self.follow_grant(&component, |message, help| Problem::in_file(config::FILE, message, help));
        Ok(component)
    }

    async fn locate(&self, name: &str) -> tenon_base::Result<FoundPlugin> {
        let held = |wasm: Arc<[u8]>, digest, signature, docs| FoundPlugin {
            digest,
            wasm: Wasm::Bytes(wasm),
            provenance: Provenance { id: None, signature, docs },
            approved: None,
        };
        if let Some(pin) = &self.pinned {
            let hex = &pin.plugins[name];
            return Ok(FoundPlugin {
                digest: format!("sha256:{hex}").parse().map_err(tenon_base::Error::invalid)?,
                wasm: pin.components[hex].clone(),
                provenance: pin.provenance.get(name).cloned().unwrap_or_default(),
                approved: None,
            });
        }
        if let Some(wasm) = self.project.registered.get(name) {
            return Ok(held(wasm.clone(), Digest::of(wasm), None, None));
        }
        let (root, settings) = (&self.project.root, &self.config.plugins[name]);
        let docs = read_docs(root, settings.docs.as_deref())?;
        let Some(LockedPlugin { digest, signature, needs, .. }) =
            settings.locked(name, &PluginLock::read(root)?)?.cloned()
        else {
            let fetched = settings.source.fetch(root).await?;
            return Ok(held(fetched.wasm.into(), fetched.digest, fetched.signature, docs));
        };
        let (cache, source) = (self.project.plugin_cache(), settings.source.clone());
        let wasm = if cache.is_current(&source, &digest) {
            Wasm::Cached(Arc::new((cache, name.to_owned(), source, digest.clone())))
        } else {
            // If the folder cannot be made, the cache cannot be written either, and the bytes stay in memory.
            if let Err(error) = self.project.make_own_folder() {
                tenon_base::throttled!(tracing::info!("{error}"));
            }
            Wasm::Bytes(cache.load(name, &source, &digest).await?.into())
        };
        Ok(FoundPlugin {
            digest,
            wasm,
            provenance: Provenance { id: settings.id.clone(), signature, docs },
            approved: Some(needs),
        })
    }

    /// Names a plugin. A run keeps its plugin after `plugin remove`, but under another name, so that it cannot
    /// get the grant of a later plugin.
    fn identity_of(&self, name: &str, FoundPlugin { digest, provenance, .. }: &FoundPlugin) -> Identity {
        if let Some(bundle) = self.bundle() {
            return Identity::own(QualifiedName::in_bundle(&bundle.key, name));
        }
        let kv_namespace =
            provenance.id.as_ref().map_or_else(|| name.to_owned(), |id| format!("{name}@{id}"));
        let present = self.config.plugins.get(name).and_then(|settings| settings.id.as_ref());
        let grantee = match &provenance.id {
            id if id.as_ref() == present || self.project.registered.contains_key(name) => name.to_owned(),
            Some(_) => kv_namespace.clone(),
            None => format!("{name}@{:.8}", digest.hex()),
        };
        Identity {
            name: Owner::Project.qualify(&grantee),
            kv_namespace: Owner::Project.qualify(&kv_namespace),
        }
    }

    fn verify(&self, name: &str, found: &FoundPlugin, component: &Component) -> tenon_base::Result<()> {
        let trust = self.config.signature_policy(component.name.as_str());
        // Needs that cannot be read are reported with the grant.
        let needs = Needs::deserialize(&component.manifest.needs).unwrap_or_default();
        let is_vouched_for = self.bundle().is_some() || self.project.registered.contains_key(name);
        if (trust.is_required || trust.signer.is_some()) && !is_vouched_for {
            trust.enforce(
                SignedPayload { digest: &found.digest, needs: &needs },
                found.provenance.signature.as_deref(),
            )?;
        }
        if found.approved.as_ref().is_some_and(|approved| *approved != needs) {
            return Err(refused!(Invalid,
                "its needs are not those that {LOCK_FILE} records";
                "review them with `tenon plugin update {name}`"
            ));
        }
        Ok(())
    }
}

impl PluginSource {
    /// The plugin's entry in the lock file. Only a `path` that was written by hand may have no entry.
    pub fn locked<'a>(
        &self,
        name: &str,
        lock: &'a PluginLock,
    ) -> tenon_base::Result<Option<&'a LockedPlugin>> {
        let cause = match lock.plugins.get(name) {
            Some(locked) if locked.source == self.source.to_string() => return Ok(Some(locked)),
            None if self.id.is_none() && matches!(self.source, PackageSource::File(_)) => return Ok(None),
            Some(locked) => format!("{LOCK_FILE} has it from {}", locked.source),
            None => format!("it is not in {LOCK_FILE}"),
        };
        Err(refused!(Invalid, "{cause}"; "review and lock it with `tenon plugin update {name}`"))
    }
}
