//! The peak of allocated memory, for `sain compare`. The system's own figure never falls, so it
//! cannot tell one method from the next.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static IN_USE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// The most bytes in use since the last call, beyond those in use then. The first call starts the counting.
pub(crate) fn take_peak() -> usize {
    IS_COUNTING.store(true, Relaxed);
    IN_USE.store(0, Relaxed);
    PEAK.swap(0, Relaxed).unsigned_abs()
}

#[inline]
fn count(change: isize) {
    if IS_COUNTING.load(Relaxed) {
        let in_use = IN_USE.fetch_add(change, Relaxed).wrapping_add(change);
        if in_use > PEAK.load(Relaxed) {
            PEAK.fetch_max(in_use, Relaxed);
        }
    }
}

/// The system's allocator, which also counts. `sain compare` reports memory only where it is the global one.
pub struct CountingAllocator;

#[allow(unsafe_code)]
// SAFETY: an allocator has no safe form. Each method hands its arguments, and so its caller's
// promises, to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
