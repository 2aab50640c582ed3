//! Creates a plugin's folder from a template, and builds such a folder into a component.
//!
//! The folder may be untrusted. Its dependencies are fetched without running any of their code, and then the
//! compiler runs confined.

mod c;
mod folder;
mod js;
mod php;
mod python;
mod rust;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use tempfile::TempDir;
use tenon_base::{ErrorMessage, Fault, fault};
use tenon_graph::{Language, find_by_name};

use self::folder::SourceTexts;
use crate::compile_fault;
use crate::confine::{self, BuildLimits, BuildTrust, CommandOutput, ConfinedCommand};

/// The placeholder for the plugin's name in a template.
const NAME_PLACEHOLDER: &str = "PLUGIN_NAME";
const GITIGNORE: &str = "*.wasm\n*.wasm.sig\n.tenon/\nnode_modules/\ntarget/\n";

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "their names say it")]
pub enum PluginLanguage {
    Rust,
    Js,
    Ts,
    Python,
    Php,
    C,
}

/// How a plugin is built.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Where dependencies and compiled parts are kept between builds; `.tenon/build` by default.
    pub build_dir: Option<PathBuf>,
    /// Paths outside the plugin's folder that the compiler may read, such as a library next to it.
    pub readable: Vec<PathBuf>,
    /// Whether to build even where the system cannot confine the compiler.
    pub is_trusted: bool,
}

/// The result of a build.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// A component of Tenon's plugin world.
    pub component: Vec<u8>,
    /// The compiler's warnings, which may be empty.
    pub warnings: String,
}

/// Writes a plugin with one tool and one node into `folder`, and returns the file to edit.
/// Nothing that exists is overwritten.
pub fn create(folder: &Path, name: &str, language: PluginLanguage) -> Result<PathBuf, Fault> {
    let (entry, template) = (language.entry(), language.template());
    if let Some(taken) =
        template.iter().map(|(file, _)| folder.join(file)).find(|path| path.is_symlink() || path.exists())
    {
        return Err(fault!(InvalidInput, "{} already exists", taken.display(); "choose another folder"));
    }
    folder::write_sdk(folder, language)?;
    for (file, text) in template {
        folder::write(&folder.join(file), &text.replace(NAME_PLACEHOLDER, name))?;
    }
    if folder.join(".gitignore").symlink_metadata().is_err() {
        folder::write(&folder.join(".gitignore"), GITIGNORE)?;
    }
    Ok(folder.join(entry))
}

/// Builds the plugin in `folder`. A mistake in its source is a `compile` fault with the compiler's output.
pub async fn build(folder: &Path, options: &BuildOptions) -> Result<Compiled, Fault> {
    let language = PluginLanguage::of(folder)?;
    // PHP is compiled inside the WebAssembly sandbox, so it needs no confinement by the system.
    let is_trusted = options.is_trusted || language == PluginLanguage::Php;
    let trust = if is_trusted { BuildTrust::Declared } else { BuildTrust::Never };
    trust.check().map_err(|fault| {
        let remedy = "if you trust this source and its dependencies, pass `--trust`";
        Fault::new(fault.kind, ErrorMessage::new(fault.message.cause(), remedy))
    })?;
    let folder = folder::canonicalize(folder)?;
    folder::write_sdk(&folder, language)?;
    let build = PluginBuild {
        build_dir: folder::create_dir(
            &options.build_dir.clone().unwrap_or_else(|| folder.join(folder::BUILD_DIR)),
        )?,
        readable: options.readable.iter().map(|path| folder::canonicalize(path)).collect::<Result<_, _>>()?,
        scratch: confine::scratch()?,
        folder,
        trust,
    };
    match language {
        PluginLanguage::Rust => rust::build(&build).await,
        PluginLanguage::Js | PluginLanguage::Ts => js::build(&build, language.entry()).await,
        PluginLanguage::Python => python::build(&build).await,
        PluginLanguage::Php => php::build(&build, language.entry()).await,
        PluginLanguage::C => c::build(&build).await,
    }
}

impl PluginLanguage {
    /// Every language. If a folder has the entry files of several languages, the first in this list wins.
    pub const ALL: [Self; 6] = [Self::Rust, Self::Ts, Self::Js, Self::Python, Self::Php, Self::C];

    /// The names that `--lang` accepts, with the usual one first.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Rust => Language::Rust.names(),
            Self::Js => Language::Js.names(),
            Self::Ts => Language::Ts.names(),
            Self::Python => Language::Python.names(),
            Self::Php => Language::Php.names(),
            Self::C => &["c"],
        }
    }

    /// The file by which a folder is known to be in this language.
    fn entry(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Js => "src/index.js",
            Self::Ts => "src/index.ts",
            Self::Python => "plugin.py",
            Self::Php => "plugin.php",
            Self::C => "src/plugin.c",
        }
    }

    fn of(folder: &Path) -> Result<Self, Fault> {
        Self::ALL.into_iter().find(|language| folder.join(language.entry()).is_file()).ok_or_else(|| {
            let entries = Self::ALL.map(Self::entry).join(", ");
            fault!(InvalidInput,
                "{} has none of {entries}", folder.display();
                "name a plugin's folder, or start one with `tenon plugin new`"
            )
        })
    }

    fn template(self) -> Vec<(&'static str, &'static str)> {
        let (entry, others): (_, SourceTexts) = match self {
            Self::Rust => rust::TEMPLATE,
            Self::Js | Self::Ts => js::TEMPLATE,
            Self::Python => python::TEMPLATE,
            Self::Php => php::TEMPLATE,
            Self::C => c::TEMPLATE,
        };
        [&[(self.entry(), entry)], others].concat()
    }

    /// The name of the SDK's folder under `.tenon/sdk`, and the SDK's files.
    fn sdk(self) -> (&'static str, SourceTexts) {
        match self {
            Self::Rust => ("rust", crate::rust::SDK),
            Self::Js | Self::Ts => ("js", js::SDK),
            Self::Python => ("python", crate::python::SDK),
            Self::Php => ("php", &php::SDK),
            Self::C => ("c", c::SDK),
        }
    }
}

impl FromStr for PluginLanguage {
    /// A suggestion of what to write instead.
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        find_by_name(name, &Self::ALL, Self::names)
    }
}

/// One build in progress. All its paths are absolute.
struct PluginBuild {
    folder: PathBuf,
    /// The folder that is kept between builds.
    build_dir: PathBuf,
    scratch: TempDir,
    readable: Vec<PathBuf>,
    trust: BuildTrust,
}

impl PluginBuild {
    /// Runs a compiler that may read the plugin's folder. If it fails, the fault has its output.
    async fn compile(&self, compiler: ConfinedCommand) -> Result<CommandOutput, Fault> {
        let compiler =
            self.readable.iter().chain([&self.folder]).fold(compiler, |all, path| all.readable(path));
        let output = compiler.limits(BuildLimits::LARGE).run(&self.trust).await?;
        if output.status.success() {
            return Ok(output);
        }
        let mut message = output.stderr.trim().to_owned();
        if message.is_empty() {
            message = format!("the compiler failed with {}", output.status);
        } else if message.to_lowercase().contains("permission denied") {
            message += "\n\nThe build can read only the plugin's folder; to let it read another, pass `--readable DIR`.";
        }
        Err(compile_fault(message))
    }
}
