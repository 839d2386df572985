//! The features of Tinker, Tinker9 and Tinker-HP that we lack. A line that asks for one is refused, unless it would
//! change nothing in this system.

use super::record::KeywordLine;
use super::structure::{KeyedBy, Structure};
use super::text::{is_numeric, words};
use super::vocabulary::KeywordKind;
use crate::error::Error;
use crate::input::atom_files::lines::real;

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

impl TinkerFeature {
    /// A feature that only a key file can ask for.
    const fn setting(name: &'static str, words: &'static str) -> Self {
        Self {
            name,
            words,
            term: None,
            kind: KeywordKind::Setting,
            affected: Affected::Energy,
            condition: EffectCondition::Always,
        }
    }

    /// A feature that a parameter file can ask for too.
    const fn record(name: &'static str, words: &'static str) -> Self {
        Self { kind: KeywordKind::Numbers, ..Self::setting(name, words) }
    }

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
        self.when(EffectCondition::Constants(classes, KeyedBy::Class))
    }
}

pub const FEATURES: &[TinkerFeature] = &[
    TinkerFeature::record("HIPPO's Pauli repulsion", "repulsion xrepulsion").of_term("repulsionterm").by_class(1),
    TinkerFeature::record("HIPPO's dispersion", "dispersion").of_term("dispersionterm").by_class(1),
    TinkerFeature::record("charge penetration (HIPPO, AMOEBA+)", "chgpen").by_class(1),
    TinkerFeature::record("charge transfer (HIPPO, AMOEBA+)", "chgtrn").of_term("chgtrnterm").by_class(1),
    TinkerFeature::record("charge flux (HIPPO, AMOEBA+)", "bndcflux").of_term("chgflxterm").by_class(2),
    TinkerFeature::record("charge flux (HIPPO, AMOEBA+)", "angcflux").of_term("chgflxterm").by_class(3),
    TinkerFeature::record("HIPPO's exchange polarization", "exchpol").of_term("polarizeterm").by_class(1),
    TinkerFeature {
        kind: KeywordKind::Flag,
        ..TinkerFeature::setting("a single set of induced dipoles", "d-equals-p")
    }
    .of_term("polarizeterm"),
    TinkerFeature::setting("a choice of polarizable atoms", "polarizable")
        .of_term("polarizeterm")
        .when(EffectCondition::Selection),
    // The other values choose among solvers that converge to the same dipoles.
    TinkerFeature::setting("truncated polarization (TCG) or an unknown solver", "polar-alg")
        .of_term("polarizeterm")
        .when(EffectCondition::Unless(&["1", "2", "5"])),
    TinkerFeature::record("a model of point charges", "charge")
        .of_term("chargeterm")
        .when(EffectCondition::Constants(1, KeyedBy::Type)),
    TinkerFeature::record("a model of bond dipoles", "dipole dipole3 dipole4 dipole5")
        .of_term("dipoleterm")
        .when(EffectCondition::Constants(2, KeyedBy::Type)),
    TinkerFeature::record("an improper dihedral", "improper").of_term("impropterm").by_class(4),
    TinkerFeature::record("an improper torsion", "imptors").of_term("imptorterm").by_class(4),
    TinkerFeature::record("an out-of-plane distance", "opdist").of_term("opdistterm").by_class(4),
    TinkerFeature::record("an angle-angle term", "angang").of_term("angangterm").by_class(1),
    TinkerFeature::record("a ligand field", "metal").of_term("metalterm"),
    TinkerFeature::record("a special van der Waals law", "vdw14")
        .of_term("vdwterm")
        .when(EffectCondition::Replacement(1)),
    TinkerFeature::record("a special van der Waals law", "hbond")
        .of_term("vdwterm")
        .when(EffectCondition::Replacement(2)),
    TinkerFeature::record("a term of MM3", "electneg").by_class(3),
    TinkerFeature::record("a term of MMFF", "mmffbond mmffangle mmffvdw"),
    TinkerFeature::setting("a pi system", "pisystem"),
    TinkerFeature::setting("a neural network potential", "mlpot nnterm").when(EffectCondition::Unless(&["none"])),
    TinkerFeature::setting("implicit solvent", "solvate").of_term("solvateterm"),
    TinkerFeature::record("a reaction field", "reactionfield").of_term("rxnfieldterm"),
    TinkerFeature::record("an external field", "external-field").when(EffectCondition::UnlessZero),
    TinkerFeature::setting(
        "a restraint other than `restrain-position`",
        "restrain-distance restrain-angle restrain-torsion restrain-groups restrain-plane restrain-backbone \
        enforce-chirality basin wall",
    )
    .of_term("restrainterm"),
    TinkerFeature::setting(
        "a constraint",
        "shake settle freeze freeze-distance freeze-line freeze-origin freeze-plane",
    ),
    TinkerFeature::setting("a constraint", "rattle rattle-distance rattle-line rattle-origin rattle-plane")
        .changing(Affected::Motion),
    TinkerFeature::setting("holding atoms still", "active").when(EffectCondition::Selection),
    TinkerFeature::setting("holding atoms still", "inactive active-sphere sphere"),
    TinkerFeature::setting("weights on the energies of groups", "group-select group-inter group-intra"),
    TinkerFeature::setting(
        "an alchemical change",
        "lambda vdw-lambda ele-lambda chg-lambda dpl-lambda mpole-lambda polar-lambda",
    )
    .when(EffectCondition::Lambda),
    TinkerFeature::setting("an alchemical change", "tors-lambda").of_term("torsionterm").when(EffectCondition::Lambda),
    TinkerFeature::setting("an alchemical change", "mutate lambdadyn osrw ost abf"),
    TinkerFeature::setting("this kind of boundary", "octahedron dodecahedron"),
    TinkerFeature::setting("this kind of boundary", "ewald-boundary").when(EffectCondition::With("ewald")),
    TinkerFeature::setting("a smoothed or biased potential", "smoothing deform metadynamics"),
    TinkerFeature::setting("a biased potential", "plumed colvars").changing(Affected::Dynamics),
    TinkerFeature::setting("steered dynamics", "cvsmd cfsmd").changing(Affected::Dynamics),
    TinkerFeature::setting("accelerated dynamics", "gamd amddihedral amdenergy amddual amdwater1 amdwater2")
        .changing(Affected::Dynamics),
    TinkerFeature::setting("a quantum thermal bath", "qtb adqtb").changing(Affected::Dynamics),
    TinkerFeature::setting("path integrals", "nbeads")
        .changing(Affected::Dynamics)
        .when(EffectCondition::Unless(&["1"])),
    TinkerFeature::setting("a count of its own of the degrees of freedom", "degrees-freedom")
        .changing(Affected::Dynamics)
        .when(EffectCondition::UnlessZero),
    TinkerFeature::setting("friction by exposed area", "friction-scaling")
        .changing(Affected::Dynamics)
        .when(EffectCondition::Stochastic),
];

