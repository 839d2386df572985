//! `read_data` and `write_data`. A data file holds the box, the atoms, the topology and the coefficients.

use super::TypeLabels;
use crate::comm::{Communicator, ReduceOperation};
use crate::device::host::ThreadTeam;
use crate::domain::Cell;
use crate::error::Result;
use crate::input::atom_files::data::{self, CoefficientLine, CoefficientSection};
use crate::lammps::language::words::{Words, refuse_if};
use crate::lammps::styles::{bonded, pair};
use crate::lammps::{Action, System};
use crate::particles::{Atom, BondedKind, BondedTuple, HostAtoms, MOST_BONDED_TYPES, MOST_TYPES, TypeFamily};
use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

/// The keywords `{prefix}bond/types` and so on, each with its kind, and the keywords `extra/bond/per/atom` and so on.
/// The latter reserve memory in LAMMPS, and have no effect here.
pub fn type_keywords(prefix: &str) -> Vec<(String, Option<BondedKind>)> {
    let types = BondedKind::ALL.map(|kind| (format!("{prefix}{}/types", kind.name()), Some(kind)));
    let lists = BondedKind::ALL.map(BondedKind::name).into_iter().chain(["special"]);
    types.into_iter().chain(lists.map(|list| (format!("extra/{list}/per/atom"), None))).collect()
}

/// What a replay needs of a data file: everything but the atoms and the bonded tuples. Checkpoints store it.
#[derive(Clone, Serialize, Deserialize)]
struct DataSummary {
    cell: Cell,
    masses: Vec<Option<f64>>,
    /// The numbers of bonded types, as `bond_types` and so on.
    #[serde(flatten)]
    types: serde_json::Map<String, serde_json::Value>,
    /// The numbers of atoms, bonds and so on. These and the `labels` are indexed by [`TypeFamily::index`].
    counts: Vec<u64>,
    labels: Vec<Vec<String>>,
    coefficients: Vec<CoefficientLine>,
}

fn types_key(kind: BondedKind) -> String {
    format!("{}_types", kind.name())
}

