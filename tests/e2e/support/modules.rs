//! Which of a crate's top-level modules use which, as far as its text shows.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::{fmt, fs};

pub struct Modules {
    files: Vec<File>,
    /// The module of each name that `lib.rs` declares or re-exports.
    homes: HashMap<String, String>,
}

/// A use of one module's item in another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    file: String,
    pub from: String,
    pub to: String,
    pub item: String,
}

struct File {
    path: String,
    module: String,
    /// How many `super`s lead to the crate's root.
    depth: usize,
    text: String,
    tokens: Vec<String>,
}

impl Modules {
    pub fn read(src: &Path) -> Self {
        let root = File::read(src, &src.join("lib.rs"));
        let declared = root.tokens.windows(2).filter(|pair| pair[0] == "mod").map(|pair| vec![&*pair[1]]);
        let homes = declared
            .chain(root.paths_after(&["self"]))
            .map(|path| (path[path.len() - 1].to_owned(), path[0].to_owned()))
            .collect();
        let (mut files, mut folders) = (Vec::new(), vec![src.to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|end| end == "rs") && path != src.join("lib.rs") {
                    files.push(File::read(src, &path));
                }
            }
        }
        Self { files, homes }
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.files.iter().map(|file| &*file.module).collect()
    }

    pub fn imports(&self) -> BTreeSet<Import> {
        let (methods, mut imports) = (self.added_methods(), BTreeSet::new());
        for file in &self.files {
            let mut add = |to: &str, item: &str| {
                let (from, to, item) = (file.module.clone(), to.to_owned(), item.to_owned());
                imports.extend((from != to).then(|| Import { file: file.path.clone(), from, to, item }));
            };
            for path in [vec!["crate"], vec!["super"; file.depth]].iter().flat_map(|to| file.paths_after(to))
            {
                assert!(path[0] != "*", "{} imports the whole root; name what it uses", file.path);
                self.homes.get(path[0]).inspect(|home| add(home, path[path.len() - 1]));
            }
            for (module, type_name, method) in &methods {
                if file.calls(type_name, method) {
                    add(module, method);
                }
            }
        }
        imports
    }

    /// The module, type and name of each method that is added to a type of another module. Calling
    /// one needs no import.
    fn added_methods(&self) -> Vec<(&str, &str, &str)> {
        let mut methods = Vec::new();
        for file in &self.files {
            for block in file.text.split("\nimpl ").skip(1) {
                let (type_name, body) = block.split("\n}").next().unwrap().split_once(" {").unwrap();
                let declares =
                    |other: &File| other.has(&["struct", type_name]) || other.has(&["enum", type_name]);
                if !self.files.iter().any(|other| other.module == file.module && declares(other)) {
                    let heads = body.lines().filter(|line| line.starts_with("    pub"));
                    let names = heads.filter_map(|head| head.split_once("fn ")?.1.split(['(', '<']).next());
                    methods.extend(names.map(|name| (&*file.module, type_name, name)));
                }
            }
        }
        methods
    }
}

impl File {
    fn read(src: &Path, file: &Path) -> Self {
        let path = file.strip_prefix(src).unwrap().to_str().unwrap().to_owned();
        let parts: Vec<_> = path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
        let (module, depth, text) = (parts[0].to_owned(), parts.len(), fs::read_to_string(file).unwrap());
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let spaced = code.flat_map(|line| line.chars().chain(['\n']));
        let spaced: String = spaced.map(|c| if is_word(c) { c.into() } else { format!(" {c} ") }).collect();
        let tokens = spaced.split_whitespace().map(str::to_owned).collect();
        Self { path, module, depth, text, tokens }
    }

    fn has(&self, tokens: &[&str]) -> bool {
        self.tokens.windows(tokens.len()).any(|window| window == tokens)
    }

    /// There are no types to go by, so a receiver is known by its name: `project` for a `Project`.
    /// A `Shared` is called `project` too.
    fn calls(&self, type_name: &str, method: &str) -> bool {
        let on = |receiver: &str| self.has(&[receiver, ".", method, "("]);
        self.tokens.iter().any(|token| token == method)
            && (on(&type_name.to_lowercase())
                || (type_name == "Shared" && on("project"))
                || (self.has(&["impl", type_name]) && on("self"))
                || self.has(&[type_name, ":", ":", method]))
    }

    /// The rest of each path that begins with these segments, with braces multiplied out.
    fn paths_after(&self, start: &[&str]) -> Vec<Vec<&str>> {
        let start: Vec<_> = start.iter().flat_map(|segment| [*segment, ":", ":"]).collect();
        let places = (0..self.tokens.len()).filter(|place| {
            self.tokens.get(*place..place + start.len()).is_some_and(|tokens| tokens == start)
        });
        places.flat_map(|place| paths(&mut &self.tokens[place + start.len()..])).collect()
    }
}

/// Takes one path, or one tree of a `use`, off the front of `rest`.
fn paths<'a>(rest: &mut &'a [String]) -> Vec<Vec<&'a str>> {
    let first = rest.split_off_first().unwrap().as_str();
    if first == "{" {
        let mut all = Vec::new();
        while rest[0] != "}" {
            all.extend(paths(rest));
            *rest = &rest[usize::from(rest[0] == ",")..];
        }
        *rest = &rest[1..];
        return all;
    }
    match *rest {
        [one, two, after @ ..] if one == ":" && two == ":" && after[0] != "<" => {
            *rest = after;
            paths(rest).into_iter().map(|tail| [vec![first], tail].concat()).collect()
        }
        [word, alias, after @ ..] if word == "as" => {
            *rest = after;
            vec![vec![first, alias]]
        }
        _ => vec![vec![first]],
    }
}

impl fmt::Display for Import {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} uses `{}` of `{}`", self.file, self.item, self.to)
    }
}
