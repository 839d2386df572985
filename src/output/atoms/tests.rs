use super::*;
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::output::FileRecord;
use crate::particles::{Atom, BondedTuple, Group, HostAtoms};
use proptest::prelude::*;
use std::fs;
use std::path::Path;

fn two_atoms() -> HostAtoms {
    let cell =
        Cell { low: [0.0; 3], high: [4.0, 2.0, 8.0], tilt: Some([-1.0, 0.5, 0.25]), periodic: [true, true, false] };
    let mut host = HostAtoms::new(cell, 2);
    host.atoms = vec![
        Atom { image: [1, -1, 0], groups: 3, ..Atom::new(3, 1, cell.cartesian([0.25, 0.5, 0.75])) },
        Atom::new(7, 0, [1.0, 1.0, 0.0]),
    ];
    host
}

fn settings(path: &Path, style: DumpStyle) -> DumpSettings {
    DumpSettings::new(path.parent().unwrap(), path.file_name().unwrap().to_str().unwrap(), Group::ALL, style, 10)
}

fn write(dump: &mut DumpWriter, host: &HostAtoms, step: u64) -> Result<()> {
    let (atoms, extras) = (host.clone().into(), vec![vec![1.5, 2.5], vec![-1.0, -2.0]]);
    let frame = DumpFrame { atoms, step, steps_made: step, time: 0.5 * step as f64, dt: 0.5, extras };
    dump.write(&crate::testing::machine("cpu"), frame)
}

#[test]
fn a_custom_dump_has_the_layout_of_lammps() {
    let (folder, record) = FileRecord::for_test();
    let names = ["id", "c_a", "element", "xu", "ysu", "zs", "iy", "v_b"];
    let columns = names.map(|name| DumpColumn::named(name).unwrap_or(DumpColumn::Extra(name.into())));
    let by_column = [(1, PrintfFormat::new("%.2f").unwrap())].into();
    let formats = ColumnFormats { by_column, integer: PrintfFormat::new("%3d").ok(), ..ColumnFormats::default() };
    let plain = settings(&folder.path().join("frame.*.txt"), DumpStyle::Custom(columns.into()));
    let (elements, units) = (Some(vec!["O".into(), "H".into()]), Some("real"));
    let settings = DumpSettings { group: Group(1), elements, formats, time: true, units, pad: 4, ..plain };
    let mut dump = DumpWriter::new(settings, &record);
    write(&mut dump, &two_atoms(), 25).unwrap();
    let expected = "ITEM: UNITS\nreal\nITEM: TIME\n12.5\nITEM: TIMESTEP\n25\nITEM: NUMBER OF ATOMS\n1
ITEM: BOX BOUNDS xy xz yz pp pp ff
-1.0000000000000000e+00 4.5000000000000000e+00 -1.0000000000000000e+00
0.0000000000000000e+00 2.2500000000000000e+00 5.0000000000000000e-01
0.0000000000000000e+00 8.0000000000000000e+00 2.5000000000000000e-01
ITEM: ATOMS id c_a element xu ysu zs iy v_b
  3 1.50 H 5.875 -0.5 0.75  -1 -1
";
    assert_eq!(fs::read_to_string(folder.path().join("frame.0025.txt")).unwrap(), expected);
}

#[test]
fn a_reopened_dump_repeats_no_frame() {
    let ((folder, record), host, comm) = (FileRecord::for_test(), two_atoms(), Communicator::single());
    for style in [DumpStyle::Atom, DumpStyle::Xyz, DumpStyle::Dcd] {
        let path = folder.path().join("dump");
        let settings = DumpSettings { units: Some("lj"), ..settings(&path, style) };
        let mut dump = DumpWriter::new(settings.clone(), &record);
        let mut stages = Vec::new();
        for step in [0, 10, 20] {
            write(&mut dump, &host, step).unwrap();
            stages.push((dump.length(), fs::read(&path).unwrap()));
        }
        let mut resumed = DumpWriter::new(settings.clone(), &record);
        resumed.reopen(&comm, stages[0].0).unwrap();
        assert_eq!(fs::read(&path).unwrap(), stages[0].1);
        write(&mut resumed, &host, 10).unwrap();
        assert_eq!((resumed.length(), fs::read(&path).unwrap()), stages[1]);
        let too_short = DumpWriter::new(settings, &record).reopen(&comm, stages[2].0).unwrap_err();
        assert!(too_short.to_string().contains("at the checkpoint"), "{too_short}");
    }
}

#[test]
fn an_appending_dump_keeps_what_was_there() {
    let (folder, record) = FileRecord::for_test();
    let path = folder.path().join("dump.xyz");
    fs::write(&path, "earlier\n").unwrap();
    let mut dump = DumpWriter::new(DumpSettings { append: true, ..settings(&path, DumpStyle::Xyz) }, &record);
    write(&mut dump, &two_atoms(), 5).unwrap();
    let expected = "earlier\n2\n Atoms. Timestep: 5\n2 0.875 1.1875 6\n1 1 1 0\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert_eq!(dump.length().bytes, (expected.len() - "earlier\n".len()) as u64);
}

