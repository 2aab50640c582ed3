//! Replaces `import` and `export` with calls to `prelude/modules.js`, and lists the modules that a script names.
//!
//! The engine's own loader cannot `require` an ES module, or import names from CommonJS, and packages mix the
//! two freely. The text is edited in place, so every line keeps its number. A use of an imported name becomes
//! a read from the other module's namespace, which keeps bindings live.

use std::collections::HashMap;

use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::{ScopeFlags, Scoping, SemanticBuilder, SymbolId};
use oxc::span::{GetSpan, Span};
use serde_json::json;

use super::translate::{ModuleRequest, RequestForm, Script, SyntaxError};

/// The variable through which a script reaches the loader.
const LOADER: &str = "__tenon";
const DEFAULT: &str = "__tenon_default";

struct Rewriter<'s> {
    text: &'s str,
    scoping: &'s Scoping,
    line_starts: Vec<u32>,
    edits: Vec<(Span, String)>,
    /// The static requests come first, since a namespace's variable is named after its request's position.
    requests: Vec<ModuleRequest>,
    /// The request and the name behind each imported binding. `*` is the namespace itself.
    imported: HashMap<SymbolId, (usize, String)>,
    /// Each of the module's own exports, as the JS of its name, its getter, and whether it is reassigned.
    exports: Vec<String>,
    function_depth: usize,
    /// How many conditions, `try` blocks and functions enclose the present node.
    guard_depth: usize,
    statement_start: u32,
    has_top_level_await: bool,
}

pub(super) fn rewrite(program: &Program, is_body: bool) -> Result<Script, SyntaxError> {
    let (text, analysed) = (program.source_text, SemanticBuilder::new().build(program));
    let scoping = analysed.semantic.scoping();
    let is_export =
        |it: &&Statement| it.is_module_declaration() && !matches!(it, Statement::ImportDeclaration(_));
    if let Some(export) = program.body.iter().find(is_export).filter(|_| is_body) {
        let message = "a body cannot export anything, and gives its result with `return`";
        return Err(SyntaxError::at(message, text, export.span().start));
    }
    let mut rewriter = Rewriter {
        text,
        scoping,
        line_starts: text.match_indices('\n').map(|(offset, _)| offset as u32 + 1).collect(),
        edits: program.hashbang.iter().map(|hashbang| (hashbang.span, String::new())).collect(),
        requests: Vec::new(),
        imported: HashMap::new(),
        exports: Vec::new(),
        function_depth: 0,
        guard_depth: 0,
        statement_start: u32::MAX,
        has_top_level_await: false,
    };
    // An export may name an import that comes later in the text.
    program.body.iter().for_each(|statement| rewriter.take_request(statement));
    program.body.iter().for_each(|statement| rewriter.take_export(statement));
    let static_count = rewriter.requests.len();
    rewriter.visit_program(program);
    let is_not_static = |request: &&mut ModuleRequest| request.form != RequestForm::Static;
    let leading = rewriter.requests.iter_mut().filter(is_not_static).take(count_leading_requests(program));
    leading.for_each(|request| request.is_leading = true);

    let is_es_module = !is_body && program.source_type.is_module();
    let mut header = String::new();
    if is_es_module || static_count > 0 {
        let namespaces =
            (0..static_count).map(|index| format!("const {LOADER}{index} = {LOADER}.namespace({index});"));
        header =
            namespaces.collect::<String>() + &format!("{LOADER}.start([{}]);", rewriter.exports.join(","));
    }
    Ok(Script {
        header,
        code: rewriter.edited(),
        lines: Vec::new(),
        is_es_module,
        has_top_level_await: rewriter.has_top_level_await,
        free_variables: scoping.root_unresolved_references().keys().map(|name| name.to_string()).collect(),
        requests: rewriter.requests,
    })
}

