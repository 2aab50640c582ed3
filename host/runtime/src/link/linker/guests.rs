//! Loading the components that tools and node types live in: bodies and plugins.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{fs, io};

use serde::Deserialize;
use tenon_access::Needs;
use tenon_compile::js;
use tenon_graph::{Body, BodyOrigin, Builder, Document, Problem, suggest};
use tenon_sandbox::digest;

use super::{Found, Linker};
use crate::config;
use crate::link::{Catalog, Component, Kind};

const MAX_PLUGIN_BYTES: u64 = 256 << 20;

impl Linker<'_> {
    /// The full name of what `reference` means, its component, and its place among `names` there.
    pub(super) async fn offered(
        &mut self,
        kind: Kind,
        reference: &str,
        built_in: &[&str],
        names: fn(&Component) -> Vec<String>,
    ) -> Found<(String, Arc<Component>, usize)> {
        let plugins = self.plugin_names();
        let Some((plugin, member)) = reference.split_once('/') else {
            let others: Vec<_> = built_in.iter().map(ToString::to_string).collect();
            let file = self.catalog.find(kind, reference, &others)?;
            return Ok(self
                .builder(kind, &file)
                .await
                .map(|component| (component.name.clone(), component, 0)));
        };
        if !plugins.contains(plugin) {
            let help = format!("{}; [plugins.NAME] in tenon.toml adds one", suggest(plugin, &plugins));
            return Err((format!("there is no plugin `{plugin}`"), help));
        }
        let Some(component) = self.plugin(plugin).await else { return Ok(None) };
        let names = names(&component);
        match names.iter().position(|name| name == member) {
            Some(index) => Ok(Some((reference.to_owned(), component, index))),
            None => Err((
                format!("the plugin `{plugin}` has no {} `{member}`", kind.noun()),
                suggest(member, &names),
            )),
        }
    }

    pub(in crate::link) fn plugin_names(&self) -> BTreeSet<String> {
        match &self.pinned {
            Some(pin) => pin.plugins.keys().cloned().collect(),
            None => self.config.plugins.keys().chain(self.project.registered.keys()).cloned().collect(),
        }
    }

    pub(in crate::link) async fn builder(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        if !self.components.contains_key(file) {
            let component = Box::pin(self.compile(kind, file)).await;
            self.components.insert(file.to_owned(), component);
        }
        self.components[file].clone()
    }

    pub(in crate::link) async fn plugin(&mut self, name: &str) -> Option<Arc<Component>> {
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

    async fn compile(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        let (document, name) = (self.document(file)?, Catalog::name_of(file));
        let read = if kind == Kind::Tool { Builder::read_tool } else { Builder::read_node };
        let builder = self.reporting(&document, |report| read(name, report));
        if !self.config.allows_builder_tools() {
            let help = "export it as a component where that is allowed, and load it under [plugins]";
            self.problems.push(document.problem(
                "",
                "`allow_builder_tools` is off, so no body is compiled",
                help,
            ));
            return None;
        }
        let (body, place) = self.body(builder.body.as_ref()?, &document)?;
        match self.project.components.body(builder.manifest(), &body, place.clone()).await {
            Ok(component) => {
                self.follow_grant(&component, |message, help| document.problem("/needs", message, help));
                Some(component)
            }
            Err(fault) => {
                let (message, line) = js::locate(&fault.message, &place);
                let problem = Problem::in_file(
                    &place.file,
                    message,
                    "the body must be valid as the inside of a JS function",
                );
                let text = if place.file == file { document.text() } else { &body };
                self.problems.push(problem.at_line(text, line.unwrap_or(place.line)));
                self.has_compile_error = true;
                None
            }
        }
    }

    fn body(&mut self, body: &Body, document: &Document) -> Option<(String, BodyOrigin)> {
        match body {
            Body::Inline(text, place) => Some((text.clone(), place.clone())),
            Body::Source(name) => match self.catalog.source(document.file(), name) {
                Ok((file, text)) => {
                    self.pin.files.insert(file.clone(), text.clone());
                    Some((text, BodyOrigin { file, line: 1, verbatim: true }))
                }
                Err(cause) => {
                    let (message, help) =
                        (format!("cannot read `{name}`: {cause}"), "name a UTF-8 file beside this one");
                    self.problems.push(document.problem("/source", message, help));
                    None
                }
            },
        }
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
        fs::read(path).map(Arc::from)
    }

    /// Links the tools that the component may call, and reports what it needs and is not granted.
    fn follow_grant(&mut self, component: &Component, problem: impl Fn(String, String) -> Problem) {
        let mut grant = self.config.grant(&component.name).clone();
        if !component.is_plugin() {
            grant = grant.or_all_state();
        }
        for tool in grant.tools().iter().filter(|tool| self.met.insert(format!("tool {tool}"))) {
            self.waiting_tools.push(tool.clone());
        }
        match Needs::deserialize(&component.manifest.needs) {
            // The call may never need it, and is refused with the same remedy if it does.
            Ok(needs) => self.problems.extend(
                needs
                    .unmet(&component.name, &grant)
                    .into_iter()
                    .map(|unmet| problem(unmet.what, unmet.remedy).into_warning()),
            ),
            Err(cause) => self.problems.push(problem(
                format!("the `needs` of `{}` are wrong: {cause}", component.name),
                "write them as in `needs: {http: [\"https://api.example.com\"]}`".to_owned(),
            )),
        }
    }
}