#[test]
fn a_dcd_file_counts_its_frames_and_keeps_its_atoms() {
    let ((folder, record), mut host) = (FileRecord::for_test(), two_atoms());
    let path = folder.path().join("dump.dcd");
    let mut dump = DumpWriter::new(DumpSettings { unwrap: true, ..settings(&path, DumpStyle::Dcd) }, &record);
    [30, 40].into_iter().for_each(|step| write(&mut dump, &host, step).unwrap());
    host.atoms.pop();
    assert!(write(&mut dump, &host, 50).unwrap_err().to_string().contains("of 2 atoms cannot take a frame of 1"));
    let words: Vec<_> = fs::read(&path).unwrap().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    assert_eq!(words[..6], [84, u32::from_le_bytes(*b"CORD"), 2, 30, 10, 40]);
    assert_eq!(words[words.len() - 12..][..4], [8, 5.875f32.to_bits(), 1f32.to_bits(), 8]);
}

#[test]
fn settings_that_disagree_are_refused() {
    let plain = settings(Path::new("dump"), DumpStyle::Atom);
    let line = |text| ColumnFormats { line: PrintfFormat::line(text).unwrap(), ..ColumnFormats::default() };
    for (settings, cause) in [
        (DumpSettings { name: "dump.gz".into(), ..plain.clone() }, "compressed"),
        (DumpSettings { name: "dump.*".into(), style: DumpStyle::Dcd, ..plain.clone() }, "neither"),
        (DumpSettings { elements: Some(vec!["C".into()]), ..plain.clone() }, "1 names for 2"),
        (DumpSettings { formats: line("%d %d %g"), ..plain.clone() }, "3 conversions for 5"),
        (DumpSettings { formats: line("%d %d %d %g %g"), ..plain.clone() }, "of `xs`"),
    ] {
        let message = settings.check(2).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// An atom for each of the `rows`, with the properties of `style`, and a tuple of each kind that it allows.
fn atoms_of(style: AtomStyle, tilt: Option<[f64; 3]>, rows: &[[f64; 9]]) -> HostAtoms {
    let cell = Cell { low: [-0.1, 0.2, 1.0 / 3.0], high: [3.0, 4.0, 5.0], tilt, periodic: [true, true, false] };
    let (mut host, is_sphere) = (HostAtoms::new(cell, 2), style == AtomStyle::Sphere);
    host.masses = [0.1, 1e-7].map(|mass| (!is_sphere).then_some(mass)).into();
    for (n, &[x, y, z, u, v, w, charge, mass, diameter]) in (1..).zip(rows) {
        let [mass, diameter] = if is_sphere { [mass, diameter] } else { [0.0; 2] };
        let (charge, molecule) = (charge * f64::from(style.has_charges()), i64::from(style.has_bonds()));
        let (atom, image) = (Atom::new(n * n, n as u32 % 2, cell.cartesian([x, y, z])), [n as i32, -1, 0]);
        host.atoms.push(Atom { velocity: [u, v, w], image, charge, molecule, mass, diameter, ..atom });
    }
    for group in host.topology.groups.iter_mut().filter(|group| style.allows(group.kind)) {
        (group.types, group.tuples) = (2, vec![BondedTuple::new(1, &[4, 1, 16, 9][..group.kind.arity()])]);
    }
    host
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn a_data_file_is_read_back_as_it_was_written(
        style in prop::sample::select(AtomStyle::ALL.to_vec()),
        tilt in prop::option::of([-1.0..1.0, -1.0..1.0, -1.0..1.0]),
        rows in prop::collection::vec(prop::array::uniform9(0.01..0.99), 4..8),
    ) {
        let (machine, (folder, record)) = (crate::testing::machine("cpu"), FileRecord::for_test());
        let (path, host) = (&folder.path().join("data"), atoms_of(style, tilt, &rows));
        let coefficients = "Pair Coeffs # lj/cut\n\n1 1 1\n2 1 2\n";
        let writer = DataFileWriter { atoms: &host, style, title: "two\nlines", coefficients };
        writer.write(&machine, &record, path)?;
        let mut data = crate::input::atom_files::data::read(&machine.comm, &machine.team, path, style, host.cell.periodic)?;
        // A mass goes by way of a density.
        for (found, given) in data.atoms.atoms.iter_mut().zip(&host.atoms) {
            prop_assert!((std::mem::replace(&mut found.mass, given.mass) - given.mass).abs() < 1e-15);
        }
        let contents = |r: &HostAtoms| format!("{:?}", (r.cell, &r.masses, &r.atoms, &r.topology));
        prop_assert_eq!(contents(&data.atoms), contents(&host));
        prop_assert_eq!(data.coefficients.len(), 2);
    }
}
