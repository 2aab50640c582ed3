//! TypeScript bodies, which oxc turns into JS. Types are removed, not checked.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::{GetSpan, SourceType};
use oxc::transformer::{TransformOptions, Transformer};
use tenon_base::Fault;
use tenon_graph::Manifest;
use tenon_sandbox::Guest;

use crate::js::{self, Script};
use crate::{BuildPolicy, LINE_PREFIX, compile_fault, confine};

/// Part of the cache key. Change it with the version of oxc, or with the options below.
const TRANSLATOR: &str = "oxc 0.146";
const MAX_BODY_BYTES: usize = 1 << 20;

pub async fn compile(body: &str, manifest: &Manifest, policy: &BuildPolicy) -> Result<Guest, Fault> {
    js::compile_script([TRANSLATOR, body], manifest, script(body, policy)).await
}

pub async fn export(body: &str, manifest: &Manifest, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    js::export_script(&script(body, policy).await?, manifest).await
}

async fn script(body: &str, policy: &BuildPolicy) -> Result<Script, Fault> {
    if body.len() > MAX_BODY_BYTES {
        return Err(compile_fault(format!("a TypeScript body has at most {} MB", MAX_BODY_BYTES >> 20)));
    }
    // oxc recurses and backtracks with no limit of its own.
    let as_json = |body: &str| serde_json::to_string(&translate(body)).expect("it has no maps");
    let translated = confine::isolate(body, policy.limits, as_json).await?;
    let translated: Result<_, String> = serde_json::from_str(&translated).expect("`as_json` wrote it");
    translated.map(|(code, lines)| Script { code, lines }).map_err(compile_fault)
}

/// The parts of a [`Script`], or a message.
fn translate(body: &str) -> Result<(String, Vec<[u32; 3]>), String> {
    let (allocator, path) = (Allocator::default(), Path::new("body.ts"));
    // Parsing as a module allows top-level `await`, and needs no wrapper that the body could break out of.
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed =
        Parser::new(&allocator, body, SourceType::ts().with_module(true)).with_options(options).parse();
    first_error(body, &parsed.diagnostics)?;
    let mut program = parsed.program;
    let analysed = SemanticBuilder::new_compiler().with_enum_eval(true).build(&program);
    first_error(body, &analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
    first_error(body, &transformer.build_with_scoping(scoping, &mut program).diagnostics)?;

    // Where it has removed an import of types, oxc adds an `export {}`.
    program.body.retain(|statement| !(statement.is_module_declaration() && statement.span().is_empty()));
    if let Some(statement) = program.body.iter().find(|statement| statement.is_module_declaration()) {
        let message = "a body cannot import or export modules; put the code in the body";
        return Err(located(message, body, statement.span().start));
    }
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

fn first_error(body: &str, diagnostics: &Diagnostics) -> Result<(), String> {
    let Some(error) = diagnostics.errors().next() else { return Ok(()) };
    // Other labels show what came before: the opening bracket, or the first declaration.
    let offset = error.labels.iter().map(|label| label.span().start).max();
    Err(located(&error.message, body, offset.unwrap_or_default()))
}

fn located(message: &str, body: &str, offset: u32) -> String {
    let before = body.trim_end().bytes().take(offset as usize);
    format!("{message}{LINE_PREFIX}{}", before.filter(|&byte| byte == b'\n').count() + 1)
}
