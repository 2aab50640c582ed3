//! An allocator for instances that live for one call.
//!
//! The standard allocator begins by growing the memory, which costs the host a system call and
//! more than the rest of a small call together. This one first hands out a static arena from its
//! low end, touching as few pages as it can, and leaves to the standard one what does not fit.

#![allow(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// Also the most that can be wasted, since only the arena's last block is ever reclaimed.
const ARENA_BYTES: usize = 32 * 1024;

#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: ArenaFirst = ArenaFirst::new();

/// `repr(C)` keeps the counter on the same page as the first blocks.
#[repr(C)]
struct ArenaFirst {
    used: AtomicUsize,
    arena: UnsafeCell<MaybeUninit<[u8; ARENA_BYTES]>>,
}

// SAFETY: each part of the arena has one owner, and changes hands only by an atomic update of `used`.
unsafe impl Sync for ArenaFirst {}

impl ArenaFirst {
    const fn new() -> Self {
        Self { used: AtomicUsize::new(0), arena: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    fn base(&self) -> *mut u8 {
        self.arena.get().cast()
    }

    /// Where in the arena `block` begins, unless it is the system's.
    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.base().addr())).filter(|&offset| offset < ARENA_BYTES)
    }

    /// Moves the end of the used part, provided that it is at `from` and that `to` is in the arena.
    fn move_end(&self, from: usize, to: usize) -> bool {
        to <= ARENA_BYTES && self.used.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }
}

// SAFETY: arena blocks are aligned, in bounds and disjoint, since `used` passes over each and goes
// back only over space that the last block gives up. Every other block is `System`'s throughout.
unsafe impl GlobalAlloc for ArenaFirst {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = self.used.load(SeqCst);
        let padding = (self.base().addr() + used).wrapping_neg() & (layout.align() - 1);
        let start = used + padding;
        if self.move_end(used, start.saturating_add(layout.size())) {
            return self.base().wrapping_add(start);
        }
        // SAFETY: the caller's contract is `System`'s too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(start) => _ = self.move_end(start + layout.size(), start),
            // SAFETY: a block outside the arena came from `System`, with this layout.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let Some(start) = self.offset_of(block) else {
            // SAFETY: a block outside the arena came from `System`, with this layout.
            return unsafe { System.realloc(block, layout, new_size) };
        };
        if self.move_end(start + layout.size(), start + new_size) || new_size <= layout.size() {
            return block;
        }
        // SAFETY: the caller promises that `new_size` suits this alignment. The new block is the
        // larger of the two, and is disjoint from the old one, which is still allocated.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size());
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_block_grows_in_place_and_is_reused() {
        let allocator = ArenaFirst::new();
        let (small, large) = (Layout::new::<[u8; 8]>(), Layout::new::<[u8; 800]>());
        // SAFETY: each block is used with the layout that it has at the time.
        unsafe {
            let block = allocator.alloc(small);
            assert_eq!(allocator.realloc(block, small, large.size()), block);
            allocator.dealloc(block, large);
            assert_eq!(allocator.alloc(small), block);
        }
    }

    #[test]
    fn blocks_keep_their_alignment_and_contents_in_and_beyond_the_arena() {
        let allocator = ArenaFirst::new();
        let mut blocks = Vec::new();
        // SAFETY: each block is used within its size, with the layout that it has at the time.
        unsafe {
            for tag in 0..=u8::MAX {
                let layout =
                    Layout::from_size_align(1 + usize::from(tag) * 37 % 400, 1 << (tag % 8)).unwrap();
                let block = allocator.alloc(layout);
                block.write_bytes(tag, layout.size());
                blocks.push((block, layout, tag));

                let (block, layout, tag) = &mut blocks[usize::from(tag) * 2 / 3];
                let new_size = 1 + layout.size() * 7 % 600;
                *block = allocator.realloc(*block, *layout, new_size);
                if let Some(added) = new_size.checked_sub(layout.size()) {
                    block.add(layout.size()).write_bytes(*tag, added);
                }
                *layout = Layout::from_size_align(new_size, layout.align()).unwrap();
            }

            let in_arena = blocks.iter().filter(|(block, ..)| allocator.offset_of(*block).is_some()).count();
            assert!(0 < in_arena && in_arena < blocks.len());
            for (block, layout, tag) in blocks {
                assert_eq!(block.addr() % layout.align(), 0);
                assert!(std::slice::from_raw_parts(block, layout.size()).iter().all(|&byte| byte == tag));
                allocator.dealloc(block, layout);
            }
        }
    }
}
