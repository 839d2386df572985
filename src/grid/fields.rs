//! The fields of the whole domain, of which this rank holds some blocks.

use super::block::Block;
use super::status::{Status, Words};
use super::{Geometry, Machine, Shape, footprint};
use crate::comm::{Exchange, Operation, Transfer};
use crate::device::{Gpu, timeline};
use crate::domain::{Decomposition, Local, Region, Wanted};
use crate::error::Result;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub struct Fields {
    pub geometry: Geometry,
    pub shape: Shape,
    pub cut: Decomposition,
    pub(super) exchange: Exchange,
    pub(super) blocks: Vec<Block>,
    /// Whether points were stored from outside since the ghosts were last filled.
    pub(super) stale: bool,
    // Last, so that MPI outlives the buffers that it has seen.
    pub machine: Rc<Machine>,
}

impl Fields {
    /// Allocates fields that hold NaN. Every rank calls this.
    pub fn new(machine: Machine, geometry: Geometry, shape: Shape, ranks: Wanted) -> Result<Self> {
        assert!(shape.fields <= if shape.arrays == 1 { super::chain::TEMPORARY } else { Shape::MOST_FIELDS });
        let cut = Decomposition::new(&shape.load(&geometry), &machine.roster(), ranks)?;
        footprint::check(&machine, &cut, shape)?;
        let (blocks, exchange) = machine.once_per_model(0, || allocate(&machine, &geometry, &cut, shape))?;
        Ok(Self { machine: machine.into(), geometry, shape, cut, blocks, exchange, stale: true })
    }

    /// `make` of each of this rank's blocks that is on a GPU. Those with one GPU and one pitch share the result.
    /// Every rank calls this.
    pub(super) fn per_gpu<T>(
        &self,
        mut make: impl FnMut(&Block, &Arc<Gpu>) -> Result<T>,
    ) -> Result<Vec<Option<Arc<T>>>> {
        let mut made = BTreeMap::new();
        let mut for_block = |block: &Block, gpu: &Arc<Gpu>| match made.entry((gpu.ordinal, block.layout.pitch)) {
            Entry::Occupied(known) => Ok(Arc::clone(known.get())),
            Entry::Vacant(unknown) => make(block, gpu).map(|new| unknown.insert(Arc::new(new)).clone()),
        };
        self.machine.once_per_model(self.blocks[0].layout.pitch, || {
            self.blocks.iter().map(|block| block.device.gpu().map(|gpu| for_block(block, gpu)).transpose()).collect()
        })
    }

    /// An exchange for the halos of other `fields` than the first. Every rank calls this.
    pub(super) fn exchange_of(&self, fields: Range<usize>) -> Result<Exchange> {
        self.machine.once_per_model(0, || exchange(&self.machine, &self.cut, &self.blocks, fields))
    }

    /// Fills the ghosts, if a store has outdated them. Every rank calls this.
    pub(super) fn refresh_ghosts(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.stale) {
            return Ok(());
        }
        let wrapped = self.blocks.iter().try_for_each(|block| block.wrap([true; 3]));
        self.machine.comm.or_abort(wrapped.and_then(|()| self.exchange.run(&self.blocks)))
    }

    /// Waits for this rank's devices, and takes what their sweeps reported.
    pub(super) fn take_own_status(&self) -> Result<Words> {
        let combined = timeline::on_host("wait for devices", || {
            self.blocks.iter().try_fold(Words::default(), |all, block| {
                block.take_status().map(|own| std::array::from_fn(|n| all[n].max(own[n])))
            })
        });
        self.machine.comm.or_abort(combined)
    }

    /// The status of the whole domain, from each rank's own.
    pub(super) fn combine_status(&self, mut words: Words) -> Status {
        self.machine.comm.all_reduce(&mut words, Operation::Max);
        words.into()
    }
}

fn allocate(
    machine: &Machine,
    geometry: &Geometry,
    cut: &Decomposition,
    shape: Shape,
) -> Result<(Vec<Block>, Exchange)> {
    let own = cut.blocks_of(machine.comm.rank());
    let block = |(device, number)| {
        Block::new(
            device,
            cut.block(number),
            footprint::layout(cut, shape, number),
            geometry.points,
            [0, 1, 2].map(|axis| !cut.cut_axes()[axis] && !cut.load.bounded[axis]),
        )
    };
    let blocks = machine.devices.iter().zip(own).map(block).collect::<Result<Vec<_>>>()?;
    let exchange = exchange(machine, cut, &blocks, 0..shape.halo_fields)?;
    Ok((blocks, exchange))
}

fn exchange(machine: &Machine, cut: &Decomposition, blocks: &[Block], fields: Range<usize>) -> Result<Exchange> {
    let (rank, shape) = (machine.comm.rank(), blocks[0].layout.shape);
    let ends = |block: usize, region: &Region<Local>| {
        let windows = footprint::layout(cut, shape, block).halo_windows(fields.clone(), region);
        windows.into_iter().map(move |(window, extent)| (cut.end(rank, 0, block, window), extent))
    };
    let pairs =
        cut.halos_of(rank).into_iter().flat_map(|halo| ends(halo.from, &halo.source).zip(ends(halo.to, &halo.target)));
    let transfers: Vec<_> = pairs.map(|((from, extent), (to, _))| Transfer { from, to, extent }).collect();
    Exchange::new(&machine.comm, blocks, &transfers, machine.route)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::{Communicator, Side};
    use crate::domain::Placement;
    use crate::math::Precision;
    use ndarray::Array3;

    #[test]
    fn every_ghost_holds_the_global_index_of_its_periodic_image() {
        for (points, devices) in
            [([5, 2, 11], "cpu,cpu,cpu"), ([9, 7, 2], "cpu"), ([3, 7, 1], "cpu,cpu"), ([13, 1, 1], "cpu,cpu")]
        {
            let (devices, width) = (devices.parse().unwrap(), Default::default());
            let placement = Placement { devices, threads: Some(1), route: None, overlap: true, width };
            let machine = Machine::new(&Communicator::single(), &placement).unwrap();
            let geometry = Geometry::unit(3, points);
            let mut fields = Fields::new(machine, geometry, Shape::new(2, Precision::F64, 3), [None; 3]).unwrap();
            let labels = |field: usize, region: Region<_>| {
                Array3::from_shape_fn(region.shape(), |(k, j, i)| {
                    let wrapped =
                        |axis: usize, n: usize| (region.start[axis] + n as i64).rem_euclid(points[axis] as i64);
                    (wrapped(0, i) + 100 * wrapped(1, j) + 10_000 * wrapped(2, k)) as f64 + 0.5 * field as f64
                })
            };
            (0..2).for_each(|field| fields.fill(field, |piece| Ok(labels(field, *piece))).unwrap());
            fields.refresh_ghosts().unwrap();
            for (block, field) in fields.blocks.iter().flat_map(|block| [(block, 0), (block, 1)]) {
                let whole = block.region.grown(block.layout.ghosts);
                let (window, extent) = block.layout.field_window(field, &whole.within(&block.region));
                let mut found = vec![0.0f64; whole.volume()];
                block.stream.download(bytemuck::cast_slice_mut(&mut found), (block.buffer(), window), extent).unwrap();
                assert_eq!(found, labels(field, whole).as_slice().unwrap(), "{points:?}");
            }
        }
    }
}
