//! CPython with the prelude and the standard library loaded, read from its file or built once into the user's cache.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::pin::Pin;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Guest, Image, Sandbox, SharedCode, cache_folder};
use tokio::sync::OnceCell;
use wasm_encoder::{ConstExpr, DataSection, ImportSection, Module, ModuleType};

use super::engine_file;
use super::merge::{STACK_BYTES, merge};
use super::sdk::{PRELUDE, PRELUDE_PACKAGE, PRELUDE_WIT, SDK};
use super::toolchain::{OUTPUT, PythonToolchain};
use crate::confine::{self, BuildLimits, BuildTrust};
use crate::image::{IMAGE_IMPORT, encode, encode_shared, import_instead, memory_type};
use crate::js::engine::built;
use crate::programs::last_lines;
use crate::rust::write_files;
use crate::{blocking, compile_fault};

const BODY_IMPORT: &str = "body";
/// The address at which `glue.wat` reads the body.
const BODY_ADDRESS: i32 = 4096;
/// The body lies in the stack's space. The 124 KB that remain are enough until the body has been read.
const MAX_BODY_BYTES: usize = STACK_BYTES - (124 << 10);
const GLUE: &[u8] = built!(include_bytes, "python-glue.wasm");
const HASH_SEED: &[u8] = built!(include_bytes, "python-hash-seed.wasm");
/// componentize-py links each file with this ending as a native extension.
const HASH_SEED_FILE: &str = "hash_seed.cpython-314-wasm32-wasi.so";
const LIMITS: BuildLimits = BuildLimits { output_bytes: 1 << 20, ..BuildLimits::LARGE };

/// A digest of everything that the engine is built from. A snapshot may hold the host's time zones, which
/// change with Tenon's version.
pub(super) static VERSION: LazyLock<String> = LazyLock::new(|| {
    let texts = SDK.iter().chain(PRELUDE).chain(PRELUDE_WIT).map(|(_, text)| *text);
    let host = [
        env!("CARGO_PKG_VERSION"),
        include_str!("../linker/mod.rs"),
        include_str!("instances.rs"),
        include_str!("merge.rs"),
        include_str!("engine.rs"),
        include_str!("engine_file.rs"),
    ];
    digest([texts.chain(host).collect::<String>().as_bytes(), GLUE, HASH_SEED].concat())
});

/// The compiled engine, which imports an [`image`] of its memory and a [`body`].
pub(super) struct Engine {
    index: Index,
    code: SharedCode,
    /// The snapshot that all bodies share which import only what the engine has loaded.
    pub base_image: OnceCell<Image>,
}

/// What is known about a build without reading it.
#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    /// A digest of [`VERSION`] and the build's code. A memory fits only the code that it came from.
    id: String,
    /// The modules of the standard library that the engine has not imported.
    modules: BTreeSet<String>,
}

/// The engine as one core module, and its memory above the stack.
pub(super) struct Build {
    pub index: Index,
    pub module: Vec<u8>,
    pub memory: Vec<u8>,
}

impl Engine {
    pub async fn shared() -> Result<&'static Self, Fault> {
        static ENGINE: OnceCell<Engine> = OnceCell::const_new();
        ENGINE.get_or_try_init(Self::load).await
    }

    async fn load() -> Result<Self, Fault> {
        let sandbox = Sandbox::shared()?;
        let cached = move || {
            let index = Index::cached(sandbox)?;
            let code = sandbox.shared_code(&index.id, || Err(engine_fault("it is not built"))).ok()?;
            Some(Self { index, code, base_image: OnceCell::new() })
        };
        if let Some(engine) = blocking(cached).await {
            return Ok(engine);
        }
        let _lock = blocking(lock_build).await;
        let Build { index, module, .. } = Build::get().await?;
        blocking(move || {
            let code = sandbox.shared_code(&index.id, || with_imports(&module))?;
            Ok(Self { index, code, base_image: OnceCell::new() })
        })
        .await
    }

    pub fn id(&self) -> &str {
        &self.index.id
    }

    /// Whether `name` is a module of the standard library that the engine has not imported yet.
    pub fn can_import(&self, name: &str) -> bool {
        self.index.modules.contains(name)
    }

    pub fn link(&self, memory: &Image, body: &Image) -> Result<Guest, Fault> {
        Sandbox::shared()?.link(&self.code, &[(IMAGE_IMPORT, memory), (BODY_IMPORT, body)])
    }

    /// A guest for build steps.
    pub fn without_body(&self, memory: &Image) -> Result<Guest, Fault> {
        let (sandbox, key) = (Sandbox::shared()?, digest(format!("{} no body", self.id())));
        self.link(memory, &sandbox.cached_image(&key).map_or_else(|| sandbox.image(&key, &body(&[])?), Ok)?)
    }

    /// The memory as componentize-py left it.
    pub async fn image_as_built(&self) -> Result<Image, Fault> {
        let (sandbox, key) = (Sandbox::shared()?, digest(format!("{} as built", self.id())));
        if let Some(image) = sandbox.cached_image(&key) {
            return Ok(image);
        }
        let memory = self.build().await?.memory;
        blocking(move || sandbox.image(&key, &image(&memory))).await
    }

    /// The engine with its memory and a [`body`] inside it, and without its build steps.
    pub async fn self_contained(&self, memory: Vec<u8>, body: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let module = self.build().await?.module;
        let world = built!(include_bytes, "plugin-world.bin");
        blocking(move || encode(&module, world, &image(&memory), &[(BODY_IMPORT, &body)]))
            .await
            .map_err(engine_fault)
    }

    async fn build(&self) -> Result<Build, Fault> {
        let changed =
            || fault!(Config, "the Python engine has changed while Tenon was running"; "start Tenon again");
        Some(Build::get().await?).filter(|build| build.index.id == self.index.id).ok_or_else(changed)
    }
}

