//! `fix balance`, which is ignored: the subdomains always follow the measured load.

use super::{FixStyle, StyleContext, Words};
use crate::error::Result;

struct Balance;

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn FixStyle>> {
    context.pass_over("fix balance");
    words.rest();
    Ok(Box::new(Balance))
}

impl FixStyle for Balance {}
