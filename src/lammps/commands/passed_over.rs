//! The commands that tune LAMMPS and change no result. Their few keywords that do change one are refused.

use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::{Words, lacking};

pub const PASSED_OVER: [&str; 8] =
    ["processors", "newton", "package", "suffix", "comm_modify", "comm_style", "balance", "timer"];

pub fn find(name: &str) -> Option<super::Command> {
    match name {
        "comm_modify" => Some(comm_modify),
        "timer" => Some(timer),
        _ => PASSED_OVER.contains(&name).then_some(take_any_arguments),
    }
}

fn take_any_arguments(_: &mut System, words: &mut Words) -> Result<()> {
    words.rest();
    Ok(())
}

fn comm_modify(_: &mut System, words: &mut Words) -> Result<()> {
    words.until(&["group"]);
    while words.take("group") {
        if words.word("the group")? != "all" {
            return Err(lacking("`group`, which hides the other atoms from those across the faces of a subdomain,"));
        }
        words.until(&["group"]);
    }
    Ok(())
}

fn timer(_: &mut System, words: &mut Words) -> Result<()> {
    words.until(&["timeout"]);
    while words.take("timeout") {
        if !["off", "unlimited"].contains(&words.word("the time")?.as_str()) {
            let refusal = lacking("`timeout`, which cuts runs short,");
            return Err(refusal.followed_by("; the option --walltime stops a job so that it can resume"));
        }
        words.until(&["timeout"]);
    }
    Ok(())
}
