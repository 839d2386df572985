//! Tests of the language, the dry run and the replay, on scripts that take no step.

use super::commands::{COMMANDS, styles_of};
use super::formula::keywords;
use super::language::lines;
use super::styles::{compute, dump, fix};
use super::{Action, Interpreter, TextOutput};
use crate::case::CaseSource;
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::Result;
use crate::input::atom_files::tests::{damaged, file};
use crate::particles::HostAtoms;
use proptest::prelude::*;
use std::path::Path;

fn interpreter(text: &str) -> Result<Interpreter> {
    let document = CaseSource::text("in", text).into_script().document(&["script.log=none".into()])?;
    Interpreter::new(&super::Script::new(&document)?, &Communicator::single(), Path::new(""))
}

/// What a script prints. Its other actions are left undone.
fn output(text: &str) -> Result<String> {
    let (mut interpreter, mut printed) = (interpreter(text)?, String::new());
    while let Some(action) = interpreter.next_action()? {
        for note in if let Action::Text(notes) = action { notes } else { Vec::new() } {
            if let TextOutput::Print { text, on_screen: true, .. } = note {
                printed += &text;
            }
        }
    }
    Ok(printed)
}

#[test]
fn formulas_have_the_precedence_of_lammps() {
    let formulas = [
        ("-2^2", "4"),
        ("2^3^2", "64"),
        ("1 + 2*3 - 8/4/2", "6"),
        ("7%4 == 3 && !0 || 0", "1"),
        ("1 |^ 2 < 3", "0"),
        ("round(-2.5) + ternary(0, 1, log(1e+2))", "0"),
        ("atan2(1, (1))*4 - PI", "0"),
        ("1/3:%.3f", "0.333"),
        ("0.1", "0.10000000000000000555"),
    ];
    for (formula, value) in formulas {
        assert_eq!(output(&format!("print \"$({formula})\"")).unwrap().trim(), value, "{formula}");
    }
    for formula in ["1/0", "sqrt(-1)", "1 2", "1+", "sin(1,2)", "1e999", "x", "pe", "v_a", "2[1]"] {
        assert!(output(&format!("print \"$({formula})\"")).is_err(), "{formula}");
    }
}

#[test]
fn variables_are_put_in_outside_quotes_and_formulas_are_evaluated_when_used() {
    let script = "variable a equal 1/3\nvariable early equal $a\nvariable late equal 3*v_a\nvariable a equal 2
        variable name string \"run ${late}\"\nvariable name index ignored\nvariable short format early %.2f
        print '${early} ${late} ${name} ${short} \"$a\"' # $b";
    assert_eq!(output(script).unwrap(), "0.333333333333333 6 run 6 0.33 \"$a\"\n");
}

#[test]
fn loops_nest_and_branches_compare_numbers_and_words() {
    let script = "variable word index a b\nlabel outer\nvariable n loop 9 11 pad\nlabel inner
        if '${word} == b && $n > 9' then 'variable n delete' 'jump SELF break' &
          elif '${word} != a' 'print other' else 'print ${word}$n'
        next n\njump SELF inner\nlabel break\nnext word\njump SELF outer\nprint end\nquit\nprint never";
    assert_eq!(output(script).unwrap(), "a09\na10\na11\nother\nend\n");
}

#[test]
fn a_dry_run_refuses_nothing_for_what_it_has_guessed() {
    let script = "region box block 0 9 0 9 0 9\ncreate_box 1 box\nmass 1 1\nrun 0\nvariable cold equal temp
        region slab block 0 1 $(v_cold+1) 0.5 0 1\nif '${cold} < 1' then 'fix bath all nve'\nunfix bath
        label again\nrun $(floor(100*v_cold))\nif '$(pe) < 0' then 'jump SELF end'\njump SELF again\nlabel end
        write_data last.data";
    let dry_run = interpreter(script).unwrap().dry_run(None).unwrap();
    assert!(dry_run.outputs.contains(Path::new("last.data")));
}

