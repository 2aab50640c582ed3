//! Links QuickJS to Tenon's world, as one core module that imports its memory. Also encodes the glue and the
//! worlds for CPython and PHP.

mod builtins;
mod dispatch;
mod hooks;
mod link;
#[path = "../src/linker/mod.rs"]
mod linker;
mod php;
mod sources;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;
use wit_component::StringEncoding;
use wit_parser::Resolve;

/// The runtime expects this object. It stays empty, because the world has no streams or futures.
const SHIM: &str = "const wit = globalThis.wit = {};\n";

fn main() -> Result<()> {
    for input in ["build", "builtins", "php", "prelude", "wit", "../../sdk/php"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let mut resolve = Resolve::default();
    let (plugin_package, _) = resolve.push_path("wit")?;
    let js_package = resolve.push_str("engine.wit", include_str!("engine.wit"))?;
    let python_package = resolve.push_str("python.wit", include_str!("../src/python/prelude/engine.wit"))?;
    let php_package = resolve.push_str("php.wit", include_str!("../php/engine/engine.wit"))?;
    let script = resolve.select_world(&[js_package], Some("script"))?;
    let bindings = wit_dylib::create(&resolve, script, None);
    let glue = wat::parse_str(include_str!("glue.wat"))?;

    let (runtime, upstream_modules) = sources::find()?;
    let linked = link::link(&fs::read(runtime)?, &bindings, &glue)?;
    wasmparser::validate(&linked.module)?;

    let world = |package, name| {
        let mut section = Vec::new();
        let world = resolve.select_world(&[package], Some(name))?;
        wit_component::embed_component_metadata(&mut section, &resolve, world, StringEncoding::UTF8)
            .map(|()| section)
    };
    let outputs = [
        ("engine.wasm", linked.module),
        ("data.bin", linked.data),
        ("engine-world.bin", world(js_package, "engine")?),
        ("plugin-world.bin", world(plugin_package, "plugin")?),
        ("shim.js", SHIM.into()),
    ];
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    for (name, bytes) in &outputs {
        fs::write(out_dir.join(name), bytes)?;
    }
    fs::write(out_dir.join("python-world.bin"), world(python_package, "engine")?)?;
    fs::write(out_dir.join("php-world.bin"), world(php_package, "engine")?)?;
    fs::write(out_dir.join("php.rs"), php::constants()?)?;
    for (name, text) in [
        ("python-glue.wasm", include_str!("../src/python/prelude/glue.wat")),
        ("python-hash-seed.wasm", include_str!("../src/python/prelude/hash_seed.wat")),
    ] {
        fs::write(out_dir.join(name), wat::parse_str(text)?)?;
    }
    let (prelude, built_ins) = (prelude()?, builtins::collect(&upstream_modules)?);
    fs::write(out_dir.join("prelude.js"), &prelude)?;
    let translator =
        ["translate", "rewrite", "resolve", "gather", "modules"].map(|name| format!("src/js/{name}.rs"));
    translator.iter().for_each(|file| println!("cargo::rerun-if-changed={file}"));
    let translator = translator.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    // The engine's machine code is cached under the first digest, and every image under the second.
    let (version, scripts_version) = (hash(&outputs), hash((&outputs, prelude, &built_ins, translator)));
    let (stack, heap_end, built_ins) = (link::STACK_BYTES, link::HEAP_END, Vec::from_iter(built_ins));
    let constants = format!(
        "const STACK_BYTES: usize = {stack};\nconst HEAP_END: usize = {heap_end};\n\
         pub(super) const VERSION: &str = {version:?};\npub(crate) const SCRIPTS_VERSION: &str = {scripts_version:?};\n\
         pub(super) static BUILT_INS: &[(&str, &str)] = &{built_ins:?};\n"
    );
    Ok(fs::write(out_dir.join("constants.rs"), constants)?)
}

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The runtime evaluates one module, so the files are joined in the order of `order.txt`, and their imports of each other dropped.
fn prelude() -> Result<String> {
    let mut joined = String::new();
    for file in fs::read_to_string("prelude/order.txt")?.lines() {
        let text = fs::read_to_string(format!("prelude/{file}.js"))?;
        for line in text.lines().filter(|line| !(line.starts_with("import ") && line.contains("\"./"))) {
            joined.extend([line, "\n"]);
        }
    }
    Ok(joined)
}
