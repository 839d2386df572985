//! Another program reads the trajectories.

use super::{ALONE, TRIMER, TRIMER_KEY, sandbox, solver};
use crate::common::Run;

#[test]
#[ignore = "needs python3 with MDAnalysis"]
fn mdanalysis_finds_whole_molecules_in_archives_and_dcd_files() {
    let sandbox = sandbox();
    // The cell is tilted, and its corner lies amid the molecules.
    let shifted = |line: &str| {
        let mut words: Vec<_> = line.split_whitespace().map(String::from).collect();
        words[2..5].iter_mut().for_each(|word| *word = (word.parse::<f64>().unwrap() + 5.5).to_string());
        words.join(" ") + "\n"
    };
    sandbox.write(
        "cell.xyz",
        &format!("9\n12 11.5 11 80 95 100\n{}", TRIMER.lines().skip(1).map(shifted).collect::<String>()),
    );
    for (format, line) in [("arc", ""), ("dcd", "dcd-archive")] {
        sandbox.write("trimer.key", &format!("{TRIMER_KEY}{line}"));
        sandbox.write("cell.key", &format!("{TRIMER_KEY}cutoff 4\nbarostat nose-hoover\ntau-pressure 0.1\n{line}"));
        solver(&sandbox, ALONE, &format!("dynamic trimer 6 0.5 0.001 2 --output trimer-{format}")).succeeds();
        let cell = |steps| format!("dynamic cell {steps} 0.5 0.001 4 --output cell-{format} --resume");
        solver(&sandbox, (2, 1), &format!("{} --set output.checkpoints={{steps=3}}", cell(4))).succeeds();
        std::fs::remove_file(sandbox.path(&format!("cell-{format}/checkpoints/step-000000004.ckpt"))).unwrap();
        solver(&sandbox, ALONE, &cell(6)).succeeds().logged(&["resuming at step 3"]);
    }
    sandbox.write("read_back.py", include_str!("read_back.py"));
    sandbox.command("python3").arg("read_back.py").succeeds();
}
