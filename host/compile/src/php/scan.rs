//! Finds what PHP source declares and mentions, without running it. It errs towards mentioning too much.

use std::collections::{BTreeMap, BTreeSet};

use super::tokens::PhpToken::{self, DocType, Member, Name, Symbol, Text, Variable};
use super::tokens::{after_opening_tag, split_name, tokens};

/// All names are fully qualified, with no leading backslash.
#[derive(Debug, Default)]
pub(super) struct Scan {
    pub declared_classes: BTreeSet<String>,
    /// Functions and constants, in lower case.
    pub declared_symbols: BTreeSet<String>,
    pub mentions: Mentions,
}

#[derive(Debug, Default, serde::Serialize)]
pub(super) struct Mentions {
    /// A name that ends in a backslash is a namespace, in which the code puts class names together.
    pub classes: BTreeSet<String>,
    /// Functions and constants, in lower case.
    pub symbols: BTreeSet<String>,
    /// Paths that start from `__DIR__`.
    pub paths: BTreeSet<String>,
    /// Paths that `require` and `include` get as plain strings.
    pub includes: BTreeSet<String>,
}

pub(super) fn scan_file(content: &[u8]) -> Scan {
    scan_body(after_opening_tag(&String::from_utf8_lossy(content)))
}

pub(super) fn scan_body(code: &str) -> Scan {
    let (tokens, mut scanner) = (tokens(code), Scanner::default());
    let (mut rest, mut previous) = (&tokens[..], Symbol(b';'));
    while let [token, after @ ..] = rest {
        rest = scanner.take(previous, *token, after);
        previous = tokens[tokens.len() - rest.len() - 1];
    }
    scanner.scan
}

#[derive(Default)]
struct Scanner {
    scan: Scan,
    /// It ends in a backslash, unless it is the global one.
    namespace: String,
    /// What `use` has imported, by its alias in lower case.
    aliases: BTreeMap<String, String>,
    /// For each open brace, whether it holds the members of a class.
    braces: Vec<bool>,
    is_before_members: bool,
}

