//! The outputs that get rows: the series, the probes, the spectra and the traces.

use crate::case::Schedule;
use crate::comm::Communicator;
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::{Spectrometer, Term};
use crate::job::log::counted;
use crate::job::schedule::{Alarm, Moment};
use crate::math::formula::AXES;
use crate::output::{Folder, Table, Traces, names};
use crate::physics::invariants::SeriesRow;
use crate::physics::wave::Sampling;
use crate::simulation::Simulation;

pub struct Tables {
    series: Option<Sheet>,
    probes: Option<(Sheet, Vec<[usize; 3]>, Vec<Term>)>,
    spectra: Option<(Sheet, Spectrometer)>,
    /// Rank 0 has it, if there are receivers.
    traces: Option<Traces>,
    /// The latest row of the series, by name.
    pub latest: Vec<(String, f64)>,
}

/// One file, and when it gets its rows.
struct Sheet {
    name: &'static str,
    columns: Vec<String>,
    alarm: Alarm,
    /// Rank 0 has it.
    file: Option<Table>,
    /// The step of the last row that an earlier job left.
    inherited: Option<u64>,
    /// Whether its last row is there only because the run has ended.
    is_closed: bool,
}

impl Tables {
    /// A run that has `resumed` at some clock has written what was due then. Every rank calls this.
    pub fn new(simulation: &Simulation, resumed: Option<Clock>) -> Result<Self> {
        let Simulation { case, equations, stepper, .. } = simulation;
        let sheet = |name, schedule: Schedule, columns: Vec<&str>| Sheet {
            name,
            columns: columns.into_iter().map(String::from).collect(),
            alarm: Alarm::new(Some(schedule), resumed),
            file: None,
            inherited: None,
            is_closed: false,
        };
        let diagnostics = equations.series(case.precision);
        let series = case
            .output
            .series
            .map(|schedule| sheet(names::SERIES, schedule, [vec!["dt"], diagnostics.names()].concat()));
        let probes = case.output.probes.as_ref().map(|probes| {
            let place = ["probe"].into_iter().chain(AXES.into_iter().take(case.geometry.dimensions));
            let columns = place.chain(probes.fields.iter().map(String::as_str)).collect();
            (sheet(names::PROBES, probes.schedule, columns), probes.points.clone(), simulation.terms(&probes.fields))
        });
        let spectra = case.output.spectra.map(|own| {
            let all = equations.spectra(case.precision);
            let columns = ["shell", "k"].into_iter().chain(all.iter().map(|spectrum| spectrum.name)).collect();
            Ok((sheet(names::SPECTRA, own.schedule, columns), Spectrometer::new(&stepper.fields, &all, own.shells)?))
        });
        let spectra = spectra.transpose()?;
        Ok(Self { series, probes, spectra, traces: None, latest: Vec::new() })
    }

    fn sheets(&self) -> impl Iterator<Item = &Sheet> {
        self.series.iter().chain(self.probes.iter().map(|own| &own.0)).chain(self.spectra.iter().map(|own| &own.0))
    }

    fn sheets_mut(&mut self) -> impl Iterator<Item = &mut Sheet> {
        let others = self.probes.iter_mut().map(|own| &mut own.0).chain(self.spectra.iter_mut().map(|own| &mut own.0));
        self.series.iter_mut().chain(others)
    }

    /// Every rank calls this.
    pub fn open(&mut self, simulation: &Simulation, folder: &Folder) -> Result<()> {
        let (comm, case) = (&simulation.stepper.fields.machine.comm, &simulation.case);
        let (receivers, sampling) = (case.physics.receivers(), case.physics.sampling());
        if !receivers.is_empty() {
            let dt = simulation.stepper.clock.dt;
            let steps = sampling.steps(dt);
            if let Sampling::Interval(wanted) = sampling
                && (steps as f64 * dt / wanted - 1.0).abs() > 1e-9
            {
                tracing::warn!(
                    "wave.receivers.interval: {wanted} is no multiple of the step {dt}, so samples come every {}",
                    counted(steps as usize, "step")
                );
            }
            let open = || Traces::open(folder, receivers, case.geometry.dimensions);
            self.traces = comm.agree((comm.rank() == 0).then(open).transpose())?;
        }
        for sheet in self.sheets_mut() {
            let open = || Ok(sheet.file.insert(Table::open(folder, sheet.name, &sheet.columns)?).inherited);
            sheet.inherited = comm.on_root(open)?;
        }
        Ok(())
    }

