//! A block's arrays as the threads of its team see them.

use std::marker::PhantomData;

/// Values in host memory, of which different threads use different ones, or all only read.
pub struct Shared<T>(usize, PhantomData<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

// SAFETY: its methods ask their callers to keep the threads apart.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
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
    pub unsafe fn get<'a>(self, index: usize) -> &'a T {
        // SAFETY: as the caller says.
        unsafe { &*(self.0 as *const T).add(index) }
    }

    /// # Safety
    /// As for [`Self::get`], of each value.
    #[inline(always)]
    pub unsafe fn slice<'a>(self, first: usize, count: usize) -> &'a [T] {
        // SAFETY: as the caller says.
        unsafe { std::slice::from_raw_parts((self.0 as *const T).add(first), count) }
    }

    /// # Safety
    /// The values must lie in the array, and nothing else may use them while the slice lives.
    #[inline(always)]
    pub unsafe fn slice_mut<'a>(self, first: usize, count: usize) -> &'a mut [T] {
        // SAFETY: as the caller says.
        unsafe { std::slice::from_raw_parts_mut((self.0 as *mut T).add(first), count) }
    }

    /// # Safety
    /// As for [`Self::slice_mut`].
    #[inline(always)]
    pub unsafe fn get_mut<'a>(self, index: usize) -> &'a mut T {
        // SAFETY: as the caller says.
        unsafe { &mut *(self.0 as *mut T).add(index) }
    }
}
