//! Tinker's keywords, by what we do with them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Of the force field, with numbers.
    Numbers,
    /// Of the force field, with a word.
    Choice,
    /// Of the force field, and needs no value.
    Flag,
    /// Counts in a key file only.
    Setting,
    /// Changes no result here.
    Ignored,
}

const NUMBERS: &str = "atom bond bond3 bond4 bond5 angle angle3 angle4 angle5 anglep anglef strbnd ureybrad opbend \
    torsion torsion4 torsion5 pitors strtors angtors tortors vdw vdwpair multipole polarize polpair \
    bondunit angleunit strbndunit ureyunit opbendunit torsionunit pitorsunit strtorunit angtorunit tortorunit \
    bond-cubic bond-quartic urey-cubic urey-quartic angle-cubic angle-quartic angle-pentic angle-sextic \
    opbend-cubic opbend-quartic opbend-pentic opbend-sextic delta-halgren gamma-halgren electric dielectric \
    vdw-12-scale vdw-13-scale vdw-14-scale vdw-15-scale mpole-12-scale mpole-13-scale mpole-14-scale mpole-15-scale \
    polar-12-scale polar-13-scale polar-14-scale polar-15-scale \
    polar-12-intra polar-13-intra polar-14-intra polar-15-intra \
    direct-11-scale direct-12-scale direct-13-scale direct-14-scale \
    mutual-11-scale mutual-12-scale mutual-13-scale mutual-14-scale polar-eps polar-iter";

const CHOICES: &str = "bondtype opbendtype vdwindex vdwtype radiustype radiussize radiusrule epsilonrule polarization";

/// The values of the choices that could also be words of a sentence.
const OPTIONS: &str = "harmonic morse allinger class type buckingham gaussian sigma radius diameter arithmetic \
    geometric hhg mutual direct opt tcg";

pub const VALENCE_TERMS: &str = "bondterm angleterm strbndterm ureybradterm opbendterm torsionterm pitorsterm \
    strtorterm angtorterm tortorterm restrainterm angangterm opdistterm impropterm imptorterm";

pub const NONBONDED_TERMS: &str = "vdwterm multipoleterm polarizeterm repulsionterm dispersionterm chargeterm \
    chgdplterm dipoleterm chgtrnterm rxnfieldterm solvateterm metalterm";

pub const OTHER_TERMS: &str = "valenceterm nonbondterm chgflxterm extraterm";

pub const SAVES: &str = "save-velocity save-force save-induced save-uinduce save-ustatic save-udirect save-usystem \
    save-vsystem save-ucharge save-tefield save-defield save-only save-cycle";

const SETTINGS: &str = "parameters a-axis b-axis c-axis alpha beta gamma cutoff vdw-cutoff mpole-cutoff taper \
    vdw-taper truncate ewald ewald-cutoff ewald-alpha pewald-alpha pme-grid pme-order ppme-order polar-predict \
    usolve-cutoff usolve-diagonal heavy-hydrogen restrain-position integrator thermostat barostat tau-temperature \
    tau-pressure friction compress randomseed respa-inner volume-move volume-trial volume-scale aniso-pressure \
    semiiso-pressure pressure remove-inertia list-buffer maxiter printout archive dcd-archive no-coord";

const ALIASES: [(&str, &str); 11] = [
    ("vdwpr", "vdwpair"),
    ("integrate", "integrator"),
    ("parameter", "parameters"),
    ("x-axis", "a-axis"),
    ("y-axis", "b-axis"),
    ("z-axis", "c-axis"),
    ("ureyterm", "ureybradterm"),
    ("mpoleterm", "multipoleterm"),
    ("imptorsterm", "imptorterm"),
    ("random-seed", "randomseed"),
    ("nocoord", "no-coord"),
];

