//! Writing the first files of a project, a tool or a node. Nothing that exists is overwritten.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tenon_base::{Error, Result, refused};
use tenon_graph::{BUILT_IN_TYPES, Language, suggest};
pub use tenon_link::is_project;
use tenon_link::{Catalog, Kind};

const MAX_NAME_BYTES: usize = 200;

/// A project that runs as it is.
pub struct ProjectTemplate {
    /// The name that `--template` takes.
    pub id: &'static str,
    /// What the template demonstrates.
    pub description: &'static str,
    /// The arguments of `tenon` that try the template.
    pub first_command: &'static str,
    /// Each file's path and text.
    pub files: &'static [(&'static str, &'static str)],
}

macro_rules! files {
    ($folder:literal: $($file:literal),*) => {
        &[$(($file, include_str!(concat!("../scaffold/", $folder, "/", $file)))),*]
    };
}

/// The templates. The first is the default.
pub const TEMPLATES: &[ProjectTemplate] = &[
    ProjectTemplate {
        id: "starter",
        description: "a workflow with a JS tool and a custom node",
        first_command: "run hello \"Tenon joins the parts\"",
        files: files!("starter": "tenon.toml", "workflows/hello.yaml", "tools/word_count.yaml", "nodes/by_length.yaml",
        "tests/hello.yaml"),
    },
    ProjectTemplate {
        id: "support",
        description: "an agent with a knowledge base, a JS tool, and a refund that needs approval",
        first_command: "chat support \"Where is order 4821?\"",
        files: files!("support": "tenon.toml", "agents/support.yaml", "tools/search_policies.yaml", "tools/find_order.yaml",
        "tools/issue_refund.yaml", "knowledge/policies/returns.md", "knowledge/policies/shipping.md", "tests/support.yaml"),
    },
    ProjectTemplate {
        id: "extract",
        description: "a classifier, structured output, and a condition on its fields",
        first_command: "run inbox \"I am Ana, and we need 40 seats\"",
        files: files!("extract": "tenon.toml", "workflows/inbox.yaml", "schemas/Lead.json", "tests/inbox.yaml",
        "evals/inbox.yaml", "evals/inbox.csv"),
    },
    ProjectTemplate {
        id: "team",
        description: "a supervisor with a specialist, a custom node as a tool, and the calculator",
        first_command: "run quote \"12 chairs at 45 each\"",
        files: files!("team": "tenon.toml", "workflows/quote.yaml", "agents/writer.yaml", "nodes/discount.yaml",
        "tests/quote.yaml"),
    },
    ProjectTemplate {
        id: "data-analyst",
        description: "an agent in code mode, which answers from an attached CSV file and draws a chart",
        first_command: "chat analyst \"Which region sold most?\" --attach sales.csv --out charts",
        files: files!("data-analyst": "tenon.toml", "agents/analyst.yaml", "tools/bar_chart.yaml", "tests/analyst.yaml", "sales.csv"),
    },
];

/// Writes a template into `dir`, which is made if need be.
pub fn init(dir: &Path, template: Option<&str>) -> Result<&'static ProjectTemplate> {
    let template = find(template.unwrap_or(TEMPLATES[0].id))?;
    if let Some(taken) = template.files.iter().map(|(file, _)| dir.join(file)).find(|path| path.exists()) {
        return Err(refused!(Invalid, "{} already exists", taken.display(); "choose another folder"));
    }
    template.files.iter().try_for_each(|(file, text)| create(&dir.join(file), text))?;
    Ok(template)
}

/// The nearest folder above `dir` that has a `tenon.toml`, if `dir` is no project itself.
pub fn project_around(dir: &Path) -> Option<&Path> {
    dir.ancestors()
        .find(|folder| folder.join(tenon_link::config::FILE).is_file())
        .filter(|_| !is_project(dir))
}

/// What became of new files, such as a template's, in a project that had files of its own.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Added {
    /// The files that were written.
    pub written: Vec<String>,
    /// The project's files that have the name of a new file and other content.
    pub kept: Vec<String>,
}

/// Writes those of a template's files that the project in `dir` lacks.
pub fn add(dir: &Path, template: &str) -> Result<Added> {
    add_files(dir, find(template)?.files.iter().map(|(file, text)| (*file, text.as_bytes())))
}

/// What [`add`] would do.
pub fn preview(dir: &Path, template: &str) -> Result<Added> {
    sort_files(dir, find(template)?.files.iter().map(|(file, text)| (*file, text.as_bytes())), |_, _| Ok(()))
}

/// Like [`add`], for a caller that sees to `tenon.toml` itself.
pub fn add_definitions(dir: &Path, template: &str) -> Result<()> {
    let files = find(template)?.files.iter().filter(|(file, _)| *file != tenon_link::config::FILE);
    add_files(dir, files.map(|(file, text)| (*file, text.as_bytes()))).map(drop)
}

