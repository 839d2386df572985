//! `kspace_style ewald`: the direct sum over wave vectors. `kmax/ewald` gives the number of waves along each axis.

use super::{KspaceStyle, counts};
use crate::particles::KspaceMethod;

pub const STYLE: KspaceStyle = KspaceStyle {
    name: "ewald",
    method: KspaceMethod::Ewald { waves: None },
    keywords: &["kmax/ewald"],
    modify: |_, method, words| match method {
        KspaceMethod::Ewald { waves } => counts(words).map(|counts| *waves = counts),
        _ => counts(words).map(drop),
    },
};