const IGNORED: [&str; 4] = [
    // Printing and files.
    "forcefield biotype verbose debug digits echo silent exit-pause noversion overwrite writeout no-archive noarchive \
    no-dyn nodyn polar-print spacegroup",
    // Speed, and the path to a result.
    "neighbor-list vdw-list mpole-list charge-list chg-list disp-list usolve-list usolve-buffer usolve-diag \
    usolve-accel lights fft-package openmp-threads cuda-device gpu-package pme-procs run-mode nosymmetry no-symmetry \
    polar-alg polar-sor polar-aspc pcg-guess pcg-noguess pcg-precond pcg-noprecond pcg-peek angmax cappa fctmin \
    hguess intmax lbfgs-vectors newhess nextiter slopemax steepest-descent stepmax stepmin beeman-mixing collision",
    // For Tinker's other programs.
    "hess-cutoff hessian-cutoff diverge gammamin reduce saddlepoint trial-distance trial-distribution idump vib-roots \
    vib-tolerance fit-angle fit-bond fit-opbend fit-strbnd fit-torsion fit-urey fix-angle fix-bond fix-dipole \
    fix-monopole fix-opbend fix-quadrupole fix-strbnd fix-torsion fix-urey fix-chgpen fix-atom-dipole potential-atoms \
    potential-fit potential-offset potential-shells potential-spacing potential-factor target-dipole \
    target-quadrupole resp-weight resptype",
    // Settings of what is refused, which do nothing alone.
    "solute born-radius gk-radius gkc gkr solvent-pressure surface-tension descreen-hydrogen descreen-offset \
    neck-correction tanh-correction hct-scale hct-element onlypolar agrid apbs-grid apbs-radii bcfl cgcent cgrid \
    fgcent fgrid ion mg-auto mg-manual pb-radius pdie sdens sdie smin srad srfm swin friction-scaling rattle-eps \
    vdw-annihilate angangunit impropunit imptorunit opdistunit opdist-cubic opdist-quartic opdist-pentic \
    opdist-sextic a-expterm b-expterm c-expterm gausstype chg-buffer chg-11-scale chg-12-scale chg-13-scale \
    chg-14-scale chg-15-scale rep-12-scale rep-13-scale rep-14-scale rep-15-scale disp-12-scale disp-13-scale \
    disp-14-scale disp-15-scale induce-12-scale induce-13-scale induce-14-scale induce-15-scale disp-correction \
    penetration chargetransfer neighbor-groups neutral-groups dewald dewald-cutoff dewald-alpha dpme-grid dpme-order \
    repuls-cutoff repuls-taper disp-cutoff disp-taper charge-cutoff charge-taper chg-cutoff chg-taper dipole-cutoff \
    dipole-taper dpl-cutoff dpl-taper chgtrn-cutoff chgtrn-taper mpole-taper polymer-cutoff opt-coeff tcg-guess \
    tcg-noguess tcg-peek diffuse-charge diffuse-torsion diffuse-vdw",
];

