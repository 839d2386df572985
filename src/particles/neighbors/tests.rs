//! List builds with emulated neighbours, and with atoms that outrun the blocks nearby, against those of a lone block.

use super::Neighbors;
use crate::comm::{Communicator, Emulation, Route};
use crate::domain::{Cell, Machine, Placement};
use crate::math::{Vector, random::RandomKey};
use crate::particles::integrate::tests::Soft;
use crate::particles::*;
use crate::testing::ranks::{LAUNCHER_SETTINGS, is_rank, run_this_test};

/// Takes 40 steps of a lattice with so many `sites`, and returns the velocities. The atoms move at random, and all with
/// the velocity `drift`.
fn velocities(
    machine: Machine,
    sites: [u64; 3],
    drift: [f64; 3],
    settings: &DynamicsSettings,
) -> (Vec<Vector<f64>>, Dynamics) {
    let [nx, ny, nz] = sites;
    let mut host = HostAtoms::new(
        Cell { low: [0.0; 3], high: sites.map(|n| n as f64), tilt: Some([1.0; 3]), periodic: [true; 3] },
        1,
    );
    host.atoms.extend((0..nx * ny * nz).map(|n| {
        let site = [n % nx, n / nx % ny, n / nx / ny];
        let position = host.cell.cartesian([0, 1, 2].map(|axis| site[axis] as f64 / sites[axis] as f64));
        let velocity = [0, 1, 2].map(|axis| drift[axis] + RandomKey::new(n).with(axis as u64).normal());
        Atom { velocity, mass: 1.0, ..Atom::new(n + 1, 0, position) }
    }));
    let field = ForceField { special: SpecialBonds::default(), terms: vec![Box::new(Soft)] };
    let fixes: Vec<Box<dyn Fix>> = vec![Box::new(Verlet { group: Group::ALL })];
    let mut dynamics = Dynamics::new(&machine.into(), &field, settings, &host, fixes).unwrap();
    dynamics.advance(40).and_then(|()| dynamics.collect(&mut host)).unwrap();
    (host.atoms.iter().map(|atom| Vector(atom.velocity)).collect(), dynamics)
}

fn machine(comm: &Communicator, devices: &[&str], route: Option<Route>, emulation: Option<Emulation>) -> Machine {
    let (devices, plain) = (devices.join(",").parse().unwrap(), crate::testing::machine("cpu").placement.clone());
    Machine::new(comm, &Placement { devices, threads: Some(1), route, emulation, ..plain }).unwrap()
}

fn largest_difference(a: &[Vector<f64>], b: &[Vector<f64>]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (a - b).squared().sqrt()).fold(0.0, f64::max)
}

/// Between two builds every atom passes several blocks. Their relative motion is slow, so the lists stay complete.
#[test]
fn atoms_that_pass_the_blocks_nearby_reach_their_own() {
    let lists = NeighborSettings { every: 10, check: false, ..NeighborSettings::with_skin(1.0) };
    let (settings, comm) = (DynamicsSettings::new(Units::LJ, Arithmetic::F64, 0.005, lists), Communicator::single());
    let [(whole, _), (split, dynamics)] = [1, 8].map(|blocks| {
        velocities(machine(&comm, &vec!["cpu"; blocks], None, None), [5, 5, 64], [0.0, 0.0, 420.0], &settings)
    });
    assert_eq!((dynamics.neighbors.builds, dynamics.neighbors.balancer.grid.blocks), (4, [1, 1, 8]));
    assert!(largest_difference(&whole, &split) < 1e-10);
}

fn emulated_ranks_change_only_rounding(device: &str, routes: &[Route]) {
    if !is_rank() {
        let mut launcher = std::process::Command::new("mpirun");
        let output = run_this_test(launcher.envs(LAUNCHER_SETTINGS).args(["-n", "1"])).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("all alike"), "{output:?}");
        return;
    }
    let comm = Communicator::world().unwrap();
    for (arithmetic, tolerance) in [(Arithmetic::F64, 1e-11), (Arithmetic::Mixed, 1e-4)] {
        let settings = DynamicsSettings::new(Units::LJ, arithmetic, 0.01, NeighborSettings::with_skin(0.3));
        let run = |machine| velocities(machine, [12, 12, 14], [1.0, -1.0, 0.5], &settings);
        let (plain, _) = run(machine(&comm, &[device], None, None));
        for (atom_ranks, ranks_per_node, blocks) in
            [([4, 4, 4], 4, 1), ([1, 2, 2], 4, 1), ([2, 2, 4], 1, 4), ([1, 1, 3], 3, 2)]
        {
            let ranks = atom_ranks.iter().product();
            let job = Emulation { ranks, ranks_per_node, latency: 1e-6, bandwidth: 1e11, atom_ranks };
            for &route in routes {
                let (played, dynamics) = run(machine(&comm, &vec![device; blocks], Some(route), Some(job)));
                assert!(largest_difference(&plain, &played) < tolerance, "{job:?} by {route:?}");
                let images = dynamics.neighbors.neighborhood.images.iter().flatten();
                let others = std::collections::BTreeSet::from_iter(images.map(|image| image.receiver / blocks));
                assert_eq!(others.len(), atom_ranks.map(|ranks| ranks.min(3)).iter().product::<usize>());
                // The last migration has sent all atoms that left their block to a neighbour.
                let Neighbors { sort, builds, .. } = &dynamics.neighbors;
                assert!(*builds >= 5 && (0..blocks).any(|block| sort.departures(block) > 0), "{job:?}");
                assert!(!(0..blocks).any(|block| sort.has_strays(block)), "{job:?}");
            }
        }
    }
    println!("all alike");
}

#[test]
fn an_emulated_rank_follows_the_plain_periodic_run() {
    emulated_ranks_change_only_rounding("cpu", &[Route::Staged]);
}

#[test]
#[ignore = "needs a GPU"]
fn an_emulated_rank_on_a_gpu_follows_the_plain_periodic_run() {
    emulated_ranks_change_only_rounding("0", &[Route::Staged, Route::CudaAware]);
}