/// The error for the first line that asks for a feature that changes the `affected` results, if there is one.
pub fn refusal(system: &Structure, affected: Affected) -> Option<Error> {
    let is_on = |feature: &&TinkerFeature| feature.term.is_none_or(|term| system.switches.is_on(term));
    FEATURES.iter().filter(|feature| feature.affected == affected).filter(is_on).find_map(|feature| {
        let records = feature.words.split(' ').flat_map(|word| system.keywords.all(word));
        let first =
            records.filter(|record| feature.condition.holds(system, record)).min_by_key(|record| record.order())?;
        Some(first.unsupported(format_args!("asks for {}, which is not supported", feature.name)))
    })
}

impl EffectCondition {
    fn holds(self, system: &Structure, record: &KeywordLine) -> bool {
        let keywords = system.keywords;
        let is_last = keywords.last(record.word).is_some_and(|last| last.order() == record.order());
        let numbers = || words(&record.text).take_while(|word| is_numeric(word)).map(|word| real(word, "").ok());
        let is_zero_from = |first: usize| numbers().skip(first).all(|number| number == Some(0.0));
        match self {
            Self::Always => true,
            Self::Constants(count, keyed_by) => system.may_use(record, count, keyed_by) && !is_zero_from(count),
            Self::Replacement(count) => {
                [KeyedBy::Class, KeyedBy::Type].into_iter().any(|keyed_by| system.may_use(record, count, keyed_by))
            }
            Self::UnlessZero => is_last && !is_zero_from(0),
            Self::Unless(harmless) => is_last && record.option().is_none_or(|value| !harmless.contains(&&*value)),
            Self::Lambda => {
                let has_ligand = ["ligand", "ligand1", "ligand2"].into_iter().any(|word| keywords.has(word));
                let has_bonds = record.word != "tors-lambda" || keywords.has("rotatable-bond");
                is_last && has_ligand && has_bonds && numbers().next() != Some(Some(1.0))
            }
            Self::Selection => !selects_all(keywords.all(record.word), system.masses.len()),
            Self::With(word) => keywords.has(word),
            Self::Stochastic => {
                keywords.last("integrator").and_then(KeywordLine::option).as_deref() == Some("stochastic")
            }
        }
    }
}

/// Whether lists of atom numbers hold all `atoms`. A negative number opens a range that the next number closes.
fn selects_all(records: &[KeywordLine], atoms: usize) -> bool {
    let mut is_listed = vec![false; atoms];
    for record in records {
        let mut numbers = words(&record.text).map_while(|word| word.parse::<isize>().ok());
        while let Some(first) = numbers.next() {
            let last = if first < 0 { numbers.next().unwrap_or(first) } else { first };
            let range = is_listed.iter_mut().take(last.unsigned_abs()).skip(first.unsigned_abs().saturating_sub(1));
            range.for_each(|is_listed| *is_listed = true);
        }
    }
    !is_listed.contains(&false)
}
