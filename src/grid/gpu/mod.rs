//! The GPU back end, which refuses every GPU so far.

use super::block::Block;
use super::reduce::{Bounds, Limbs};
use super::sweep::Order;
use super::{Moment, Parameters, Traced};
use crate::device::{Gpu, host::Team};
use crate::domain::{Local, Region};
use crate::error::{Error, Result};
use crate::math::exact_sum::Scale;
use std::sync::Arc;

pub enum SweepKernels {}
pub enum ReduceKernels {}
pub struct Queued<T>(Vec<T>);

impl SweepKernels {
    pub fn tuned(_: &Arc<Gpu>, _: &Block, _: &[Traced], _: &Parameters, _: &Team) -> Result<Self> {
        Err(Error::system("this version has no GPU kernels"))
    }
    pub fn describe(&self) -> String {
        match *self {}
    }
    pub fn launch(&self, _: &Block, _: &Region<Local>, _: Order) -> Result<()> {
        match *self {}
    }
}

impl ReduceKernels {
    pub fn new(_: &Arc<Gpu>, _: &Traced, _: &[Moment], _: &Team) -> Result<Self> {
        Err(Error::system("this version has no GPU kernels"))
    }
    pub fn queue_bounds(&self, _: &Block, _: &Parameters) -> Result<Queued<Bounds>> {
        match *self {}
    }
    pub fn queue_sums(&self, _: &Block, _: &Parameters, _: &[Scale]) -> Result<Queued<Limbs>> {
        match *self {}
    }
}

impl<T> Queued<T> {
    pub fn take(self, _: &Block) -> Result<Vec<T>> {
        Ok(self.0)
    }
}
