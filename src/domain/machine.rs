//! What a job runs on: its ranks, and each rank's devices and threads.

use super::{RankCounts, RankMap};
use crate::comm::{
    Communicator, Emulation, JobDevices, NodeRoute, PatternProbe, RankBlock, Route, RouteChoice, Routes, Transport,
};
use crate::device::host::{self, ThreadTeam};
use crate::device::selection::{self, DeviceChoice, DeviceRequest, NodeView};
use crate::device::{Device, Gpu};
use crate::error::Result;
use crate::math::lanes::SimdWidth;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

/// How to use the machine. Nothing here changes a result.
#[derive(Clone, Debug)]
pub struct Placement {
    pub devices: DeviceRequest,
    pub threads: Option<usize>,
    /// The route of halos between ranks. `None` chooses the faster of those that work.
    pub route: Option<Route>,
    pub overlap: bool,
    pub width: SimdWidth,
    /// The job of which this process plays one rank. Such a run is only good for timing.
    pub emulation: Option<Emulation>,
    /// A grid point of the rank that is played. The default is the rank with the most halos.
    pub played_point: Option<[i64; 3]>,
}

impl Placement {
    /// For each edge of a cell of atoms, whether the neighbours beyond its faces are emulated ranks.
    pub fn emulated_cuts(&self) -> [bool; 3] {
        self.emulation.map_or([false; 3], |job| job.atom_ranks.map(|ranks| ranks > 1))
    }

