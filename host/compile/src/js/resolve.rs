//! Finds the file that a specifier means, by the rules of Node.js, within what [`ProjectFiles`] allows.

use std::io;
use std::path::{Path, PathBuf};

use oxc_resolver::{FileMetadata, FileSystem, ModuleType, ResolveError, ResolveOptions, ResolverGeneric};
use serde::{Deserialize, Serialize};

use super::translate::{ModuleRequest, RequestForm};
use crate::imports::{NPM_PACKAGES, ProjectFiles, is_in_package};

/// The resolver sees the project at this path, and sees nothing beside it.
const ROOT: &str = "/project";
const EXTENSIONS: [&str; 7] = [".js", ".ts", ".json", ".mjs", ".cjs", ".mts", ".cts"];
/// The engine has the web's APIs and no page, as a worker has.
const CONDITIONS: [&str; 3] = ["workerd", "worker", "browser"];
/// The packages through which other packages load their machine code.
const NATIVE_LOADERS: [&str; 4] = ["bindings", "node-gyp-build", "node-pre-gyp", "@mapbox/node-pre-gyp"];

/// What a specifier means. This is part of the stored format of imports.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Resolution {
    /// `is_module_type` says whether Node.js would take the file for an ES module without reading it.
    File {
        path: String,
        is_module_type: bool,
    },
    /// A package's `browser` field says to leave the module out.
    Omitted,
    Missing {
        cause: String,
        remedy: String,
    },
}

pub(super) struct ModuleResolver {
    project: ProjectFiles,
    for_import: ResolverGeneric<Mounted>,
    for_require: ResolverGeneric<Mounted>,
}

impl ModuleResolver {
    pub fn new(project: &ProjectFiles) -> Self {
        let for_import = ResolverGeneric::new_with_file_system(Mounted(project.clone()), options("import"));
        Self {
            project: project.clone(),
            for_require: for_import.clone_with_options(options("require")),
            for_import,
        }
    }

    /// Resolves a request that a file in `folder` makes.
    pub fn resolve(&self, folder: &str, request: &ModuleRequest) -> Resolution {
        let specifier = request.specifier.as_str();
        let resolver =
            if request.form == RequestForm::Require { &self.for_require } else { &self.for_import };
        if NATIVE_LOADERS.contains(&specifier) || specifier.ends_with(".node") {
            return native(package_of(folder).unwrap_or(specifier));
        }
        // An absolute path could name the folder at which the project is mounted.
        let found = match specifier.starts_with('/') {
            true => Err(ResolveError::NotFound(specifier.to_owned())),
            false => resolver.resolve(Path::new(ROOT).join(folder), specifier),
        };
        match found {
            Ok(found) => match inside(found.path()).ok().and_then(|path| self.project.real_path(path)) {
                Some(path) => checked(folder, path, found.module_type() == Some(ModuleType::Module)),
                None => self.not_found(folder, specifier),
            },
            Err(ResolveError::Ignored(_)) => Resolution::Omitted,
            Err(ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..)) => {
                self.not_found(folder, specifier)
            }
            Err(ResolveError::PackagePathNotExported { .. }) => missing(
                format!("its package does not offer `{specifier}` outside Node.js"),
                "see its `exports`",
            ),
            Err(cause) => {
                let cause = cause.to_string().replace(&format!("{ROOT}/"), "");
                missing(
                    format!("cannot import `{specifier}`: {cause}"),
                    "check the name and its package.json",
                )
            }
        }
    }

    fn not_found(&self, folder: &str, specifier: &str) -> Resolution {
        if specifier.starts_with(['.', '/']) {
            let remedy = "give the path from this file's folder to code or JSON in the project that is not \
                hidden, and is not a definition";
            return missing(format!("there is no file `{specifier}` to import"), remedy);
        }
        if specifier.contains(':') {
            return missing(
                format!("`{specifier}` is an address"),
                "name a package, and run `tenon install` with it",
            );
        }
        let name = package_name(specifier);
        if self.project.real_path(&format!("{NPM_PACKAGES}/{name}")).is_some() {
            return missing(format!("the package `{name}` has no module `{specifier}`"), "check the name");
        }
        let cause = match package_of(folder) {
            Some(user) => format!("the package `{name}`, which `{user}` needs, is not installed"),
            None => format!("the package `{name}` is not installed"),
        };
        missing(cause, &format!("run `tenon install {name}`"))
    }
}

/// The name of the installed package that holds a path.
pub(super) fn package_of(path: &str) -> Option<&str> {
    path.rsplit_once("node_modules/").map(|(_, within)| package_name(within))
}

fn package_name(specifier: &str) -> &str {
    let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    end.map_or(specifier, |(offset, _)| &specifier[..offset])
}

fn checked(folder: &str, path: String, is_module_type: bool) -> Resolution {
    let is_code = EXTENSIONS.iter().any(|ending| path.ends_with(ending));
    match package_of(folder) {
        Some(package) if !is_in_package(&path) => missing(
            format!("the package `{package}` imports a file of the project, and may import only packages"),
            "use another package",
        ),
        _ if path.ends_with(".node") => native(package_of(&path).unwrap_or(&path)),
        _ if !is_code => missing(format!("{path} is not JS, TypeScript or JSON"), "import only those"),
        _ => Resolution::File { path, is_module_type },
    }
}

fn native(package: &str) -> Resolution {
    missing(format!("the package `{package}` needs native code"), "use a package that is written in JS alone")
}

fn missing(cause: String, remedy: &str) -> Resolution {
    Resolution::Missing { cause, remedy: remedy.to_owned() }
}

fn options(verb: &str) -> ResolveOptions {
    let texts = |items: &[&str]| items.iter().map(|item| item.to_string()).collect::<Vec<_>>();
    ResolveOptions {
        condition_names: texts(&[&CONDITIONS[..], &[verb]].concat()),
        alias_fields: vec![texts(&["browser"])],
        main_fields: texts(&["browser", "main", "module"]),
        extensions: texts(&[&EXTENSIONS[..], &[".node"]].concat()),
        // TypeScript names a file by what it would be called once compiled.
        extension_alias: vec![
            (".js".to_owned(), texts(&[".js", ".ts"])),
            (".mjs".to_owned(), texts(&[".mjs", ".mts"])),
        ],
        // `ProjectFiles` follows links itself.
        symlinks: false,
        node_path: false,
        module_type: true,
        ..ResolveOptions::default()
    }
}

fn inside(path: &Path) -> io::Result<&str> {
    path.strip_prefix(ROOT).ok().and_then(Path::to_str).ok_or(io::ErrorKind::NotFound.into())
}

/// The project's files, as the resolver sees them.
struct Mounted(ProjectFiles);

impl FileSystem for Mounted {
    fn new() -> Self {
        unreachable!("the resolver is always given its file system")
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.read(inside(path)?)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(io::Error::other)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.0.metadata(inside(path)?).map(FileMetadata::from)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        Err(ResolveError::PathNotSupported(path.to_owned()))
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
