//! The features of Tinker, Tinker9 and Tinker-HP that we lack. A line that asks for one is refused, unless it would
//! change nothing in this system.

use super::record::KeywordLine;
use super::structure::{KeyedBy, Structure};
use super::text::{is_numeric, words};
use super::vocabulary::KeywordKind;
use crate::error::Error;
use crate::input::text::real;
use Affected::{Dynamics, Energy, Motion};
use EffectCondition::{Always, Constants, Lambda, Replacement, Selection, Stochastic, Unless, UnlessZero, With};

/// The results that a feature changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Affected {
    /// Every result.
    Energy,
    /// Minimisation and dynamics.
    Motion,
    Dynamics,
}

/// The condition under which a line with a feature's keyword has an effect.
#[derive(Clone, Copy)]
enum EffectCondition {
    Always,
    /// The line starts with this many types or classes, all of which the system has, and a constant after them is not 0.
    Constants(usize, KeyedBy),
    /// The line starts with this many van der Waals types or classes, all of which the system has.
    Replacement(usize),
    /// The line is the last of its keyword, and one of its values is not 0.
    UnlessZero,
    /// The line is the last of its keyword, and its value is none of these.
    Unless(&'static [&'static str]),
    /// The line is the last of its keyword, its value is not 1, and there are atoms to switch.
    Lambda,
    /// The lines of the keyword list some atoms, but not all.
    Selection,
    /// The key file has this keyword too.
    With(&'static str),
    /// The key file has `integrator stochastic`.
    Stochastic,
}

pub struct TinkerFeature {
    name: &'static str,
    /// The keywords that ask for the feature, separated by spaces.
    pub words: &'static str,
    /// The switch, such as `polarizeterm`, without which the feature does nothing.
    pub term: Option<&'static str>,
    pub kind: KeywordKind,
    pub affected: Affected,
    condition: EffectCondition,
}

/// A feature that only a key file can ask for.
const fn setting(name: &'static str, words: &'static str) -> TinkerFeature {
    TinkerFeature { name, words, term: None, kind: KeywordKind::Setting, affected: Energy, condition: Always }
}

/// A feature that a parameter file can ask for too.
const fn record(name: &'static str, words: &'static str) -> TinkerFeature {
    TinkerFeature { kind: KeywordKind::Numbers, ..setting(name, words) }
}

impl TinkerFeature {
    const fn of_term(self, term: &'static str) -> Self {
        Self { term: Some(term), ..self }
    }

    const fn changing(self, affected: Affected) -> Self {
        Self { affected, ..self }
    }

    const fn when(self, condition: EffectCondition) -> Self {
        Self { condition, ..self }
    }

    const fn by_class(self, classes: usize) -> Self {
        self.when(Constants(classes, KeyedBy::Class))
    }
}

pub const FEATURES: &[TinkerFeature] = &[
    record("HIPPO's Pauli repulsion", "repulsion xrepulsion").of_term("repulsionterm").by_class(1),
    record("HIPPO's dispersion", "dispersion").of_term("dispersionterm").by_class(1),
    record("charge penetration (HIPPO, AMOEBA+)", "chgpen").by_class(1),
    record("charge transfer (HIPPO, AMOEBA+)", "chgtrn").of_term("chgtrnterm").by_class(1),
    record("charge flux (HIPPO, AMOEBA+)", "bndcflux").of_term("chgflxterm").by_class(2),
    record("charge flux (HIPPO, AMOEBA+)", "angcflux").of_term("chgflxterm").by_class(3),
    record("HIPPO's exchange polarization", "exchpol").of_term("polarizeterm").by_class(1),
    TinkerFeature { kind: KeywordKind::Flag, ..setting("a single set of induced dipoles", "d-equals-p") }
        .of_term("polarizeterm"),
    setting("a choice of polarizable atoms", "polarizable").of_term("polarizeterm").when(Selection),
    // The other values choose among solvers that converge to the same dipoles.
    setting("truncated polarization (TCG) or an unknown solver", "polar-alg")
        .of_term("polarizeterm")
        .when(Unless(&["1", "2", "5"])),
    record("a model of point charges", "charge").of_term("chargeterm").when(Constants(1, KeyedBy::Type)),
    record("a model of bond dipoles", "dipole dipole3 dipole4 dipole5")
        .of_term("dipoleterm")
        .when(Constants(2, KeyedBy::Type)),
    record("an improper dihedral", "improper").of_term("impropterm").by_class(4),
    record("an improper torsion", "imptors").of_term("imptorterm").by_class(4),
    record("an out-of-plane distance", "opdist").of_term("opdistterm").by_class(4),
    record("an angle-angle term", "angang").of_term("angangterm").by_class(1),
    record("a ligand field", "metal").of_term("metalterm"),
    record("a special van der Waals law", "vdw14").of_term("vdwterm").when(Replacement(1)),
    record("a special van der Waals law", "hbond").of_term("vdwterm").when(Replacement(2)),
    record("a term of MM3", "electneg").by_class(3),
    record("a term of MMFF", "mmffbond mmffangle mmffvdw"),
    setting("a pi system", "pisystem"),
    setting("a neural network potential", "mlpot nnterm").when(Unless(&["none"])),
    setting("implicit solvent", "solvate").of_term("solvateterm"),
    record("a reaction field", "reactionfield").of_term("rxnfieldterm"),
    record("an external field", "external-field").when(UnlessZero),
    setting(
        "a restraint other than `restrain-position`",
        "restrain-distance restrain-angle restrain-torsion restrain-groups restrain-plane restrain-backbone \
        enforce-chirality basin wall",
    )
    .of_term("restrainterm"),
    setting("a constraint", "shake settle freeze freeze-distance freeze-line freeze-origin freeze-plane"),
    setting("a constraint", "rattle rattle-distance rattle-line rattle-origin rattle-plane").changing(Motion),
    setting("holding atoms still", "active").when(Selection),
    setting("holding atoms still", "inactive active-sphere sphere"),
    setting("weights on the energies of groups", "group-select group-inter group-intra"),
    setting("an alchemical change", "lambda vdw-lambda ele-lambda chg-lambda dpl-lambda mpole-lambda polar-lambda")
        .when(Lambda),
    setting("an alchemical change", "tors-lambda").of_term("torsionterm").when(Lambda),
    setting("an alchemical change", "mutate lambdadyn osrw ost abf"),
    setting("this kind of boundary", "octahedron dodecahedron"),
    setting("this kind of boundary", "ewald-boundary").when(With("ewald")),
    setting("a smoothed or biased potential", "smoothing deform metadynamics"),
    setting("a biased potential", "plumed colvars").changing(Dynamics),
    setting("steered dynamics", "cvsmd cfsmd").changing(Dynamics),
    setting("accelerated dynamics", "gamd amddihedral amdenergy amddual amdwater1 amdwater2").changing(Dynamics),
    setting("a quantum thermal bath", "qtb adqtb").changing(Dynamics),
    setting("path integrals", "nbeads").changing(Dynamics).when(Unless(&["1"])),
    setting("a count of its own of the degrees of freedom", "degrees-freedom").changing(Dynamics).when(UnlessZero),
    setting("friction by exposed area", "friction-scaling").changing(Dynamics).when(Stochastic),
];