impl Index {
    fn cached(sandbox: &Sandbox) -> Option<Self> {
        serde_json::from_slice(&sandbox.cached_build(&VERSION)?).ok()
    }

    fn cache(&self, sandbox: &Sandbox) {
        sandbox.cache_build(&VERSION, &serde_json::to_vec(self).expect("it has only text"));
    }

    fn key_of(&self, part: &str) -> String {
        digest(format!("{} {part}", self.id))
    }
}

impl Build {
    pub async fn get() -> Result<Self, Fault> {
        let sandbox = Sandbox::shared()?;
        if let Some(index) = Index::cached(sandbox)
            && let Some(module) = sandbox.cached_build(&index.key_of("module"))
            && let Some(memory) = sandbox.cached_build(&index.key_of("memory"))
        {
            return Ok(Self { index, module, memory });
        }
        if let Some(build) = blocking(engine_file::read).await? {
            build.index.cache(sandbox);
            return Ok(build);
        }
        // The future's type is erased, because proving it `Send` would exceed rustc's recursion limit.
        let building: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(componentize());
        let (component, modules) = building.await?;
        blocking(move || {
            let (module, memory) = merge(&component, GLUE).map_err(engine_fault)?;
            let index = Index { id: digest(format!("{} {}", *VERSION, digest(&module))), modules };
            sandbox.cache_build(&index.key_of("module"), &module);
            sandbox.cache_build(&index.key_of("memory"), &memory);
            index.cache(sandbox);
            Ok(Self { index, module, memory })
        })
        .await
    }
}

/// A module that has nothing but the engine's memory.
pub(super) fn image(above_stack: &[u8]) -> Vec<u8> {
    crate::image::image(STACK_BYTES, 0, above_stack)
}

/// A module that only writes `compiled` into the engine's memory.
pub(super) fn body(compiled: &[u8]) -> Result<Vec<u8>, Fault> {
    if compiled.len() > MAX_BODY_BYTES {
        let limit = MAX_BODY_BYTES >> 10;
        return Err(compile_fault(format!("the body compiles to more than {limit} KB")));
    }
    let (mut imports, mut data, mut module) = (ImportSection::new(), DataSection::new(), Module::new());
    imports.import("env", "memory", memory_type(0));
    data.active(
        0,
        &ConstExpr::i32_const(BODY_ADDRESS),
        [&(compiled.len() as u32).to_le_bytes(), compiled].concat(),
    );
    module.section(&imports).section(&data);
    Ok(module.finish())
}

/// The component, and the modules that `library.py` lists.
async fn componentize() -> Result<(Vec<u8>, BTreeSet<String>), Fault> {
    let (toolchain, scratch) = (PythonToolchain::find().await?, confine::scratch()?);
    crate::announce("Building the engine of Python bodies. This happens once, and may take a minute.");
    let sdk = scratch.path().join("sdk");
    let package = sdk.join(PRELUDE_PACKAGE);
    write_files(scratch.path(), PRELUDE_WIT)?;
    write_files(&package, PRELUDE)?;
    fs::write(sdk.join(HASH_SEED_FILE), HASH_SEED).map_err(engine_fault)?;
    let command =
        toolchain.componentize(scratch.path(), "script", &format!("{PRELUDE_PACKAGE}.engine"), &[sdk])?;
    // No body takes part in this build, so it may go ahead where the system cannot confine it.
    let output = command.limits(LIMITS).run(&BuildTrust::Declared).await?;
    if !output.status.success() {
        return Err(engine_fault(last_lines(&output.stderr)));
    }
    let modules = fs::read_to_string(package.join("modules")).map_err(engine_fault)?;
    let component = fs::read(scratch.path().join(OUTPUT)).map_err(engine_fault)?;
    Ok((component, modules.lines().map(String::from).collect()))
}

/// The engine as a component that imports its image and its body.
fn with_imports(engine: &[u8]) -> Result<Vec<u8>, Fault> {
    let (body, mut body_type) = (body(&[])?, ModuleType::new());
    body_type.import("env", "memory", memory_type(0).into());
    let world = built!(include_bytes, "python-world.bin");
    let component = encode_shared(engine, world, &[(BODY_IMPORT, &body)]).map_err(engine_fault)?;
    import_instead(&component, &body, BODY_IMPORT, &body_type).map_err(engine_fault)
}

/// Makes concurrent processes wait for one build. If locking fails, they only repeat the work.
fn lock_build() -> Option<File> {
    let file = File::create(cache_folder("python")?.join("lock")).ok()?;
    file.lock().ok().map(|()| file)
}

fn engine_fault(cause: impl std::fmt::Display) -> Fault {
    fault!(Config, "cannot build the engine of Python bodies: {cause:#}"; "install componentize-py again")
}
