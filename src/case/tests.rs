use super::*;
use crate::grid::TimeStepControl;
use crate::testing::repeatable;
use proptest::prelude::*;

const CONF: &str = "*
 * a comment that has lost its start = 3
 */
AC_nx = 16 /* inline */
AC_ny = 12
AC_nz = 20
AC_dsx = 0.1
AC_dsy = 0.2
AC_dsz = 0.3
AC_eta = 7
AC_eta = 5e-3
// AC_eta = 1
/* AC_mu0 = 9
   AC_zeta = 9 */
AC_chi = 1e-4
AC_cdt = 0.3
AC_max_steps = 100
AC_max_time = -1.0
AC_save_steps = 25
AC_bin_steps = 50
AC_bin_save_t = 1e666
AC_lforcing = T
AC_forcing_magnitude = 0.08
AC_relhel = 1
AC_kmin = 1.5
AC_kmax = 2.5
AC_forcing_period_steps = 2
AC_forcing_period_t = 0.0
AC_array = [1.0, -2.0]
";

fn imported(text: &str) -> Result<GridCase> {
    let file = tempfile::Builder::new().suffix(".conf").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    GridCase::new(CaseSource::read(file.path())?, &[])
}

fn overridden(name: &str, overrides: &[&str]) -> Result<GridCase> {
    GridCase::new(builtin(name)?.source(), &overrides.iter().map(|&text| text.into()).collect::<Vec<_>>())
}

#[test]
fn an_astaroth_configuration_lowers_with_one_warning() {
    let case = imported(CONF).unwrap();
    assert_eq!((case.geometry.points, case.geometry.spacing), ([16, 12, 20], [0.1, 0.2, 0.3]));
    let TimeSettings { step_control, steps, end, lands_on_end, .. } = case.time;
    assert_eq!((step_control, steps, end, lands_on_end), (TimeStepControl::Courant(0.3), Some(100), None, false));
    assert_eq!((case.time.first_step, case.time.start, case.time.min_dt), (0, 0.0, None));
    let every = |steps| Some(OutputInterval::every(steps));
    assert_eq!((case.output.series, case.output.snapshots), (every(25), every(50)));
    let mhd: &crate::physics::mhd::MhdSettings = case.physics.downcast().unwrap();
    assert_eq!((mhd.entropy, mhd.upwind, mhd.resistivity.0, mhd.mu0.0), (false, true, 5e-3, 1.0));
    assert!(case.resolved().contains("convention = \"astaroth\"\n\n[mhd.forcing.hold]\nsteps = 2\n\n"));
    assert!(matches!(&case.warnings[..], [one] if one.ends_with("not used: AC_chi, AC_array")), "{:?}", case.warnings);

    let unforced = imported(&format!("{CONF}AC_lforcing = 0")).unwrap();
    assert!(!unforced.resolved().contains("forcing") && unforced.warnings[0].contains("AC_kmin"));
}

#[test]
fn an_astaroth_configuration_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", CONF.replace('\n', "\r\n\r\n").replace(' ', "\t"));
    for text in [windows, CONF.replace('\n', "\r"), CONF.to_uppercase(), CONF.to_lowercase()] {
        assert_eq!(imported(&text).unwrap().resolved(), imported(CONF).unwrap().resolved());
    }
}

#[test]
fn a_key_is_too_long_with_the_names_of_its_tables() {
    let message = GridCase::from_toml(&format!("[[{0}]]\n{0} = 1", "a".repeat(128))).unwrap_err().to_string();
    assert!(message.starts_with("case:2: a key may have at most 256 bytes"), "{message}");
}

#[test]
fn tables_count_among_the_keys() {
    let text: String = (0..10_001).map(|number| format!("k{number}{} = 1\n", ".a".repeat(9))).collect();
    assert_eq!(GridCase::from_toml(&text).unwrap_err().to_string(), "case:10001: a case may have at most 100000 keys");
}

#[test]
fn names_are_not_written_out_without_end() {
    let uses: String = (0..1000).map(|number| format!("custom.coefficients.c{number} = 'a'\n")).collect();
    let define = format!("custom.define.a = '1{}'", " ".repeat(90_000));
    let text = format!("physics = 'custom'\ngrid.points = [8]\ncustom.fields = ['u']\n{define}\n{uses}");
    let message = GridCase::from_toml(&text).unwrap_err().to_string();
    assert!(message.starts_with("case:98: custom.coefficients.c93: writing out"), "{message}");
}