    /// Brings the files up to date. Every rank calls this.
    pub fn flush(&mut self, comm: &Communicator) -> Result<()> {
        comm.agree(self.sheets_mut().flat_map(|sheet| &mut sheet.file).try_for_each(Table::flush))
    }

    pub fn next(&self) -> Moment {
        self.sheets().map(|sheet| sheet.alarm.next).fold(Moment::NEVER, Moment::or_sooner)
    }

    /// The names of the files whose last rows a longer run would not have.
    pub fn closed(&self) -> Vec<String> {
        self.sheets().filter(|sheet| sheet.is_closed).map(|sheet| sheet.name.into()).collect()
    }

    /// Writes the rows that are due now. Fails if the diagnostics show a blow-up. They are measured for a row of
    /// the series, and if the state `must_be_sound`. Every rank calls this.
    pub fn record(&mut self, simulation: &mut Simulation, is_last: bool, must_be_sound: bool) -> Result<()> {
        let (stepper, geometry) = (&mut simulation.stepper, simulation.case.geometry);
        let (clock, comm) = (stepper.clock, stepper.fields.machine.comm.clone());
        if !simulation.case.physics.receivers().is_empty() {
            let samples = stepper.take_samples();
            comm.agree(self.traces.as_mut().map_or(Ok(()), |traces| traces.append(&samples)))?;
        }
        let due = self.series.as_mut().and_then(|sheet| sheet.rings(clock, is_last).then_some(sheet));
        if due.is_some() || must_be_sound {
            let SeriesRow(row) = simulation.measure()?;
            if let Some(sheet) = due {
                let values = std::iter::once(clock.dt).chain(row.iter().map(|(_, value)| *value));
                sheet.append(&comm, clock, [(None, values.collect())])?;
                self.latest = row;
            }
        }
        let stepper = &mut simulation.stepper;
        if let Some((sheet, points, terms)) = &mut self.probes
            && sheet.rings(clock, is_last)
        {
            let values = stepper.view()?.probe(points, terms)?;
            let row = |(number, (place, values)): (usize, (&[f64; 3], &[f64]))| {
                (Some(number), [&place[..geometry.dimensions], values].concat())
            };
            let places = simulation.case.output.probes.iter().flat_map(|probes| &probes.places);
            sheet.append(&comm, clock, places.zip(values.chunks(terms.len())).enumerate().map(row))?;
        }
        if let Some((sheet, meter)) = &mut self.spectra
            && sheet.rings(clock, is_last)
        {
            let (values, width) = (meter.measure(stepper.view()?)?, meter.shells.width);
            let row = |(shell, values): (usize, Vec<f64>)| (Some(shell), [vec![shell as f64 * width], values].concat());
            sheet.append(&comm, clock, values.into_iter().enumerate().map(row))?;
        }
        Ok(())
    }
}

impl Sheet {
    fn rings(&mut self, clock: Clock, is_last: bool) -> bool {
        self.is_closed = is_last && !self.alarm.next.has_come(clock) && self.inherited != Some(clock.step);
        self.alarm.rings(clock, is_last)
    }

    fn append(
        &mut self,
        comm: &Communicator,
        clock: Clock,
        rows: impl IntoIterator<Item = (Option<usize>, Vec<f64>)>,
    ) -> Result<()> {
        let file = self.file.as_mut().filter(|_| self.inherited != Some(clock.step));
        comm.agree(file.map_or(Ok(()), |file| file.append(clock, rows)))
    }
}
