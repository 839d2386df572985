//! Tinker's keywords, grouped by how they are read. Each list is a string of words separated by spaces.

use super::text::{is_numeric, words};
use super::unsupported::FEATURES;
use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeywordKind {
    /// A keyword of the force field that takes numbers.
    Numbers,
    /// A keyword of the force field that takes a word.
    Choice,
    /// A keyword of the force field that needs no value.
    Flag,
    /// A keyword that counts in a key file, but not in a parameter file.
    Setting,
    /// A keyword that changes no result here.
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

/// The values of [`CHOICES`] that are plain words, and so could also occur in a parameter file's prose.
pub const OPTIONS: &str = "harmonic morse allinger class type buckingham gaussian sigma radius diameter arithmetic \
    geometric hhg mutual direct opt tcg";

pub const VALENCE_TERMS: &str = "bondterm angleterm strbndterm ureybradterm opbendterm torsionterm pitorsterm \
    strtorterm angtorterm tortorterm restrainterm angangterm opdistterm impropterm imptorterm";

pub const NONBONDED_TERMS: &str = "vdwterm multipoleterm polarizeterm repulsionterm dispersionterm chargeterm \
    chgdplterm dipoleterm chgtrnterm rxnfieldterm solvateterm metalterm";

pub const OTHER_TERMS: &str = "valenceterm nonbondterm chgflxterm extraterm";

/// The keywords that ask for further output files, which are not written.
pub const SAVES: &str = "save-velocity save-force save-induced save-uinduce save-ustatic save-udirect save-usystem \
    save-vsystem save-ucharge save-tefield save-defield save-only save-cycle ir-spectra";

const SETTINGS: &str = "parameters a-axis b-axis c-axis alpha beta gamma cutoff vdw-cutoff mpole-cutoff taper \
    vdw-taper truncate ewald ewald-cutoff ewald-alpha pewald-alpha pme-grid pme-order ppme-order polar-predict \
    usolve-cutoff usolve-diagonal heavy-hydrogen restrain-position integrator thermostat barostat tau-temperature \
    tau-pressure friction compress randomseed respa-inner volume-move volume-trial volume-scale aniso-pressure \
    semiiso-pressure pressure remove-inertia list-buffer maxiter printout archive dcd-archive no-coord unwrap-coords \
    dshort freeze-a-axis freeze-b-axis freeze-c-axis ligand ligand1 ligand2 rotatable-bond";

/// Other spellings of keywords, each as `alias=keyword`.
const ALIASES: &str = "vdwpr=vdwpair integrate=integrator parameter=parameters x-axis=a-axis y-axis=b-axis \
    z-axis=c-axis ureyterm=ureybradterm mpoleterm=multipoleterm imptorsterm=imptorterm random-seed=randomseed \
    nocoord=no-coord dcdio=dcd-archive pbc-unwrap=unwrap-coords save-forces=save-force dispterm=dispersionterm \
    semi-iso-pressure=semiiso-pressure";

const IGNORED: [&str; 5] = [
    // Printing and files.
    "forcefield biotype verbose debug digits echo silent exit-pause noversion overwrite writeout no-archive noarchive \
    no-dyn nodyn polar-print polar-prt spacegroup",
    // Tuning of speed and of solvers, which does not change a converged result.
    "neighbor-list vdw-list mpole-list charge-list chg-list disp-list usolve-list usolve-buffer usolve-diag \
    usolve-accel lights fft-package openmp-threads cuda-device gpu-package pme-procs run-mode nosymmetry no-symmetry \
    nlupdate dd-cutoff virnum virialterm iel-scf polar-sor polar-aspc pcg-guess pcg-noguess pcg-precond pcg-noprecond pcg-peek angmax cappa fctmin \
    hguess intmax lbfgs-vectors newhess nextiter slopemax steepest-descent stepmax stepmin beeman-mixing collision",
    // Settings of Tinker's other programs.
    "hess-cutoff hessian-cutoff diverge gammamin reduce saddlepoint trial-distance trial-distribution idump vib-roots \
    vib-tolerance fit-angle fit-bond fit-opbend fit-strbnd fit-torsion fit-urey fix-angle fix-bond fix-dipole \
    fix-monopole fix-opbend fix-quadrupole fix-strbnd fix-torsion fix-urey fix-chgpen fix-atom-dipole potential-atoms \
    potential-fit potential-offset potential-shells potential-spacing potential-factor target-dipole \
    target-quadrupole resp-weight resptype",
    // Settings of unsupported features, which do nothing unless the feature is asked for.
    "solute born-radius gk-radius gkc gkr solvent-pressure surface-tension descreen-hydrogen descreen-offset \
    neck-correction tanh-correction hct-scale hct-element onlypolar agrid apbs-grid apbs-radii bcfl cgcent cgrid \
    fgcent fgrid ion mg-auto mg-manual pb-radius pdie sdens sdie smin srad srfm swin rattle-eps \
    vdw-annihilate angangunit impropunit imptorunit opdistunit opdist-cubic opdist-quartic opdist-pentic \
    opdist-sextic a-expterm b-expterm c-expterm gausstype chg-buffer chg-11-scale chg-12-scale chg-13-scale \
    chg-14-scale chg-15-scale rep-12-scale rep-13-scale rep-14-scale rep-15-scale disp-12-scale disp-13-scale \
    disp-14-scale disp-15-scale induce-12-scale induce-13-scale induce-14-scale induce-15-scale disp-correction \
    penetration chargetransfer neighbor-groups neutral-groups dewald dewald-cutoff dewald-alpha dpme-grid dpme-order \
    repuls-cutoff repuls-taper disp-cutoff disp-taper charge-cutoff charge-taper chg-cutoff chg-taper dipole-cutoff \
    dipole-taper dpl-cutoff dpl-taper chgtrn-cutoff chgtrn-taper mpole-taper polymer-cutoff opt-coeff tcg-guess \
    tcg-noguess tcg-peek diffuse-charge diffuse-torsion diffuse-vdw group group-molecule exfld-freq piatom pibond \
    pibond4 pibond5 apbs-agrid apbs-bcfl apbs-cgcent apbs-cgrid apbs-dime apbs-fgcent apbs-fgrid apbs-gcent apbs-ion \
    apbs-mg-auto apbs-mg-manual apbs-pdie apbs-sdens apbs-sdie apbs-smin apbs-srad apbs-srfm apbs-swin",
    // Settings of features of Tinker-HP and Tinker9 that are refused, or replaced by a method of ours.
    "dinter polar-algshort vdwshort-cutoff ewaldshort-cutoff mpoleshort-cutoff chgshort-cutoff repulsshort-cutoff \
    dispshort-cutoff dewaldshort-cutoff chgtrnshort-cutoff tcgorder tcgguess tcgpeek tcgprec tcgomega tcgomegafit \
    frictionpiston masspiston ml-model mlpot-cutoff nnp smdk smdk2 smdvel smdfor smddir smdatoms omegacut omegamax \
    omegasmear tseg skipseg startsavespec a-gamma noqtb no-corr-pot corr-fact-qtb qtb-verbose qtb-batch-size \
    register-spectra gamma-history adqtb-optimizer adqtb-tau-avg adqtb-tau-adapt adqtb-smooth adqtb-modifier \
    nbeads-ctr centroid-longrange polar-centroid lambda-trpmd ir-linear-dipole ir-deconvolution niter-deconv \
    bound-vdw-lambda bound-ele-lambda vdw-sc-alpha vdw-sc-exp vdw-sc-k vdw-sc-s vdw-sc-t",
];

pub static KEYWORDS: LazyLock<HashMap<&str, KeywordKind>> = LazyLock::new(|| all_keywords().collect());

/// The entries of [`KEYWORDS`], in a fixed order.
pub fn all_keywords() -> impl Iterator<Item = (&'static str, KeywordKind)> {
    use KeywordKind::{Choice, Flag, Ignored, Numbers, Setting};
    let flags = [VALENCE_TERMS, NONBONDED_TERMS, OTHER_TERMS, "vdw-correction"].map(|words| (words, Flag));
    let lists = [(NUMBERS, Numbers), (CHOICES, Choice), (SETTINGS, Setting), (SAVES, Setting)];
    let lists = lists.into_iter().chain(flags).chain(IGNORED.map(|words| (words, Ignored)));
    let lists = lists.chain(FEATURES.iter().map(|feature| (feature.words, feature.kind)));
    lists.flat_map(|(words, kind)| words.split(' ').map(move |word| (word, kind)))
}

/// `word` in lower case and with hyphens for underscores, since Tinker accepts either.
pub fn normalized(word: &str) -> String {
    word.to_ascii_lowercase().replace('_', "-")
}

/// Whether a `list` of words, separated by spaces, has `word` in any letter case.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The usual name and the kind of a keyword, which may be given by an alias.
pub fn look_up(word: &str) -> Option<(&'static str, KeywordKind)> {
    let word = normalized(word);
    let aliased = || ALIASES.split(' ').find_map(|pair| pair.strip_prefix(&word)?.strip_prefix('='));
    KEYWORDS.get_key_value(&*word).or_else(|| KEYWORDS.get_key_value(aliased()?)).map(|(&word, &kind)| (word, kind))
}

/// Whether a line of a parameter file is a record, and not prose that begins with a keyword.
pub fn is_record(kind: KeywordKind, text: &str) -> bool {
    let mut values = words(text);
    match (kind, values.next()) {
        (KeywordKind::Flag, _) => true,
        (KeywordKind::Numbers, Some(first)) => is_numeric(first),
        (KeywordKind::Choice, Some(first)) => {
            // A value such as `R-MIN` or `opt3` cannot be a word of a sentence.
            let is_code = !first.contains(char::is_lowercase) || first.contains(|c: char| c == '-' || c.is_numeric());
            is_among(OPTIONS, first) || is_code || (values.next().is_none() && first.ends_with(char::is_alphabetic))
        }
        _ => false,
    }
}
