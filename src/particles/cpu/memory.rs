//! Access to a block's arrays from all threads of its team.

use std::marker::PhantomData;

/// The address of an array in host memory. Threads may all read it, or each use their own elements.
pub struct RawArray<T>(usize, PhantomData<fn() -> T>);

impl<T> RawArray<T> {
    #[inline(always)]
    pub fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn of(values: &mut [T]) -> Self {
        Self::at(values.as_mut_ptr() as usize)
    }

    /// # Safety
    /// The value must lie in the array, and no other thread may write it.
    #[inline(always)]
    pub unsafe fn get<'a>(&self, index: usize) -> &'a T {
        // SAFETY: the caller is responsible for the bounds and for the other users.
        unsafe { &*(self.0 as *const T).add(index) }
    }

    /// # Safety
    /// The values must lie in the array, and no other thread may write them.
    #[inline(always)]
    pub unsafe fn slice<'a>(&self, first: usize, count: usize) -> &'a [T] {
        // SAFETY: the caller is responsible for the bounds and for the other users.
        unsafe { std::slice::from_raw_parts((self.0 as *const T).add(first), count) }
    }

    /// # Safety
    /// The values must lie in the array, and nothing else may use them while the slice lives.
    #[inline(always)]
    pub unsafe fn slice_mut<'a>(&self, first: usize, count: usize) -> &'a mut [T] {
        // SAFETY: the caller is responsible for the bounds and for the other users.
        unsafe { std::slice::from_raw_parts_mut((self.0 as *mut T).add(first), count) }
    }

    /// # Safety
    /// The value must lie in the array, and nothing else may use it while the reference lives.
    #[inline(always)]
    pub unsafe fn get_mut<'a>(&self, index: usize) -> &'a mut T {
        // SAFETY: the caller is responsible for the bounds and for the other users.
        unsafe { &mut *(self.0 as *mut T).add(index) }
    }
}