#[test]
fn a_resolved_case_resolves_to_itself() {
    let builtins =
        BUILTINS.iter().filter(|known| known.text.contains("[grid]")).map(|known| GridCase::new(known.source(), &[]));
    for case in builtins.chain([imported(CONF)]).map(Result::unwrap) {
        let again = GridCase::from_toml(&case.resolved()).unwrap();
        assert_eq!((again.geometry, again.time, &again.output), (case.geometry, case.time, &case.output));
        assert_eq!((again.resolved(), again.warnings.len()), (case.resolved(), 0));
    }
}

#[test]
fn overrides_replace_alternatives_and_are_named_in_errors() {
    let overrides =
        ["Time.DT = 1/64", "grid.spacing=0.5", "output.series=false", "output.snapshots.steps=7", "precision=F32"];
    let case = overridden("dynamo", &overrides).unwrap();
    assert_eq!((case.time.step_control, case.geometry.spacing), (TimeStepControl::Fixed(1.0 / 64.0), [0.5; 3]));
    let snapshots = Some(OutputInterval { steps: Some(7), time: Some(100.0) });
    assert_eq!((case.output.series, case.output.snapshots, case.precision), (None, snapshots, Precision::F32));
    for (wrong, start) in [
        ("mhd.viscosty=1", "--set mhd.viscosty=1: mhd.viscosty: unknown key"),
        ("tim.end=1", "--set tim.end=1: tim: unknown key"),
        ("time.end", "--set time.end: expected table.key=VALUE"),
        ("time..end=1", "--set time..end=1: expected a key"),
        ("constants.nn=1", "--set constants.nn=1: constants.nn: the case has no such constant"),
    ] {
        let message = overridden("blast", &[wrong]).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
    assert!(overridden("blast", &["constants.nu=0.1", "mhd.viscosity=2*nu"]).is_ok());
}

#[test]
fn what_will_have_no_effect_is_warned_of() {
    let case = overridden("orszag-tang", &["mhd.magnetic=false", "time.cfl=9"]).unwrap();
    assert!(matches!(&case.warnings[..], [fields, cfl] if fields.ends_with(": az") && cfl.contains("time.cfl")));
}

#[test]
fn a_huge_grid_costs_nothing_to_describe() {
    assert_eq!(overridden("dynamo", &["grid.points=[8192, 8192, 8192]"]).unwrap().geometry.count(), 1 << 39);
}

/// `text` with a few characters replaced by a scrap of syntax.
fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    (0..text.len(), 0..12usize, "[-=\\[\\]{}\"'#/*,. \n0-9ex\u{e9}]{0,4}")
        .prop_map(|(start, length, scrap)| [&text[..start], &scrap, &text[text.len().min(start + length)..]].concat())
}

const OUTPUTS: &str = r#"physics = "mhd"
grid.points = [8, 6, 4]
time.steps = 1
[output]
checkpoints = { steps = 5, wall = "1h30m", keep = 2 }
streams.movie = { time = 0.1, fields = ["bz", "ux"], plane = { z = 0.5 }, stride = 2, precision = "f32" }
probes = { steps = 2, fields = ["rho"], points = [[1, 2, 3], [0, 0, "pi"]] }
"#;

/// A case is either refused as bad input, or good enough to be written and read again.
fn assert_sound(read: Result<GridCase>) {
    match read {
        Ok(case) => assert_eq!(GridCase::from_toml(&case.resolved()).unwrap().resolved(), case.resolved()),
        Err(error) => assert_eq!(error.exit_code(), 2),
    }
}

proptest! {
    #![proptest_config(repeatable())]

    #[test]
    fn damaged_case_files_never_panic(text in damaged(builtin("dynamo").unwrap().text)) {
        assert_sound(GridCase::from_toml(&text));
    }

    #[test]
    fn damaged_outputs_never_panic(text in damaged(OUTPUTS)) {
        assert_sound(GridCase::from_toml(&text));
    }

    #[test]
    fn damaged_configurations_never_panic(text in damaged(CONF)) {
        assert_sound(imported(&text));
    }

    #[test]
    fn any_override_is_taken_or_refused(
        key in "(grid|time|mhd|output|initial)(\\.(points|size|dt|forcing|series|steps|ux|file)){0,3}",
        value in "-?[0-9]{1,3}(e[0-9]{1,3})?|true|\\[[0-9, ]{0,9}\\]|\\{\\}|[a-z(]{0,3}",
    ) {
        assert_sound(overridden("dynamo", &[&format!("{key}={value}")]));
    }

    #[test]
    fn reals_keep_their_bits_in_the_resolved_case(size in 1e-30..1e30, origin in proptest::num::f64::NORMAL) {
        let case = overridden("blast", &[&format!("grid.size={size:?}"), &format!("grid.origin={origin:?}")]).unwrap();
        prop_assert_eq!(GridCase::from_toml(&case.resolved()).unwrap().geometry, case.geometry);
    }
}
