//! Lines of a key file that start with no known keyword.
//!
//! Tinker takes them all for comments, so a typo there silently changes the physics. We refuse a line that is evidently
//! a misspelt keyword, and only warn of the others.

use super::text::{is_numeric, words};
use super::vocabulary::{KEYWORDS, KeywordKind, OPTIONS, SAVES, is_among, look_up, normalized};

/// The keywords that we read, and that leave the energy and the ensemble as they are.
const HARMLESS: &str = "printout archive dcd-archive no-coord list-buffer maxiter polar-iter polar-predict \
    usolve-cutoff usolve-diagonal";
/// Every keyword that begins like this changes the physics.
const FAMILIES: [&str; 3] = ["restrain-", "rattle-", "freeze-"];
/// The settings that stand alone on their line, and have no hyphen to tell them from a heading.
const BARE: &str = "ewald truncate rattle octahedron dodecahedron";
/// Values of settings, besides [`OPTIONS`]. A line of two words that ends with one of them is not prose.
const VALUES: &str = "none only water verlet beeman respa stochastic baoab bussi berendsen andersen montecarlo langevin \
    nose-hoover";
/// Longer words are no keywords, and are not compared.
const LONGEST: usize = 32;

/// The advice for a line that must be refused, which starts with the unknown word `first` and continues with `rest`.
pub fn misspelling_advice(first: &str, rest: &str) -> Option<String> {
    const HINT: &str = "or put # before the line if it is a comment";
    let word = normalized(first);
    if let Some((keyword, _)) = word.split_once('=').and_then(|(head, _)| look_up(head)) {
        return affects_physics(keyword).then(|| format!("write a blank in place of the = after `{keyword}`, {HINT}"));
    }
    if word.len() > LONGEST || !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return None;
    }
    // Of two keywords that are equally near, the harmless one counts.
    let rank = |known: &'static str| (strsim::damerau_levenshtein(&word, known), affects_physics(known), known);
    let (typos, is_physical, nearest) = KEYWORDS.keys().copied().map(rank).min()?;
    let values: Vec<_> = words(rest).collect();
    let looks_like_keyword = match values[..] {
        [] => KEYWORDS[nearest] == KeywordKind::Flag || is_among(BARE, nearest) || nearest.contains('-'),
        [value] if is_among(OPTIONS, value) || is_among(VALUES, value) => true,
        _ => values.iter().all(|value| is_numeric(value)),
    };
    // A keyword of 4 letters or more may have one typo, and one of 8 or more two.
    if typos <= (nearest.len() / 4).min(2) {
        return (is_physical && looks_like_keyword).then(|| format!("correct it to `{nearest}`, {HINT}"));
    }
    let is_of_family = FAMILIES.iter().any(|start| word.starts_with(start));
    is_of_family.then(|| format!("it seems to ask for a restraint or a constraint; remove it, {HINT}"))
}

fn affects_physics(keyword: &str) -> bool {
    !(KEYWORDS[keyword] == KeywordKind::Ignored || is_among(HARMLESS, keyword) || is_among(SAVES, keyword))
}
