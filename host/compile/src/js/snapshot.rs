//! Builds images in layers: the prelude, then the modules that a body needs, and then the body.
//!
//! Each layer is cached, so an edit to a body does not load its packages again.

use serde_json::{Value, json};
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{BuildStep, Guest, Image, Sandbox, SharedCode, snapshot_key};
use tokio::sync::OnceCell;

use super::modules::JoinedModules;
use super::translate::ModuleRequest;
use super::{SCRIPTS_VERSION, builtins, engine, modules};
use crate::{BuildPolicy, Imports, compile_fault, confine};

const SNAPSHOT: &str = "tenon:js/snapshot";

pub(super) async fn link(image: &Image) -> Result<Guest, Fault> {
    static CODE: OnceCell<SharedCode> = OnceCell::const_new();
    let sandbox = Sandbox::shared()?;
    let compile =
        async || crate::blocking(|| sandbox.shared_code(&digest(engine::VERSION), engine::shared)).await;
    sandbox.link(CODE.get_or_try_init(compile).await?, &[(crate::image::IMAGE_IMPORT, image)])
}

/// Runs one of the build steps in `prelude/guest.js`, and returns the engine's memory.
pub(super) async fn step(image: &Image, name: &str, text: &str, about: Value) -> Result<Vec<u8>, Fault> {
    try_step(image, name, text, about).await?.output.map_err(compile_fault)
}

/// The image in which the modules that `code` needs are defined, and have run as far as that is safe.
pub(super) async fn with_modules(
    code: &str,
    requests: &[ModuleRequest],
    imports: &Imports,
    policy: &BuildPolicy,
) -> Result<Image, Fault> {
    let mentioned = builtins::mentioned_in(code);
    if requests.is_empty() && mentioned.is_empty() {
        return with_prelude().await;
    }
    let wanted: Vec<_> = requests
        .iter()
        .map(|request| (request.key(), request.form, request.is_bare, request.is_leading))
        .collect();
    let key = digest(json!([SCRIPTS_VERSION, "modules", wanted, mentioned, imports.digest()]).to_string());
    let (sandbox, key) = (Sandbox::shared()?, snapshot_key(&key));
    if let Some(image) = sandbox.cached_image(&key) {
        return Ok(image);
    }
    imports.files()?;
    let (owned_requests, imports) = (requests.to_vec(), imports.clone());
    let join = move || modules::join(&owned_requests, mentioned, &imports.files().unwrap_or_default());
    let (joined, prelude) = (confine::isolate(policy.limits, join).await?, with_prelude().await?);
    sandbox.image(&key, &engine::image(&run_modules(&prelude, &joined, requests).await?))
}

/// Runs the top-level code of as many imports as is safe, and returns the engine's memory.
///
/// A snapshot would repeat the time or the random bytes that top-level code saw. So an import whose code asks
/// the host for anything is left to run in each call. The author's later files may depend on what that code
/// did, and are left too, as are those that the body imports only after other statements. Packages do not know of each other, so each later package is still tried.
async fn run_modules(
    prelude: &Image,
    joined: &JoinedModules,
    requests: &[ModuleRequest],
) -> Result<Vec<u8>, Fault> {
    let leading = requests.iter().take_while(|request| request.is_leading).count();
    for count in (0..=leading).rev() {
        let about = json!({ "table": joined.table, "requests": requests[..count] });
        let BuildStep { output, has_used_host } =
            try_step(prelude, "loadModules", &joined.script, about).await?;
        if has_used_host {
            continue;
        }
        let remedy = "check what is imported; a package cannot use native code, Node.js itself or a page";
        let mut memory = output.map_err(|cause| fault!(Compile, "{cause}"; "{remedy}"))?;
        for package in joined.table.packages_behind(&requests[count..]) {
            let image = Sandbox::shared()?.transient_image(&engine::image(&memory))?;
            if let BuildStep { output: Ok(with_package), has_used_host: false } =
                try_step(&image, "loadPackage", "", json!(package)).await?
            {
                memory = with_package;
            }
        }
        return Ok(memory);
    }
    Err(compile_fault("a built-in module used the clock, randomness or an effect as it was loaded"))
}

async fn with_prelude() -> Result<Image, Fault> {
    let (sandbox, key) = (Sandbox::shared()?, digest(format!("{SCRIPTS_VERSION} prelude")));
    if let Some(image) = sandbox.cached_image(&key) {
        return Ok(image);
    }
    let blank = sandbox.image(&digest(format!("{} blank", engine::VERSION)), &engine::blank_image())?;
    let booted = call(&blank, "boot", (engine::SHIM, engine::PRELUDE)).await?;
    sandbox.image(&key, &engine::image(&booted.output.map_err(compile_fault)?))
}

async fn try_step(image: &Image, name: &str, text: &str, about: Value) -> Result<BuildStep, Fault> {
    call(image, "step", (text, &json!([name, about]).to_string())).await
}

async fn call(image: &Image, export: &str, arguments: (&str, &str)) -> Result<BuildStep, Fault> {
    Ok(link(image).await?.build_step(SNAPSHOT, export, arguments).await)
}
