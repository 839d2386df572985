//! The messages of a rank in the steps and list builds of atoms grow only as the logarithm of the ranks.

use super::{Counts, StandIn, total};

/// The longer of two runs has this many more steps, with at most so many list builds. The load balancer checks at none.
const STEPS: i64 = 20;
const BUILDS: i64 = 5;
/// The job pauses by the clock, but at most once in a step, and then makes this many reductions.
const REDUCTIONS_PER_PAUSE: i64 = 3;

/// What each rank counts in [`STEPS`] steps of a Lennard-Jones liquid under a `fix`, as the difference of two runs. The
/// box grows with the ranks, which get slabs with two neighbours each.
fn count_steps(ranks: usize, fix: &str) -> Vec<Counts> {
    let (stand_in, case) = (StandIn::new(), include_str!("../../../launch/cases/lj-melt.toml"));
    let case = case.replace("${cells} 0 ${cells} 0 ${cells}", &format!("3 0 3 0 {}", 3 * ranks)).replace("nve", fix);
    stand_in.sandbox.write("liquid.toml", case.split("[output]").next().unwrap());
    let count = |steps: i64| {
        stand_in.run(
            ranks,
            &format!("liquid.toml --devices cpu --threads 1 --set time.steps={steps} --overwrite"),
            &[],
        );
        stand_in.counts()
    };
    let (shorter, mut longer) = (count(44), count(44 + STEPS));
    assert_eq!([shorter.len(), longer.len()], [ranks; 2]);
    for (longer, shorter) in longer.iter_mut().zip(shorter) {
        shorter.into_iter().for_each(|(name, count)| *longer.entry(name).or_default() -= count);
    }
    longer
}

fn check_messages(fix: &str, reductions_per_step: i64) {
    for ranks in [8, 16, 32] {
        let rounds = i64::from(usize::ilog2(ranks));
        for counts in count_steps(ranks, fix) {
            assert_eq!(total(&counts, |name| ["MPI_Iallgather", "MPI_Ialltoall"].contains(&name)), 0, "{counts:?}");
            let partners = counts.iter().filter(|&(name, &count)| name.starts_with("sends to") && count != 0).count();
            assert!((2..=2 + rounds).contains(&(partners as i64)), "{counts:?}");
            // Within MPI, a short all-reduce or broadcast takes a rank at most one message per doubling of the ranks.
            let inside_mpi = rounds * total(&counts, |name| ["MPI_Iallreduce", "MPI_Ibcast"].contains(&name));
            let reductions = (reductions_per_step + REDUCTIONS_PER_PAUSE) * STEPS + BUILDS;
            let budget = 2 * (STEPS + 3 * BUILDS) + rounds * reductions;
            assert!(total(&counts, |name| name.starts_with("sends to")) + inside_mpi <= budget, "{budget}: {counts:?}");
        }
    }
}

#[test]
fn messages_at_constant_energy_grow_as_the_logarithm_of_the_ranks() {
    check_messages("nve", 1);
}

#[test]
fn messages_under_a_thermostat_grow_as_the_logarithm_of_the_ranks() {
    check_messages("nvt temp 1 1 0.5", 3);
}
