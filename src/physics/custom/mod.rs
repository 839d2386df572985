//! Equations that the user types: central differences of orders 2 to 8 in space, third order in time.
//!
//! The [`Text`] of a case becomes a [`System`], whose graph of scalars is traced as the built-in equations are.

mod calculus;
mod entry;
mod expressions;
mod faces;
mod input;
mod lowering;
mod passes;
mod scope;
mod start;
mod system;
mod text;
mod uniforms;

pub use entry::ENTRY;
pub use system::System;
pub use text::{Condition, Entry, Rule, Text, respelt};

use super::{Diagnostics, Equations, Physics};
use crate::error::{Error, Result, suggestion};
use crate::grid::runge_kutta::Stage;
use crate::grid::{
    Boundary, Geometry, Model, Moment, Parameters, Schedule, Shape, Statistics, Step, Term, Traced, operators,
};
use crate::math::Precision;
use crate::math::formula::AXES;
use expressions::{Id, Node, Reduction, Variation, ZERO};
use passes::{Output, Placed};
use std::cell::RefCell;
use std::sync::Arc;

pub struct Custom {
    placed: Placed,
    /// Room for the values of the nodes at some time.
    values: RefCell<Vec<f64>>,
}

impl Custom {
    pub fn new(system: &Arc<System>, geometry: &Geometry) -> Result<Self> {
        let radius = system.radius;
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= radius) {
            let (name, order) = (AXES[axis], 2 * radius);
            return Err(Error::input(format!("at order {order} the bounded {name} needs more than {radius}"))
                .at_key("grid.points"));
        }
        let placed = Placed { system: system.clone(), geometry: *geometry };
        Ok(Self { placed, values: system.graph.values.clone().into() })
    }

    fn write_times(&self, times: [f64; 2], parameters: &mut Parameters) {
        let System { graph, uniforms, .. } = &*self.placed.system;
        uniforms.write_times(graph, times, &mut self.values.borrow_mut(), parameters);
    }
}

impl Model for Custom {
    fn fields(&self) -> Vec<&str> {
        self.placed.system.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> Schedule {
        let phases = Stage::ALL.map(|stage| self.placed.phase(stage, with_speed, precision));
        let boundaries = self.placed.walls(precision).into_iter().map(Boundary::Wall).collect();
        Schedule::new(Shape::new(self.fields().len(), precision, self.placed.system.radius), phases.into(), boundaries)
    }

    fn parameters(&self) -> Parameters {
        let (Placed { system, geometry }, mut parameters) = (&self.placed, Parameters::default());
        operators::write_weights(geometry, system.radius, &mut parameters);
        system.uniforms.write_constants(&system.graph, &mut parameters);
        self.write_times([0.0; 2], &mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: Step, phase: usize, parameters: &mut Parameters) {
        let stage = Stage::ALL[phase];
        stage.write_weights(step.dt, parameters);
        self.write_times(stage.times(step), parameters);
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.placed.trace(&[Output::Node(self.placed.system.speed.unwrap_or(ZERO))], precision)
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl / speed
    }
}

impl Equations for Custom {
    fn series(&self, precision: Precision) -> Diagnostics {
        let system = self.placed.system.clone();
        let (terms, sources) = reduced_terms(&system);
        let (outputs, moments): (Vec<_>, _) = terms.into_iter().map(|(id, moment)| (Output::Node(id), moment)).unzip();
        let (names, of_fields) = (system.columns.iter().map(|column| column.0.clone()).collect(), 3 * system.evolved());
        let finish = move |statistics: &[Statistics]| {
            let System { graph, uniforms, columns, .. } = &*system;
            let mut values = graph.values.clone();
            for (id, node) in graph.nodes.iter().enumerate() {
                match (node, sources[id].map(|term| statistics[term])) {
                    (Node::Time, Some(time)) => uniforms.advance(graph, time.max, &mut values),
                    (Node::Reduction(Reduction::Min, _), Some(term)) => values[id] = term.min,
                    (Node::Reduction(Reduction::Max, _), Some(term)) => values[id] = term.max,
                    (_, Some(term)) => values[id] = term.sum,
                    _ if graph.variation(id) == Variation::Reduced => {
                        values[id] = node.value(&values).unwrap_or(f64::NAN)
                    }
                    _ => {}
                }
            }
            columns.iter().map(|&(_, id)| values[id]).collect()
        };
        Diagnostics::computed(self.placed.trace(&outputs, precision), moments, names, of_fields, finish)
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let named = &self.placed.system.named;
        let Some((_, size, components)) = named.iter().find(|own| own.0 == name) else {
            let nearest = suggestion(name, named.iter().map(|own| own.0.as_str()));
            return Err(Error::input(format!("this case has no field or vector `{name}`{nearest}")));
        };
        let outputs = [Output::Node(*size), Output::ExpSquared(components.clone())];
        Ok(Diagnostics::of_quantity(&self.placed.geometry, outputs, |all| self.placed.trace(all, precision)))
    }

    fn derived(&self, precision: Precision) -> Vec<(String, Term)> {
        let System { named, fields, .. } = &*self.placed.system;
        let term = |id: Id| Term::derived(self.placed.trace(&[Output::Node(id)], precision));
        named.iter().filter(|own| !fields.contains(&own.0)).map(|(name, id, _)| (name.clone(), term(*id))).collect()
    }

    /// Only the user knows.
    fn largest_cfl(&self) -> f64 {
        f64::INFINITY
    }
}

/// What the series reduces, and by node the term that gives its value. The time is a term too.
fn reduced_terms(system: &System) -> (Vec<(Id, Moment)>, Vec<Option<usize>>) {
    let mut terms = Vec::new();
    let term = |(id, node): (Id, &Node)| {
        let wanted = match *node {
            Node::Reduction(Reduction::Sum, [operand]) => (operand, Moment::Value),
            Node::Reduction(_, [operand]) => (operand, Moment::Square),
            Node::Time => (id, Moment::Value),
            _ => return None,
        };
        terms.iter().position(|&known| known == wanted).or_else(|| {
            terms.push(wanted);
            Some(terms.len() - 1)
        })
    };
    let sources = system.graph.nodes.iter().enumerate().map(term).collect();
    (terms, sources)
}
