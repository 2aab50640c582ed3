//! A guest's initial memory, and a limit on how many such images stay resident.
//!
//! After a call, the dirty pages are restored from the image's file, and the kernel maps half a megabyte
//! around each. To bound that memory, only recently called images keep their pages.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tenon_base::lock;
use wasmtime::Module;

const MAX_RESIDENT: usize = 128;

static RESIDENT: Mutex<VecDeque<Weak<ImageModule>>> = Mutex::new(VecDeque::new());

/// A core module that holds one guest's initial memory.
#[derive(Clone)]
pub struct Image(Arc<ImageModule>);

struct ImageModule {
    module: Module,
    /// Whether the module is mapped from a file and is not listed in [`RESIDENT`].
    is_released: AtomicBool,
}

impl Image {
    /// `module` must have been mapped from a file.
    pub(crate) fn from_file(module: Module) -> Self {
        release_pages(&module);
        Self(Arc::new(ImageModule { module, is_released: true.into() }))
    }

    pub(crate) fn in_memory(module: Module) -> Self {
        Self(Arc::new(ImageModule { module, is_released: false.into() }))
    }

    pub(crate) fn module(&self) -> &Module {
        &self.0.module
    }

    pub(crate) fn note_call(&self) {
        let is_released = &self.0.is_released;
        if !is_released.load(Ordering::Relaxed) || !is_released.swap(false, Ordering::Relaxed) {
            return;
        }
        let mut resident = lock(&RESIDENT);
        resident.push_back(Arc::downgrade(&self.0));
        if resident.len() > MAX_RESIDENT
            && let Some(oldest) = resident.pop_front().as_ref().and_then(Weak::upgrade)
        {
            release_pages(&oldest.module);
            oldest.is_released.store(true, Ordering::Relaxed);
        }
    }
}

#[cfg(target_os = "linux")]
fn release_pages(from_file: &Module) {
    use rustix::mm::{Advice, madvise};

    let std::ops::Range { start, end } = from_file.image_range();
    #[allow(unsafe_code, reason = "the mapping is never written, so each page comes back as it was")]
    let _ = unsafe { madvise(start.cast_mut().cast(), end.addr() - start.addr(), Advice::LinuxDontNeed) };
}

#[cfg(not(target_os = "linux"))]
fn release_pages(_: &Module) {}
