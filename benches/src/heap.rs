//! The system's allocator, which counts while it is asked to.
//!
//! Counting all the time would slow whichever side allocates more.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

static COUNTING: AtomicBool = AtomicBool::new(false);
static GROWTH: AtomicIsize = AtomicIsize::new(0);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// What all threads have done to the heap since [`Count::begin`].
pub struct Count(());

impl Count {
    pub fn begin() -> Self {
        GROWTH.store(0, Relaxed);
        ALLOCATIONS.store(0, Relaxed);
        COUNTING.store(true, Relaxed);
        Self(())
    }

    /// Bytes allocated less bytes freed. Capacity that is not yet in use counts.
    pub fn growth(self) -> f64 {
        GROWTH.load(Relaxed) as f64
    }

    pub fn allocations(self) -> f64 {
        ALLOCATIONS.load(Relaxed) as f64
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        COUNTING.store(false, Relaxed);
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[inline]
fn note(before: usize, after: usize) {
    if COUNTING.load(Relaxed) {
        GROWTH.fetch_add(after.cast_signed() - before.cast_signed(), Relaxed);
        ALLOCATIONS.fetch_add(usize::from(after > 0), Relaxed);
    }
}

// SAFETY: every call goes to `System` as it came, and `note` neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(layout.size(), size);
        // SAFETY: the caller keeps the same contract, and the block came from `System`.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(layout.size(), 0);
        // SAFETY: the caller keeps the same contract, and the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
