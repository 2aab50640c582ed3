//! The process's one wasmtime engine, and the loading of code into it.

use std::sync::{Mutex, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tenon_base::{Fault, digest, fault};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, Module, PoolingAllocationConfig};

use crate::bindings::Plugin;
use crate::cache::Cache;
use crate::foreign::WitDocs;
use crate::guest::Guest;
use crate::image::Image;
use crate::instance_state::InstanceState;
use crate::load;
use crate::ticker::Ticker;

/// The most nested calls in a chain of tools that call tools.
pub const MAX_CALL_DEPTH: usize = SLOTS.len() - 1;

/// How many instances may exist at each depth. A nested call thus never waits for its parent's slot.
pub(crate) const SLOTS: [u32; 5] = [128, 64, 32, 16, 16];
const MEMORIES_PER_GUEST: u32 = 2;
const TABLES_PER_GUEST: u32 = 8;
const OPEN_FILES: u64 = 10_240;
const WASM_STACK_BYTES: usize = 4 << 20;
const HOST_STACK_BYTES: usize = 2 << 20;

/// Compiles and runs guests. Compiling blocks, for a second or more if the code is large and new.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Ticker,
    cache: Cache,
    linker: Linker<InstanceState>,
    linker_with_wasi: OnceLock<Linker<InstanceState>>,
}

/// A component that many guests share, each bringing the [`Image`] that it imports.
pub struct SharedCode(Component);

impl Sandbox {
    /// The sandbox of this process. There is only one, because it reserves a lot of address space.
    pub fn shared() -> Result<&'static Self, Fault> {
        static SHARED: OnceLock<Result<Sandbox, Fault>> = OnceLock::new();
        let start = || Self::start().map_err(|error| fault!(Config, "the sandbox cannot start: {error:#}"));
        SHARED.get_or_init(start).as_ref().map_err(Fault::clone)
    }

    fn start() -> wasmtime::Result<Self> {
        allow_more_open_files();
        let config = config();
        // The pool needs terabytes of address space, which some systems refuse.
        let engine =
            Engine::new(config.clone().allocation_strategy(pool())).or_else(|_| Engine::new(&config))?;
        let mut linker = Linker::new(&engine);
        Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        Ok(Self {
            ticker: Ticker::start(engine.clone())?,
            cache: Cache::open(&engine),
            linker,
            linker_with_wasi: OnceLock::new(),
            engine,
        })
    }

    /// Loads a Tenon plugin, any component that exports functions, or a WASI command. Each may also be a core
    /// module. Code that is not cached is compiled in another process, under limits.
    pub fn load(&'static self, wasm: &[u8]) -> Result<Guest, Fault> {
        self.load_with_digest(&digest(wasm), wasm, None)
    }

    /// Like [`Self::load`], for a caller that has hashed `wasm` already, and may have
    /// [docs](crate::read_docs) for it. `key` must be its [`digest`].
    pub fn load_with_digest(
        &'static self,
        key: &str,
        wasm: &[u8],
        docs: Option<&str>,
    ) -> Result<Guest, Fault> {
        let own_docs = WitDocs::of(&load::sections(wasm)?);
        let component = self.cached_component(key).map_or_else(|| self.compile_untrusted(key, wasm), Ok)?;
        self.cache.put(&docs_key(key), &serde_json::to_vec(&own_docs).expect("keys are text"));
        self.link_untrusted(&component, &own_docs.after(docs))
    }

    /// Loads the cached guest with this digest, without needing its bytes.
    pub fn load_cached(&'static self, key: &str, docs: Option<&str>) -> Option<Result<Guest, Fault>> {
        let own_docs: WitDocs = serde_json::from_slice(&self.cache.get(&docs_key(key))?).ok()?;
        Some(self.link_untrusted(&self.cached_component(key)?, &own_docs.after(docs)))
    }

    fn link_untrusted(&'static self, component: &Component, docs: &WitDocs) -> Result<Guest, Fault> {
        let linker = self.linker_with_wasi.get_or_init(|| {
            let mut linker = self.linker.clone();
            crate::wasi::add_to_linker(&mut linker).expect("WASI links beside Tenon's own world");
            linker
        });
        Guest::link(self, linker, component, docs)
    }

    /// Compiles the component that `build` returns, unless `key` is cached. `key` must identify the content.
    pub fn shared_code(
        &self,
        key: &str,
        build: impl FnOnce() -> Result<Vec<u8>, Fault>,
    ) -> Result<SharedCode, Fault> {
        if let Some(component) = self.cached_component(key) {
            return Ok(SharedCode(component));
        }
        let component = Component::from_binary(&self.engine, &build()?).map_err(unloadable)?;
        self.cache.put(key, &component.serialize().map_err(unloadable)?);
        Ok(SharedCode(component))
    }

    /// The image that was compiled under `key`.
    pub fn cached_image(&self, key: &str) -> Option<Image> {
        #[allow(unsafe_code, reason = "only `Cache::put` writes there, and its checksum holds")]
        let module = unsafe { Module::deserialize_file(&self.engine, self.cache.checked_path(key)?) };
        module.inspect_err(log_unusable_cache_entry).ok().map(Image::from_file)
    }

    /// Compiles an image, and caches it under `key`.
    pub fn image(&self, key: &str, wasm: &[u8]) -> Result<Image, Fault> {
        let module = Module::from_binary(&self.engine, wasm).map_err(unloadable)?;
        self.cache.put(key, &module.serialize().map_err(unloadable)?);
        // An image that is mapped from its file takes memory only for the pages that calls touch.
        Ok(self.cached_image(key).unwrap_or_else(|| Image::in_memory(module)))
    }

    /// Compiles an image that serves only as a step towards another, and so is not cached.
    pub fn transient_image(&self, wasm: &[u8]) -> Result<Image, Fault> {
        Module::from_binary(&self.engine, wasm).map(Image::in_memory).map_err(unloadable)
    }

    /// The compiler output that is cached under `key`.
    pub fn cached_build(&self, key: &str) -> Option<Vec<u8>> {
        self.cache.get(&build_key(key))
    }

    /// Caches a compiler's output. `key` is a [`digest`] of all the compiler's inputs.
    pub fn cache_build(&self, key: &str, bytes: &[u8]) {
        self.cache.put(&build_key(key), bytes);
    }

    /// Makes a guest from `code`, with each image as the import of that name. The guest has no WASI.
    pub fn link(&'static self, code: &SharedCode, images: &[(&str, &Image)]) -> Result<Guest, Fault> {
        let mut linker = self.linker.clone();
        for (name, image) in images {
            linker.root().module(name, image.module()).map_err(unloadable)?;
        }
        let images = images.iter().map(|(_, image)| Image::clone(image)).collect();
        Guest::link(self, &linker, &code.0, &WitDocs::default()).map(|guest| guest.with_images(images))
    }

    fn cached_component(&self, key: &str) -> Option<Component> {
        #[allow(unsafe_code, reason = "only `Cache::put` writes there, and its checksum holds")]
        let component = unsafe { Component::deserialize_file(&self.engine, self.cache.checked_path(key)?) };
        component.inspect_err(log_unusable_cache_entry).ok()
    }

    fn compile_untrusted(&self, key: &str, wasm: &[u8]) -> Result<Component, Fault> {
        // Only one compiler runs at a time, so that its memory limit also bounds the total.
        static COMPILING: Mutex<()> = Mutex::new(());
        let _guard = COMPILING.lock();
        if let Some(component) = self.cached_component(key) {
            return Ok(component);
        }
        let native = load::compile(&self.engine, wasm)?;
        self.cache.put(key, &native);
        #[allow(unsafe_code, reason = "this same program has just compiled it")]
        let in_memory = || unsafe { Component::deserialize(&self.engine, &native) }.map_err(unloadable);
        self.cached_component(key).map_or_else(in_memory, Ok)
    }
}

