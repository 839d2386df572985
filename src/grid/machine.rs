//! What a job runs on: its ranks, and each rank's devices and threads.

use crate::comm::{Communicator, Route};
use crate::device::host::{self, Team};
use crate::device::selection::{self, Choice, Request, View};
use crate::device::{Device, Gpu, discover};
use crate::error::Result;
use crate::math::lanes::Width;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How to use the machine. Nothing here changes a result.
#[derive(Clone, Debug)]
pub struct Placement {
    pub devices: Request,
    pub threads: Option<usize>,
    pub route: Route,
    pub overlap: bool,
    pub width: Width,
}

/// Where one rank runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub host: String,
    pub devices: Vec<String>,
    pub threads: usize,
}

pub struct Machine {
    pub comm: Communicator,
    pub placement: Placement,
    /// This rank's devices, one per block.
    pub devices: Vec<Device>,
    pub team: Team,
    /// By rank.
    pub seats: Vec<Seat>,
}

impl Machine {
    /// Every rank calls this.
    pub fn new(comm: &Communicator, placement: &Placement) -> Result<Self> {
        let gpus = if placement.devices.may_use_gpus() { discover() } else { Ok(Vec::new()) };
        let views = comm.all_gather(View { host: host::name(), gpus, affinity: host::affinity() });
        let choices = selection::assign(&placement.devices, &views)?;
        let threads = placement.threads.unwrap_or_else(|| selection::threads(&views, comm.rank(), host::processors()));
        let devices = comm.agree(open(&choices[comm.rank()]))?;
        let team = comm.agree(Team::new(threads))?;
        let name = |device: &Device| match device {
            Device::Cpu => format!("CPU ({})", placement.width.name()),
            Device::Gpu(gpu) => format!("GPU {} ({}, {})", gpu.ordinal, gpu.name, &gpu.uuid[..8]),
        };
        let seats = comm.all_gather(Seat { host: host::name(), devices: devices.iter().map(name).collect(), threads });
        Ok(Self { comm: comm.clone(), placement: placement.clone(), devices, team, seats })
    }

    pub fn devices_per_rank(&self) -> Vec<usize> {
        self.seats.iter().map(|seat| seat.devices.len()).collect()
    }

    pub fn has_gpu(&self) -> bool {
        self.devices.iter().any(|device| device.gpu().is_some())
    }
}

fn open(choices: &[Choice]) -> Result<Vec<Device>> {
    let mut devices: Vec<Device> = Vec::new();
    for (n, choice) in choices.iter().enumerate() {
        devices.push(match (choices[..n].iter().position(|earlier| earlier == choice), choice) {
            (Some(earlier), _) => devices[earlier].clone(),
            (None, Choice::Cpu) => Device::Cpu,
            (None, Choice::Gpu(ordinal)) => Device::Gpu(Arc::new(Gpu::open(*ordinal)?)),
        });
    }
    Ok(devices)
}
