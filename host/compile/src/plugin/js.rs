//! Plugins in JS and TypeScript: esbuild bundles them with their npm packages, for the engine of JS bodies.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use oxc_sourcemap::SourceMap;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};

use super::folder::{self, SourceTexts};
use super::{Compiled, PluginBuild};
use crate::confine::{BuildLimits, BuildTrust, ConfinedCommand};
use crate::install::npm;
use crate::rust::sdk::files;
use crate::{BuildPolicy, compile_fault};

pub(super) const SDK: SourceTexts = files!("js": "index.ts", "host.ts", "schema.ts");
/// The entry file is valid in both languages.
pub(super) const TEMPLATE: (&str, SourceTexts) = (
    include_str!("../../templates/js/index.js"),
    &[
        ("package.json", include_str!("../../templates/js/package.json.in")),
        ("tsconfig.json", include_str!("../../templates/js/tsconfig.json.in")),
    ],
);

const ESBUILD_OPTIONS: &[&str] = &[
    "--bundle",
    "--format=iife",
    "--target=es2024",
    // The engine has the web's APIs and no page, and supplies Node's modules itself.
    "--platform=browser",
    "--external:node:*",
    "--conditions=worker,module",
    "--alias:tenon-sdk=./.tenon/sdk/js/index.ts",
    // The bundle is evaluated as one expression, whose value is the entry file's exports.
    "--global-name=tenonExports",
    "--footer:js=tenonExports;",
    "--sourcemap=external",
    "--sources-content=false",
    "--log-level=warning",
    "--color=false",
];

pub(super) async fn build(build: &PluginBuild, entry: &str) -> Result<Compiled, Fault> {
    let package: Value = serde_json::from_slice(&folder::read(&build.folder.join("package.json"))?)
        .map_err(|cause| compile_fault(format!("package.json is not JSON: {cause}")))?;
    install(&build.folder).await?;
    let about = json!({
        "version": package["version"].as_str().unwrap_or("0.0.0"),
        "description": package["description"].as_str().unwrap_or_default(),
    });
    let scratch = folder::canonicalize(build.scratch.path())?;
    let esbuild = ConfinedCommand::new(esbuild(&build.folder)?, &scratch)
        .current_dir(&build.folder)
        .arg(entry)
        .args(ESBUILD_OPTIONS)
        .args(nodejs_built_in_modules::BUILTINS.iter().map(|name| format!("--external:{name}")))
        .arg(format!("--define:TENON_PACKAGE={about}"))
        .arg(format!("--outfile={}", scratch.join("bundle.js").display()));
    let warnings = build.compile(esbuild).await?.stderr;
    let bundle = folder::read_text(&scratch.join("bundle.js"))?;
    let line_map = line_map(&folder::read_text(&scratch.join("bundle.js.map"))?, &scratch, &build.folder)?;
    let policy = BuildPolicy { trust: BuildTrust::Never, limits: BuildLimits::LARGE };
    Ok(Compiled { component: crate::js::export_plugin(&bundle, json!(line_map), &policy).await?, warnings })
}

/// Runs `npm install`, unless `node_modules` is newer than `package.json` and its lock file.
async fn install(folder: &Path) -> Result<(), Fault> {
    let changed = |file: &str| fs::metadata(folder.join(file)).and_then(|file| file.modified()).ok();
    let installed = changed("node_modules/.package-lock.json").or(changed("node_modules"));
    if installed >= changed("package.json").max(changed("package-lock.json")) {
        return Ok(());
    }
    if folder.join(".npmrc").exists() {
        return Err(fault!(Config,
            "the plugin has an .npmrc, which can name programs and send your variables to a server";
            "if you trust it, run `npm install --ignore-scripts` there, and build again"
        ));
    }
    npm::install(folder, &[]).await
}

/// The path of esbuild's native binary, which npm installs for this platform. It needs no Node.js.
fn esbuild(folder: &Path) -> Result<PathBuf, Fault> {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let program = folder.join(format!("node_modules/@esbuild/{system}-{processor}/bin/esbuild"));
    let missing = || {
        fault!(
            Config, "the plugin has no esbuild"; "install it there with `npm install --save-dev esbuild`"
        )
    };
    program.is_file().then_some(program).ok_or_else(missing)
}

/// `FILE:LINE` for each line of the bundle that comes from the author's own files. Lines count from 1.
fn line_map(source_map: &str, map_folder: &Path, plugin: &Path) -> Result<BTreeMap<u32, String>, Fault> {
    let map = SourceMap::from_json_string(source_map)
        .map_err(|cause| compile_fault(format!("esbuild's source map is not valid: {cause}")))?;
    let own_file = |source: &str| {
        let source = percent_encoding::percent_decode_str(source).decode_utf8_lossy();
        let path = fs::canonicalize(map_folder.join(&*source)).ok()?;
        let file = path.strip_prefix(plugin).ok()?;
        (!file.starts_with("node_modules") && !file.starts_with(".tenon")).then(|| file.display().to_string())
    };
    let files: Vec<_> = map.get_sources().map(own_file).collect();
    let mut line_map = BTreeMap::new();
    for token in map.get_tokens() {
        if let Some(Some(file)) = token.get_source_id().and_then(|id| files.get(id as usize)) {
            // A line's last token wins, because its first token may repeat the position of the line before.
            line_map.insert(token.get_dst_line() + 1, format!("{file}:{}", token.get_src_line() + 1));
        }
    }
    Ok(line_map)
}
