//! Collects what goes into a bundle, and links the parts that come out of a bundle.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_access::{Needs, SecretText};
use tenon_base::{Error, Owner, Problem, QualifiedName, Result};
use tenon_graph::{BodyOrigin, Document, Webhook};
use tenon_package::SignedPayload;

use super::Linker;
use crate::component::{Component, Origin};
use crate::{Bundled, Catalog, Pin, Program};

impl Linker<'_> {
    /// Returns the pin of `main`, and the components of its bodies by file. The pin includes the tools that
    /// guests only ask for, since another operator may grant those.
    pub async fn collect_for_bundle(mut self, main: &str) -> Result<(Pin, BTreeMap<String, Arc<Component>>)> {
        self.is_exporting = true;
        self.queue_workflow(main);
        loop {
            self.link_pending().await;
            let asked = self
                .components
                .values()
                .flatten()
                .filter_map(|guest| guest.manifest.needs["tools"].as_array());
            let asked = asked.flatten().filter_map(|tool| tool.as_str());
            self.pending_tools = asked
                .filter(|tool| self.queued.insert(format!("tool {tool}")))
                .map(|tool| Owner::Project.qualify(tool))
                .collect();
            if self.pending_tools.is_empty() {
                break;
            }
        }
        self.check()?;
        let bodies = self.components.into_iter().filter_map(|(file, component)| Some((file, component?)));
        Ok((
            Pin { main: main.to_owned(), ..self.pin },
            bodies.filter(|(_, body)| !body.is_plugin()).collect(),
        ))
    }

    pub(super) fn bundle(&self) -> Option<&Bundled> {
        self.pinned.as_ref()?.bundle.as_ref()
    }

    /// The NAME of the grant of the tool or node in a file.
    pub(super) fn grantee_of(&self, file: &str) -> QualifiedName {
        let name = Catalog::grantee_of(file);
        self.bundle().map(|bundle| QualifiedName::in_bundle(&bundle.key, name.as_str())).unwrap_or(name)
    }

    /// Like [`Linker::program`], for a linker whose pin is a bundle's.
    pub(super) async fn bundled_program(mut self, main: &str, bundle: Bundled) -> Result<Program> {
        let claim = SignedPayload { digest: &bundle.digest, needs: &Needs::default() };
        let admitted =
            self.config.bundle_signature_policy(&bundle.key).enforce(claim, bundle.signature.as_deref());
        admitted.map_err(|error| Error::invalid(error.message().context("the bundle is refused")))?;
        // The whole bundle stays pinned, because a tool may be granted after the run has begun.
        let whole = self.pinned.clone().expect("a bundle is linked from its pin");
        for (name, base) in &bundle.contents.bases {
            let (folder, hex) = (self.project.bundled_documents(&base.documents), base.documents.hex());
            if !folder.is_dir() {
                let blob = whole.components[hex].read(hex, &*self.project.store).await?;
                self.project.make_own_folder()?;
                let unpacked = tenon_package::unpack_documents(&blob, &folder);
                unpacked.map_err(|error| {
                    Error::invalid(
                        error
                            .message()
                            .context(format_args!("the bundle's knowledge base `{name}` is refused")),
                    )
                })?;
            }
        }
        Box::pin(self.check_bundle_approvals(&bundle)).await;
        self.check_bundle_grants(&bundle, &whole);
        let program = self.program(main).await?;
        Ok(Program { pin: Pin { granted_tools: program.pin.granted_tools.clone(), ..whole }, ..program })
    }

    /// Loads a body's component from the bundle. Nothing is compiled from source.
    pub(super) async fn bundled_body(
        &mut self,
        source: tenon_compile::BodySource<'_>,
        place: BodyOrigin,
        document: &Document,
    ) -> Option<Arc<Component>> {
        let (pin, file) = (self.pinned.as_ref()?, document.file());
        let loaded = match self.bundle()?.contents.bodies.get(file).map(|digest| digest.hex()) {
            Some(hex) => {
                let origin = Origin::Project {
                    language: source.language,
                    body: source.body.into(),
                    is_method: source.is_method,
                    imports: source.imports.clone(),
                    place,
                };
                let wasm = pin.components[hex].read(hex, &*self.project.store);
                self.project
                    .components
                    .prebuilt(self.grantee_of(file), source.manifest, origin, hex, wasm)
                    .await
                    .map_err(|fault| fault.to_string())
            }
            None => Err("the bundle holds none".to_owned()),
        };
        let problem = |cause| {
            Problem::in_file(file, format!("cannot load its component: {cause}"), "export the bundle again")
        };
        let component = loaded.map_err(|cause| self.problems.push(problem(cause))).ok()?;
        self.follow_grant(&component, |message, help| document.problem("/needs", message, help));
        Some(component)
    }

    /// Refuses a key in a bundle. `export` removes keys, so only a bundle that was made another way has any.
    pub(super) fn check_bundled_key(&mut self, pointer: &str, document: &Document) {
        let problem =
            || document.problem(pointer, "a bundle may not hold a key, or name a secret", "export it again");
        self.problems.extend(self.bundle().is_some().then(problem));
    }

    pub(super) fn check_bundled_headers(&mut self, webhook: &Webhook, document: &Document) {
        if webhook.headers.iter().any(|(_, value)| SecretText::contains_reference(value)) {
            self.check_bundled_key("/config/headers", document);
        }
    }
}
