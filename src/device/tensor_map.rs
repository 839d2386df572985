//! Descriptions of arrays for the bulk tensor copy engine of Hopper and later GPUs.

use super::checked;
use crate::error::Result;
use crate::math::Precision;
use cudarc::driver::sys;

/// Numbers of elements along the four axes of an array.
type Shape = [usize; 4];

/// The 128 opaque bytes of a `CUtensorMap`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct TensorMap([u64; 16]);

impl TensorMap {
    /// Describes an array of `size` elements at `address`, from which boxes of `tile` are copied.
    /// `strides` are the bytes between neighbours along all axes but the first.
    /// What a box takes from outside the array is 0.
    pub fn new(precision: Precision, address: usize, size: Shape, strides: [usize; 3], tile: Shape) -> Result<Self> {
        let element = match precision {
            Precision::F64 => sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
            Precision::F32 => sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        };
        let mut map = Self::default();
        // SAFETY: the call reads arrays of the stated rank and writes 128 bytes aligned to 64.
        let status = unsafe {
            sys::cuTensorMapEncodeTiled(
                std::ptr::from_mut(&mut map).cast(),
                element,
                size.len() as u32,
                address as *mut _,
                size.map(|length| length as u64).as_ptr(),
                strides.map(|bytes| bytes as u64).as_ptr(),
                tile.map(|length| length as u32).as_ptr(),
                [1; 4].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        };
        checked("describing an array", status.result()).map(|()| map)
    }
}