    /// The same with `count` blocks on each of the listed devices.
    pub fn repeated(mut self, count: usize) -> Self {
        if let DeviceRequest::List(devices) = &mut self.devices {
            *devices = devices.repeat(count);
        }
        self
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankPlacement {
    pub host: String,
    pub devices: Vec<String>,
    pub threads: usize,
}

impl RankPlacement {
    /// The model and the UUID of a device, unless it is the CPU. Unlike its number, they are the same in every process.
    pub fn gpu(&self, device: usize) -> Option<&str> {
        self.devices[device].strip_prefix("GPU ")?.split_once(' ').map(|(_, identity)| identity)
    }
}

pub struct Machine {
    pub comm: Communicator,
    pub placement: Placement,
    /// This rank's devices, one per block.
    pub devices: Vec<Device>,
    pub team: ThreadTeam,
    pub ranks: Vec<RankPlacement>,
    pub transport: Rc<Transport>,
    pub route_choice: RouteChoice,
    /// Whether any GPU has several blocks, of one rank or of several.
    pub shares_gpus: bool,
}

impl Machine {
    /// Opens this rank's devices, starts its threads and chooses the routes. Every rank calls this.
    pub fn new(comm: &Communicator, placement: &Placement) -> Result<Self> {
        let views = comm.all_gather(NodeView::of_this_process(&placement.devices));
        let choices = selection::assign(&placement.devices, &views)?;
        let threads = placement.threads.unwrap_or_else(|| selection::threads(&views, comm.rank(), host::processors()));
        let devices = comm.agree(selection::open(&choices[comm.rank()]))?;
        let team = comm.agree(ThreadTeam::new(threads))?;
        let name = |device: &Device| match device {
            Device::Cpu => format!("CPU ({})", placement.width.name()),
            Device::Gpu(gpu) => format!("GPU {} ({}, {})", gpu.ordinal, gpu.name, &gpu.uuid[..8]),
        };
        let ranks =
            comm.all_gather(RankPlacement { host: host::name(), devices: devices.iter().map(name).collect(), threads });
        let on_gpu = |choices: &Vec<_>| choices.iter().map(|&choice| choice != DeviceChoice::Cpu).collect();
        let user = |gpu: &Arc<Gpu>| (gpu.uuid.clone(), (comm.rank(), gpu.context_id()), gpu.has_mps);
        let mut users = comm.all_gather(Vec::from_iter(devices.iter().filter_map(Device::gpu).map(user))).concat();
        users.sort_unstable();
        let mut sharing = users.array_windows().filter(|[one, next]| one.0 == next.0);
        let shares_gpus = sharing.clone().next().is_some();
        let is_time_sliced = sharing.any(|[one, next]| one.1 != next.1 && !one.2);
        let job = JobDevices { nodes: nodes_of(&ranks), on_gpu: choices.iter().map(on_gpu).collect(), is_time_sliced };
        let transport = Rc::new(Transport::new(comm, &devices, job, placement.emulation));
        let (comm, placement, route_choice) = (comm.clone(), placement.clone(), RouteChoice::default());
        let mut machine = Self { comm, placement, devices, team, ranks, transport, route_choice, shares_gpus };
        if machine.transport.has_gpu() && machine.blocks() > 1 {
            machine.once_per_model(0, || machine.transport.prepare())?;
        }
        machine.route_choice = machine.transport.choose_routes(machine.placement.route)?;
        Ok(machine)
    }

    /// How MPI gets the messages of GPUs.
    pub fn route(&self) -> Route {
        self.transport.routes().mpi
    }

    /// Whether any two ranks have a node in common, and whether any two do not.
    fn has_ranks_near_and_far(&self) -> [bool; 2] {
        let nodes = self.rank_map().nodes;
        let count = HashSet::<_>::from_iter(&nodes).len();
        [count < nodes.len(), count > 1]
    }

    pub fn has_halos_by_mpi(&self) -> bool {
        let [near, far] = self.has_ranks_near_and_far();
        far || (near && self.transport.routes().node == NodeRoute::Mpi)
    }

    /// The routes that halos take, as in `by ipc within a node, by staged MPI between nodes`. One block has none.
    pub fn halo_routes(&self) -> String {
        let ([near, far], node) = (self.has_ranks_near_and_far(), self.transport.routes().node);
        let mpi = if self.transport.has_gpu() { format!("{} MPI", self.route().name()) } else { "MPI".into() };
        let [between_gpus, direct] = [&self.route_choice.within_rank, &self.route_choice.within_node]
            .map(|route| route.as_deref().map(|route| route.trim_end_matches(", checked")));
        let within_node = direct.filter(|_| node != NodeRoute::Mpi).map_or(format!("by {mpi}"), String::from);
        let routes = [
            (self.blocks() > self.ranks.len(), format!("{} within a rank", between_gpus.unwrap_or("by copies"))),
            (near, format!("{within_node} within a node")),
            (far, format!("by {mpi} between nodes")),
        ];
        Vec::from_iter(routes.into_iter().filter_map(|(is_used, route)| is_used.then_some(route))).join(", ")
    }

    pub fn hosts(&self) -> usize {
        self.ranks.iter().map(|rank| &rank.host).collect::<HashSet<_>>().len()
    }

    pub fn blocks(&self) -> usize {
        self.ranks.iter().map(|rank| rank.devices.len()).sum()
    }

    pub fn rank_map(&self) -> RankMap {
        if let Some(Emulation { ranks, ranks_per_node, .. }) = self.placement.emulation {
            return RankCounts::uniform(ranks, self.devices.len(), ranks_per_node).rank_map();
        }
        RankMap { nodes: nodes_of(&self.ranks), devices: self.ranks.iter().map(|rank| rank.devices.len()).collect() }
    }

    /// Runs `work` first on one rank per model of GPU and `kernel_set`, so that the others need not compile or tune the
    /// same kernels. See [`Communicator::leaders_first`].
    pub fn once_per_model<T>(&self, kernel_set: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let gpus = self.devices.iter().filter_map(Device::gpu);
        let kinds = gpus.map(|gpu| format!("{} {} {kernel_set}", gpu.name, gpu.multiprocessors)).collect();
        let (mut work, mut result) = (Some(work), None);
        self.comm.leaders_first(kinds, &mut || result = work.take().map(|work| work()));
        self.comm.agree(result.expect("the work is done once"))
    }

    /// The placement for a simulation on this rank alone, with up to `count` of its devices and all its threads.
    pub fn alone(&self, count: usize) -> Placement {
        let choice = |device: &Device| device.gpu().map_or(DeviceChoice::Cpu, |gpu| DeviceChoice::Gpu(gpu.ordinal));
        let devices = DeviceRequest::List(self.devices.iter().take(count).map(choice).collect());
        Placement { devices, threads: Some(self.team.threads()), ..self.placement }
    }

    /// Another rank on the host of rank 0, and a rank on another host, as far as they exist.
    pub fn partners_of_first(&self) -> [Option<usize>; 2] {
        [true, false].map(|same| (1..self.ranks.len()).find(|&n| (self.ranks[n].host == self.ranks[0].host) == same))
    }

    /// A probe of the link between the first devices of rank 0 and one `other` rank.
    pub fn probe(&self, other: usize, routes: Routes) -> PatternProbe<'_> {
        let [first, second] = [0, other].map(|rank| RankBlock { rank, block: 0 });
        let pairs = vec![[first, second], [second, first]];
        PatternProbe { transport: &self.transport, routes, pairs }
    }

    pub fn has_gpu(&self) -> bool {
        self.devices.iter().any(|device| device.gpu().is_some())
    }
}

/// The node of each rank, which is named by its lowest rank.
fn nodes_of(ranks: &[RankPlacement]) -> Vec<usize> {
    let mut first_ranks = HashMap::new();
    ranks.iter().enumerate().map(|(number, rank)| *first_ranks.entry(&rank.host).or_insert(number)).collect()
}
