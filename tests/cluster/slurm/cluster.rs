//! A private cluster of two nodes, each with a host name of its own.

use crate::common::{Run, Running, Sandbox, binary, devices, files_under, wait_for};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

const NODES: [&str; 2] = ["node1", "node2"];
const AS_NODE: &str = r#"hostname "$1" && mount --bind hosts /etc/hosts && shift && exec "$@""#;

pub struct Cluster {
    // First, so that they end before their folder goes.
    daemons: Vec<Running>,
    packages: PathBuf,
    plugins: PathBuf,
    home: Sandbox,
    /// Where the jobs start. It holds a copy of each job script.
    pub work: Sandbox,
}

impl Cluster {
    pub fn start() -> Self {
        let packages = PathBuf::from(env::var_os("SLABWISE_TEST_SLURM").expect("SLABWISE_TEST_SLURM is not set"));
        let library = files_under(&packages.join("usr/lib")).into_iter().find(|path| path.ends_with("libslurmfull.so"));
        let plugins = library.unwrap().parent().unwrap().to_owned();
        let mut cluster = Self { daemons: Vec::new(), packages, plugins, home: Sandbox::new(), work: Sandbox::new() };
        cluster.configure();
        cluster.start_daemons();
        for script in files_under(&PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("launch/slurm")) {
            fs::copy(&script, cluster.work.path("").join(script.file_name().unwrap())).unwrap();
        }
        cluster
    }

    fn configure(&self) {
        let home = &self.home;
        let mut text = include_str!("slurm.conf").replace("{home}", &home.path(".").display().to_string());
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        for (number, listener) in listeners.iter().enumerate() {
            text = text.replace(&format!("{{port{number}}}"), &listener.local_addr().unwrap().port().to_string());
        }
        home.write("slurm.conf", &text.replace("{plugins}", &self.plugins.display().to_string()));
        // SLURM wants a file for each GPU.
        (0..4).for_each(|gpu| home.write(&format!("gpu{gpu}"), ""));
        home.write("gres.conf", &format!("Name=gpu File={}\n", home.path("gpu[0-3]").display()));
        home.write("hosts", &format!("127.0.0.1 localhost {}\n", NODES.join(" ")));
        // The daemons act by the name that they are called, and Debian gives them other names.
        for daemon in ["slurmctld", "slurmd", "slurmstepd"] {
            symlink(self.packages.join(format!("usr/sbin/{daemon}-wlm")), home.path(daemon)).unwrap();
        }
        NODES.iter().for_each(|node| fs::create_dir(home.path(node)).unwrap());
    }

    fn start_daemons(&mut self) {
        let in_home = |program: &str| {
            let mut command = self.command(program);
            command.current_dir(self.home.path(""));
            command
        };
        let file = |option: &str, name: &str| format!("--{option}={}", self.home.path(name).display());
        in_home("mungekey").args(["--create", &file("keyfile", "munge.key")]).succeeds();
        let files = ["key", "pid", "seed"].map(|kind| file(&format!("{kind}-file"), &format!("munge.{kind}")));
        let mut munged = in_home("munged");
        munged.args(["--foreground", "--force", "--origin=127.0.0.1", &file("socket", "munge.socket")]).args(files);
        let mut daemons = vec![munged.start()];
        wait_for("munged", || self.home.path("munge.pid").exists().then_some(()));

        daemons.push(in_home("slurmctld").arg("-D").start());
        for node in NODES {
            let mut slurmd = in_home("unshare");
            slurmd.args(["--uts", "--mount", "sh", "-c", AS_NODE, "sh", node, "slurmd", "-D", "-N", node, "-d"]);
            daemons.push(slurmd.arg(self.home.path("slurmstepd")).start());
        }
        daemons.reverse();
        self.daemons = daemons;
        wait_for("two idle nodes", || {
            if let Some(ended) = self.daemons.iter_mut().position(Running::has_ended) {
                panic!("{}", self.daemons.remove(ended).finish());
            }
            (self.line("sinfo --noheader --format=%D,%t").finish().stdout.trim() == "2,idle").then_some(())
        });
    }

    /// A command that knows this cluster alone.
    pub fn command(&self, program: &str) -> Command {
        let before = |variable: &str, folders: Vec<PathBuf>| {
            let inherited = env::var_os(variable).unwrap_or_default();
            env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).unwrap()
        };
        let mut command = self.work.command(program);
        for (name, _) in env::vars_os() {
            if ["SLURM_", "SBATCH_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        let programs = vec![self.home.path(""), self.packages.join("usr/bin"), self.packages.join("usr/sbin")];
        command.env("PATH", before("PATH", programs));
        command.env("LD_LIBRARY_PATH", before("LD_LIBRARY_PATH", vec![self.plugins.clone(), self.plugins.join("..")]));
        command.env("SLURM_CONF", self.home.path("slurm.conf"));
        command.envs([
            ("OMPI_MCA_btl", "self,tcp"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
            ("PMIX_MCA_psec", "native"),
        ]);
        command.env("SOLVER", binary()).env("SOLVER_DEVICES", devices(1));
        command
    }

    /// White space separates the words, and `solver` stands for the binary.
    pub fn line(&self, line: &str) -> Command {
        let mut words = line.split_whitespace().map(|word| if word == "solver" { binary() } else { word.into() });
        let mut command = self.command(&words.next().unwrap());
        command.args(words);
        command
    }

    /// The jobs that have not ended.
    pub fn queue(&self) -> Vec<String> {
        std::thread::sleep(Duration::from_millis(100));
        self.line("squeue --noheader --format=%i").succeeds().stdout.lines().map(String::from).collect()
    }

    pub fn wait_for_all_jobs(&self) {
        wait_for("an empty queue", || self.queue().is_empty().then_some(()));
    }

    /// A `format` of squeue's for each job so far, in order.
    pub fn history(&self, format: &str) -> Vec<String> {
        let squeue = format!("squeue --noheader --states=all --sort=i --format={format}");
        self.line(&squeue).succeeds().stdout.lines().map(String::from).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let files = [&self.home, &self.work].into_iter().flat_map(|folder| files_under(&folder.path("")));
            for log in files.filter(|path| path.extension().is_some_and(|kind| kind == "log" || kind == "out")) {
                eprintln!("{}:\n{}", log.display(), fs::read_to_string(&log).unwrap_or_default());
            }
            // A job would outlive the daemons.
            let _ = self.line("scancel --full --signal=KILL --partition=all").output();
            std::thread::sleep(Duration::from_secs(2));
        }
    }
}