pub fn read_data(system: &mut System, words: &mut Words) -> Result<()> {
    let (name, mut takes_coefficients, mut extra_types) = (words.word("the file")?, true, [0; TypeFamily::COUNT]);
    let keywords = type_keywords("extra/");
    let keywords = keywords.iter().map(|(name, kind)| (name.as_str(), kind.map(TypeFamily::Bonded)));
    let keywords = Vec::from_iter(keywords.chain([("extra/atom/types", Some(TypeFamily::Atom)), ("nocoeff", None)]));
    while let Some(keyword) = words.peek().map(str::to_owned) {
        match words.choice("the keyword", &keywords)? {
            Some(family) => extra_types[family.index()] = words.whole("the number of types", 0)? as usize,
            None if keyword == "nocoeff" => takes_coefficients = false,
            None => drop(words.whole(&keyword, 0)?),
        }
    }
    system.atoms.check_no_box()?;
    let (path, mut read) = (system.script.files.input(&system.comm, &name)?, None);
    let team = &system.comm.agree(ThreadTeam::new(system.script.files.threads))?;
    let mut summary = system.content_of(&path, |system| {
        let data::DataFile { atoms: host, labels, coefficients } =
            data::read(&system.comm, team, &path, system.setup.atom_style, system.setup.periodic)?;
        let (comm, host) = (&system.comm, &*read.insert(host));
        let groups = host.topology.groups.iter();
        let types = groups.clone().map(|group| (types_key(group.kind), group.types.into())).collect();
        let counts = [host.atom_count(comm)].into_iter().chain(groups.map(|group| group.count(comm))).collect();
        let masses = host.masses.clone();
        Ok(DataSummary { cell: host.cell, masses, types, counts, labels: labels.into(), coefficients })
    })?;
    // Files often have coefficients of dihedrals and impropers that the script leaves without a style.
    let has_no_style = |kind: BondedKind| !kind.is_in_format_1() && !system.setup.forces.has_style(kind);
    let is_skipped = |section| matches!(section, CoefficientSection::Bonded(kind) if has_no_style(kind));
    summary.coefficients.retain(|line| takes_coefficients && !is_skipped(line.section));
    // A file that the script has written itself is no input, so no edit of it needs to be noticed.
    let input = read.as_ref().filter(|_| !system.script.files.outputs.contains(&path));
    if let (Some(host), Some(journal)) = (input, system.atoms.journal()) {
        let lines: Vec<_> = summary.coefficients.iter().map(|line| (line.section, &line.words)).collect();
        let coefficients = crc32fast::hash(serde_json::json!([summary.masses, lines]).to_string().as_bytes());
        let atoms = checksum_of_atoms(&system.comm, team, host);
        let tuples = BondedKind::ALL.into_iter().filter(|kind| !kind.is_in_format_1()).map(|kind| {
            let sum = checksum_of_tuples(&system.comm, team, host, kind);
            format!("read_data of {} with the checksum {sum:08x}", kind.plural())
        });
        let atoms = format!("read_data of {} atoms with the checksum {atoms:08x}", summary.counts[0]);
        let coefficients = format!("read_data of masses and coefficients with the checksum {coefficients:08x}");
        journal.history.enter_data(atoms, tuples.collect(), coefficients, system.setup.clock.totals.runs);
    }

    let mut host = read.unwrap_or_else(|| HostAtoms::new(summary.cell, 0));
    let atom_types = summary.masses.len() + extra_types[0];
    for (group, extra) in host.topology.groups.iter_mut().zip(&extra_types[1..]) {
        let given = summary.types.get(&types_key(group.kind)).and_then(|types| types.as_u64());
        group.types = given.unwrap_or(0) as usize + extra;
    }
    let too_many = atom_types > MOST_TYPES || host.topology.groups.iter().any(|group| group.types > MOST_BONDED_TYPES);
    let feature = format_args!("having more than {MOST_TYPES} atom types or {MOST_BONDED_TYPES} of a bonded kind");
    refuse_if(too_many, feature)?;
    host.masses = summary.masses;
    host.masses.resize(atom_types, None);
    system.setup.labels = TypeLabels::default();
    for (labels, names) in system.setup.labels.0.iter_mut().zip(summary.labels) {
        labels.extend(names.into_iter().zip(0..));
    }
    system.atoms.set_box(host);
    system.atoms.expected_count = summary.counts[0] as f64;
    system.setup.data_file_counts.clone_from(&summary.counts);
    for line in &summary.coefficients {
        apply(system, line).map_err(|error| error.at_place(format_args!("{}:{}", path.display(), line.line)))?;
    }
    // The message always counts atoms, bonds and angles.
    let counted = TypeFamily::all().zip(summary.counts).filter(|&(family, count)| count > 0 || family.index() < 3);
    let counted = Vec::from_iter(counted.map(|(family, count)| format!("{count} {}s", family.name())));
    let (last, others) = counted.split_last().expect("the atoms are counted");
    system.print_line(format_args!("Read {} and {last} from {name}", others.join(", ")));
    Ok(())
}

/// The sum of the CRC-32 of the bytes that `encode` gives each of the `items` of all ranks. Every rank calls this.
fn sum_of_checksums<T: Sync>(
    comm: &Communicator,
    team: &ThreadTeam,
    items: &[T],
    encode: impl Fn(&T, &mut Vec<u8>) + Sync,
) -> u32 {
    let sums = team.map(&Vec::from_iter(items.chunks(1 << 14)), |items| {
        let (mut bytes, hasher) = (Vec::new(), crc32fast::Hasher::new());
        let checksum = |item| {
            let mut hasher = hasher.clone();
            bytes.clear();
            encode(item, &mut bytes);
            hasher.update(&bytes);
            hasher.finalize()
        };
        items.iter().map(checksum).fold(0, u32::wrapping_add)
    });
    let mut sum = [sums.into_iter().fold(0, u32::wrapping_add).into()];
    comm.all_reduce(&mut sum, ReduceOperation::Sum);
    sum[0] as u32
}

