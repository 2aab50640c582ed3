//! The engine's memory after a body's modules have been imported.
//!
//! A snapshot is made in layers, each on top of the one before: the engine, the packages, and then `lib/` with
//! the rest of the standard library. An edit therefore repeats only the layers that it changes.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Image, Sandbox, snapshot_key};

use super::engine::{self, Engine};
use super::gather::LIB;
use super::scan::{imported_modules, leading_imports, without_repeats};
use crate::imports::PYTHON_PACKAGES;
use crate::{BodySource, blocking};

const SNAPSHOT: &str = "tenon:python/snapshot";
/// The beginning of a result that is a plan for another try, as `preload.py` writes it.
const PLAN: &[u8] = b"plan";
/// `preload.py` needs at most this many tries.
const MAX_TRIES: usize = 5;

type Files<'a> = BTreeMap<String, &'a [u8]>;

pub(super) struct SnapshotBuilder<'a> {
    engine: &'a Engine,
    /// The layer below. The lowest has none, and adds nothing but the preparation of the heap.
    below: Option<Box<Self>>,
    files: Files<'a>,
    modules: Vec<String>,
    key: String,
}

impl<'a> SnapshotBuilder<'a> {
    pub fn for_body(engine: &'a Engine, source: BodySource<'a>) -> Result<Self, Fault> {
        let (own, packages): (Files, Files) =
            source.imports.files()?.into_iter().partition(|(path, _)| path.starts_with(&format!("{LIB}/")));
        let in_body = imported_modules(source.body);
        let in_lib = own.iter().filter(|(path, _)| path.ends_with(".py"));
        let in_lib = in_lib.flat_map(|(_, text)| imported_modules(&String::from_utf8_lossy(text)));

        let everywhere = in_body.iter().cloned().chain(in_lib);
        let from_packages =
            without_repeats(everywhere.filter(|name| has_module(&packages, PYTHON_PACKAGES, name)));
        // A module of `lib/` runs early only if every call would run it first anyway.
        let mut others = leading_imports(source.body);
        others.retain(|name| engine.can_import(name) || has_module(&own, LIB, name));
        others.extend(in_body.into_iter().filter(|name| engine.can_import(name)));
        let others = without_repeats(others);
        let key = digest(format!("{} base", engine.id()));
        let base = Self { engine, below: None, files: Files::new(), modules: Vec::new(), key };
        Ok(base.with_layer(packages, from_packages).with_layer(own, others))
    }

    fn with_layer(self, files: Files<'a>, modules: Vec<String>) -> Self {
        if files.is_empty() && modules.is_empty() {
            return self;
        }
        let digests: Vec<_> = files.iter().map(|(path, content)| (path, digest(content))).collect();
        let key = snapshot_key(&digest(json!([self.key, digests, modules]).to_string()));
        Self { engine: self.engine, below: Some(self.into()), files, modules, key }
    }

    /// A digest of everything that determines the snapshot.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn image(&self) -> BoxFuture<'_, Result<Image, Fault>> {
        let load = async move {
            let sandbox = Sandbox::shared()?;
            if let Some(image) = sandbox.cached_image(&self.key) {
                return Ok(image);
            }
            let (key, memory) = (self.key.clone(), self.memory().await?);
            blocking(move || sandbox.image(&key, &engine::image(&memory))).await
        };
        match self.below {
            Some(_) => load.boxed(),
            None => async move { self.engine.base_image.get_or_try_init(|| load).await.cloned() }.boxed(),
        }
    }

    /// Makes the top layer anew, and returns the memory above the stack.
    pub async fn memory(&self) -> Result<Vec<u8>, Fault> {
        let below = match &self.below {
            Some(below) => below.image().await?,
            None => self.engine.image_as_built().await?,
        };
        let loader = self.engine.without_body(&below)?;
        let files: Vec<_> =
            self.files.iter().map(|(path, content)| (path.clone(), content.to_vec())).collect();
        let compress = move || files.into_iter().map(|(path, content)| (path, gzip(&content))).collect();
        let (files, mut plan): (Vec<_>, _) = (blocking(compress).await, Vec::new());
        for _ in 0..MAX_TRIES {
            let step = loader.build_step(SNAPSHOT, "load", (&files[..], &self.modules[..], &plan[..])).await;
            match step.output.map_err(|cause| self.failure(&cause))? {
                next_plan if next_plan.starts_with(PLAN) => plan = next_plan,
                memory if !step.has_used_host => return Ok(memory),
                _ => break,
            }
        }
        Err(self.failure("their top-level code goes around the package `tenon` to reach the host"))
    }

    fn failure(&self, cause: &str) -> Fault {
        let modules = self.modules.join("`, `");
        fault!(Compile, "cannot import `{modules}`: {cause}"; "import fewer or smaller modules")
    }
}

/// Whether `name` is a module or a package in `folder`.
fn has_module(files: &Files, folder: &str, name: &str) -> bool {
    let path = format!("{folder}/{}", name.replace('.', "/"));
    let within = format!("{path}/");
    files.contains_key(&format!("{path}.py"))
        || files.range(within.clone()..).next().is_some_and(|(file, _)| file.starts_with(&within))
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(content).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
}