#[test]
fn a_dry_run_forgives_what_a_guessed_branch_may_have_caused_and_nothing_else() {
    let dry_run = |good: &str, bad: &str, then: &str| {
        let script = format!(
            "region box block 0 9 0 9 0 9\ncreate_box 1 box\nmass 1 1\nrun 0\nif '$(pe) < 0' then '{good}' else '{bad}'\n{then}"
        );
        interpreter(&script).unwrap().dry_run(None).map(drop)
    };
    for (good, bad, then) in [
        ("variable d equal 0.002", "variable d equal 0", "timestep ${d}"),
        ("variable d equal 3", "variable d equal 1", "dimension $d"),
        ("variable s string nve", "variable s string none", "fix move all $s"),
        ("variable e equal 1", "variable e equal none", "print '$(2*v_e)'"),
        ("variable e equal 1", "variable e equal none", "thermo_style custom v_e\nrun 0"),
        ("labelmap atom 1 Ar", "print none", "mass Ar 1"),
        ("thermo_style custom pe", "print none", "thermo_modify colname pe energy"),
        ("reset_timestep 0", "reset_timestep 9", "run $(5-step)"),
    ] {
        dry_run(good, bad, then).unwrap();
    }
    for mistake in ["timestep -1", "fix bath all nvt temp $d $d", "fix move all shake $d", "print '$(v_d*atom)'"] {
        let error = dry_run("variable d equal 1", "variable d equal 2", mistake).unwrap_err();
        assert_eq!(error.place(), Some("in:6"), "{error}");
    }
}

#[test]
fn a_dry_run_finds_a_loop_that_never_ends_and_never_runs() {
    let script = format!("{}label again\njump SELF again", "variable a equal 1\n".repeat(1000));
    let error = interpreter(&script).unwrap().dry_run(None).map(drop).unwrap_err();
    assert!(error.to_string().contains("does a loop never end"), "{error}");
}

/// Resumes `script` from a checkpoint of its first run, with this `step` and `journal`.
fn resumed(script: &str, step: u64, journal: &[(&str, u64)]) -> Result<Interpreter> {
    let checkpoint = serde_json::json!({
        "career": { "runs": 0, "steps": 1, "dumps": 0 }, "step": step, "time": 0, "age_of_lists": 0,
        "journal": journal, "fixes": {},
    });
    let mut interpreter = interpreter(script)?;
    let atoms = HostAtoms::new(Cell { low: [0.0; 3], high: [1.0; 3], tilt: None, periodic: [true; 3] }, 1);
    interpreter.resume(&serde_json::from_value(checkpoint).unwrap(), atoms, false).map(|_| interpreter)
}

#[test]
fn a_script_does_not_resume_at_a_step_that_no_run_reaches() {
    assert!(resumed("run 1", u64::MAX, &[]).err().unwrap().to_string().contains("steps or runs above 2^53"));
}

#[test]
fn a_replay_gets_its_measurements_from_the_journal_and_refuses_nothing_for_want_of_atoms() {
    let (region, create) = ("region box block 0 1 0 1 0 1", "create_box 1 box");
    let measure =
        "mass 1 1\nvelocity all scale 1\nset group all type/subset 1 5 1\nvariable n equal $(count(all)+x[3])";
    let script = format!("{region}\n{create}\n{measure}\nrun 1");
    let journal = [(region, 0), (create, 0), ("count", 40f64.to_bits()), ("an atom's value", 2f64.to_bits())];
    assert_eq!(resumed(&script, 1, &journal).unwrap().system.output_evaluator().scalar("v_n"), Ok(42.0));
    assert!(resumed(&script, 1, &journal[..3]).is_err() && output(&script).is_err());
}

#[test]
fn a_box_ignores_the_types_of_dihedrals_that_its_atom_style_lacks() {
    let create = |types| output(&format!("region box block 0 1 0 1 0 1\ncreate_box 1 box {types}"));
    assert!(create("dihedral/types 2 improper/types 1").is_ok() && create("bond/types 1").is_err());
}

#[test]
fn an_output_that_is_dropped_cannot_be_read_back() {
    for (name, is_output) in [("a.in", true), ("./a.in", true), ("elsewhere/a.in", false)] {
        let mut interpreter = interpreter(&format!("print '' file a.in\ninclude {name}")).unwrap();
        interpreter.system.script.files.drops_outputs = true;
        let error = (0..2).find_map(|_| interpreter.step().err()).unwrap();
        assert_eq!(error.to_string().contains("reads it back"), is_output, "{error}");
    }
}

#[test]
fn the_manual_names_every_command_style_and_thermo_keyword() {
    let manual = Vec::from_iter(include_str!("../../docs/lammps.md").split(['`', ' ', '\n']));
    let mut names = Vec::from_iter(COMMANDS.iter().map(|command| command.name).chain(keywords::names()));
    names.extend(COMMANDS.iter().filter_map(|command| styles_of(command.name)).flatten());
    names.extend(fix::STYLES.iter().map(|(name, _)| name).chain(compute::STYLES.iter().map(|(name, _)| name)));
    names.extend(dump::STYLES.iter().map(|(name, _)| name));
    names.retain(|name| !manual.contains(name));
    assert_eq!(names, [""; 0]);
}

