//! `fix balance`, which is passed over: the cuts between ranks follow the measured load in any case.

use super::{FixStyle, StyleContext, Words};
use crate::error::Result;
use std::rc::Rc;

struct Balance;

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Rc<dyn FixStyle>> {
    context.pass_over("fix balance");
    words.rest();
    Ok(Rc::new(Balance))
}

impl FixStyle for Balance {}