/// The error for the first line that asks for a feature that changes the `affected` results, if there is one.
pub fn refusal(system: &Structure, affected: Affected) -> Option<Error> {
    let is_on = |feature: &&TinkerFeature| feature.term.is_none_or(|term| system.is_on(term));
    FEATURES.iter().filter(|feature| feature.affected == affected).filter(is_on).find_map(|feature| {
        let records = feature.words.split(' ').flat_map(|word| system.keywords.all(word));
        let effective = records.filter(|record| feature.condition.holds(system, record));
        let first = effective.min_by_key(|record| record.order())?;
        Some(first.unsupported(format_args!("asks for {}, which is not supported", feature.name)))
    })
}

impl EffectCondition {
    fn holds(self, system: &Structure, record: &KeywordLine) -> bool {
        let keywords = system.keywords;
        let is_last = keywords.last(record.word).is_some_and(|last| last.order() == record.order());
        let numbers = || words(&record.text).take_while(|word| is_numeric(word)).map(real);
        let is_zero_from = |first: usize| numbers().skip(first).all(|number| number == Some(0.0));
        match self {
            Always => true,
            Constants(count, keyed_by) => system.may_use(record, count, keyed_by) && !is_zero_from(count),
            Replacement(count) => {
                [KeyedBy::Class, KeyedBy::Type].into_iter().any(|keyed_by| system.may_use(record, count, keyed_by))
            }
            UnlessZero => is_last && !is_zero_from(0),
            Unless(harmless) => is_last && record.option().is_none_or(|value| !harmless.contains(&&*value)),
            Lambda => {
                let has_ligand = ["ligand", "ligand1", "ligand2"].into_iter().any(|word| keywords.has(word));
                let has_bonds = record.word != "tors-lambda" || keywords.has("rotatable-bond");
                is_last && has_ligand && has_bonds && numbers().next() != Some(Some(1.0))
            }
            Selection => !selects_all(keywords.all(record.word), system.share().total),
            With(word) => keywords.has(word),
            Stochastic => keywords.last("integrator").and_then(KeywordLine::option).as_deref() == Some("stochastic"),
        }
    }
}

/// Whether lists of atom numbers hold all `atoms`. A negative number opens a range that the next number closes.
fn selects_all(records: &[KeywordLine], atoms: usize) -> bool {
    let mut ranges = Vec::new();
    for record in records {
        let mut numbers = words(&record.text).map_while(|word| word.parse::<isize>().ok());
        while let Some(first) = numbers.next() {
            let last = if first < 0 { numbers.next().unwrap_or(first) } else { first };
            ranges.push([first, last].map(isize::unsigned_abs));
        }
    }
    ranges.sort_unstable();
    let listed_up_to = |end: usize, &[first, last]: &[usize; 2]| if first <= end + 1 { end.max(last) } else { end };
    ranges.iter().fold(0, listed_up_to) >= atoms
}
