//! Symmetry of the threads that a whole program starts.
//!
//! A thread's component holds its locks, what it sleeps on and its result, but not its handle. So only a join can tell
//! which thread is at which place in a state, and not even a join can if its thread goes on to join a whole *family*
//! before it does anything that others could tell, and they all end alike. Such a join waits for the whole family,
//! whose members the search keeps sorted. All threads start as one family, which is split where that does not hold.

#[derive(Clone, PartialEq)]
pub struct Kin {
    /// By handle, from 1.
    families: Vec<u32>,
    /// The threads that are not listed are of family 0, rather than each of its own.
    is_open: bool,
}

impl Kin {
    pub const ALL: Self = Self { families: Vec::new(), is_open: true };
    pub const NONE: Self = Self { families: Vec::new(), is_open: false };

    pub fn is_none(&self) -> bool {
        !self.is_open
    }

    #[inline]
    pub fn are_alike(&self, a: usize, b: usize) -> bool {
        a == b || (self.is_open && self.family(a) == self.family(b))
    }

    #[inline]
    fn family(&self, handle: usize) -> u32 {
        self.families.get(handle - 1).copied().unwrap_or(0)
    }

    /// Makes these a family of their own.
    pub fn split_off(&mut self, handles: impl IntoIterator<Item = usize>) {
        let family = self.families.iter().max().map_or(1, |last| last + 1);
        for handle in handles {
            self.families.resize(self.families.len().max(handle), 0);
            self.families[handle - 1] = family;
        }
    }
}
