//! The text that `solver doctor` prints.

use super::{DeviceReport, Examination, RankLink};
use crate::job::log::{RANKS_LISTED, counted};
use bytesize::ByteSize;
use std::fmt;

fn rate(bytes_per_second: f64) -> String {
    format!("{:.3} GB/s", 1e-9 * bytes_per_second)
}

impl fmt::Display for Examination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (ranks, hosts) = (counted(self.ranks.len(), "rank"), counted(self.by_host().len(), "host"));
        writeln!(out, "MPI          {}; {ranks} on {hosts}", self.mpi)?;
        match &self.cuda {
            Some([driver, nvrtc]) => writeln!(out, "CUDA         driver {driver}, NVRTC {nvrtc}")?,
            None => writeln!(out, "CUDA         no GPU is in use")?,
        }
        match &self.cuda_aware {
            Some(claim) => {
                let verdict = claim.aware.map_or("unknown", |aware| if aware { "yes" } else { "no" });
                writeln!(out, "CUDA-aware   {verdict}: {}", claim.reason)?;
            }
            None => writeln!(out, "CUDA-aware   unknown: start `doctor` under mpirun or srun to examine MPI")?,
        }
        writeln!(out, "halos        {}: {}", self.halo, self.halo_reason)?;
        for (number, rank) in self.ranks.iter().enumerate().take(RANKS_LISTED) {
            let (threads, label) = (counted(rank.threads, "thread"), format!("rank {number}"));
            let (host, bound, all) = (&rank.host, &rank.affinity, rank.node_processors);
            writeln!(out, "{label:12} host {host}, bound to processors {bound} of {all}, {threads}")?;
            rank.devices.iter().try_for_each(|device| writeln!(out, "{:12} {device}", ""))?;
        }
        if self.ranks.len() > RANKS_LISTED {
            writeln!(out, "{:12} and {} more, which --json lists", "", self.ranks.len() - RANKS_LISTED)?;
        }
        for RankLink { rank, same_host, route, link } in &self.links {
            let place = if *same_host { "on the same host" } else { "on another host" };
            let speed = format!("bandwidth {}, latency {:.1} us", rate(link.bandwidth), 1e6 * link.latency);
            writeln!(out, "link         rank 0 to {rank}, {place}, {route}: {speed}")?;
        }
        for finding in &self.findings {
            writeln!(out, "problem      {}\n  advice     {}", finding.problem, finding.advice)?;
        }
        write!(out, "{} found", counted(self.findings.len(), "problem"))
    }
}

impl fmt::Display for DeviceReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {} free, memory {}", self.name, ByteSize(self.free_bytes), rate(self.memory_bandwidth))?;
        let Some(host) = self.host_bandwidth else { return out.write_str(" on one thread") };
        write!(out, ", host {}", rate(host))?;
        match self.peer {
            Some((peer, true)) => write!(out, ", next GPU {} by peer access", rate(peer)),
            Some((peer, false)) => write!(out, ", next GPU {} without peer access", rate(peer)),
            None => out.write_str(", no other GPU for peer access"),
        }
    }
}