impl Rewriter<'_> {
    /// Handles a statement that names another module.
    fn take_request(&mut self, statement: &Statement) {
        let (mut names, mut reexports) = (Vec::new(), Vec::new());
        let source = match statement {
            Statement::ImportDeclaration(import) => {
                for specifier in import.specifiers.iter().flatten() {
                    let name = match specifier {
                        ImportDeclarationSpecifier::ImportSpecifier(named) => {
                            named.imported.name().to_string()
                        }
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => "default".to_owned(),
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => "*".to_owned(),
                    };
                    names.extend((name != "*").then(|| name.clone()));
                    self.imported.insert(specifier.local().symbol_id(), (self.requests.len(), name));
                }
                &import.source
            }
            Statement::ExportFromDeclaration(export) => {
                for specifier in &export.specifiers {
                    names.push(specifier.local.name().to_string());
                    reexports
                        .push([specifier.exported.name(), specifier.local.name()].map(|it| it.to_string()));
                }
                &export.source
            }
            Statement::ExportAllDeclaration(export) => {
                let name = export.exported.as_ref().map_or("*".to_owned(), |name| name.name().to_string());
                reexports.push([name, "*".to_owned()]);
                &export.source
            }
            _ => return,
        };
        let request = self.request(&source.value, RequestForm::Static, statement.span(), true);
        let is_bare =
            matches!(statement, Statement::ImportDeclaration(import) if import.specifiers.is_none());
        self.requests.push(ModuleRequest { is_bare, names, reexports, ..request });
        self.replace(statement.span(), ";");
    }

    /// Handles a statement that exports the module's own bindings.
    fn take_export(&mut self, statement: &Statement) {
        let start = statement.span().start;
        match statement {
            Statement::ExportDeclaration(export) => {
                let bindings = match &export.declaration {
                    Declaration::VariableDeclaration(variables) => {
                        variables.declarations.iter().flat_map(|it| it.id.get_binding_identifiers()).collect()
                    }
                    other => Vec::from_iter(other.id()),
                };
                for binding in bindings {
                    self.export(&binding.name, &binding.name, Some(binding.symbol_id()));
                }
                self.replace(Span::new(start, export.declaration.span().start), ";");
            }
            Statement::ExportNamedDeclaration(export) => {
                for specifier in &export.specifiers {
                    let ModuleExportName::IdentifierReference(local) = &specifier.local else { continue };
                    self.export(&specifier.exported.name(), &local.name, self.symbol_of(local));
                }
                self.replace(export.span, ";");
            }
            Statement::ExportDefaultDeclaration(export) => {
                let (value, mut opening) = (export.declaration.span(), ";".to_owned());
                let binding = match &export.declaration {
                    // A function stays a declaration, which a cycle of imports may call early.
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                        if function.id.is_none() {
                            self.replace(Span::empty(function.params.span.start), &format!(" {DEFAULT}"));
                        }
                        function.id.as_ref()
                    }
                    ExportDefaultDeclarationKind::ClassDeclaration(class) if class.id.is_some() => {
                        class.id.as_ref()
                    }
                    _ => {
                        opening = format!(";const {DEFAULT} = ");
                        self.replace(Span::empty(export.span.end), ";");
                        None
                    }
                };
                self.replace(Span::new(start, value.start), &opening);
                let local = binding.map_or(DEFAULT, |binding| &binding.name);
                self.export("default", local, binding.map(BindingIdentifier::symbol_id));
            }
            _ => {}
        }
    }

    fn export(&mut self, name: &str, local: &str, symbol: Option<SymbolId>) {
        if let Some((request, imported)) = symbol.and_then(|symbol| self.imported.get(&symbol)) {
            return self.requests[*request].reexports.push([name.to_owned(), imported.clone()]);
        }
        let is_reassigned = symbol.is_some_and(|symbol| self.scoping.symbol_is_mutated(symbol));
        self.exports.push(format!("[{}, () => {local}, {is_reassigned}]", json!(name)));
    }

    fn request(&self, specifier: &str, form: RequestForm, span: Span, is_required: bool) -> ModuleRequest {
        let line = self.line_starts.partition_point(|start| *start <= span.start) as u32 + 1;
        ModuleRequest::new(specifier, form, line, is_required)
    }

    fn symbol_of(&self, reference: &IdentifierReference) -> Option<SymbolId> {
        self.scoping.get_reference(reference.reference_id.get()?).symbol_id()
    }

    /// The expression that reads an imported binding, or `None` for any other reference.
    fn read_of(&self, reference: &IdentifierReference) -> Option<String> {
        let (request, name) = self.imported.get(&self.symbol_of(reference)?)?;
        Some(match name.as_str() {
            "*" => format!("{LOADER}{request}"),
            name if oxc::syntax::identifier::is_identifier_name(name) => format!("{LOADER}{request}.{name}"),
            name => format!("{LOADER}{request}[{}]", json!(name)),
        })
    }

    fn replace(&mut self, span: Span, text: &str) {
        self.edits.push((span, text.to_owned()));
    }

    fn guarded(&mut self, visit: impl FnOnce(&mut Self)) {
        self.guard_depth += 1;
        visit(self);
        self.guard_depth -= 1;
    }

    fn in_function(&mut self, visit: impl FnOnce(&mut Self)) {
        self.function_depth += 1;
        self.guarded(visit);
        self.function_depth -= 1;
    }

    fn edited(&mut self) -> String {
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut code, mut done) = (String::with_capacity(self.text.len()), 0);
        for (span, text) in &self.edits {
            code.extend([&self.text[done..span.start as usize], text]);
            code.extend(span.source_text(self.text).matches('\n'));
            done = span.end as usize;
        }
        code + &self.text[done..]
    }
}

