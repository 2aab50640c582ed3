//! Links what PHP classes say of themselves. A pin keeps each answer, so a resumed run and a bundle ask nothing again.

use futures_util::FutureExt;
use tenon_base::{Fault, Problem, fault};
use tenon_compile::{BodySource, ClassKind, Imports, Language, PhpClass};
use tenon_graph::{BodyOrigin, Document, Manifest, Schema};

use super::bodies::{explain, problem_at};
use super::{Found, Linker};
use crate::Catalog;

impl Linker<'_> {
    /// The manifest of a body. For a PHP class, the class supplies what its definition leaves out.
    pub(super) async fn manifest_with_class(
        &mut self,
        source: BodySource<'_>,
        place: &BodyOrigin,
        document: &Document,
    ) -> Result<Manifest, Fault> {
        let mut manifest = source.manifest.clone();
        let class = match source.language {
            Language::Php => self.class(source.body, source.imports, place, document).await?,
            _ => None,
        };
        match (class, manifest.tools.first_mut()) {
            (None, _) => {}
            (Some(PhpClass { kind: ClassKind::Hook, .. }), _) => {}
            (Some(PhpClass { kind: ClassKind::Executor, .. }), None) => {}
            (Some(class @ PhpClass { kind: ClassKind::Tool, .. }), Some(tool)) => {
                let is_absent = |pointer| document.value().pointer(pointer).is_none();
                if is_absent("/input_schema") {
                    tool.input_schema = schema_of(&class)?;
                }
                if let Some(name) = class.tool_name.filter(|_| is_absent("/config/tool_name")) {
                    tool.name = name;
                }
                if let Some(description) = class.description.filter(|_| is_absent("/description")) {
                    manifest.description.clone_from(&description);
                    tool.description = description;
                }
            }
            (Some(class), tool) => {
                let (wanted, help) = match (class.kind, tool) {
                    (ClassKind::Tool, _) => ("a node", "move its definition to tools/"),
                    (ClassKind::Executor, _) => ("a tool", "move its definition to nodes/"),
                    (_, Some(_)) => {
                        ("a tool", r"extend `NeuronAI\Tools\Tool`, or add statements that use it")
                    }
                    (_, None) => {
                        ("a node", "implement `NodeExecutorInterface`, or add statements that use it")
                    }
                };
                return Err(
                    fault!(Compile, "the class {} cannot be called as {wanted}", class.name; "{help}"),
                );
            }
        }
        Ok(manifest)
    }

    /// The schema of a PHP file in schemas/.
    pub(super) async fn output_class(&mut self, document: &Document) -> Found<Schema> {
        let (file, code) = (document.file(), document.text());
        let is_pinned = self.pinned.is_some() || self.pin.classes.contains_key(file);
        if !is_pinned && !self.config.allows_builder_tools() {
            let message = "`allow_builder_tools` is off, so no PHP class is read";
            let help = "write it as a JSON Schema, or export its workflow as a bundle where that is allowed";
            self.problems.push(Problem::in_file(file, message, help));
            return Ok(None);
        }
        let place = BodyOrigin { file: file.to_owned(), line: 1, verbatim: true };
        let grantee = Catalog::grantee_of(file);
        let read = async {
            let imports = match is_pinned {
                true => Imports::default(),
                false => {
                    self.gather(Language::Php, code, &place, &self.config.build_policy(&grantee)).await?
                }
            };
            let class = self.class(code, &imports, &place, document).await?;
            class.filter(|class| class.kind == ClassKind::Output).map(|class| schema_of(&class)).transpose()
        };
        match read.boxed().await {
            Ok(Some(schema)) => Ok(Some(schema)),
            Ok(None) => Err((
                format!("{file} is not an output class"),
                "declare a class with public properties in it, and no statements".to_owned(),
            )),
            Err(fault) => {
                self.problems.push(explain(&fault, &grantee, Language::Php, code, &place, document));
                self.has_compile_error = true;
                Ok(None)
            }
        }
    }

    /// The class in `code`, if it is one. This also warns of what the code uses and Tenon lacks.
    async fn class(
        &mut self,
        code: &str,
        imports: &Imports,
        place: &BodyOrigin,
        document: &Document,
    ) -> Result<Option<PhpClass>, Fault> {
        let class = match self.pinned.as_ref().unwrap_or(&self.pin).classes.get(document.file()).cloned() {
            None if self.pinned.is_none() => {
                let reflection = tenon_compile::reflect(code, imports).boxed().await?;
                self.problems.extend(reflection.missing.into_iter().map(|missing| {
                    let message = place.with_body_line(&missing.message, missing.line);
                    problem_at(place.line_of(missing.line), message, missing.help, code, place, document)
                        .into_warning()
                }));
                reflection.class
            }
            pinned => pinned,
        };
        self.pin.classes.extend(class.clone().map(|class| (document.file().to_owned(), class)));
        Ok(class)
    }
}

fn schema_of(class: &PhpClass) -> Result<Schema, Fault> {
    Schema::compile(&class.schema).map_err(
        |cause| fault!(Compile, "the schema of {} is not valid: {cause}", class.name; "correct its properties"),
    )
}
