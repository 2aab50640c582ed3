//! The project's own code that bodies import, as an editor reads and writes it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tenon_base::{Problem, Result, refused};
use tenon_link::read_text;

use crate::Text;
use crate::project::Definitions;

/// Code elsewhere in a project may belong to a program that runs outside the sandbox.
const FOLDERS: [&str; 4] = ["lib", "nodes", "src", "tools"];
const EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "ts", "mts", "cts", "py", "php"];
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "python_modules", "vendor"];
const MAX_PATH_BYTES: usize = 240;
/// A listing stops after this many files and folders.
const MAX_ENTRIES: usize = 5_000;

impl Definitions<'_> {
    /// The paths of the *modules*, which are the source files under `lib/`, `nodes/`, `src/` and `tools/`.
    pub fn modules(self) -> Result<Vec<String>> {
        self.project.check_operator("read the project's files")?;
        let (root, writable) = (self.project.root(), self.writable_folders());
        let mut waiting = Vec::from(FOLDERS.map(str::to_owned));
        let (mut found, mut room) = (Vec::new(), MAX_ENTRIES);
        while let Some(path) = waiting.pop() {
            let full = root.join(&path);
            let Ok(metadata) = full.symlink_metadata() else { continue };
            if !has_plain_parts(&path) || writable.iter().any(|folder| full.starts_with(folder)) {
                continue;
            }
            if metadata.is_file() && is_module(&path) {
                found.push(path);
            } else if metadata.is_dir() {
                for entry in fs::read_dir(full).into_iter().flatten().flatten().take(room) {
                    room -= 1;
                    waiting.extend(entry.file_name().to_str().map(|name| format!("{path}/{name}")));
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// The module at this path.
    pub fn module(self, path: &str) -> Result<Text> {
        match read_text(&self.check_module(path)?) {
            Ok(text) => Ok(Text::new(path.to_owned(), text)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(refused!(Missing, "there is no file {path}"; "create it"))
            }
            Err(cause) => Err(Problem::in_file(path, cause, "make it a readable file in UTF-8").into()),
        }
    }

    /// Writes a module. `version` works as in [`Self::save`].
    pub fn save_module(self, path: &str, text: String, version: Option<&str>) -> Result<Text> {
        self.check_module(path)?;
        self.check_only_guests_run(path)?;
        self.change_file(path, version, Some(&text))?;
        Ok(Text::new(path.to_owned(), text))
    }

    /// Deletes a module. `version` works as in [`Self::save`].
    pub fn delete_module(self, path: &str, version: Option<&str>) -> Result<()> {
        self.module(path)?;
        self.check_only_guests_run(path)?;
        self.change_file(path, version, None)
    }

    /// Refuses a file that may belong to a program outside the sandbox, because changing it would run any code.
    pub(crate) fn check_only_guests_run(self, path: &str) -> Result<()> {
        let (config, root) = (
            self.workspace.config.current().unwrap_or_else(|_| self.workspace.config.recent()),
            self.project.root(),
        );
        let real = root.join(path).canonicalize().unwrap_or_else(|_| root.join(path));
        let top = real.strip_prefix(root).ok().and_then(|path| path.iter().next()?.to_str());
        // An application that was imported from Studio keeps its classes' own folders.
        let is_class = path.ends_with(".php") && path.contains('/') && has_plain_parts(path);
        let Some(top) = top.filter(|top| is_class || FOLDERS.contains(top)) else {
            return Err(refused!(
                Denied, "{path} is not under lib/, src/, tools/ or nodes/, so another program may run it";
                "move it there, or edit it outside the studio"
            ));
        };
        // A word may be a path, or a module's name such as `src.server`.
        let names_top = |word: &String| {
            let word = word.replace(&*root.to_string_lossy(), "");
            word.split(['=', ':', ' '])
                .any(|part| part.split(['/', '.']).find(|it| !it.is_empty()) == Some(top))
        };
        for (name, server) in &config.mcp {
            if server.command.iter().chain(&server.args).chain(server.env.values()).any(names_top) {
                return Err(refused!(
                    Denied, "the MCP server `{name}` may run what is in {top}/, with no sandbox";
                    "move that server to a folder of its own, or edit {path} outside the studio"
                ));
            }
        }
        Ok(())
    }

    /// Returns the full path, if `path` may hold a module.
    fn check_module(self, path: &str) -> Result<PathBuf> {
        self.project.check_operator("edit the project's files")?;
        if !has_plain_parts(path) || !is_module(path) {
            return Err(refused!(
                Invalid, "{path:?} is not the path of a module";
                "name a JS, TypeScript, Python or PHP file under lib/, src/, tools/ or nodes/, such as \
                 lib/money.js, that is not hidden or in a package"
            ));
        }
        let root = self.project.root();
        let full = root.join(path);
        if full.ancestors().take_while(|part| *part != root).any(Path::is_symlink) {
            return Err(refused!(Invalid, "{path} leads through a link"; "edit it outside the studio"));
        }
        if self.writable_folders().iter().any(|folder| full.starts_with(folder)) {
            return Err(refused!(
                Invalid, "a `dirs` grant lets a guest write {path}, so no body can import it";
                "keep code in another folder"
            ));
        }
        Ok(full)
    }

    fn writable_folders(self) -> Vec<PathBuf> {
        let real = |folder: &String| self.project.root().join(folder).canonicalize().ok();
        self.workspace.config.writable_dirs().iter().filter_map(real).collect()
    }
}

/// Whether no part of a path is empty, hidden, `..` or a folder of packages.
fn has_plain_parts(path: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.contains(|letter: char| letter.is_control() || letter == '\\')
            && !PACKAGE_FOLDERS.iter().any(|folder| folder.eq_ignore_ascii_case(part))
    };
    path.len() <= MAX_PATH_BYTES && path.split('/').all(is_plain)
}

fn is_module(path: &str) -> bool {
    let folder = path.split_once('/').unwrap_or_default().0;
    let extension = path.rsplit_once('.').unwrap_or_default().1;
    // In `tools/` and `nodes/`, a JSON file is a definition.
    FOLDERS.contains(&folder) && (EXTENSIONS.contains(&extension) || (folder, extension) == ("lib", "json"))
}
