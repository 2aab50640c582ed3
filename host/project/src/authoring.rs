//! Starting, building and trying a whole plugin, installing packages, and importing a Studio application.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tenon_access::{CannedHttp, Needs};
use tenon_base::{Error, Fault, FaultKind, Problem, Result, fault, refused};
pub use tenon_compile::NewPackages;
use tenon_compile::plugin::{self, Compiled};
pub use tenon_compile::plugin::{BuildOptions, PluginLanguage};
use tenon_graph::{Manifest, is_name_character};
use tenon_sandbox::Sandbox;

use crate::Project;
pub use crate::import::{ImportTask, Imported, import_studio};

/// A plugin that has been built, and that loads.
#[derive(Clone, Debug)]
pub struct Built {
    /// The component.
    pub file: PathBuf,
    /// The component's size.
    pub bytes: usize,
    /// The plugin's tools, node types and needs.
    pub manifest: Manifest,
    /// The compiler's warnings, which may be empty.
    pub warnings: String,
}

/// What stands in for the real thing in [`TrialSetup::open`].
#[derive(Clone, Debug, Default)]
pub struct TrialSetup {
    /// A component that is not installed. The stem of its file is its name, also for grants.
    pub plugin: Option<PathBuf>,
    /// A list of canned replies, which answer all HTTP from guests and webhooks. Nothing is sent,
    /// so no grant is asked for. Nothing real is changed either: key-value writes last for the one run,
    /// and changes to files and calls of MCP tools are refused.
    pub http: Option<Value>,
}

/// Fetches and locks the packages that a project's bodies import, and returns the names of the lock files.
pub async fn install_packages(project: &Project, new: &NewPackages) -> Result<Vec<&'static str>> {
    project.check_operator("install packages")?;
    tenon_compile::install(project.root(), new).await.map_err(|fault| Error::invalid(fault.message))
}

/// Writes a plugin with one tool and one node, named after `folder`, and returns the file to edit.
pub fn new_plugin(folder: &Path, language: PluginLanguage) -> Result<PathBuf> {
    let whole = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
    let name = whole.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name =
        name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).replace(|c| !is_name_character(c), "-");
    if name.is_empty() {
        return Err(refused!(
            Invalid, "{} cannot name a plugin", folder.display(); "give its name a Latin letter"
        ));
    }
    plugin::create(folder, &name, language).map_err(|fault| explain(fault, folder))
}

/// Builds the plugin in `folder` into `output`, or else into `NAME.wasm` there. If the build fails,
/// an earlier component stays.
pub async fn build_plugin(folder: &Path, output: Option<&Path>, options: &BuildOptions) -> Result<Built> {
    let built = async {
        let Compiled { component, warnings } = plugin::build(folder, options).await?;
        Ok((describe(component.clone()).await?, component, warnings))
    };
    let (manifest, component, warnings) = built.await.map_err(|fault| explain(fault, folder))?;
    let file = output.map_or_else(|| folder.join(format!("{}.wasm", manifest.name)), Path::to_owned);
    crate::write_file(&file, &component)?;
    Ok(Built { file, bytes: component.len(), manifest, warnings })
}

impl TrialSetup {
    /// Opens the project in `dir` for trying tools and nodes. Its store and its models are the real ones.
    pub fn open(&self, dir: impl Into<crate::ProjectDir>) -> Result<Project> {
        let name = self.plugin_name().unwrap_or_default();
        let read = |file: &PathBuf| {
            let unreadable =
                |cause| format!("cannot read {}: {cause}; `tenon plugin build` makes it", file.display());
            fs::read(file).map_err(|cause| refused!(Invalid, unreadable(cause)))
        };
        let plugin = self.plugin.as_ref().map(read).transpose()?;
        let project = Project::with_plugins(dir, plugin.map(|wasm| (name.as_str(), wasm)))?;
        if self.plugin.is_some() && project.workspace().config.current()?.plugins.contains_key(name.as_str())
        {
            return Err(refused!(Invalid,
                "the file would get the grants and data of the installed plugin `{name}`";
                "try it in another folder or under another file name, or run `tenon plugin update {name}`"
            ));
        }
        if let Some(replies) = &self.http {
            let canned = CannedHttp::deserialize(replies).map_err(|cause| {
                refused!(Invalid,
                    "the canned replies are wrong: {cause}";
                    "write them as in '[{{\"url\": \"https://example.com/*\", \"body\": \"hi\"}}]'"
                )
            })?;
            project.shared.canned_http.get_or_init(|| canned.into());
        }
        Ok(project)
    }

    /// The ref of a tool or a node type. With a plugin, a bare name is one of its own.
    pub fn reference(&self, name: &str) -> String {
        match self.plugin_name() {
            Some(plugin) if !name.contains('/') => format!("{plugin}/{name}"),
            _ => name.to_owned(),
        }
    }

    fn plugin_name(&self) -> Option<String> {
        Some(self.plugin.as_ref()?.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    }
}

/// Loads a component as a project would, so that the author learns of what would be refused.
async fn describe(component: Vec<u8>) -> Result<Manifest, Fault> {
    let manifest =
        tenon_base::blocking(move || Sandbox::shared()?.load(&component)).await?.describe().await?;
    let wrong = |message| Err(fault!(Compile, message));
    if manifest.name.is_empty() || !manifest.name.chars().all(is_name_character) {
        return wrong(format!("{:?} cannot name a plugin; use letters, digits, `_` and `-`", manifest.name));
    }
    match Needs::deserialize(&manifest.needs) {
        Ok(_) => Ok(manifest),
        Err(cause) => wrong(format!("its `needs` are wrong: {cause}")),
    }
}

fn explain(fault: Fault, folder: &Path) -> Error {
    match fault.kind {
        FaultKind::InvalidInput | FaultKind::Denied => refused!(Invalid, fault.message),
        FaultKind::Config => Error::System(fault.message),
        _ => Error::Compile(vec![Problem::in_file(
            &folder.display().to_string(),
            format!("the plugin does not build:\n{}", fault.message),
            "correct this, and build again",
        )]),
    }
}
