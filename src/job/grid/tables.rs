//! Writes a grid's tabular output: the time series, the probes, the spectra and the receivers' traces.

use crate::case::OutputInterval;
use crate::comm::Communicator;
use crate::error::Result;
use crate::grid::{FieldTerm, Spectrometer};
use crate::job::DueAt;
use crate::job::log::counted;
use crate::job::schedule::Trigger;
use crate::math::formula::AXES;
use crate::output::{CsvTable, Folder, Traces, names};
use crate::physics::Sampling;
use crate::physics::invariants::SeriesRow;
use crate::simulation::GridSimulation;
use tracing::warn;

/// Every rank calls the methods.
pub struct TableObservers {
    /// The time series comes first: it detects a blow-up before any other table gets a row.
    tables: Vec<TableObserver>,
    /// `traces.npy`, on rank 0 of a case with receivers.
    traces: Option<Traces>,
    /// The latest row of the time series, as names and values.
    pub latest: Vec<(String, f64)>,
}

/// One CSV file: what it holds, and when it gets its rows.
struct TableObserver {
    name: &'static str,
    /// The columns after the step and the time.
    columns: Vec<String>,
    kind: TableKind,
    trigger: Trigger,
    /// Only rank 0 has the file.
    file: Option<CsvTable>,
    /// The step of the last row from an earlier job, which must not be written twice.
    inherited_step: Option<u64>,
    /// Whether the last row is off schedule, and was written only because the run has ended.
    has_final_row: bool,
}

enum TableKind {
    /// One row of the physics' diagnostics.
    Series,
    /// A row for each probe, with the values of these fields.
    Probes(Vec<FieldTerm>),
    /// A row for each shell of wave numbers.
    Spectra(Box<Spectrometer>),
}

impl TableObservers {
    /// Opens no file yet. A run that `is_resumed` has written what was due at its current step.
    pub fn new(simulation: &GridSimulation, is_resumed: bool) -> Result<Self> {
        let GridSimulation { case, equations, stepper, .. } = simulation;
        let mut tables = Vec::new();
        let mut add = |name, schedule: OutputInterval, columns: Vec<&str>, kind| {
            let trigger = Trigger::new(Some(schedule), is_resumed.then_some(stepper.clock));
            let (columns, file, inherited_step) = (columns.into_iter().map(String::from).collect(), None, None);
            tables.push(TableObserver { name, columns, kind, trigger, file, inherited_step, has_final_row: false });
        };
        if let Some(schedule) = case.output.series {
            let diagnostics = equations.series(case.precision);
            add(names::SERIES, schedule, [vec!["dt"], diagnostics.names()].concat(), TableKind::Series);
        }
        if let Some(probes) = &case.output.probes {
            let position = ["probe"].into_iter().chain(AXES.into_iter().take(case.geometry.dimensions));
            let columns = position.chain(probes.fields.iter().map(String::as_str)).collect();
            add(names::PROBES, probes.schedule, columns, TableKind::Probes(simulation.terms(&probes.fields)));
        }
        if let Some(wanted) = case.output.spectra {
            let spectra = equations.spectra(case.precision);
            let columns = ["shell", "k"].into_iter().chain(spectra.iter().map(|spectrum| spectrum.name)).collect();
            let meter = Spectrometer::new(&stepper.fields, &spectra, wanted.shells)?;
            add(names::SPECTRA, wanted.schedule, columns, TableKind::Spectra(meter.into()));
        }
        Ok(Self { tables, traces: None, latest: Vec::new() })
    }

    pub fn open(&mut self, simulation: &GridSimulation, folder: &Folder) -> Result<()> {
        let (comm, case) = (&simulation.stepper.fields.machine.comm, &simulation.case);
        let (receivers, sampling) = (case.physics.receivers(), case.physics.sampling());
        if !receivers.is_empty() {
            let dt = simulation.stepper.clock.dt;
            let steps = sampling.steps(dt);
            if let Sampling::Interval(wanted) = sampling
                && (steps as f64 * dt / wanted - 1.0).abs() > 1e-9
            {
                let gap = counted(steps as usize, "step");
                warn!("wave.receivers.interval: {wanted} is no multiple of the step {dt}, so samples come every {gap}");
            }
            let open = || Traces::open(folder, receivers, case.geometry.dimensions);
            self.traces = comm.agree((comm.rank() == 0).then(open).transpose())?;
        }
        for table in &mut self.tables {
            let open = || Ok(table.file.insert(CsvTable::open(folder, table.name, &table.columns)?).inherited_step);
            table.inherited_step = comm.on_root(open)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, comm: &Communicator) -> Result<()> {
        comm.agree(self.tables.iter_mut().flat_map(|table| &mut table.file).try_for_each(CsvTable::flush))
    }

    pub fn next(&self) -> DueAt {
        DueAt::soonest(self.tables.iter().map(|table| &table.trigger))
    }

    /// The files whose last row is off schedule. A job that extends the run removes those rows.
    pub fn with_final_row(&self) -> Vec<String> {
        self.tables.iter().filter(|table| table.has_final_row).map(|table| table.name.into()).collect()
    }

    /// Writes the rows that are due now. The diagnostics are measured for a row of the series, and also if the caller
    /// `wants_diagnostics`. This fails if they show a blow-up.
    pub fn observe(&mut self, simulation: &mut GridSimulation, is_last: bool, wants_diagnostics: bool) -> Result<()> {
        let (clock, comm) = (simulation.stepper.clock, simulation.stepper.fields.machine.comm.clone());
        if !simulation.case.physics.receivers().is_empty() {
            let samples = simulation.stepper.take_samples();
            comm.agree(self.traces.as_mut().map_or(Ok(()), |traces| traces.append(&samples)))?;
        }
        let series = self.tables.first().filter(|table| matches!(table.kind, TableKind::Series));
        if wants_diagnostics && !series.is_some_and(|series| is_last || series.trigger.next.has_come(clock)) {
            simulation.measure()?;
        }
        for table in &mut self.tables {
            let is_scheduled = table.trigger.next.has_come(clock);
            table.has_final_row = is_last && !is_scheduled && table.inherited_step != Some(clock.step);
            if !table.trigger.fires(clock, is_last) {
                continue;
            }
            let rows = match &mut table.kind {
                TableKind::Series => {
                    SeriesRow(self.latest) = simulation.measure()?;
                    vec![[clock.dt].into_iter().chain(self.latest.iter().map(|(_, value)| *value)).collect()]
                }
                TableKind::Probes(terms) => {
                    let probes = simulation.case.output.probes.as_ref().expect("the table is of the case's probes");
                    let values = simulation.stepper.view()?.probe(&probes.points, terms)?;
                    let places = probes.places.iter().map(|place| &place[..simulation.case.geometry.dimensions]);
                    places.zip(values.chunks(terms.len())).map(|(place, values)| [place, values].concat()).collect()
                }
                TableKind::Spectra(meter) => {
                    let shells = meter.measure(simulation.stepper.view()?)?.into_iter().enumerate();
                    shells.map(|(shell, values)| [vec![shell as f64 * meter.shells.width], values].concat()).collect()
                }
            };
            let is_numbered = !matches!(table.kind, TableKind::Series);
            let file = table.file.as_mut().filter(|_| table.inherited_step != Some(clock.step));
            comm.agree(file.map_or(Ok(()), |file| file.append(clock, rows, is_numbered)))?;
        }
        Ok(())
    }
}