impl<'a> Visit<'a> for Rewriter<'_> {
    fn visit_export_named_declaration(&mut self, _: &ExportNamedDeclaration<'a>) {}

    fn visit_identifier_reference(&mut self, reference: &IdentifierReference<'a>) {
        if let Some(read) = self.read_of(reference) {
            self.replace(reference.span, &read);
        }
    }

    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        if let Expression::Identifier(reference) = &property.value
            && let Some(read) = self.read_of(reference).filter(|_| property.shorthand)
        {
            return self.replace(reference.span, &format!("{}: {read}", reference.name));
        }
        walk::walk_object_property(self, property);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        let Expression::Identifier(callee) = &call.callee else {
            return walk::walk_call_expression(self, call);
        };
        if let Some(read) = self.read_of(callee) {
            // The call must not get the namespace as `this`. A bracket at the start of a statement would
            // continue the line before it.
            let opening = if callee.span.start == self.statement_start { "0, " } else { "" };
            self.replace(callee.span, &format!("{opening}(0, {read})"));
        } else if callee.name == "require"
            && let [argument] = &call.arguments[..]
            && let Some(specifier) = argument.as_expression().and_then(literal)
        {
            let is_required = self.guard_depth == 0 && self.symbol_of(callee).is_none();
            let request = self.request(specifier, RequestForm::Require, call.span, is_required);
            self.requests.push(ModuleRequest { is_bare: call.span.start == self.statement_start, ..request });
        }
        self.visit_arguments(&call.arguments);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        let request =
            literal(&import.source).map(|it| self.request(it, RequestForm::Dynamic, import.span, false));
        self.requests.extend(request);
        self.replace(Span::new(import.span.start, import.source.span().start), &format!("{LOADER}.import("));
        walk::walk_import_expression(self, import);
    }

    fn visit_import_meta(&mut self, meta: &ImportMeta) {
        self.replace(meta.span, &format!("{LOADER}.meta"));
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        match statement {
            Statement::ExpressionStatement(expression) => self.statement_start = expression.span.start,
            Statement::ForOfStatement(each) => {
                self.has_top_level_await |= each.r#await && self.function_depth == 0
            }
            Statement::IfStatement(_) | Statement::TryStatement(_) | Statement::SwitchStatement(_) => {
                return self.guarded(|this| walk::walk_statement(this, statement));
            }
            _ => {}
        }
        walk::walk_statement(self, statement);
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        match expression {
            Expression::AwaitExpression(_) => self.has_top_level_await |= self.function_depth == 0,
            Expression::ArrowFunctionExpression(_) => {
                return self.in_function(|this| walk::walk_expression(this, expression));
            }
            Expression::ConditionalExpression(_) | Expression::LogicalExpression(_) => {
                return self.guarded(|this| walk::walk_expression(this, expression));
            }
            _ => {}
        }
        walk::walk_expression(self, expression);
    }

    fn visit_function(&mut self, function: &Function<'a>, flags: ScopeFlags) {
        self.in_function(|this| walk::walk_function(this, function, flags));
    }
}

/// How many calls of `require` or `import()` the script begins with, as in `const { a } = require("a")`.
fn count_leading_requests(program: &Program) -> usize {
    let of_statement = |statement: &Statement| match statement {
        Statement::ImportDeclaration(_) | Statement::EmptyStatement(_) => Some(0),
        Statement::ExpressionStatement(statement) => is_request(&statement.expression).then_some(1),
        Statement::VariableDeclaration(variables) => {
            let are_requests =
                variables.declarations.iter().all(|it| it.init.as_ref().is_some_and(is_request));
            are_requests.then_some(variables.declarations.len())
        }
        _ => None,
    };
    program.body.iter().map_while(of_statement).sum()
}

fn is_request(expression: &Expression) -> bool {
    match expression {
        Expression::AwaitExpression(awaited) => is_request(&awaited.argument),
        Expression::StaticMemberExpression(member) => is_request(&member.object),
        Expression::ImportExpression(import) => literal(&import.source).is_some(),
        Expression::CallExpression(call) => {
            call.callee.is_specific_id("require")
                && matches!(&call.arguments[..], [name] if name.as_expression().and_then(literal).is_some())
        }
        _ => false,
    }
}

fn literal<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    match expression {
        Expression::StringLiteral(text) => Some(text.value.as_str()),
        Expression::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()),
        _ => None,
    }
}
