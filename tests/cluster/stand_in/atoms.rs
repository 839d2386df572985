//! Atoms on several GPUs run without a violation, and a step stays within its budgets of driver calls and host waits.

use super::{Counts, Settings, StandIn, total};
use crate::common::Run;

/// The two runs whose difference is counted. The stand-in's atoms stay in place, so neither builds lists again.
const STEPS: [i64; 2] = [32, 64];

/// A case, and the most that a step may take of each GPU where GPUs signal to each other.
struct Budget {
    case: &'static str,
    /// The driver calls, apart from polling and the selection of contexts.
    calls: f64,
    /// How often the host waits for the GPU.
    waits: f64,
}

/// The host asks about the lists ever more rarely as they age.
const RARELY: f64 = 0.2;

const NVE: Budget = Budget { case: "lj-melt", calls: 22.0, waits: RARELY };
const NVT: Budget = Budget { case: "nvt.toml", calls: 28.0, waits: RARELY };
const NPT: Budget = Budget { case: "water", calls: 70.0, waits: RARELY };
/// The host waits for the list trigger, and to learn that the dipoles have converged, which here takes one iteration.
/// It also waits for the moves of the volume, and whenever the job pauses by the clock.
const AMOEBA: Budget = Budget {
    case: "amoeba-water --set amoeba.integrator=verlet --set amoeba.inner_steps=1 --set amoeba.barostat=monte-carlo",
    calls: 260.0,
    waits: 3.0,
};

impl Budget {
    /// The calls and the host's waits per step and GPU, on each of the `ranks` that share four GPUs.
    fn measure(&self, stand_in: &StandIn, ranks: usize, settings: Settings) -> Vec<[f64; 2]> {
        let settings = [settings, &[("STAND_IN_GPUS", "4"), ("SLABWISE_MESH_OWNERS", "1")]].concat();
        let [shorter, longer] = STEPS.map(|steps| {
            stand_in.run(
                ranks,
                &format!("{} --set time.steps={steps} --set output={{}} --overwrite", self.case),
                &settings,
            );
            stand_in.counts()
        });
        let of_rank = |(longer, shorter): (&Counts, &Counts)| {
            let per_step = |chosen: &dyn Fn(&str) -> bool| {
                (total(longer, chosen) - total(shorter, chosen)) as f64 / (STEPS[1] - STEPS[0]) as f64 * ranks as f64
                    / 4.0
            };
            assert_eq!(per_step(&|name| name.starts_with("cuMem") && name.contains("Alloc")), 0.0, "{longer:?}");
            assert!(total(longer, |name| name == "most streams in a context") <= 5, "{longer:?}");
            let is_wait =
                |name: &str| name.contains("DtoH") || ["cuStreamSynchronize", "cuCtxSynchronize"].contains(&name);
            [per_step(&|name| name.starts_with("cu") && name != "cuEventQuery"), per_step(&is_wait)]
        };
        longer.iter().zip(&shorter).map(of_rank).collect()
    }

    fn check(&self) {
        let stand_in = StandIn::new();
        for (ranks, route) in [(1, "auto"), (2, "shared-memory"), (4, "ipc")] {
            for [calls, waits] in self.measure(&stand_in, ranks, &[("SLABWISE_NODE_HALO", route)]) {
                assert!(calls <= self.calls, "{route}: {calls} calls");
                // A wait is known by its copy to the host, but shared memory takes such copies for long messages too.
                assert!(waits <= self.waits || route == "shared-memory", "{route}: {waits} waits");
            }
        }
        let through_mpi = [("SLABWISE_NODE_HALO", "mpi"), ("STAND_IN_CUDA_AWARE", "1")];
        stand_in.run(4, &format!("{} --set time.steps=3 --overwrite", self.case), &through_mpi);
    }
}

#[test]
fn constant_energy() {
    NVE.check();
}

#[test]
fn a_thermostat() {
    NVT.check();
}

#[test]
fn a_barostat_and_a_mesh() {
    NPT.check();
}

#[test]
fn amoeba() {
    AMOEBA.check();
}

/// Here the boundary atoms run on the side streams. Through MPI there is a lead too, and a list build has two searches.
#[test]
fn blocks_that_are_split_into_interior_and_boundary() {
    let stand_in = StandIn::new();
    for (case, route) in [(NVE.case, "ipc"), (NVE.case, "mpi"), (NVT.case, "mpi"), (NPT.case, "mpi")] {
        let settings = [
            ("SLABWISE_SPLIT_ALL", "1"),
            ("STAND_IN_INTERIOR", "128"),
            ("STAND_IN_GPUS", "4"),
            ("SLABWISE_NODE_HALO", route),
        ];
        stand_in.run(2, &format!("{case} --set time.steps=6 --overwrite"), &settings);
        let counts = &stand_in.counts()[0];
        // A sort is five launches. A build sorts twice and searches once, and an early search adds one of each.
        let early_searches = 2 * counts["a search"] - counts["a sort"] / 5;
        assert_eq!(early_searches > 0, route == "mpi", "{case} {route}: {counts:?}");
    }
}

#[test]
fn a_small_system_with_a_mesh_runs_as_graphs() {
    let stand_in = StandIn::new();
    for (case, has_graphs) in [(NPT.case, true), (AMOEBA.case, true), (NVE.case, false)] {
        stand_in.run(1, &format!("{case} --set time.steps=12 --devices 0 --overwrite"), &[]);
        assert_eq!(total(&stand_in.counts()[0], |name| name == "cuGraphLaunch") >= 10, has_graphs, "{case}");
    }
}

#[test]
fn hosts_do_the_signalling_where_gpus_cannot() {
    let (stand_in, case) = (StandIn::new(), "lj-melt --set time.steps=4 --overwrite");
    let signals = |arguments: &str, settings| {
        let outcome = stand_in.run(2, &format!("{case} {arguments}"), settings);
        (outcome, total(&stand_in.counts()[0], |name| name == "a reduction"))
    };
    let (refused, reductions) = signals("--devices gpu", &[("STAND_IN_SIGNALS", "refused")]);
    refused.logged(&["GPUs cannot signal to each other, so their hosts do"]);
    assert_eq!(reductions, 0);
    // Without MPS, ranks take turns on a GPU that they share.
    assert_eq!(signals("--devices 0", &[]).1, 0);
    assert!(signals("--devices 0", &[("STAND_IN_MPS", "1")]).1 > 0);
}

#[test]
fn a_signal_that_is_not_awaited_is_a_race() {
    let stand_in = StandIn::new();
    stand_in.job(2, "lj-melt --set time.steps=4", &[("STAND_IN_IGNORE", "signals")]).succeeds();
    for race in ["race: the box copy reads what", "race: a reduction reads what"] {
        assert!(stand_in.violations().contains(race), "{}", stand_in.violations());
    }
}
