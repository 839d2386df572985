//! `solver scale --slurm`.

use super::cluster::Cluster;
use crate::common::{Run, devices};

#[test]
#[ignore = "needs SLABWISE_TEST_SLURM"]
fn a_study_runs_as_one_job_for_each_count() {
    let cluster = Cluster::start();
    let folder = "100% of $HOME's %j";
    let study = "solver scale stirred.toml --strong --ranks 1,2,4 --ranks-per-node 2 --steps 4 --repeats 2 --slurm";
    cluster.line(&format!("{study} --devices {} --output", devices(1))).arg(folder).succeeds();
    let column = |name| cluster.work.column_of(&format!("{folder}/scaling.csv"), name);
    assert_eq!(["ranks", "nodes", "repeats"].map(column), [[1.0, 2.0, 4.0], [1.0, 1.0, 2.0], [2.0; 3]]);
    assert!(cluster.work.read(&format!("{folder}/trials/ranks-00004/log.txt")).contains("4 ranks on 2 hosts"));
    assert_eq!(cluster.history("%T"), ["COMPLETED"; 3]);
}

#[test]
#[ignore = "needs SLABWISE_TEST_SLURM"]
fn a_job_script_serves_as_a_template_and_waiting_jobs_are_found_again() {
    let cluster = Cluster::start();
    let study =
        "solver scale stirred.toml --weak --ranks 1,2 --steps 4 --repeats 1 --slurm --template rank-per-node.sh";
    cluster.line("scontrol update PartitionName=all State=DOWN").succeeds();
    cluster.line(&format!("{study} --no-wait")).succeeds().logged(&["submitted job 1", "submitted job 2"]);
    cluster.line("scancel 1").succeeds();
    cluster.line(&format!("{study} --no-wait")).succeeds().logged(&["submitted job 3", "job 2 is still in the queue"]);
    cluster.line("scontrol update PartitionName=all State=UP").succeeds();
    cluster.line(study).succeeds();
    let column = |name| cluster.work.column_of("out/stirred-weak/scaling.csv", name);
    assert_eq!(["ranks", "nodes", "nz"].map(column), [[1.0, 2.0], [1.0, 2.0], [37.0, 74.0]]);
    assert_eq!(cluster.history("%T"), ["CANCELLED", "COMPLETED", "COMPLETED"]);
}

#[test]
#[ignore = "needs SLABWISE_TEST_SLURM"]
fn a_job_that_is_refused_or_fails_is_explained() {
    let cluster = Cluster::start();
    let study = "solver scale stirred.toml --strong --ranks 1 --slurm --template job.sh";
    cluster.work.write("job.sh", "#SBATCH --partition=absent\r\n");
    cluster.line(study).fails(1, &["sbatch failed", "invalid partition"]);
    cluster.work.write("job.sh", "echo the module is missing\r\nexit 1\r\n");
    cluster.line(study).fails(1, &["the trial on 1 rank did not finish", "the module is missing", "log.txt"]);
}