const MOLECULE: &str = "A title\n2 atoms\n1 bonds\nCoords\n2 0.5 0 0\n1 0 0 0\nTypes\n1 1\n2 2\nBonds\n1 1 1 2
Special Bond Counts\n1 1 0 0\n2 1 0 0\n";

/// The type and the position of each atom in one copy of a `molecule` file.
fn copied(molecule: &str) -> Result<Vec<(u32, [f64; 3])>> {
    let file = file(molecule);
    let mut interpreter = interpreter(&format!(
        "atom_style bond\nregion box block 0 2 0 2 0 2\ncreate_box 2 box bond/types 1\nmolecule pair {}
        create_atoms 0 single 1 1 1 mol pair 1 rotate 0 1 0 0",
        file.path().display()
    ))?;
    while interpreter.next_action()?.is_some() {}
    Ok(interpreter.system.atoms.host()?.atoms.iter().map(|atom| (atom.kind, atom.position)).collect())
}

#[test]
fn a_molecule_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", MOLECULE.replace('\n', "\r\n\r\n").replace(' ', "\t"));
    for text in [MOLECULE, &windows, &MOLECULE.replace('\n', "\r").to_uppercase()] {
        assert_eq!(copied(text).unwrap(), [(0, [0.75, 1.0, 1.0]), (1, [1.25, 1.0, 1.0])]);
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn a_damaged_molecule_is_copied_or_refused_with_its_place(text in damaged(MOLECULE)) {
        match copied(&text) {
            Ok(atoms) => prop_assert!(atoms.iter().all(|(kind, _)| *kind < 2)),
            Err(error) => prop_assert!(error.to_string().starts_with("in:"), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::repeatable() })]

    #[test]
    fn a_quoted_word_comes_back_whole(word in "[a #$&'é\t]{0,12}", end in "\n|\r\n|") {
        let commands = lines::commands("in", &format!("print {} # \"{end}", lines::quoted(&word))).unwrap();
        prop_assert_eq!(lines::split(&commands[0].text).unwrap(), ["print", &word]);
    }

    #[test]
    fn any_text_is_printed_or_refused_with_its_place(text in "([-+*/^%()!<=&|,:$#'\" {}\\[\\]\n.é019e]|v_a|c_|pe|sin|\"\"\"){0,14}") {
        for script in [format!("print \"$({text})\""), format!("if '{text}' then 'print a'"), format!("print {text}")] {
            if let Err(error) = output(&format!("variable a equal 2\n{script}")) {
                prop_assert!(error.to_string().starts_with("in:"), "{error}");
            }
        }
    }

    #[test]
    fn any_arguments_are_taken_or_refused_with_their_place(
        start in prop::sample::select(vec![
            "lattice fcc", "region r", "region r block 0 1 0 1", "create_atoms 1", "create_atoms 1 random 2 1 NULL", "mass",
            "replicate 1", "delete_atoms region box", "set atom", "set group all", "group g type", "group g id", "run",
            "displace_atoms all random", "pair_coeff", "pair_coeff 1 *", "velocity all", "velocity all create 1 1",
            "compute c all rdf", "compute c all reduce", "fix f all ave/time 1 1 1", "fix f all npt temp 1 1 1 iso",
            "thermo_style custom", "thermo_modify format", "reset_timestep", "variable a loop", "labelmap atom",
        ]),
        words in prop::collection::vec(prop::sample::select(vec![
            "0", "1", "2", "-1", "0.5", "1e300", "*", "2*", "1:2", "INF", "NULL", "box", "all", "units", "x", "type", "sum",
            "<", "c_thermo_temp", "c_thermo_press[*]", "c_c", "f_f", "v_a", "set", "sphere", "mode", "vector", "é",
        ]), 0..6),
    ) {
        let set_up = "lattice sc 1\nregion box block 0 2 0 2 0 2\ncreate_box 2 box\ncreate_atoms 1 box\nmass * 1";
        let script = format!("{set_up}\npair_style lj/cut 1\npair_coeff * * 1 1\n{start} {}\nrun 0", words.join(" "));
        if let Err(error) = output(&script) {
            prop_assert!(error.to_string().starts_with("in:8: ") || error.to_string().starts_with("in:9: "), "{error}");
        }
    }
}
