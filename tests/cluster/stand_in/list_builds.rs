//! The messages and the host's waits in the steps and list builds of atoms do not grow with the job.

use super::{Counts, StandIn, total};

/// The longer of two runs has this many more steps, with a list build in every fourth.
const STEPS: i64 = 20;
const BUILDS: i64 = STEPS / 4;

/// What each rank counts in [`STEPS`] steps of a Lennard-Jones liquid with so many `cells`, as the difference of two runs.
/// The load balancer checks at none of these steps.
fn count_steps(stand_in: &StandIn, ranks: usize, [nx, ny, nz]: [usize; 3], fix: &str, arguments: &str) -> Vec<Counts> {
    let case = include_str!("../../../launch/cases/lj-melt.toml").split("[output]").next().unwrap();
    let lists = format!("neigh_modify = 'every 4 delay 0 check no'\nregion = 'box block 0 {nx} 0 {ny} 0 {nz}' #");
    stand_in.sandbox.write("liquid.toml", &case.replace("region =", &lists).replace("nve", fix));
    let count = |steps: i64| {
        stand_in.run(ranks, &format!("liquid.toml {arguments} --threads 1 --set time.steps={steps} --overwrite"), &[]);
        stand_in.counts()
    };
    let (shorter, mut longer) = (count(40), count(40 + STEPS));
    for (longer, shorter) in longer.iter_mut().zip(shorter) {
        shorter.into_iter().for_each(|(name, count)| *longer.entry(name).or_default() -= count);
    }
    longer
}

/// The box grows with the ranks, which get slabs with two neighbours each. So any other message is part of a collective.
fn check_messages(fix: &str, reductions_per_step: i64) {
    for ranks in [8, 16, 32] {
        let rounds = i64::from(usize::ilog2(ranks));
        for counts in count_steps(&StandIn::new(), ranks, [3, 3, 3 * ranks], fix, "--devices cpu") {
            assert_eq!(total(&counts, |name| ["MPI_Iallgather", "MPI_Ialltoall"].contains(&name)), 0, "{counts:?}");
            let partners = counts.iter().filter(|&(name, &count)| name.starts_with("sends to") && count != 0).count();
            assert!((2..=2 + rounds).contains(&(partners as i64)), "{counts:?}");
            // Within MPI, a short all-reduce or broadcast takes a rank at most one message per doubling of the ranks.
            let inside_mpi = rounds * total(&counts, |name| ["MPI_Iallreduce", "MPI_Ibcast"].contains(&name));
            let to_neighbours = 2 * (STEPS + 3 * BUILDS);
            let budget = to_neighbours + rounds * (reductions_per_step * STEPS + 3 * BUILDS);
            assert!(total(&counts, |name| name.starts_with("sends to")) + inside_mpi <= budget, "{budget}: {counts:?}");
        }
    }
}

#[test]
fn messages_at_constant_energy_grow_as_the_logarithm_of_the_ranks() {
    check_messages("nve", 0);
}

#[test]
fn messages_under_a_thermostat_grow_as_the_logarithm_of_the_ranks() {
    check_messages("nvt temp 1 1 0.5", 2);
}

#[test]
fn a_list_build_on_eight_gpus_allocates_nothing_and_seldom_waits() {
    let stand_in = StandIn::new();
    stand_in.run(1, "lj-melt --set time.steps=1", &[]);
    let counts = &count_steps(&stand_in, 1, [12; 3], "nve", "")[0];
    assert_eq!(total(counts, |name| name.contains("Alloc") || name.contains("Free")), 0, "{counts:?}");
    // Each GPU is awaited for the counts of migrants and of ghosts and for its status, and once before the build.
    assert!(total(counts, |name| name.ends_with("Synchronize")) <= 8 * 5 * BUILDS, "{counts:?}");
}
