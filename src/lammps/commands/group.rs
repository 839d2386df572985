//! `group`.

use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::{Words, unsupported};
use crate::particles::{Atom, Group};

const STYLES: [&str; 11] =
    ["region", "type", "id", "molecule", "variable", "subtract", "union", "intersect", "empty", "clear", "delete"];

pub fn group(system: &mut System, words: &mut Words) -> Result<()> {
    let (name, style) = (words.word("the group's name")?, words.one_of("the group style", &STYLES)?);
    if matches!(style, "clear" | "delete") {
        let group = Some(system.setup.group(&name)?).filter(|&own| own != Group::ALL);
        let Group(bit) = group.ok_or_else(|| Error::input("the group `all` cannot lose its atoms"))?;
        let of_dumps = system.setup.dumps.iter().flat_map(|dump| &dump.settings).map(|own| own.group);
        let of_fixes = system.setup.fixes.iter().map(|fix| fix.group);
        let mut used = of_dumps.chain(of_fixes).chain(system.setup.compute_groups.values().copied());
        // Another group would get its bit.
        if style == "delete" && used.any(|own| own == Group(bit)) {
            return Err(Error::input(format!("a fix, a compute or a dump still uses the group `{name}`")));
        }
        system.atoms.host_mut()?.atoms.iter_mut().for_each(|atom| atom.groups &= !(1 << bit));
        system.atoms.counts.group_sizes.remove(&Group(bit));
        system.setup.groups.retain(|own, _| style == "clear" || *own != name);
        return Ok(());
    }
    let chosen = choose(system, style, words)?;
    let free = (0..u32::BITS).map(Group).find(|group| !system.setup.groups.values().any(|own| own == group));
    let group =
        system.setup.groups.get(&name).copied().or(free).ok_or_else(|| unsupported("having more than 32 groups"))?;
    let before = match system.atoms.counts.group_sizes.get(&group) {
        Some(&known) => known,
        None => system.atoms.census(group)?.atoms as u64,
    };
    let (roll, mut joined) = (system.atoms.host_mut()?, 0);
    for place in chosen {
        joined += usize::from(!group.has(&roll.atoms[place]));
        roll.atoms[place].groups |= 1 << group.0;
    }
    let [_, joined] = system.atoms.offset_and_total(joined);
    let atoms = before + joined;
    system.atoms.counts.group_sizes.insert(group, atoms);
    system.say(format_args!("{atoms} atoms in group {name}"));
    system.setup.groups.insert(name, group);
    Ok(())
}

/// The places in the roll of the atoms that join.
fn choose(system: &mut System, style: &str, words: &mut Words) -> Result<Vec<usize>> {
    match style {
        "empty" => Ok(Vec::new()),
        "region" => {
            let region = system.setup.region(&words.word("the region")?)?;
            system.places_where(|atom| region.has(atom.position))
        }
        "variable" => {
            let values = system.evaluator().per_atom(&format!("v_{}", words.name("the variable")?))?;
            Ok((0..values.len()).filter(|&place| values[place] != 0.0).collect())
        }
        "id" => {
            let (ranges, roll) = (ranges(system, false, words)?, system.atoms.host()?);
            let places = |range @ [first, last, _]: [i64; 3]| {
                let within = roll.places(first.max(0) as u64..=last.max(0) as u64);
                within.filter(move |&place| is_in(range, roll.atoms[place].id as i64))
            };
            Ok(ranges.into_iter().flat_map(places).collect())
        }
        "type" | "molecule" => {
            let ranges = ranges(system, style == "type", words)?;
            let number = |atom: &Atom| if style == "type" { i64::from(atom.kind) + 1 } else { atom.molecule };
            system.places_where(|atom| ranges.iter().any(|&range| is_in(range, number(atom))))
        }
        _ => {
            let first = system.setup.group(&words.word("a group")?)?;
            let others = words.rest().iter().map(|name| system.setup.group(name)).collect::<Result<Vec<_>>>()?;
            system.places_where(|atom| match style {
                "subtract" => first.has(atom) && !others.iter().any(|own| own.has(atom)),
                "union" => first.has(atom) || others.iter().any(|own| own.has(atom)),
                _ => first.has(atom) && others.iter().all(|own| own.has(atom)),
            })
        }
    }
}

fn is_in([first, last, stride]: [i64; 3], number: i64) -> bool {
    (first..=last).contains(&number) && (number - first) % stride == 0
}

/// The first number, the last and the stride of each range of a list, or of a comparison.
fn ranges(system: &System, are_types: bool, words: &mut Words) -> Result<Vec<[i64; 3]>> {
    const FAR: i64 = 1 << 60;
    let one = |word: &str| {
        let label = system.setup.labels.0[0].get(word).filter(|_| are_types).map(|&kind| kind as i64 + 1);
        label.or(word.parse().ok().filter(|number: &i64| (-FAR..FAR).contains(number)))
    };
    let number = |words: &mut Words| words.parsed("the bound", "a whole number", one);
    if let Some(comparison) = ["<", "<=", ">", ">=", "==", "!=", "<>"].into_iter().find(|own| words.take(own)) {
        let bound = number(words)?;
        return Ok(match comparison {
            "<" => vec![[-FAR, bound - 1, 1]],
            "<=" => vec![[-FAR, bound, 1]],
            ">" => vec![[bound + 1, FAR, 1]],
            ">=" => vec![[bound, FAR, 1]],
            "==" => vec![[bound, bound, 1]],
            "!=" => vec![[-FAR, bound - 1, 1], [bound + 1, FAR, 1]],
            _ => vec![[bound, number(words)?, 1]],
        });
    }
    let range = |word: &str| match word.split(':').map(one).collect::<Option<Vec<_>>>()?[..] {
        [only] => Some([only, only, 1]),
        [first, last] => Some([first, last, 1]),
        [first, last, stride] if stride > 0 => Some([first, last, stride]),
        _ => None,
    };
    (0..words.left().max(1)).map(|_| words.parsed("an entry", "such as 3, 2:5 or 1:9:2", range)).collect()
}
