//! The commands that tune LAMMPS and change no result. Their few keywords that do change one are refused.

use crate::error::Result;
use crate::lammps::Setup;
use crate::lammps::language::words::{Words, unsupported};

pub fn take_any_arguments(_: &mut Setup, words: &mut Words) -> Result<()> {
    words.rest();
    Ok(())
}

pub fn comm_modify(_: &mut Setup, words: &mut Words) -> Result<()> {
    words.until(&["group"]);
    while words.take("group") {
        if words.word("the group")? != "all" {
            return Err(unsupported(
                "`group`, which hides the other atoms from those across the faces of a subdomain,",
            ));
        }
        words.until(&["group"]);
    }
    Ok(())
}

pub fn timer(_: &mut Setup, words: &mut Words) -> Result<()> {
    words.until(&["timeout"]);
    while words.take("timeout") {
        if !["off", "unlimited"].contains(&words.word("the time")?.as_str()) {
            let refusal = unsupported("`timeout`, which cuts runs short,");
            return Err(refusal.followed_by("; the option --walltime stops a job so that it can resume"));
        }
        words.until(&["timeout"]);
    }
    Ok(())
}
