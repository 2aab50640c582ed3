//! Compiling the project's own builder tools and custom nodes.

use std::sync::Arc;

use tenon_compile::js;
use tenon_graph::{Body, BodyOrigin, Builder, Document, Manifest, Problem};

use super::Linker;
use crate::link::{Catalog, Component, Kind};

impl Linker<'_> {
    pub(in crate::link) async fn builder(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        if !self.components.contains_key(file) {
            let component = Box::pin(self.compile(kind, file)).await;
            self.components.insert(file.to_owned(), component);
        }
        self.components[file].clone()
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
        match self
            .project
            .components
            .body(Manifest { name: name.to_owned(), ..builder.manifest() }, &body, place.clone())
            .await
        {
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
}
