//! Large arrays that start as zeros, take memory only where they are used, and grow with no copy.

use std::{
    marker::PhantomData,
    ops::Deref,
    sync::atomic::{AtomicU32, AtomicU64},
};

use memmap2::{Advice, MmapMut, RemapOptions};
use rayon::prelude::*;

use super::Stop;

/// A type that is valid as all zeros, needs no drop, and may be written through a shared reference.
pub trait Cell: Sync {}
impl Cell for AtomicU32 {}
impl Cell for AtomicU64 {}

/// Below this size, clearing a huge page costs more than the misses of the TLB that it saves.
const HUGE_FROM: usize = 2 << 20;

pub struct Pages<T> {
    map: MmapMut,
    cells: PhantomData<T>,
}

impl<T: Cell> Pages<T> {
    pub fn new(len: usize) -> Result<Self, Stop> {
        let map = MmapMut::map_anon(len.max(1) * size_of::<T>()).map_err(|_| Stop::Memory)?;
        let pages = Self { map, cells: PhantomData };
        pages.prefer_huge_pages();
        Ok(pages)
    }

    pub fn grow(&mut self, len: usize) -> Result<(), Stop> {
        // SAFETY: the map is anonymous, so all of its new length is valid.
        unsafe { self.map.remap(len * size_of::<T>(), RemapOptions::new().may_move(true)) }
            .map_err(|_| Stop::Memory)?;
        self.prefer_huge_pages();
        Ok(())
    }

    /// Cheaper than new pages, which the kernel would have to find as well as clear.
    pub fn clear(&mut self) {
        match self.map.len() {
            ..=HUGE_FROM => self.map.fill(0),
            _ => self.map.par_chunks_mut(HUGE_FROM).for_each(|chunk| chunk.fill(0)),
        }
    }

    fn prefer_huge_pages(&self) {
        if self.map.len() >= HUGE_FROM {
            // A kernel that has none is only slower.
            let _ = self.map.advise(Advice::HugePage);
        }
    }
}

impl<T: Cell> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: a map is aligned to a page, this one is writable and seen as bytes only under `&mut`, and `T` is a `Cell`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.map.len() / size_of::<T>()) }
    }
}

/// Starts to bring an element into the cache. The index need not be in range.
#[inline(always)]
pub fn prefetch<T>(slice: &[T], index: usize) {
    let address = slice.as_ptr().wrapping_add(index);
    // SAFETY: a prefetch never faults, and every processor of either kind has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// The same, for an element that may be written, so that no other core keeps a copy.
#[inline(always)]
pub fn prefetch_to_write<T>(slice: &[T], index: usize) {
    // SAFETY: as above. An x86-64 processor that lacks the instruction ignores it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) slice.as_ptr().wrapping_add(index), options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(slice, index);
}
