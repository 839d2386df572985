//! What the command line prints, and the codes that it exits with.

use crate::common::{Run, STIRRED, Sandbox, devices};

#[test]
fn without_a_case_a_demo_grows_with_the_ranks_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let before = sandbox.files("");
    sandbox.solver("").succeeds().logged(&["32 x 32 x 32 points"]);
    let outcome = sandbox.mpirun(3, "").succeeds().logged(&["32 x 32 x 96 points"]);
    assert_eq!(outcome.stdout.matches("magnetic_energy").count(), 1, "{outcome}");
    assert!(sandbox.files("") == before && !sandbox.path("out").exists());
}

#[test]
fn run_is_the_default_command_and_case_toml_the_default_case() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", STIRRED);
    for arguments in ["", "stirred.toml", "run stirred.toml --output named"] {
        sandbox.solver(arguments).succeeds();
    }
    let series = sandbox.read("named/series.csv");
    assert_eq!([sandbox.read("out/case/series.csv"), sandbox.read("out/stirred/series.csv")], [series.as_str(); 2]);
}

#[test]
fn the_log_opens_with_the_layout_and_closes_with_the_time_shares() {
    let outcome = Sandbox::new().mpirun(2, &format!("stirred.toml --devices {}", devices(3))).succeeds();
    let lines: Vec<_> = outcome.stderr.lines().filter(|line| line.contains("INFO")).collect();
    assert!(lines[1].contains("2 ranks on 1 host, 6 blocks, ranks cut as 1 x 1 x 2"), "{outcome}");
    assert!(lines[3].contains("rank 1 on") && lines[3].ends_with("z 18 to 36"), "{outcome}");
    assert!(
        lines[lines.len() - 2].contains("ns per point") && lines[lines.len() - 1].contains("halo wait"),
        "{outcome}"
    );
    assert_eq!(outcome.stdout, "finished at step 10, time 0.05; results are in out/stirred\n");
}

#[test]
fn the_log_can_be_cut_to_warnings_such_as_an_unstable_courant_number() {
    let sandbox = Sandbox::new();
    sandbox.write("bold.toml", &STIRRED.replace("dt = 0.005", "cfl = 5"));
    let outcome =
        sandbox.mpirun(2, "bold.toml").env("SLABWISE_LOG", "warn").succeeds().logged(&["time.cfl: 5", "unstable"]);
    assert!(!outcome.stderr.contains("INFO"), "{outcome}");
}

#[test]
fn help_and_mistakes_print_once_under_a_launcher() {
    let sandbox = Sandbox::new();
    for (arguments, phrase) in [("--help", "Usage:"), ("cases", "orszag-tang"), ("plan blast", "device memory")] {
        let outcome = sandbox.mpirun(3, arguments).succeeds();
        assert_eq!(outcome.stdout.matches(phrase).count(), 1, "{outcome}");
    }
    sandbox.mpirun(3, "stirred.toml --overwrit").fails(2, &["--overwrite"]);
    sandbox.mpirun(3, "missing.toml").fails(2, &["missing.toml"]);
}

