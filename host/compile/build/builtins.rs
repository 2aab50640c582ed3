//! Collects the built-in modules: our own, and those of `wasm-rquickjs` that ours lead to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// The text of each built-in file, by the path that `src/js/builtins.rs` knows it by.
pub fn collect(out_dir: &Path) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    read_all(Path::new("builtins"), "", &mut files)?;
    // The crate gives its files out only as part of a crate that it generates for a world.
    let (wit, generated) = (out_dir.join("upstream-wit"), out_dir.join("upstream"));
    fs::create_dir_all(&wit)?;
    fs::write(wit.join("empty.wit"), "package tenon:empty;\n\nworld empty {\n    export run: func();\n}\n")?;
    let script = out_dir.join("empty.js");
    fs::write(&script, "export function run() {}")?;
    let text = |path: &Path| path.to_str().map(str::to_owned).context("the build's folder is not UTF-8");
    let mode = wasm_rquickjs::EmbeddingMode::EmbedFile(text(&script)?.into());
    let script = wasm_rquickjs::JsModuleSpec { name: "empty".to_owned(), mode };
    wasm_rquickjs::generate_wrapper_crate(
        text(&wit)?.as_str().into(),
        &[script],
        text(&generated)?.as_str().into(),
        None,
    )?;
    read_all(&generated.join("src/builtin"), "upstream/", &mut files)?;
    Ok(files)
}

fn read_all(folder: &Path, prefix: &str, files: &mut BTreeMap<String, String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_all(&entry.path(), &format!("{name}/"), files)?;
        } else if name.ends_with(".js") || name.ends_with(".json") {
            files.insert(name, fs::read_to_string(entry.path())?);
        }
    }
    Ok(())
}