impl Scanner {
    /// Returns the tokens that are left.
    fn take<'a>(
        &mut self,
        previous: PhpToken,
        token: PhpToken,
        rest: &'a [PhpToken<'a>],
    ) -> &'a [PhpToken<'a>] {
        match token {
            Symbol(b'{') => self.braces.push(std::mem::take(&mut self.is_before_members)),
            Symbol(b'}') => _ = self.braces.pop(),
            Text(text) => self.mention_text(&text.replace(r"\\", r"\")),
            DocType(text) => {
                let names = text.split(|each: char| each.is_ascii_punctuation() && !r"\_".contains(each));
                names.map(str::trim).filter(|name| !name.is_empty()).for_each(|name| self.mention_name(name));
            }
            Name(name) if previous != Member => return self.take_name(previous, name, rest),
            _ => {}
        }
        rest
    }

    fn take_name<'a>(
        &mut self,
        previous: PhpToken,
        name: &str,
        rest: &'a [PhpToken<'a>],
    ) -> &'a [PhpToken<'a>] {
        let (word, is_member) = (name.to_ascii_lowercase(), self.braces.last() == Some(&true));
        match (word.trim_start_matches('\\'), rest) {
            ("namespace", [Name(namespace), rest @ ..]) => {
                (self.namespace, self.aliases) = (format!("{namespace}\\"), BTreeMap::new());
                return rest;
            }
            ("namespace", [Symbol(b'{'), ..]) => (self.namespace, self.aliases) = Default::default(),
            ("use", [Name(_), ..]) if !is_member => return self.take_imports(rest),
            ("class", _) if previous == Name("new") => self.is_before_members = true,
            ("class" | "interface" | "trait" | "enum", [Name(class), rest @ ..]) => {
                self.scan.declared_classes.insert(format!("{}{class}", self.namespace));
                self.is_before_members = true;
                return rest;
            }
            ("function", [Name(symbol), rest @ ..] | [Symbol(b'&'), Name(symbol), rest @ ..])
            | ("const", [Name(symbol), Symbol(b'='), rest @ ..]) => {
                if !is_member {
                    self.scan.declared_symbols.insert(format!("{}{symbol}", self.namespace).to_lowercase());
                }
                return rest;
            }
            ("define", [Symbol(b'('), Text(constant), ..]) => {
                self.scan.declared_symbols.insert(constant.replace(r"\\", r"\").to_lowercase());
            }
            ("require" | "require_once" | "include" | "include_once", [Symbol(b'('), path @ ..] | path) => {
                self.scan.mentions.includes.extend(literal_path(path))
            }
            ("__namespace__", [Symbol(b'.'), Text(text), rest @ ..]) => {
                let text = text.replace(r"\\", r"\");
                self.mention_text(&format!("{}{}", self.namespace, text.trim_start_matches('\\')));
                return rest;
            }
            ("__dir__" | "dirname", _) => {
                if let Some((levels, [Symbol(b'.'), path @ ..])) = folder(name, rest, 0) {
                    let up = "../".repeat(levels.saturating_sub(1));
                    self.scan.mentions.paths.extend(literal_path(path).map(|path| up + &path));
                    return path;
                }
            }
            ("new" | "extends" | "implements" | "use", _) => {}
            _ if name.starts_with(|first: char| first.is_ascii_digit()) => {}
            _ => self.mention_name(name),
        }
        rest
    }

    /// Takes a statement such as `use A\B as C, D\{E, function f};`.
    fn take_imports<'a>(&mut self, tokens: &'a [PhpToken<'a>]) -> &'a [PhpToken<'a>] {
        let end = tokens.iter().position(|token| *token == Symbol(b';')).unwrap_or(tokens.len());
        let mut group = "";
        for mut import in tokens[..end].split(|token| matches!(token, Symbol(b',' | b'{' | b'}'))) {
            if let [Name("function" | "const"), rest @ ..] = import {
                import = rest;
            }
            let (name, alias) = match import {
                [Name(name)] if name.ends_with('\\') => {
                    group = name;
                    continue;
                }
                [Name(name)] => (name, name.rsplit('\\').next().unwrap_or_default()),
                [Name(name), _, Name(alias)] => (name, *alias),
                _ => continue,
            };
            let full = format!("{group}{name}").trim_start_matches('\\').to_owned();
            self.aliases.insert(alias.to_ascii_lowercase(), full.clone());
            self.mention(full);
        }
        &tokens[end..]
    }

    fn mention_name(&mut self, name: &str) {
        let (first, rest) = name.split_at(name.find('\\').unwrap_or(name.len()));
        let full = match self.aliases.get(&first.to_ascii_lowercase()) {
            Some(imported) => format!("{imported}{rest}"),
            None if first.is_empty() => rest[1..].to_owned(),
            None if first == "namespace" => format!("{}{}", self.namespace, rest.trim_start_matches('\\')),
            None => format!("{}{name}", self.namespace),
        };
        self.mention(full);
        // PHP falls back on the global function or constant.
        if rest.is_empty() {
            self.scan.mentions.symbols.insert(name.to_lowercase());
        }
    }

    /// A string may name a class, a function or a static method.
    fn mention_text(&mut self, text: &str) {
        let (name, rest) = split_name(text.trim_start_matches('\\'));
        if !name.is_empty() && (rest.is_empty() || rest.starts_with("::")) {
            self.mention(name.to_owned());
        }
    }

    fn mention(&mut self, name: String) {
        self.scan.mentions.symbols.insert(name.to_lowercase());
        self.scan.mentions.classes.insert(name);
    }
}

/// Reads an expression such as `dirname(__DIR__, 2)`. Returns how many levels it is above the file.
fn folder<'a>(name: &str, rest: &'a [PhpToken<'a>], depth: usize) -> Option<(usize, &'a [PhpToken<'a>])> {
    match (name.trim_start_matches('\\'), rest) {
        ("__FILE__", _) => Some((0, rest)),
        ("__DIR__", _) => Some((1, rest)),
        ("dirname", [Symbol(b'('), Name(inner), rest @ ..]) if depth < 16 => {
            match folder(inner, rest, depth + 1)? {
                (levels, [Symbol(b')'), rest @ ..]) => Some((levels + 1, rest)),
                (levels, [Symbol(b','), Name(more), Symbol(b')'), rest @ ..]) => {
                    Some((levels + usize::from(more.parse::<u8>().ok()?), rest))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// The path that these tokens join together. If its end is computed, this is the last folder before that.
fn literal_path(mut tokens: &[PhpToken]) -> Option<String> {
    let mut path = String::new();
    loop {
        tokens = match tokens {
            [Text(text), rest @ ..] => {
                path += text;
                rest
            }
            [Name("DIRECTORY_SEPARATOR" | r"\DIRECTORY_SEPARATOR"), rest @ ..] => {
                path += "/";
                rest
            }
            _ => return Some(path.rsplit_once('/')?.0.to_owned()),
        };
        match tokens {
            [Symbol(b'.'), rest @ ..] => tokens = rest,
            [Variable, ..] => {}
            _ => return Some(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{scan_body, scan_file};

    fn joined(names: &BTreeSet<String>) -> String {
        Vec::from_iter(names.iter().map(String::as_str)).join(" ")
    }

    #[test]
    fn class_names_are_resolved_as_php_resolves_them() {
        for (source, expected) in [
            (r"use A\B as C, D\E; C::F(); E\G::class; $x->H\I;", r"A\B D\E D\E\G"),
            (
                r"namespace N; use A\{B, C\D as E}; new e; new F; new \G\H; namespace\I::J",
                r"A\B A\C\D G\H N\F N\I",
            ),
            (r"namespace N; class A extends B { use T; #[U] function F(V $v) {} }", r"N\B N\T N\U N\V"),
            (r#"['A\B', "\\C\\D::e", "F\\G\\$name", 'H\I is text']"#, r"A\B C\D F\G\"),
            (r"namespace N; /** @var A[]|\B\C Of D */ $a; /** @var E<F, G>*/", r"B\C N\A N\E N\F N\G"),
            (r"namespace N; __NAMESPACE__ . '\\Sub\\' . $name", r"N\Sub\"),
            (
                "// A\\B\n/* C\\D */ <<<'X'\n it's E\\F\n X . G\\H::I; # J\\K ?> L\\M's <?= N\\O::P",
                r"G\H N\O",
            ),
        ] {
            let mut classes = scan_body(source).mentions.classes;
            classes.retain(|name| name.contains('\\'));
            assert_eq!(joined(&classes), expected, "{source}");
        }
    }

    #[test]
    fn methods_and_class_constants_are_not_declared_symbols() {
        let scan = scan_file(
            b"it's <?php namespace N; const A = 1; if (1) { function &b() { return new class { function c() {} }; } }
              enum D: int { const E = 1; function f() { G::class; } } define('H', 1); function i() {}",
        );
        assert_eq!(joined(&scan.declared_symbols), r"h n\a n\b n\i");
        assert_eq!(joined(&scan.declared_classes), r"N\D");
    }

    #[test]
    fn paths_are_read_up_to_their_computed_part() {
        for (source, paths, includes) in [
            ("require __DIR__ . '/a.php'; include_once('b.php');", "/a.php", "b.php"),
            (
                r"\dirname(__DIR__, 2) . DIRECTORY_SEPARATOR . 'a'; dirname(__FILE__) . '/b'",
                "../..//a /b",
                "",
            ),
            (r#"__DIR__ . "/a/x{$y}.php"; __DIR__ . '/b/' . f(); require $c; __DIR__ . $d"#, "/a /b", ""),
        ] {
            let found = scan_body(source).mentions;
            assert_eq!((&*joined(&found.paths), &*joined(&found.includes)), (paths, includes), "{source}");
        }
    }

    #[test]
    fn no_text_hides_the_code_before_it_or_stops_the_scan() {
        let pieces = Vec::from_iter(
            "' \" \\ é $ { } ( ) , ; . <<< X \n <?php ?> /* @var */ # [ :: use as namespace class function dirname __DIR__ 9"
                .split(' '),
        );
        let mut seed = 19_usize;
        for _ in 0..5000 {
            let mut source = String::from(r"A\B::c();");
            for _ in 0..24 {
                seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
                source += pieces[(seed >> 16) % pieces.len()];
                source += if seed >> 12 & 1 == 0 { " " } else { "" };
            }
            assert!(scan_body(&source).mentions.classes.contains(r"A\B"), "{source}");
        }
    }
}
