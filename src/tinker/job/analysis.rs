//! `solver analyze`: the energies, forces and dipoles of single configurations.

use crate::comm::Communicator;
use crate::domain::{Cell, Machine, Placement};
use crate::error::Result;
use crate::forcefield::amoeba::{self, AmoebaModel};
use crate::job::stdout::ignore_broken_pipe;
use crate::output::atoms::to_stream;
use crate::particles::Arithmetic;
use crate::tinker::case::{PresentTerm, PresentTerms, TinkerCommand, arithmetic};
use crate::tinker::files::{self as tinker, AssignedModel, Keywords, XyzFrame, XyzFrames};
use crate::tinker::simulation::engine_settings;
use serde_json::{Value, json};
use std::path::Path;
use std::rc::Rc;

/// The results for one frame, in kcal/mol, angstrom and elementary charges. The lists have this rank's atoms, in the
/// order of their file.
pub struct Analysis {
    /// The total, and then the terms that the model has.
    pub energy: Vec<(&'static str, f64)>,
    pub forces: Vec<[f64; 3]>,
    pub induced_dipoles: Vec<[f64; 3]>,
    /// Tinker's second set of induced dipoles, which the field with the p-scale factors induces.
    induced_dipoles_p: Vec<[f64; 3]>,
    /// The derivative of the energy by the strain.
    virial: [[f64; 3]; 3],
    pcg_iterations: u64,
    present: PresentTerms,
}

impl Analysis {
    /// Analyses one configuration. Every rank calls this with the `positions` of its atoms.
    pub fn of(
        machine: &Rc<Machine>,
        model: &AmoebaModel,
        positions: &[[f64; 3]],
        cell: Option<Cell>,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let (mut host, present) = (amoeba::host_atoms(model, positions, cell)?, PresentTerms::of(model));
        let mut dynamics = amoeba::start(machine, model, &engine_settings(arithmetic), &host, 0, Vec::new())?;
        let (pcg_iterations, sums) = (dynamics.statistics().iterations, dynamics.energy_virial()?);
        dynamics.collect(&mut host)?;
        let (induced_dipoles, induced_dipoles_p) =
            amoeba::dipoles(&mut dynamics, &host)?.into_iter().map(|[first, second]| (first, second)).unzip();
        let [xx, yy, zz, xy, xz, yz] = sums.virial.map(|part| 0.0 - part);
        Ok(Self {
            energy: [vec![("total", sums.total())], present.energies(&sums)].concat(),
            forces: host.atoms.iter().map(|atom| atom.force).collect(),
            induced_dipoles,
            induced_dipoles_p,
            virial: [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]],
            pcg_iterations,
            present,
        })
    }

    /// Prints all results as one line of JSON, of which each rank formats its own atoms. Every rank calls this.
    pub fn print_json(&self, machine: &Machine) -> Result<()> {
        let (energy, counts) = (Value::from_iter(self.energy.iter().copied()), Value::from_iter(self.present.counts()));
        let (virial, iterations, starts_list) = (json!(self.virial), self.pcg_iterations, machine.comm.rank() == 0);
        let printed = to_stream(machine, &mut std::io::stdout(), |writer| {
            writer.put(format!(r#"{{"energy":{energy}"#));
            for (name, vectors) in [
                ("forces", &self.forces),
                ("induced_dipoles", &self.induced_dipoles),
                ("induced_dipoles_p", &self.induced_dipoles_p),
            ] {
                writer.put(format!(r#","{name}":["#));
                writer.rows(vectors.len(), |place, text| {
                    text.extend((place > 0 || !starts_list).then_some(b','));
                    serde_json::to_writer(text, &vectors[place]).expect("a vector is plain data");
                });
                writer.put("]");
            }
            writer.put(format!(r#","virial":{virial},"term_counts":{counts},"pcg_iterations":{iterations}}}"#) + "\n");
        });
        machine.comm.agree(ignore_broken_pipe(printed))
    }

    /// The energies, as Tinker's option E prints them.
    pub fn energy_table(&self) -> String {
        let head = format!(
            "\n Total Potential Energy : {:24.8} Kcal/mole\n\n Energy Component Breakdown : {:>20} {:>16}\n",
            self.energy[0].1, "Kcal/mole", "Interactions"
        );
        let row = |(PresentTerm { title, count, .. }, (_, energy)): (&PresentTerm, &(&str, f64))| {
            format!("\n {title:28} {energy:20.8}{}", count.map_or(String::new(), |count| format!(" {count:16}")))
        };
        head + &self.present.terms.iter().zip(&self.energy[1..]).map(row).collect::<String>()
    }

    pub fn virial_table(&self) -> String {
        let rows = ["Internal Virial Tensor :", "", ""].into_iter().zip(self.virial);
        rows.map(|(title, [x, y, z])| format!("\n {title:28} {x:15.6} {y:15.6} {z:15.6}")).collect()
    }
}

/// Hands `report` the machine, and the number and the analysis of each frame of a file. Every rank calls this.
pub fn run(
    names: TinkerCommand,
    wanted: Arithmetic,
    comm: &Communicator,
    placement: &Placement,
    mut report: impl FnMut(&Machine, usize, Analysis) -> Result<()>,
) -> Result<()> {
    let open = || {
        let (file, line) = (tinker::find_xyz(names.xyz)?, names.parameters.map(Keywords::parameters_line));
        let (key, extra) = (tinker::find_key(&file, names.key)?, line.as_deref().map(|line| ("--parameters", line)));
        let keywords = Keywords::read(key.as_deref(), extra, Path::new(""))?;
        Ok((keywords, file))
    };
    let (keywords, file) = comm.agree(open())?;
    let mut frames = XyzFrames::open(comm, &file)?;
    tracing::info!("{}", tinker::describe_files(&[&[file], &keywords.files[..]].concat()));
    let machine = Rc::new(Machine::new(comm, placement)?);
    let (mut known, mut number) = (None::<(XyzFrame, AssignedModel, _)>, 0);
    while let Some(mut frame) = frames.next().transpose()? {
        number += 1;
        // As in Tinker, the first frame fixes the mesh and the places of the restraints.
        known.take_if(|(first, ..)| first.share.total != frame.share.total);
        known.take_if(|(first, ..)| {
            !comm.holds_everywhere(first.types == frame.types && first.neighbors == frame.neighbors)
        });
        known.take_if(|(first, ..)| first.cell.is_some() != frame.cell.is_some());
        let (_, assigned, arithmetic) = match &mut known {
            Some(known) => known,
            none => {
                let mut assigned = tinker::assign(&frame, &keywords)?;
                let arithmetic = arithmetic(&assigned.model, wanted, &mut assigned.warnings);
                assigned.warnings.iter().filter(|_| number == 1).for_each(|warning| tracing::warn!("{warning}"));
                none.insert((frame.clone(), assigned, arithmetic))
            }
        };
        frame.cell = comm.agree(keywords.cell(&frame))?;
        let longest_bond = frame.longest_bond();
        let analysis = Analysis::of(&machine, &assigned.model, &frame.positions, frame.cell, *arithmetic)
            .map_err(|error| longest_bond.blame(error));
        let place = if number == 1 { frame.origin } else { format!("{}, frame {number}", frame.origin) };
        report(&machine, number, analysis.map_err(|error| error.at_place(place))?)?;
    }
    Ok(())
}
