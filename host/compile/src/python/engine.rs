//! CPython with the prelude and the standard library loaded, built once and kept in the user's cache.

use std::fs::{self, File};
use std::pin::Pin;
use std::sync::LazyLock;

use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Sandbox, SharedCode, cache_folder};
use tokio::sync::OnceCell;
use wasm_encoder::{ConstExpr, DataSection, ImportSection, Module};
use wit_component::{ComponentEncoder, LibraryInfo};

use super::merge::{STACK_BYTES, merge};
use super::sdk::{PRELUDE, SDK};
use super::toolchain::{OUTPUT, PythonToolchain};
use crate::confine::{self, BuildLimits, BuildTrust};
use crate::js::engine::{built, import_instead, memory_type};
use crate::programs::last_lines;
use crate::rust::write_files;
use crate::{blocking, compile_fault};

pub(super) const BODY_IMPORT: &str = "body";

/// The address at which `glue.wat` reads the body.
const BODY_ADDRESS: i32 = 4096;
/// The body lies in the stack's space. The 124 KB that remain are enough until the body has been read.
const MAX_BODY_BYTES: usize = STACK_BYTES - (124 << 10);
const GLUE: &[u8] = built!(include_bytes, "python-glue.wasm");
const LIMITS: BuildLimits = BuildLimits { output_bytes: 1 << 20, ..BuildLimits::LARGE };

/// A digest of everything that the engine is built from.
pub(super) static VERSION: LazyLock<String> = LazyLock::new(|| {
    let texts = SDK.iter().chain(PRELUDE).map(|(_, text)| *text);
    let linking = [
        include_str!("../linker/mod.rs"),
        include_str!("instances.rs"),
        include_str!("merge.rs"),
        include_str!("engine.rs"),
    ];
    digest([texts.chain(linking).collect::<String>().as_bytes(), GLUE].concat())
});

/// The compiled engine, which imports a [`body`].
pub(super) async fn shared() -> Result<&'static SharedCode, Fault> {
    static CODE: OnceCell<SharedCode> = OnceCell::const_new();
    CODE.get_or_try_init(async || {
        let sandbox = Sandbox::shared()?;
        let unbuilt = || Err(engine_fault("it is not built"));
        if let Ok(code) = blocking(move || sandbox.shared_code(&VERSION, unbuilt)).await {
            return Ok(code);
        }
        let _lock = blocking(lock_build).await;
        let module = module().await?;
        let importing_its_body = move || {
            let (placeholder, mut ty) = (body(&[])?, wasm_encoder::ModuleType::new());
            let component = encode(&module, built!(include_bytes, "python-world.bin"), &placeholder)?;
            ty.import("env", "memory", memory_type(0).into());
            import_instead(&component, &placeholder, BODY_IMPORT, &ty).map_err(engine_fault)
        };
        blocking(move || sandbox.shared_code(&VERSION, importing_its_body)).await
    })
    .await
}

/// The engine with a [`body`] inside it, and without its compiler.
pub(super) async fn self_contained(body: Vec<u8>) -> Result<Vec<u8>, Fault> {
    let module = module().await?;
    blocking(move || encode(&module, built!(include_bytes, "plugin-world.bin"), &body)).await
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

/// The engine as one core module.
async fn module() -> Result<Vec<u8>, Fault> {
    let sandbox = Sandbox::shared()?;
    if let Some(module) = sandbox.cached_build(&VERSION) {
        return Ok(module);
    }
    // The future's type is erased, because proving it `Send` would exceed rustc's recursion limit.
    let building: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(snapshot());
    let (component, objects) = building.await?;
    let module = blocking(move || merge(&component, GLUE, &objects)).await.map_err(engine_fault)?;
    sandbox.cache_build(&VERSION, &module);
    Ok(module)
}

/// The component, and the addresses that `heap.py` lists.
async fn snapshot() -> Result<(Vec<u8>, Vec<u8>), Fault> {
    let (toolchain, scratch) = (PythonToolchain::find().await?, confine::scratch()?);
    crate::announce("Building the engine of Python bodies. This happens once, and may take a minute.");
    write_files(scratch.path(), PRELUDE)?;
    let command =
        toolchain.componentize(scratch.path(), "script", "engine", &[scratch.path().join("sdk")])?;
    // No body takes part in this build, so it may go ahead where the system cannot confine it.
    let output = command.limits(LIMITS).run(&BuildTrust::Declared).await?;
    if !output.status.success() {
        return Err(engine_fault(last_lines(&output.stderr)));
    }
    let read = |file| fs::read(scratch.path().join(file)).map_err(engine_fault);
    Ok((read(OUTPUT)?, read("sdk/objects")?))
}

/// `world` is the custom section that tells the encoder what the engine imports and exports.
fn encode(engine: &[u8], world: &[u8], body: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut encoder = ComponentEncoder::default();
    encoder.module(&[engine, world].concat()).map_err(engine_fault)?;
    encoder.library(BODY_IMPORT, body, LibraryInfo { arguments: Vec::new() }).map_err(engine_fault)?;
    encoder.encode().map_err(engine_fault)
}

/// Makes concurrent processes wait for one build. If locking fails, they only repeat the work.
fn lock_build() -> Option<File> {
    let file = File::create(cache_folder("python")?.join("lock")).ok()?;
    file.lock().ok().map(|()| file)
}

fn engine_fault(cause: impl std::fmt::Display) -> Fault {
    fault!(Config, "cannot build the engine of Python bodies: {cause:#}"; "install componentize-py again")
}
