//! Named numbers that come from reducing terms over the grid.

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

pub struct Diagnostics {
    terms: Traced,
    reports: Vec<Report>,
    names: Vec<String>,
    points: f64,
    cell_volume: f64,
}

impl Diagnostics {
    /// `reports` has one entry per output of `terms`.
    pub(super) fn new(geometry: &Geometry, terms: Traced, reports: Vec<Report>) -> Self {
        let names = |report: &Report| match report {
            Report::Range(name) => ["min", "rms", "max"].map(|kind| format!("{name}_{kind}")).to_vec(),
            Report::Totals => ["min", "max", "sum"].map(String::from).to_vec(),
            Report::Integral(name) | Report::RootMean(name, _) => vec![name.to_string()],
        };
        Self {
            terms,
            names: reports.iter().flat_map(names).collect(),
            reports,
            points: geometry.count() as f64,
            cell_volume: geometry.spacing[..geometry.dimensions].iter().product(),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    pub fn terms(&self) -> (&Traced, Vec<Moment>) {
        let moment = |report: &Report| match report {
            Report::Range(_) => Moment::Square,
            Report::Integral(_) | Report::Totals => Moment::Value,
            Report::RootMean(_, moment) => *moment,
        };
        (&self.terms, self.reports.iter().map(moment).collect())
    }

    /// Every rank calls this.
    pub fn reducer(&self, fields: &Fields) -> Result<Reducer> {
        let (terms, moments) = self.terms();
        Reducer::new(fields, terms.clone(), moments)
    }

    /// Fields can be finite and yet so large that nothing can be computed from them.
    pub fn check(&self, values: &[f64], step: u64) -> Result<()> {
        let Some((name, value)) = self.names.iter().zip(values).find(|(_, value)| !value.is_finite()) else {
            return Ok(());
        };
        let advice = "try shorter steps, more diffusion or more points";
        Err(Error::solution(format!("step {step}: {name} is {value}, so the solution has blown up; {advice}")))
    }

    /// One value per name, from what the reducer found.
    pub fn values(&self, statistics: &[Statistics]) -> Vec<f64> {
        let values = |(report, &Statistics { min, max, sum }): (&Report, _)| match report {
            Report::Range(_) => vec![min, (sum / self.points).sqrt(), max],
            Report::Integral(_) => vec![sum * self.cell_volume],
            Report::Totals => vec![min, max, sum],
            Report::RootMean(..) => vec![(sum / self.points).sqrt()],
        };
        self.reports.iter().zip(statistics).flat_map(values).collect()
    }
}
