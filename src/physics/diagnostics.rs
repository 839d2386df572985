//! Named numbers, such as the columns of the series, that come from reducing terms over the grid.

use crate::error::{Error, Result};
use crate::grid::{Fields, Geometry, Moment, Reducer, Statistics, Traced};

/// What is reported of one term.
pub enum Report {
    /// `<name>_min`, `<name>_rms` and `<name>_max`.
    Range(&'static str),
    /// The integral over the box.
    Integral(&'static str),
    /// `min`, `max` and `sum`.
    Totals,
    /// The root of the mean of a term's [`Moment`].
    RootMean(&'static str, Moment),
}

/// Computes one value per name from the reductions of the terms.
type Finish = dyn Fn(&[Statistics]) -> Vec<f64>;

pub struct Diagnostics {
    terms: Traced,
    moments: Vec<Moment>,
    names: Vec<String>,
    /// How many of the first values are finite unless the solution has blown up.
    checked: usize,
    finish: Box<Finish>,
}

impl Diagnostics {
    /// `reports` has one entry per output of `terms`.
    pub(super) fn new(geometry: &Geometry, terms: Traced, reports: Vec<Report>) -> Self {
        let names = |report: &Report| match report {
            Report::Range(name) => ["min", "rms", "max"].map(|kind| format!("{name}_{kind}")).to_vec(),
            Report::Totals => ["min", "max", "sum"].map(String::from).to_vec(),
            Report::Integral(name) | Report::RootMean(name, _) => vec![name.to_string()],
        };
        let moment = |report: &Report| match report {
            Report::Range(_) => Moment::Square,
            Report::Integral(_) | Report::Totals => Moment::Value,
            Report::RootMean(_, moment) => *moment,
        };
        let (points, cell_volume) = (geometry.count() as f64, geometry.cell_volume());
        let values = move |(report, &Statistics { min, max, sum }): (&Report, &Statistics)| match report {
            Report::Range(_) => vec![min, (sum / points).sqrt(), max],
            Report::Integral(_) => vec![sum * cell_volume],
            Report::Totals => vec![min, max, sum],
            Report::RootMean(..) => vec![(sum / points).sqrt()],
        };
        let (names, moments) = (reports.iter().flat_map(names).collect(), reports.iter().map(moment).collect());
        Self::computed(terms, moments, names, usize::MAX, move |all| reports.iter().zip(all).flat_map(values).collect())
    }

    /// The columns of [`Equations::quantity`](super::Equations::quantity). The two outputs are the size of the quantity
    /// `f`, and `exp(2 f)`; `trace` traces a list of them.
    pub(super) fn of_quantity<T: Clone>(
        geometry: &Geometry,
        [size, exp_squared]: [T; 2],
        trace: impl FnOnce(&[T]) -> Traced,
    ) -> Self {
        let reports =
            [Report::Totals, Report::RootMean("rms", Moment::Square), Report::RootMean("rms_exp", Moment::Value)];
        Self::new(geometry, trace(&[size.clone(), size, exp_squared]), reports.into())
    }

    pub(super) fn computed(
        terms: Traced,
        moments: Vec<Moment>,
        names: Vec<String>,
        checked: usize,
        finish: impl Fn(&[Statistics]) -> Vec<f64> + 'static,
    ) -> Self {
        Self { terms, moments, names, checked, finish: Box::new(finish) }
    }

    pub fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    pub fn terms(&self) -> (&Traced, Vec<Moment>) {
        (&self.terms, self.moments.clone())
    }

    /// Every rank calls this.
    pub fn reducer(&self, fields: &Fields) -> Result<Reducer> {
        let (terms, moments) = self.terms();
        Reducer::new(fields, terms.clone(), moments)
    }

    /// Fails if one of the `values` is not finite, which happens even while huge fields still are.
    pub fn check(&self, values: &[f64], step: u64) -> Result<()> {
        let Some((name, value)) =
            self.names.iter().zip(values).take(self.checked).find(|(_, value)| !value.is_finite())
        else {
            return Ok(());
        };
        let advice = "try shorter steps, more diffusion or more points";
        Err(Error::solution(format!("step {step}: {name} is {value}, so the solution has blown up; {advice}")))
    }

    /// One value per name, from what the reducer found.
    pub fn values(&self, statistics: &[Statistics]) -> Vec<f64> {
        (self.finish)(statistics)
    }
}
