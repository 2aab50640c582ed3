//! Compiles the bodies of builder tools and custom nodes.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use tenon_access::key_folder;
use tenon_base::{Fault, FaultKind, Owner, Problem, QualifiedName, fault};
use tenon_compile::{BodySource, BuildPolicy, Imports, Language, ProjectFiles};
use tenon_graph::{Body, BodyDefinition, BodyOrigin, Document, Manifest};

use super::Linker;
use crate::catalog::has_definition_extension;
use crate::component::{Component, limits_table};
use crate::{Catalog, Kind, Wasm};

const PHP_HELP: &str = "this looks like PHP, and a body is JavaScript by default, so add `language: php`";

impl Linker<'_> {
    pub(crate) async fn builder(&mut self, kind: Kind, file: &str) -> Option<Arc<Component>> {
        if !self.components.contains_key(file) {
            let component = self.compile(kind, file).boxed().await;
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
        let (language, policy) = (builder.language, self.config.build_policy(&grantee));
        let source = BodySource {
            language,
            body: &body,
            is_method: builder.is_method,
            manifest: &manifest,
            imports: &Imports::default(),
        };
        if self.bundle().is_some() {
            let manifest = self.manifest_with_class(source, &place, &document).boxed().await;
            let problem = |fault| explain(&fault, &grantee, language, &body, &place, &document);
            let manifest = &manifest.map_err(|fault| self.problems.push(problem(fault))).ok()?;
            return self.bundled_body(BodySource { manifest, ..source }, place, &document).boxed().await;
        }
        let compiled = async {
            let imports = &self.imports(file, source, &place, &policy).boxed().await?;
            let source = BodySource { imports, ..source };
            let manifest = &self.manifest_with_class(source, &place, &document).boxed().await?;
            self.project
                .components
                .body(&grantee, BodySource { manifest, ..source }, place.clone(), &policy)
                .await
        };
        match compiled.await {
            Ok(component) => {
                self.problems.extend(Body::uncalled_function(&body).map(|function| {
                    let message = format!("the body defines `{function}` and never calls it");
                    let help = "a body is already the inside of a function: keep only the lines within";
                    document.problem("/body", message, help).into_warning()
                }));
                if is_unmarked_php(language, &body, &document) && body.contains("$input[") {
                    let message = "JavaScript has no `$input`";
                    self.problems.push(document.problem("/body", message, PHP_HELP).into_warning());
                }
                if matches!(language, Language::Js | Language::Ts) && body.contains("process.env") {
                    let help = "to send a key, put it in the `headers` of its `http` grant in tenon.toml";
                    self.problems
                        .push(document.problem("/body", "`process.env` is empty", help).into_warning());
                }
                if ["{{var.", "{{env.", "{{ var.", "{{ env."].iter().any(|start| body.contains(start)) {
                    let message =
                        "a body is no template, so `{{var.NAME}}` and `{{env.NAME}}` stay as they are";
                    let help = "to send a key, leave it out here and put it in the `http` grant in tenon.toml, \
                                which the studio does under Access";
                    self.problems.push(document.problem("/body", message, help).into_warning());
                }
                self.follow_grant(&component, |message, help| document.problem("/needs", message, help));
                Some(component)
            }
            Err(fault) => {
                self.problems.push(explain(&fault, &grantee, language, &body, &place, &document));
                self.has_compile_error = true;
                None
            }
        }
    }

    /// The files that the body of the definition in `file` imports: from the pin, or else from the project.
    pub(super) async fn imports(
        &mut self,
        file: &str,
        source: BodySource<'_>,
        place: &BodyOrigin,
        policy: &BuildPolicy,
    ) -> Result<Imports, Fault> {
        let pin = self.pinned.as_ref().unwrap_or(&self.pin);
        let imports = match pin.imports.get(file) {
            Some(digest) => {
                let archive = pin.components[digest].read(digest, &*self.project.store).await;
                Imports::stored(digest.clone(), archive.map_err(|error| fault!(Config, error.message()))?)
            }
            None if self.pinned.is_some() || Owner::of_file(file).is_restricted() => Imports::default(),
            None => self.gather(source.language, source.body, place, policy).await?,
        };
        if !imports.is_empty() {
            self.pin.imports.insert(file.to_owned(), imports.digest().to_owned());
            self.pin.components.insert(imports.digest().to_owned(), Wasm::Bytes(imports.archive().clone()));
        }
        Ok(imports)
    }

    /// The files of the project that the code at `place` imports now.
    pub(super) async fn gather(
        &mut self,
        language: Language,
        code: &str,
        place: &BodyOrigin,
        policy: &BuildPolicy,
    ) -> Result<Imports, Fault> {
        let (root, writable) = (&self.project.root, self.project.config.writable_dirs());
        let writable = writable.iter().filter_map(|folder| root.join(folder).canonicalize().ok()).collect();
        let keys = key_folder()
            .and_then(|folder| Some(folder.canonicalize().ok()?.strip_prefix(root).ok()?.to_owned()));
        let is_private = move |path: &str| is_private(path, keys.as_deref());
        let files = ProjectFiles::new(root, self.project.files.clone(), is_private, writable);
        let (folder, _) = place.file.rsplit_once('/').unwrap_or_default();
        let imports = tenon_compile::imports(language, code, folder, &files, policy).await;
        self.pin.watched.extend(files.watched());
        imports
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

/// Whether no body may import a file. Settings and definitions can hold keys, though a schema holds none.
/// `key_folder` holds the vault's key and the signing key, if it is within the project.
fn is_private(path: &str, key_folder: Option<&Path>) -> bool {
    match path.split_once('/') {
        _ if path.ends_with(".key") && Path::new(path).parent() == key_folder => true,
        Some(_) if path.ends_with("/tenon.toml") => true,
        None => path.starts_with("tenon.") && (path.ends_with(".toml") || path == "tenon.lock"),
        Some((folder, name)) => {
            let holds_keys = |kind: &Kind| kind.folder() == folder && *kind != Kind::Schema;
            Kind::ALL.iter().any(holds_keys) && !name.contains('/') && has_definition_extension(name)
        }
    }
}

pub(super) fn explain(
    fault: &Fault,
    grantee: &QualifiedName,
    language: Language,
    code: &str,
    place: &BodyOrigin,
    document: &Document,
) -> Problem {
    let (message, line) = tenon_compile::locate(fault.message.cause(), place);
    let raise =
        |limit| format!("to allow more, raise `{limit}` under {} in tenon.toml", limits_table(grantee));
    let help = match fault.kind {
        FaultKind::Config | FaultKind::Denied => {
            let (cause, remedy) = (fault.message.cause(), fault.message.remedy_or("check the toolchain"));
            return document.problem("/language", cause, remedy);
        }
        FaultKind::Timeout => raise("build_timeout_ms"),
        FaultKind::Memory => raise("build_memory_mb"),
        _ if is_unmarked_php(language, code, document) => PHP_HELP.to_owned(),
        _ if language == Language::Php => fault.message.remedy_or("correct the PHP code"),
        _ => {
            fault.message.remedy_or(&format!("the body must be valid as the inside of a {language} function"))
        }
    };
    problem_at(line.unwrap_or(place.line), message, help, code, place, document)
}

/// Whether code that is JavaScript only by default has PHP's variables or imports.
fn is_unmarked_php(language: Language, code: &str, document: &Document) -> bool {
    let is_php = |line: &str| {
        let is_assignment = line.starts_with('$') && !line.starts_with("${") && line.contains(" = ");
        let has_variable =
            ["$input", "$data[", "$state->", "$context->"].iter().any(|name| line.contains(name));
        is_assignment || has_variable || (line.starts_with("use ") && line.contains('\\'))
    };
    let is_default = language == Language::Js
        && ["language", "source"].iter().all(|key| document.value().get(key).is_none());
    let declares = ["const $", "let $", "var $"].iter().any(|words| code.contains(words));
    is_default && !declares && code.lines().map(str::trim_start).any(is_php)
}

/// An error on a line of the file that holds `code`.
pub(super) fn problem_at(
    line: usize,
    message: impl Display,
    help: impl Display,
    code: &str,
    place: &BodyOrigin,
    document: &Document,
) -> Problem {
    let text = if place.file == document.file() { document.text() } else { code };
    Problem::in_file(&place.file, message, help).at_line(text, line)
}
