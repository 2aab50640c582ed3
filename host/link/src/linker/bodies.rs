//! Compiles the bodies of builder tools and custom nodes.

use std::sync::Arc;

use futures_util::FutureExt;
use tenon_base::{Fault, FaultKind, Owner, Problem, QualifiedName};
use tenon_compile::BodySource;
use tenon_graph::{Body, BodyDefinition, BodyOrigin, Document, Manifest};

use super::Linker;
use crate::component::{Component, limits_table};
use crate::{Catalog, Kind};

impl Linker<'_> {
    pub(crate) async fn builder(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        if !self.components.contains_key(file) {
            let component = Box::pin(self.compile(kind, file)).await;
            self.components.insert(file.to_owned(), component);
        }
        self.components[file].clone()
    }

    async fn compile(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        let (document, name) = (self.document(file)?, Catalog::name_of(file));
        let grantee = self.grantee_of(file);
        let read = if kind == Kind::Tool { BodyDefinition::read_tool } else { BodyDefinition::read_node };
        let builder = self.reporting(&document, |report| read(name, report));
        if !self.config.allows_builder_tools() && self.bundle().is_none() {
            let help = "export it as a component where that is allowed, and load it under [plugins]";
            self.problems.push(document.problem(
                "",
                "`allow_builder_tools` is off, so no body is compiled",
                help,
            ));
            return None;
        }
        let (body, place) = self.body(builder.body.as_ref()?, &document)?;
        let manifest = Manifest { name: grantee.to_string(), ..builder.manifest() };
        let source = BodySource { language: builder.language, body: &body, manifest: &manifest };
        if self.bundle().is_some() {
            return self.bundled_body(source, place, &document).boxed().await;
        }
        match self
            .project
            .components
            .body(&grantee, source, place.clone(), &self.config.build_policy(&grantee))
            .await
        {
            Ok(component) => {
                self.problems.extend(Body::uncalled_function(&body).map(|function| {
                    let message = format!("the body defines `{function}` and never calls it");
                    let help = "a body is already the inside of a function: keep only the lines within";
                    document.problem("/body", message, help).into_warning()
                }));
                self.follow_grant(&component, |message, help| document.problem("/needs", message, help));
                Some(component)
            }
            Err(fault) => {
                self.problems.push(explain(&fault, &grantee, source, &place, &document));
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
                    let is_submitted = Owner::of_file(document.file()).is_restricted();
                    let help = if is_submitted {
                        "give the code as `body`"
                    } else {
                        "name a UTF-8 file beside this one"
                    };
                    let message = format!("cannot read `{name}`: {cause}");
                    self.problems.push(document.problem("/source", message, help));
                    None
                }
            },
        }
    }
}

fn explain(
    fault: &Fault,
    grantee: &QualifiedName,
    source: BodySource,
    place: &BodyOrigin,
    document: &Document,
) -> Problem {
    let (message, line) = tenon_compile::locate(&fault.message, place);
    let raise =
        |limit| format!("to allow more, raise `{limit}` under {} in tenon.toml", limits_table(grantee));
    let help = match fault.kind {
        FaultKind::Config | FaultKind::Denied => {
            let (cause, remedy) = (fault.message.cause(), fault.message.remedy_or("check the toolchain"));
            return document.problem("/language", cause, remedy);
        }
        FaultKind::Timeout => raise("build_timeout_ms"),
        FaultKind::Memory => raise("build_memory_mb"),
        _ => format!("the body must be valid as the inside of a {} function", source.language),
    };
    let text = if place.file == document.file() { document.text() } else { source.body };
    Problem::in_file(&place.file, message, help).at_line(text, line.unwrap_or(place.line))
}
