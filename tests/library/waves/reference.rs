//! Against the snapshots of a single-GPU CUDA program, whose problem is the case `wave-pulse`.

use crate::support::{start, whole};
use slabwise::Case;
use std::path::Path;

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn the_pulse_matches_for_a_million_steps() {
    let folder = Path::new(&std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set")).join("wave");
    let mut simulation = start(&Case::builtin("wave-pulse").unwrap());
    for (thousands, limit) in [(0, 1e-15), (1, 1e-12), (10, 1e-10), (1000, 1e-6)] {
        simulation.step(1000 * thousands - simulation.steps()).unwrap();
        let (ours, bytes) =
            (whole(&simulation, "u"), std::fs::read(folder.join(format!("{thousands:05}.dat"))).unwrap());
        assert_eq!(8 * ours.len(), bytes.len());
        let theirs = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes);
        let error = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
        println!("step {}: within {error:.1e}", simulation.steps());
        assert!(error <= limit);
    }
}
