//! The commands that tune LAMMPS and change no result. Their few keywords that do change one are refused.

use crate::error::Result;
use crate::lammps::Setup;
use crate::lammps::language::words::{Words, unsupported};

pub fn take_any_arguments(_: &mut Setup, words: &mut Words) -> Result<()> {
    words.rest();
    Ok(())
}

/// The word after each occurrence of `keyword`. All other words are dropped.
fn values_of(keyword: &str, words: &mut Words) -> Vec<String> {
    words.rest().windows(2).filter(|pair| pair[0] == keyword).map(|pair| pair[1].clone()).collect()
}

pub fn comm_modify(_: &mut Setup, words: &mut Words) -> Result<()> {
    match values_of("group", words).iter().all(|group| group == "all") {
        true => Ok(()),
        false => Err(unsupported("`group`, which hides the other atoms from those across the faces of a subdomain,")),
    }
}

pub fn timer(_: &mut Setup, words: &mut Words) -> Result<()> {
    const ADVICE: &str = "; the option --walltime stops a job so that it can resume";
    match values_of("timeout", words).iter().all(|time| time == "off" || time == "unlimited") {
        true => Ok(()),
        false => Err(unsupported("`timeout`, which cuts runs short,").followed_by(ADVICE)),
    }
}