/// What we lack: its name, the term without which it does nothing, and the keywords that ask for it.
pub const LACKING: [(&str, Option<&str>, Kind, &str); 28] = [
    ("HIPPO's Pauli repulsion", Some("repulsionterm"), Kind::Numbers, "repulsion xrepulsion"),
    ("HIPPO's dispersion", Some("dispersionterm"), Kind::Numbers, "dispersion"),
    ("charge penetration (HIPPO, AMOEBA+)", None, Kind::Numbers, "chgpen"),
    ("charge transfer (HIPPO, AMOEBA+)", Some("chgtrnterm"), Kind::Numbers, "chgtrn"),
    ("charge flux (HIPPO, AMOEBA+)", Some("chgflxterm"), Kind::Numbers, "bndcflux angcflux"),
    ("HIPPO's exchange polarization", None, Kind::Numbers, "exchpol"),
    ("a single set of induced dipoles", None, Kind::Flag, "d-equals-p"),
    ("a choice of polarizable atoms", Some("polarizeterm"), Kind::Setting, "polarizable"),
    ("a model of point charges", Some("chargeterm"), Kind::Numbers, "charge"),
    ("a model of bond dipoles", Some("dipoleterm"), Kind::Numbers, "dipole dipole3 dipole4 dipole5"),
    ("an improper dihedral", Some("impropterm"), Kind::Numbers, "improper"),
    ("an improper torsion", Some("imptorterm"), Kind::Numbers, "imptors"),
    ("an out-of-plane distance", Some("opdistterm"), Kind::Numbers, "opdist"),
    ("an angle-angle term", Some("angangterm"), Kind::Numbers, "angang"),
    ("a ligand field", Some("metalterm"), Kind::Numbers, "metal"),
    ("a special van der Waals law", Some("vdwterm"), Kind::Numbers, "vdw14 hbond"),
    ("a term of MM3 or MMFF", None, Kind::Numbers, "electneg piatom pibond pibond4 pibond5 mmffbond mmffangle mmffvdw"),
    ("a pi system", None, Kind::Setting, "pisystem"),
    ("implicit solvent", Some("solvateterm"), Kind::Setting, "solvate"),
    ("a reaction field", Some("rxnfieldterm"), Kind::Numbers, "reactionfield"),
    ("an external field", None, Kind::Numbers, "external-field exfld-freq"),
    (
        "a restraint other than `restrain-position`",
        Some("restrainterm"),
        Kind::Setting,
        "restrain-distance restrain-angle restrain-torsion restrain-groups restrain-plane restrain-backbone \
        enforce-chirality basin wall",
    ),
    (
        "a constraint",
        None,
        Kind::Setting,
        "rattle rattle-distance rattle-line rattle-origin rattle-plane shake settle freeze freeze-distance \
        freeze-line freeze-origin freeze-plane degrees-freedom",
    ),
    ("holding atoms still", None, Kind::Setting, "active inactive active-sphere sphere"),
    ("a choice of groups", None, Kind::Setting, "group group-inter group-intra group-molecule group-select"),
    (
        "an alchemical change",
        None,
        Kind::Setting,
        "ligand ligand1 ligand2 mutate lambda vdw-lambda ele-lambda chg-lambda dpl-lambda mpole-lambda polar-lambda \
        tors-lambda rotatable-bond lambdadyn osrw ost",
    ),
    ("this kind of boundary", None, Kind::Setting, "octahedron dodecahedron ewald-boundary"),
    ("a smoothed or biased potential", None, Kind::Setting, "smoothing deform metadynamics plumed gamd"),
];

pub static KEYWORDS: LazyLock<BTreeMap<&str, Kind>> = LazyLock::new(|| {
    let flags = [VALENCE_TERMS, NONBONDED_TERMS, OTHER_TERMS, "vdw-correction"].map(|words| (words, Kind::Flag));
    let lists = [(NUMBERS, Kind::Numbers), (CHOICES, Kind::Choice), (SETTINGS, Kind::Setting), (SAVES, Kind::Setting)];
    let lists = lists.into_iter().chain(flags).chain(IGNORED.map(|words| (words, Kind::Ignored)));
    let lists = lists.chain(LACKING.map(|(.., kind, words)| (words, kind)));
    lists.flat_map(|(words, kind)| words.split(' ').map(move |word| (word, kind))).collect()
});

/// A keyword under its usual name.
pub fn look_up(word: &str) -> Option<(&'static str, Kind)> {
    let word = word.to_ascii_lowercase();
    let word = ALIASES.iter().find(|(alias, _)| *alias == word).map_or(&*word, |(_, usual)| usual);
    KEYWORDS.get_key_value(word).map(|(&word, &kind)| (word, kind))
}

/// Whether a line of a parameter file is a record, and not prose that begins with a keyword.
pub fn is_record(kind: Kind, text: &str) -> bool {
    let mut values = super::text::words(text);
    match (kind, values.next()) {
        (Kind::Flag, _) => true,
        (Kind::Numbers, Some(first)) => super::text::is_numeric(first),
        (Kind::Choice, Some(first)) => {
            let is_option = OPTIONS.split(' ').any(|option| option.eq_ignore_ascii_case(first));
            let is_plain = first.contains(char::is_lowercase) && !first.contains(|c: char| c == '-' || c.is_numeric());
            is_option || !is_plain || (values.next().is_none() && first.ends_with(char::is_alphabetic))
        }
        _ => false,
    }
}
