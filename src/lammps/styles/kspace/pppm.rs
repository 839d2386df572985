//! `kspace_style pppm`: the sum on a mesh, by fast Fourier transforms.

use super::{KspaceStyle, counts};
use crate::particles::KspaceMethod;

pub const STYLE: KspaceStyle = KspaceStyle {
    name: "pppm",
    method: KspaceMethod::Mesh { points: None, order: None },
    keywords: &["mesh", "order"],
    modify: |keyword, method, words| match (keyword, method) {
        ("mesh", KspaceMethod::Mesh { points, .. }) => counts(words).map(|counts| *points = counts),
        ("mesh", _) => counts(words).map(drop),
        (_, KspaceMethod::Mesh { order, .. }) => {
            words.integer("the order", 3..=7).map(|given| *order = Some(given as usize))
        }
        _ => words.whole("the order", 2).map(drop),
    },
};
