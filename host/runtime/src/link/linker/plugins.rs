//! Loading plugins.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{fs, io};

use tenon_graph::Problem;
use tenon_sandbox::{digest, with_docs};

use super::Linker;
use crate::config;
use crate::link::{Catalog, Component, Kind};

const MAX_PLUGIN_BYTES: u64 = 256 << 20;

impl Linker<'_> {
    pub fn plugin_names(&self) -> BTreeSet<String> {
        match &self.pinned {
            Some(pin) => pin.plugins.keys().cloned().collect(),
            None => self.config.plugins.keys().chain(self.project.registered.keys()).cloned().collect(),
        }
    }

    pub async fn plugin(&mut self, name: &str) -> Option<Arc<Component>> {
        if !self.components.contains_key(name) {
            let component = Box::pin(self.load_plugin(name)).await.map_err(|(message, help)| {
                self.problems.push(match self.config.plugins.get(name) {
                    Some(source) => self.config.problem(&source.path, message, help),
                    None => Problem::in_file(config::FILE, message, help),
                });
            });
            self.components.insert(name.to_owned(), component.ok());
        }
        self.components[name].clone()
    }

    async fn load_plugin(&mut self, name: &str) -> Result<Arc<Component>, (String, String)> {
        for kind in [Kind::Tool, Kind::Node] {
            if let Some(file) = self.catalog.files(kind).iter().find(|file| Catalog::name_of(file) == name) {
                return Err((
                    format!("the plugin `{name}` would share the grants of {file}"),
                    "rename one".to_owned(),
                ));
            }
        }
        let wasm = self.plugin_bytes(name).map_err(|cause| {
            (
                format!("cannot read the plugin `{name}`: {cause}"),
                "give the path of a `.wasm` file, from the project".to_owned(),
            )
        })?;
        let wasm_digest = digest(&wasm);
        let component =
            self.project.components.plugin(name, &wasm_digest, wasm.clone()).await.map_err(|fault| {
                self.has_compile_error = true;
                let (cause, remedy) =
                    fault.message.rsplit_once("; ").unwrap_or((&fault.message, "build it again"));
                (format!("cannot load the plugin `{name}`: {cause}"), remedy.to_owned())
            })?;
        self.pin.plugins.insert(name.to_owned(), wasm_digest.clone());
        self.pin.components.insert(wasm_digest, wasm);
        self.follow_grant(&component, |message, help| Problem::in_file(config::FILE, message, help));
        Ok(component)
    }

    fn plugin_bytes(&self, name: &str) -> io::Result<Arc<[u8]>> {
        let pinned = self.pinned.as_ref().and_then(|pin| pin.components.get(pin.plugins.get(name)?));
        if let Some(wasm) = pinned.or(self.project.registered.get(name)) {
            return Ok(wasm.clone());
        }
        let path = self.project.root.join(self.config.plugins[name].path.get_ref());
        if fs::metadata(&path)?.len() > MAX_PLUGIN_BYTES {
            return Err(io::Error::other("it is larger than 256 MB"));
        }
        let wasm = fs::read(path)?;
        let Some(docs) = &self.config.plugins[name].docs else { return Ok(wasm.into()) };
        with_docs(&wasm, &self.project.root.join(docs)).map(Arc::from).map_err(io::Error::other)
    }
}
