//! Chooses among the variants of a kernel, by `SLABWISE_KERNEL` or by timing them on one of the job's blocks.

use crate::device::host::Team;
use crate::device::{Kernel, KernelSource, tuner};
use crate::error::{Error, Result};
use crate::grid::block::Block;

/// The number of the variant that `SLABWISE_KERNEL` names, if it is set, or of the only variant.
pub fn requested_variant(names: &[String]) -> Result<Option<usize>> {
    let name = match std::env::var("SLABWISE_KERNEL") {
        _ if names.len() == 1 => return Ok(Some(0)),
        Ok(name) => name,
        Err(_) => return Ok(None),
    };
    names.iter().position(|known| *known == name).map(Some).ok_or_else(|| {
        Error::input(format!("`{name}` is none of this case's variants: {}", names.join(", ")))
            .at_place("SLABWISE_KERNEL")
    })
}

/// The number of the fastest variant. Each has a name and some kernels, which `time` runs on `block`, given the
/// variant's number. The choice is cached for all blocks of the job, whose `usual_size` stands for them.
pub fn fastest_variant(
    block: &Block,
    team: &Team,
    usual_size: [usize; 3],
    names: &[String],
    sources: &[Vec<KernelSource>],
    time: &dyn Fn(usize, Vec<Kernel>) -> Result<f64>,
) -> Result<usize> {
    let gpu = block.device.gpu().expect("only a GPU has kernels");
    let checksums: Vec<_> = sources.iter().flatten().map(|source| crc32fast::hash(source.text.as_bytes())).collect();
    tuner::fastest(gpu, &format!("{usual_size:?} {checksums:?}"), names, || {
        let compiled =
            team.map(sources, |sources| sources.iter().map(|source| Kernel::new(gpu, source)).collect::<Result<_>>());
        let seconds = compiled.into_iter().enumerate().map(|(number, kernels)| time(number, kernels?)).collect();
        // What the trials have reported must not reach the job.
        block.take_status().and(seconds)
    })
}
