//! Turns a module or a body into the plain statements of a function, with oxc.
//!
//! TypeScript's types are removed, not checked. oxc recurses and backtracks with no limit of its own, so an
//! author's text is translated only within `confine::isolate`.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::{GetSpan, SourceType};
use oxc::transformer::{TransformOptions, Transformer};
use serde::{Deserialize, Serialize};

use super::rewrite::rewrite;

/// A module or a body, with calls to `prelude/modules.js` in place of `import` and `export`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Script {
    /// Statements that run before `code`, on one line.
    pub header: String,
    pub code: String,
    /// The line map of TypeScript: each line and column at which the author's line changes, with that line.
    /// The entries are in order, and count from 1. JS keeps its lines, and has no map.
    pub lines: Vec<[u32; 3]>,
    pub requests: Vec<ModuleRequest>,
    pub is_es_module: bool,
    pub has_top_level_await: bool,
    pub free_variables: Vec<String>,
}

/// One place at which a script names another module.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ModuleRequest {
    pub specifier: String,
    pub form: RequestForm,
    pub line: u32,
    /// Whether the script cannot run without the module.
    pub is_required: bool,
    /// Whether the request is a whole statement, made only for what the module does as it runs.
    pub is_bare: bool,
    /// Whether nothing but other imports runs before the request, so that running the module early changes nothing.
    pub is_leading: bool,
    /// The names that the script takes from the module.
    pub names: Vec<String>,
    /// What the script exports of the module: pairs of its own name and the module's. `*` means all.
    pub reexports: Vec<[String; 2]>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RequestForm {
    Static,
    Dynamic,
    Require,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SyntaxError {
    pub message: String,
    pub line: u32,
}

impl ModuleRequest {
    pub fn new(specifier: &str, form: RequestForm, line: u32, is_required: bool) -> Self {
        Self {
            specifier: specifier.to_owned(),
            form,
            line,
            is_required,
            is_bare: false,
            is_leading: form == RequestForm::Static,
            names: Vec::new(),
            reexports: Vec::new(),
        }
    }

    /// A package may offer different files to `import` and to `require`, so the key tells the two apart.
    pub fn key(&self) -> String {
        let verb = if self.form == RequestForm::Require { "require" } else { "import" };
        format!("{verb} {}", self.specifier)
    }
}

impl SyntaxError {
    pub(super) fn at(message: &str, text: &str, offset: u32) -> Self {
        let before = text.trim_end().bytes().take(offset as usize);
        Self { message: message.to_owned(), line: before.filter(|&byte| byte == b'\n').count() as u32 + 1 }
    }
}

/// Translates a body. It is parsed as a module, which allows `import` and top-level `await`, and needs no
/// wrapper that the body could break out of.
pub(super) fn translate_body(text: &str, is_typescript: bool) -> Result<Script, SyntaxError> {
    translate(text, SourceType::mjs().with_typescript(is_typescript), true)
}

pub(super) fn translate_file(path: &str, text: &str) -> Result<Script, SyntaxError> {
    let extension = path.rsplit('.').next().unwrap_or_default();
    let syntax = match extension {
        "json" => return translate_json(text),
        "mjs" | "mts" => SourceType::mjs(),
        "cjs" => SourceType::cjs(),
        _ => SourceType::unambiguous(),
    };
    translate(text, syntax.with_typescript(extension.ends_with("ts")), false)
}

fn translate_json(text: &str) -> Result<Script, SyntaxError> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map_err(|cause| SyntaxError { message: cause.to_string(), line: cause.line() as u32 })?;
    Ok(Script {
        code: format!("module.exports = JSON.parse({});", serde_json::json!(text)),
        ..Script::default()
    })
}

fn translate(text: &str, syntax: SourceType, is_body: bool) -> Result<Script, SyntaxError> {
    // Lines are counted by `\n` alone, so that the engine and the table of modules agree.
    let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let allocator = Allocator::default();
    if !syntax.is_typescript() {
        return rewrite(&parse(&allocator, text, syntax)?, is_body);
    }
    let (code, lines) = remove_types(&allocator, text, syntax, is_body)?;
    let authors_line = |line: u32| {
        lines
            .get(lines.partition_point(|[from, column, _]| (*from, *column) <= (line, 1)).saturating_sub(1))
            .map_or(line, |[.., line]| *line)
    };
    let rewritten =
        parse(&allocator, &code, syntax.with_javascript(true)).and_then(|it| rewrite(&it, is_body));
    let mut script = rewritten.map_err(|error| SyntaxError { line: authors_line(error.line), ..error })?;
    script.requests.iter_mut().for_each(|request| request.line = authors_line(request.line));
    Ok(Script { lines, ..script })
}

fn parse<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    syntax: SourceType,
) -> Result<Program<'a>, SyntaxError> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, text, syntax).with_options(options).parse();
    first_error(text, &parsed.diagnostics).map(|()| parsed.program)
}

fn remove_types<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    syntax: SourceType,
    is_body: bool,
) -> Result<(String, Vec<[u32; 3]>), SyntaxError> {
    let (mut program, path) = (parse(allocator, text, syntax)?, Path::new("source.ts"));
    let analysed = SemanticBuilder::new_compiler().with_enum_eval(true).build(&program);
    first_error(text, &analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let transformer = Transformer::new(allocator, path, &TransformOptions::default());
    first_error(text, &transformer.build_with_scoping(scoping, &mut program).diagnostics)?;

    // Where it has removed an import of types, oxc adds an `export {}`, which a body may not have.
    program
        .body
        .retain(|statement| !(is_body && statement.is_module_declaration() && statement.span().is_empty()));
    let (comments, source_map_path) = (CommentOptions::disabled(), Some(path.into()));
    let options = CodegenOptions { comments, source_map_path, ..CodegenOptions::default() };
    let generated = Codegen::new().with_options(options).build(&program);
    let tokens = generated.map.iter().flat_map(|map| map.get_tokens());
    let mut lines: Vec<_> = tokens
        .map(|token| [token.get_dst_line(), token.get_dst_col(), token.get_src_line()].map(|n| n + 1))
        .collect();
    lines.dedup_by_key(|[.., source_line]| *source_line);
    Ok((generated.code, lines))
}

fn first_error(text: &str, diagnostics: &Diagnostics) -> Result<(), SyntaxError> {
    let Some(error) = diagnostics.errors().next() else { return Ok(()) };
    // Other labels show what came before: the opening bracket, or the first declaration.
    let offset = error.labels.iter().map(|label| label.span().start).max();
    Err(SyntaxError::at(&error.message, text, offset.unwrap_or_default()))
}