/// A checksum of the tuples of one `kind`, in any order and on any ranks. Every rank calls this.
fn checksum_of_tuples(comm: &Communicator, team: &ThreadTeam, host: &HostAtoms, kind: BondedKind) -> u32 {
    let encode =
        |tuple: &BondedTuple, bytes: &mut Vec<u8>| tuple.words().for_each(|word| bytes.extend(word.to_ne_bytes()));
    sum_of_checksums(comm, team, &host.topology[kind].tuples, encode)
}

/// A checksum of the cell, atoms, bonds and angles, in any order and on any ranks. Reals are rounded, so that the last
/// bits of another machine's arithmetic make no difference. Every rank calls this.
fn checksum_of_atoms(comm: &Communicator, team: &ThreadTeam, host: &HostAtoms) -> u32 {
    let rounded = |vectors: [[f64; 3]; 3]| vectors.map(|vector| vector.map(|x| (x as f32 + 0.0).to_le_bytes()));
    let atoms = sum_of_checksums(comm, team, &host.atoms, |atom: &Atom, bytes| {
        let (place, others) = (host.cell.unwrapped(atom.position, atom.image), [atom.charge, atom.mass, atom.diameter]);
        bytes.extend_from_slice(cast_slice(&[atom.id, atom.molecule as u64, atom.kind.into()]));
        bytes.extend_from_slice(cast_slice(&rounded([place, atom.velocity, others])));
    });
    let bonds = [BondedKind::Bond, BondedKind::Angle].map(|kind| checksum_of_tuples(comm, team, host, kind));
    let Cell { low, high, tilt, .. } = host.cell;
    let cell = crc32fast::hash(cast_slice(&rounded([low, high, tilt.unwrap_or_default()])));
    [atoms, cell].into_iter().chain(bonds).fold(0, u32::wrapping_add)
}

/// Carries out a row of coefficients as the command `pair_coeff`, `bond_coeff` and so on would.
fn apply(system: &mut System, line: &CoefficientLine) -> Result<()> {
    let CoefficientLine { section, style_hint, words, .. } = line;
    let repeated_type = words.first().filter(|_| *section == CoefficientSection::Pair);
    let words = &mut Words::new(repeated_type.into_iter().chain(words));
    let result = match section {
        CoefficientSection::Pair | CoefficientSection::PairIJ => pair::pair_coeff(system, words),
        CoefficientSection::Bonded(kind) => bonded::coeff(*kind, system, words),
    };
    result.and_then(|()| words.finish()).map_err(|error| {
        let hint = style_hint.as_ref().map_or(String::new(), |style| format!(" are for the style {style}, and"));
        error.followed_by(format_args!("; these coefficients{hint} can be left out with `read_data ... nocoeff`"))
    })
}

/// Reads the keywords, and leaves the writing of the file to the job.
pub fn write_data(system: &mut System, words: &mut Words) -> Result<()> {
    let name = words.word("the file")?.replacen('*', &system.setup.clock.step.to_string(), 1);
    let (mut has_coefficients, mut has_all_pairs) = (true, false);
    while let Some(keyword) = words.keyword(&["nocoeff", "pair", "types", "nofix", "nolabelmap", "noinit"])? {
        match keyword {
            "nocoeff" => has_coefficients = false,
            "pair" => has_all_pairs = words.one_of("the pairs", &["ii", "ij"])? == "ij",
            "types" => drop(words.one_of("the form of types", &["numeric"])?),
            _ => {}
        }
    }
    let host = system.atoms.host()?;
    let coefficients = has_coefficients.then(|| system.setup.forces.data_sections(host, has_all_pairs));
    let path = system.script.files.output(&system.comm, &name)?;
    system.script.action = Some(Action::WriteData { path, coefficients: coefficients.unwrap_or_default() });
    Ok(())
}
