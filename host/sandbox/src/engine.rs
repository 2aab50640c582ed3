//! The process's one wasmtime engine, and the loading of code into it.

use std::sync::{Mutex, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tenon_graph::{Fault, FaultKind};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, Module, PoolingAllocationConfig};

use crate::bindings::Plugin;
use crate::cache::{Cache, digest};
use crate::call::Call;
use crate::foreign::Docs;
use crate::guest::Guest;
use crate::image::Image;
use crate::load;
use crate::ticker::Ticker;

/// How many guests may stand below the first in a chain of tools that call tools.
pub const MAX_CALL_DEPTH: usize = SLOTS.len() - 1;

/// Instances alive at once at each depth. A nested call has slots of its own, so that it never
/// waits for its parent's.
pub(crate) const SLOTS: [u32; 5] = [128, 64, 32, 16, 16];
const MEMORIES_A_GUEST: u32 = 2;
const TABLES_A_GUEST: u32 = 8;
const OPEN_FILES: u64 = 10_240;
const WASM_STACK_BYTES: usize = 4 << 20;
const HOST_STACK_BYTES: usize = 2 << 20;

/// Compiles and runs guests. Compiling blocks, for a second or more if the code is large and new.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Ticker,
    cache: Cache,
    linker: Linker<Call>,
    linker_with_wasi: OnceLock<Linker<Call>>,
}

/// A component that many guests share, each bringing the [`Image`] that it imports.
pub struct SharedCode(Component);

impl Sandbox {
    /// The sandbox of this process. There is only one, because it reserves much address space.
    pub fn shared() -> Result<&'static Self, Fault> {
        static SHARED: OnceLock<Result<Sandbox, Fault>> = OnceLock::new();
        let start = || {
            Self::start().map_err(|error| {
                Fault::new(FaultKind::Config, format!("the sandbox cannot start: {error:#}"))
            })
        };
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

    /// Loads a Tenon plugin, any component that exports functions, or a WASI command. Each may be a
    /// core module instead. What is new is compiled in another process, within limits.
    pub fn load(&'static self, wasm: &[u8]) -> Result<Guest, Fault> {
        self.load_with_digest(&digest(wasm), wasm, None)
    }

    /// Like [`Self::load`], for a caller that has hashed `wasm` already, and may have
    /// [docs](crate::read_docs) for it. `key` must be its [`digest`].
    pub fn load_with_digest(&'static self, key: &str, wasm: &[u8], docs: Option<&str>) -> Result<Guest, Fault> {
        let own_docs = Docs::of(&load::sections(wasm)?);
        let component = self.cached_component(key).map_or_else(|| self.compile_strangers(key, wasm), Ok)?;
        self.cache.put(&docs_key(key), &serde_json::to_vec(&own_docs).expect("keys are text"));
        self.link_strangers(&component, &own_docs.after(docs))
    }

    /// What was loaded before under this digest, with no need of its bytes.
    pub fn load_cached(&'static self, key: &str, docs: Option<&str>) -> Option<Result<Guest, Fault>> {
        let own_docs: Docs = serde_json::from_slice(&self.cache.get(&docs_key(key))?).ok()?;
        Some(self.link_strangers(&self.cached_component(key)?, &own_docs.after(docs)))
    }

    fn link_strangers(&'static self, component: &Component, docs: &Docs) -> Result<Guest, Fault> {
        let linker = self.linker_with_wasi.get_or_init(|| {
            let mut linker = self.linker.clone();
            crate::wasi::add_to_linker(&mut linker).expect("WASI links beside Tenon's own world");
            linker
        });
        Guest::link(self, linker, component, docs)
    }

    /// Compiles what `build` gives, unless `key`, which must stand for that content, is cached.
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
        let module = unsafe { Module::deserialize_file(&self.engine, self.cache.checked_path(key)?) }
            .inspect_err(|error| {
                tracing::info!("cached code cannot be loaded, and is compiled again: {error}")
            })
            .ok()?;
        Some(Image::from_file(module))
    }

    /// Compiles an image, and caches it under `key`.
    pub fn image(&self, key: &str, wasm: &[u8]) -> Result<Image, Fault> {
        let module = Module::from_binary(&self.engine, wasm).map_err(unloadable)?;
        self.cache.put(key, &module.serialize().map_err(unloadable)?);
        // Mapped from its file, it takes memory only for the pages that calls touch.
        Ok(self.cached_image(key).unwrap_or_else(|| Image::in_memory(module)))
    }

    /// What a compiler made under `key`.
    pub fn cached_build(&self, key: &str) -> Option<Vec<u8>> {
        self.cache.get(&build_key(key))
    }

    /// Caches what a compiler made. `key` is a [`digest`] of all that went into it.
    pub fn cache_build(&self, key: &str, bytes: &[u8]) {
        self.cache.put(&build_key(key), bytes);
    }

    /// The guest that `code` becomes with `image` as its import `name`. It has no WASI.
    pub fn link(&'static self, code: &SharedCode, name: &str, image: &Image) -> Result<Guest, Fault> {
        let mut linker = self.linker.clone();
        linker.root().module(name, image.module()).map_err(unloadable)?;
        Guest::link(self, &linker, &code.0, &Docs::default()).map(|guest| guest.with_image(image))
    }

    fn cached_component(&self, key: &str) -> Option<Component> {
        #[allow(unsafe_code, reason = "only `Cache::put` writes there, and its checksum holds")]
        unsafe { Component::deserialize_file(&self.engine, self.cache.checked_path(key)?) }
            .inspect_err(|error| {
                tracing::info!("cached code cannot be loaded, and is compiled again: {error}")
            })
            .ok()
    }

    fn compile_strangers(&self, key: &str, wasm: &[u8]) -> Result<Component, Fault> {
        // One at a time, or the limit on a compiler's memory would bound nothing.
        static COMPILING: Mutex<()> = Mutex::new(());
        let _turn = COMPILING.lock();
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

/// All that decides what code is compiled to, so the compiling process has it too.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).native_unwind_info(cfg!(windows)).wasm_memory64(false);
    config.max_wasm_stack(WASM_STACK_BYTES).async_stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES);
    // A journal must replay to the same result on any processor.
    config.relaxed_simd_deterministic(true);
    config
}

/// No digest equals it, so a stranger's bytes are never taken for native code.
fn build_key(key: &str) -> String {
    format!("{key}-build")
}

fn docs_key(key: &str) -> String {
    format!("{key}-docs")
}

/// Loaded code keeps its file open, and the usual soft limit is 1,024.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        // A failure matters only to the largest projects, which then say what they lack.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

fn pool() -> PoolingAllocationConfig {
    let guests: u32 = SLOTS.iter().sum();
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(guests).total_stacks(guests).total_core_instances(guests * 256);
    pool.max_core_instances_per_component(256);
    pool.total_memories(guests * MEMORIES_A_GUEST).max_memories_per_component(MEMORIES_A_GUEST);
    pool.total_tables(guests * TABLES_A_GUEST).max_tables_per_component(TABLES_A_GUEST);
    pool.max_tables_per_module(TABLES_A_GUEST)
        .max_memories_per_module(MEMORIES_A_GUEST)
        .table_elements(65_536);
    // Resetting the pages that a call dirtied is far cheaper than faulting them in again. Without
    // the kernel's help in finding them, all that is kept must be rewritten, so little is kept.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 64 << 10 };
    pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(resident).table_keep_resident(64 << 10);
    pool
}

pub(crate) fn unloadable(cause: impl std::fmt::Display) -> Fault {
    load::refusal(cause, "build it again; a plugin's world is tenon:plugin/plugin@0.1")
}