/// Writes those of `files` that the project in `dir` lacks.
pub(crate) fn add_files<'a>(dir: &Path, files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<Added> {
    sort_files(dir, files, |path, content| create(path, content))
}

/// Calls `write` for each of `files` that the project lacks.
fn sort_files<'a>(
    dir: &Path,
    files: impl Iterator<Item = (&'a str, &'a [u8])>,
    write: fn(&Path, &[u8]) -> Result<()>,
) -> Result<Added> {
    let mut added = Added::default();
    let definitions: Vec<_> = Kind::ALL.iter().map(|kind| Catalog::of_folder(dir).files(*kind)).collect();
    for (file, content) in files {
        // One name cannot have both a `.json` and a `.yaml`.
        let stem = |file: &str| Path::new(file).with_extension("");
        let namesake = definitions.iter().flat_map(|files| files.iter()).find(|own| stem(own) == stem(file));
        let own = namesake.map_or(file, String::as_str);
        if dir.join(own).symlink_metadata().is_err() {
            write(&dir.join(file), content)?;
            added.written.push(own.to_owned());
        } else if !fs::read(dir.join(own)).is_ok_and(|present| present == content) {
            added.kept.push(own.to_owned());
        }
    }
    Ok(added)
}

/// The template with this id.
pub fn find(id: &str) -> Result<&'static ProjectTemplate> {
    TEMPLATES.iter().find(|template| template.id == id).ok_or_else(|| {
        let help = suggest(id, TEMPLATES.iter().map(|template| template.id));
        refused!(Invalid, "there is no template `{id}`"; "{help}")
    })
}

/// A language of bodies, with the definitions to start from. In those, `NAME` stands for the name.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Starter {
    /// What a definition's `language` takes, the usual spelling first.
    pub names: &'static [&'static str],
    /// What people call the language.
    pub label: String,
    /// What must be installed for the language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<&'static str>,
    /// A builder tool.
    pub tool: &'static str,
    /// A custom node.
    pub node: &'static str,
}

impl Starter {
    /// One starter for each language, the default first.
    pub fn all() -> Vec<Self> {
        Language::ALL.iter().copied().map(Self::of).collect()
    }

    fn of(language: Language) -> Self {
        let (&[(_, tool), (_, node)], toolchain) = match language {
            Language::Js => (files!("new/js": "tool.yaml", "node.yaml"), None),
            Language::Ts => (files!("new/ts": "tool.yaml", "node.yaml"), None),
            Language::Python => (
                files!("new/python": "tool.yaml", "node.yaml"),
                Some(
                    "Needs the Python engine, which a release carries, or else `componentize-py` to build it",
                ),
            ),
            Language::Php => (
                files!("new/php": "tool.yaml", "node.yaml"),
                Some("Needs the PHP engine, which a release carries and `tenon build-php` builds"),
            ),
            Language::Rust => (
                files!("new/rust": "tool.yaml", "node.yaml"),
                Some(
                    "Needs `rustc` with a WebAssembly target. The first Rust body builds its libraries, \
                     which takes a while",
                ),
            ),
        };
        Self { names: language.names(), label: language.to_string(), toolchain, tool, node }
    }
}

/// Writes a builder tool to start from, and returns its path.
pub fn new_tool_in(language: Language, project: &Path, name: &str) -> Result<PathBuf> {
    new_definition(project, Kind::Tool, name, Starter::of(language).tool)
}

/// Writes a custom node to start from, and returns its path.
pub fn new_node_in(language: Language, project: &Path, name: &str) -> Result<PathBuf> {
    new_definition(project, Kind::Node, name, Starter::of(language).node)
}

pub(crate) fn check_name(kind: Kind, name: &str) -> Result<()> {
    if kind == Kind::Node && BUILT_IN_TYPES.contains(&name) {
        return Err(refused!(Invalid, "`{name}` is a built-in node type"; "choose another name"));
    }
    if name.is_empty()
        || name.len() > MAX_NAME_BYTES
        || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    {
        return Err(refused!(Invalid,
            "`{name}` cannot name a {}", kind.noun();
            "use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`"
        ));
    }
    Ok(())
}

fn new_definition(project: &Path, kind: Kind, name: &str, text: &str) -> Result<PathBuf> {
    check_name(kind, name)?;
    if let Some(file) =
        Catalog::of_folder(project).files(kind).iter().find(|file| Catalog::name_of(file) == name)
    {
        return Err(refused!(Invalid, "{file} already exists"; "edit it, or choose another name"));
    }
    let file = Path::new(kind.folder()).join(format!("{name}.yaml"));
    create(&project.join(&file), text.replace("NAME", name)).map(|()| file)
}

fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::File::create_new(path)?.write_all(content.as_ref()))
        .map_err(|cause| Error::file(path, cause))
}