/// The settings that affect compiled code. The compiler process uses them too.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).native_unwind_info(cfg!(windows)).wasm_memory64(false);
    config.max_wasm_stack(WASM_STACK_BYTES).async_stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES);
    // A journal must replay to the same result on any processor.
    config.relaxed_simd_deterministic(true);
    config
}

/// The suffix differs from every digest, so untrusted bytes are never loaded as native code.
fn build_key(key: &str) -> String {
    format!("{key}-build")
}

fn log_unusable_cache_entry(error: &wasmtime::Error) {
    tracing::info!("cached code cannot be loaded, and is compiled again: {error}");
}

fn docs_key(key: &str) -> String {
    format!("{key}-docs")
}

/// Loaded code keeps its file open, and the usual soft limit is 1,024.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        // A failure affects only the largest projects, which then report that they lack file handles.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

fn pool() -> PoolingAllocationConfig {
    let guests: u32 = SLOTS.iter().sum();
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(guests).total_stacks(guests).total_core_instances(guests * 256);
    pool.max_core_instances_per_component(256);
    pool.total_memories(guests * MEMORIES_PER_GUEST).max_memories_per_component(MEMORIES_PER_GUEST);
    pool.total_tables(guests * TABLES_PER_GUEST).max_tables_per_component(TABLES_PER_GUEST);
    pool.max_tables_per_module(TABLES_PER_GUEST)
        .max_memories_per_module(MEMORIES_PER_GUEST)
        .table_elements(65_536);
    // Resetting the pages that a call dirtied is far cheaper than faulting them in again. If the kernel
    // cannot list the dirty pages, every resident page must be rewritten, so few stay resident.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 64 << 10 };
    pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(resident).table_keep_resident(64 << 10);
    pool
}

pub(crate) fn unloadable(cause: impl std::fmt::Display) -> Fault {
    load::load_error(cause, "build it again; a plugin's world is tenon:plugin/plugin@0.1")
}
