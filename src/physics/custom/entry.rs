//! The entry of typed equations in the table of physics, and their implementation of [`Physics`].

use super::expressions::{ExpressionId, ExpressionNode, Variation};
use super::{Custom, EquationSystem, input};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::physics::invariants::{ConservationLaw, Invariant};
use crate::physics::{Equations, Feature, Physics, PhysicsEntry, StartRule};
use std::sync::Arc;

pub const ENTRY: PhysicsEntry = PhysicsEntry {
    features: &[Feature::BoundedFaces],
    normalize: input::normalize,
    ..PhysicsEntry::new("custom", input::system)
};

/// The system lies in an `Arc`, so that the case and the equations share its graph, which may be large.
impl Physics for Arc<EquationSystem> {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<&str> {
        self.fields.iter().map(String::as_str).collect()
    }

    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>> {
        Ok(Box::new(Custom::new(self, geometry)?))
    }

    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        let Some(other) = other.downcast::<Self>() else { return false };
        (&self.graph.nodes, &self.fields, &self.named) == (&other.graph.nodes, &other.fields, &other.named)
            && (self.radius, &self.rates, &self.levels) == (other.radius, &other.rates, &other.levels)
            && (self.speed, &self.faces) == (other.speed, &other.faces)
            && self.uniforms.unslotted == other.uniforms.unslotted
    }

    fn shown_fields(&self) -> Vec<&str> {
        self.fields()[..self.evolved()].into()
    }

    fn usual_fields(&self) -> Vec<&str> {
        self.fields()
    }

    fn start_rules(&self, geometry: &GridGeometry, _: &dyn Fn(usize) -> bool) -> Vec<StartRule> {
        self.rules_at_ends(geometry)
    }

    fn invariants(&self, _: &GridGeometry) -> Vec<Invariant> {
        const CURE: &str = "try more points, a shorter step, or the equations in conservation form";
        self.conserved.iter().map(|name| Invariant::sum_of(name, &[name], ConservationLaw::Conserved, CURE)).collect()
    }

    /// The axes along which some formula takes a derivative.
    fn instability_axes(&self) -> Option<[bool; 3]> {
        let is_along =
            |node: &ExpressionNode, axis| matches!(node, ExpressionNode::Derivative(kind, _) if kind.crosses(axis));
        Some([0, 1, 2].map(|axis| self.graph.nodes.iter().any(|node| is_along(node, axis))))
    }

    fn depends_on(&self, key: &str) -> bool {
        self.used.contains(key) || key == "custom.step_limit" || key.starts_with("custom.coefficients.")
    }

    /// The keys that choose the equations are fixed. A defined name is one of them unless it stands for a number.
    fn refuses_change(&self, key: &str, is_added_or_removed: bool, _: f64) -> bool {
        match key.split_once('.').unwrap_or((key, "")) {
            _ if is_added_or_removed => false,
            ("define", defined) => {
                let is_number = |id: &ExpressionId| self.graph.variation(*id) <= Variation::Constant;
                self.used.contains(&format!("custom.{key}"))
                    && !self.named.iter().any(|(name, _, value)| name == defined && value.iter().all(is_number))
            }
            (table, _) => ["fields", "order", "auxiliary", "ddt"].contains(&table),
        }
    }
}
