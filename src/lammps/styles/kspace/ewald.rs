//! `kspace_style ewald`: the direct sum over wave vectors.

use super::{KspaceStyle, counts};
use crate::particles::Method;

pub const STYLE: KspaceStyle = KspaceStyle {
    name: "ewald",
    method: Method::Ewald { waves: None },
    keywords: &["kmax/ewald"],
    modify: |_, method, words| match method {
        Method::Ewald { waves } => counts(words).map(|counts| *waves = counts),
        _ => counts(words).map(drop),
    },
};