#[test]
fn bad_options_are_refused_by_name() {
    let sandbox = Sandbox::new();
    for (arguments, phrase) in [
        ("stirred.toml --devices tpu", "`tpu` is not a device"),
        ("stirred.toml --threads 0", "threads"),
        ("stirred.toml --halo pigeon", "`pigeon` is not a halo route"),
        ("stirred.toml --stall-timeout 0s", "--stall-timeout"),
        ("stirred.toml --set time.steps", "time.steps"),
        ("stirred.toml --output stirred.toml", "cannot use stirred.toml as a folder"),
        ("cases orszag", "orszag-tang"),
        ("completions csh", "bash"),
        ("manual stirred.toml", "cannot use stirred.toml as a folder"),
        ("plan blast --ranks 0", "--ranks"),
        ("plan blast --ranks 23 --devices-per-rank 2", "works is 22 ranks"),
    ] {
        sandbox.solver(arguments).fails(2, &[phrase]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn help_cases_and_plan_do_not_start_mpi() {
    let sandbox = Sandbox::new();
    // What Open MPI finds here makes it fail as it starts.
    let under_broken_mpi = |arguments| {
        sandbox.solver(arguments).env("OMPI_COMM_WORLD_RANK", "0").env("OMPI_MCA_pml", "no-such-component").finish()
    };
    for arguments in ["--help", "--version", "cases", "plan blast", "completions zsh", "manual"] {
        assert_eq!(under_broken_mpi(arguments).exited_with(0).stderr, "");
    }
    if sandbox.command("mpirun").arg("--version").succeeds().stdout.contains("Open MPI") {
        assert_ne!(under_broken_mpi("stirred.toml").code, Some(0));
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    for arguments in
        ["--help", "cases", "cases blast", "plan blast --json", "completions bash", "manual", "stirred.toml"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut solver = sandbox.command("timeout");
        solver.args(["120", &crate::common::binary()]).args(arguments.split(' '));
        assert!(solver.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success(), "{arguments}");
    }
}

#[test]
fn the_version_names_the_commit_and_the_mpi() {
    let sandbox = Sandbox::new();
    let line = sandbox.solver("--version").succeeds().stdout;
    let opening = concat!("solver ", env!("CARGO_PKG_VERSION"), " (commit ");
    let (commit, mpi) = line.strip_prefix(opening).and_then(|rest| rest.split_once(", ")).expect(&line);
    assert!(mpi.contains("MPI") || mpi.contains("MVAPICH"), "{line}");
    let mut git = sandbox.command("git");
    match git.current_dir(env!("CARGO_MANIFEST_DIR")).args(["rev-parse", "--show-prefix", "HEAD"]).output() {
        // The prefix is empty at the root of a checkout.
        Ok(head) if head.status.success() && head.stdout[0] == b'\n' => {
            assert_eq!(commit.trim_end_matches("-modified"), String::from_utf8_lossy(&head.stdout[1..13]));
        }
        _ => assert_eq!(commit, option_env!("SLABWISE_COMMIT").unwrap_or("unknown")),
    }
}

#[test]
fn the_build_names_the_commit_of_a_package_and_leaves_a_checkout_unwatched() {
    let sandbox = Sandbox::new();
    sandbox.write("build.rs", include_str!("../../build.rs"));
    let compiler = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    sandbox.command(compiler).args(["--edition=2024", "build.rs"]).succeeds();
    let orders = || sandbox.command(sandbox.path("build")).succeeds().stdout;
    assert!(orders().contains("SLABWISE_COMMIT=unknown\n"));

    sandbox.write(".git/HEAD", "");
    assert!(!orders().contains("SLABWISE_COMMIT") && !orders().contains("rerun-if-changed"));

    for (dirty, expected) in [(false, "0123456789ab"), (true, "0123456789ab-modified")] {
        let origin = serde_json::json!({ "git": { "sha1": "0123456789abcdef0123", "dirty": dirty } });
        sandbox.write(".cargo_vcs_info.json", &format!("{origin:#}"));
        assert!(orders().contains(&format!("SLABWISE_COMMIT={expected}\n")), "{}", orders());
    }
}

#[test]
fn bash_completes_commands_and_their_options() {
    let sandbox = Sandbox::new();
    sandbox.write("solver.bash", &sandbox.solver("completions bash").succeeds().stdout);
    for (typed, expected) in [("doc", "doctor\n"), ("run --res", "--resume\n"), ("completions z", "zsh\n")] {
        let script = format!(
            "source solver.bash; COMP_WORDS=(solver {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _solver solver ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(sandbox.command("bash").args(["-c", &script]).succeeds().stdout, expected);
    }
}

#[test]
fn every_command_that_the_man_page_names_has_a_page() {
    let sandbox = Sandbox::new();
    let page = sandbox.solver("manual").succeeds().stdout;
    sandbox.solver("manual share/man1").succeeds();
    assert_eq!(sandbox.read("share/man1/solver.1"), page);
    assert!(page.contains(".TH solver 1") && page.contains("Exit codes"), "{page}");
    let named: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("solver\\-")?.strip_suffix("(1)")).collect();
    assert!(named.contains(&"plan") && !named.contains(&"trial"), "{page}");
    for command in named {
        assert!(sandbox.read(&format!("share/man1/solver-{command}.1")).contains(".SH OPTIONS"), "{command}");
    }
}

#[test]
fn each_printed_case_runs_as_its_name_does() {
    let sandbox = Sandbox::new();
    let list = sandbox.solver("cases").succeeds().stdout;
    let names: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"alfven-wave") && names.contains(&"dynamo"), "{list}");
    for name in names {
        sandbox.write("printed.toml", &sandbox.solver(&format!("cases {name}")).succeeds().stdout);
        let [printed, named] = ["printed.toml", name].map(|case| {
            sandbox.solver(&format!("{case} --set time.steps=2 --output out --overwrite")).succeeds();
            sandbox.read("out/series.csv")
        });
        assert_eq!(printed, named);
    }
}

#[test]
fn the_plan_counts_what_the_run_then_takes() {
    let sandbox = Sandbox::new();
    let plan = sandbox.solver("plan stirred.toml --ranks 2 --devices-per-rank 3 --json").succeeds().stdout;
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    assert!(!sandbox.path("out").exists());
    sandbox.mpirun(2, &format!("stirred.toml --devices {}", devices(3))).succeeds();
    assert_eq!(plan["memory"]["device_bytes"], sandbox.json("out/stirred/summary.json")["memory"]["device_bytes"]);
    assert_eq!(plan["disk"]["snapshots"], sandbox.files("out/stirred/snapshots").len());
    assert_eq!(plan["disk"]["snapshot_bytes"], 11 * 7 * 37 * 8 * 8);
}

#[test]
fn verify_passes_each_check_once_on_one_block_and_on_many() {
    for (ranks, blocks) in [(1, 1), (1, 5), (2, 2)] {
        let outcome = Sandbox::new().mpirun(ranks, &format!("verify --devices {}", devices(blocks))).succeeds();
        let checks: std::collections::BTreeSet<_> = outcome.stdout.lines().collect();
        assert_eq!([checks.len(), outcome.stdout.lines().count()], [36; 2], "{outcome}");
        assert!(checks.iter().all(|line| line.starts_with("ok ")), "{outcome}");
    }
}
