use super::*;
use crate::domain::Cell;
use crate::math::random::RandomKey;
use crate::particles::layout::VELOCITY;
use crate::particles::*;

/// Atoms at random in a tilted cell, with a mesh for two sets of sources: their velocities along x and y.
struct TestMesh {
    dynamics: Dynamics,
    mesh: ParticleMesh,
    place: PassHandle,
    /// The spread and the gather of one set, and those of two.
    transfers: [[MeshTransfer; 2]; 2],
}

impl TestMesh {
    fn new(devices: &str, highest: usize) -> Self {
        let cell = Cell { low: [0.0; 3], high: [6.0, 6.0, 18.0], tilt: Some([2.0, 1.0, -1.0]), periodic: [true; 3] };
        let mut host = HostAtoms::new(cell, 1);
        host.atoms.extend((0..300).map(|n| {
            let noise = |first: u64| [0, 1, 2].map(|axis| RandomKey::new(n).with(first + axis).uniform());
            Atom { velocity: noise(3).map(|v| v - 0.5), mass: 1.0, ..Atom::new(n + 1, 0, cell.cartesian(noise(0))) }
        }));
        let field = ForceField { special: SpecialBonds::default(), terms: Vec::new() };
        let settings = DynamicsSettings::new(Units::LJ, Arithmetic::F64, 0.01, NeighborSettings::with_skin(0.3));
        let mut dynamics = Dynamics::new(&crate::testing::machine(devices), &field, &settings, &host, vec![]).unwrap();
        // The mesh is coarse and the order even, so the Nyquist waves count.
        let settings = MeshSettings {
            points: [8, 6, 30],
            order: 4,
            precision: Precision::F64,
            sets: 2,
            highest,
            largest_source: 1.0,
            is_32_bit: false,
            splitting: 1.5,
            strength: 1.0,
            deconvolution: |wave, count, order| splines::deconvolution(wave / count as f64, order),
            drift: 0.3,
        };
        let system = &mut dynamics.system;
        let mesh = ParticleMesh::new(system, settings).unwrap();
        let transfers =
            [1, 2].map(|sets| [mesh.spreader(system, 0, sets), mesh.gatherer(system, 1, sets)].map(Result::unwrap));
        let place = Pass::plain(|kernel| {
            ParticleMesh::place(kernel, [&mesh]);
            for [spread, _] in &transfers {
                kernel
                    .own_row(spread.table)
                    .store_all(0, kernel.vector(VELOCITY).0.into_iter().take(spread.shape.sets));
            }
        });
        let mut tested = Self { place: system.compile(place).unwrap(), dynamics, mesh, transfers };
        tested.restart();
        tested
    }

    /// Does what follows a list build.
    fn restart(&mut self) {
        let Dynamics { system, neighbors, .. } = &mut self.dynamics;
        system.blocks.iter().for_each(|block| block.store.clear_status().unwrap());
        self.mesh.lists_rebuilt(system, &neighbors.balancer.partition).unwrap();
        system.run(self.place).unwrap();
    }

    fn cancel(&self, block: usize) {
        let store = &self.dynamics.system.blocks[block].store;
        store.stream.fill(&store.status.buffer, 0).unwrap();
    }

    /// The first set's potential and slopes at the atoms, from the latest gather of this many `sets`, in rising order.
    fn gathered(&self, sets: usize) -> Vec<f64> {
        let (table, mut all) = (self.transfers[sets - 1][1].table, Vec::new());
        for block in &self.dynamics.system.blocks {
            let (store, mut rows) = (&block.store, vec![0.0; block.store.owned * table.width]);
            store.array(table).download(&store.stream, &mut rows, [0, 0], store.owned).unwrap();
            all.extend(rows.chunks(table.width).flat_map(|row| &row[..derivatives(1)]));
        }
        all.sort_by(f64::total_cmp);
        all
    }

    fn solve(&mut self, sets: usize) -> Vec<f64> {
        let [spread, gather] = &self.transfers[sets - 1];
        self.mesh.solve(&mut self.dynamics.system, spread, gather).unwrap();
        self.gathered(sets)
    }
}

fn all_ways_give_one_potential(layouts: &[&str]) {
    let expected = TestMesh::new("cpu", 3).solve(1);
    assert!(expected[0] < -0.5);
    for (devices, highest) in layouts.iter().flat_map(|devices| [(devices, 1), (devices, 3)]) {
        let mut tested = TestMesh::new(devices, highest);
        for sets in [1, 2, 1] {
            let error = tested.solve(sets).iter().zip(&expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp);
            assert!(error.unwrap() < 1e-12, "{devices}, {highest}, {sets}: {error:?}");
        }
    }
}

fn a_cancelled_solve_leaves_nothing(devices: &str) {
    let expected = TestMesh::new(devices, 1).solve(1);
    for block in 0..devices.split(',').count() {
        // The first solve has also to compute the factors.
        let mut tested = TestMesh::new(devices, 1);
        tested.cancel(block);
        tested.solve(1);
        tested.restart();
        assert!(tested.solve(1) == expected);
        for has_gather in [true, false] {
            let [spread, _] = &tested.transfers[0];
            tested.mesh.spread(&mut tested.dynamics.system, spread, Wanted::Virial).unwrap();
            (block..tested.dynamics.system.blocks.len()).for_each(|block| tested.cancel(block));
            if has_gather {
                tested.mesh.gather(&mut tested.dynamics.system, &tested.transfers[0][1]).unwrap();
                assert!(block > 0 || tested.gathered(1) == expected, "a cancelled gather has written");
            }
            tested.restart();
            assert!(tested.solve(1) == expected);
        }
    }
}

#[test]
fn real_and_complex_transforms_and_stored_and_computed_splines_agree() {
    all_ways_give_one_potential(&["cpu", "cpu,cpu,cpu"]);
}

#[test]
fn the_solve_after_a_cancelled_one_is_right() {
    ["cpu", "cpu,cpu,cpu"].into_iter().for_each(a_cancelled_solve_leaves_nothing);
}

#[test]
#[ignore = "needs a GPU"]
fn a_mesh_on_a_gpu_equals_that_on_the_cpu_and_can_be_cancelled() {
    all_ways_give_one_potential(&["0", "0,0,0", "cpu,0"]);
    ["0", "0,0,0"].into_iter().for_each(a_cancelled_solve_leaves_nothing);
}
