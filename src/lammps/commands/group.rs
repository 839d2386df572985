//! `group`: adds atoms to one of the 32 groups, each of which is a bit in every atom's mask.

use crate::error::{Result, require};
use crate::lammps::language::words::{Words, unsupported};
use crate::lammps::{Setup, System};
use crate::particles::{Atom, Group};

const STYLES: [&str; 11] =
    ["region", "type", "id", "molecule", "variable", "subtract", "union", "intersect", "empty", "clear", "delete"];

/// The first number, the last and the stride of a range such as `1:9:2`.
type Sequence = [i64; 3];

pub fn group(system: &mut System, words: &mut Words) -> Result<()> {
    let (name, style) = (words.word("the group's name")?, words.one_of("the group style", &STYLES)?);
    if matches!(style, "clear" | "delete") {
        return clear(system, &name, style == "delete");
    }
    let (chosen, System { setup, atoms, .. }) = (choose(system, style, words)?, &mut *system);
    let free = (0..u32::BITS).map(Group).find(|group| !setup.groups.values().any(|used| used == group));
    let group = setup.groups.get(&name).copied().or(free).ok_or_else(|| unsupported("having more than 32 groups"))?;
    let known_size = atoms.counts.group_sizes.get(&group).copied();
    let old_size = known_size.map_or_else(|| atoms.census(group).map(|census| census.atoms as u64), Ok)?;
    let (host, mut joined) = (atoms.host_mut()?, 0);
    for index in chosen {
        joined += usize::from(!group.has(&host.atoms[index]));
        host.atoms[index].groups |= 1 << group.0;
    }
    let size = old_size + atoms.offset_and_total(joined)[1];
    atoms.counts.group_sizes.insert(group, size);
    setup.groups.insert(name.clone(), group);
    system.print_line(format_args!("{size} atoms in group {name}"));
    Ok(())
}

fn clear(system: &mut System, name: &str, deletes: bool) -> Result<()> {
    let System { setup, atoms, .. } = system;
    let group = setup.group(name)?;
    require(group != Group::ALL, "the group `all` cannot lose its atoms")?;
    let of_dumps = setup.dumps.iter().flat_map(|dump| &dump.settings).map(|settings| &settings.group);
    let mut used = of_dumps.chain(setup.fixes.iter().map(|fix| &fix.group)).chain(setup.compute_groups.values());
    // Whatever still used a deleted group would act on the next group that gets its bit.
    let is_in_use = deletes && used.any(|used| *used == group);
    require(!is_in_use, format_args!("a fix, a compute or a dump still uses the group `{name}`"))?;
    atoms.host_mut()?.atoms.iter_mut().for_each(|atom| atom.groups &= !(1 << group.0));
    atoms.counts.group_sizes.remove(&group);
    setup.groups.retain(|known, _| !deletes || known != name);
    Ok(())
}

/// Reads which atoms join the group, and returns their indices on this rank.
fn choose(system: &mut System, style: &str, words: &mut Words) -> Result<Vec<usize>> {
    let System { setup, atoms, .. } = &*system;
    match style {
        "empty" => Ok(Vec::new()),
        "region" => setup.read_region(words).and_then(|region| atoms.indices_where(&|atom| region.has(atom.position))),
        "variable" => {
            let values = system.evaluator().per_atom(&format!("v_{}", words.name("the variable")?))?;
            Ok((0..values.len()).filter(|&index| values[index] != 0.0).collect())
        }
        "id" => {
            let (sequences, host) = (sequences(setup, false, words)?, atoms.host()?);
            let indices = |sequence: Sequence| {
                let within = host.indices_of(sequence[0].max(0) as u64..=sequence[1].max(0) as u64);
                within.filter(move |&index| contains(sequence, host.atoms[index].id as i64))
            };
            Ok(sequences.into_iter().flat_map(indices).collect())
        }
        "type" | "molecule" => {
            let sequences = sequences(setup, style == "type", words)?;
            let number = |atom: &Atom| if style == "type" { i64::from(atom.kind) + 1 } else { atom.molecule };
            atoms.indices_where(&|atom| sequences.iter().any(|&sequence| contains(sequence, number(atom))))
        }
        _ => {
            let groups = words.one_or_more("a group")?.into_iter().map(|name| setup.group(&name));
            let groups = groups.collect::<Result<Vec<_>>>()?;
            atoms.indices_where(&|atom| match style {
                "subtract" => groups[0].has(atom) && !groups[1..].iter().any(|group| group.has(atom)),
                "union" => groups.iter().any(|group| group.has(atom)),
                _ => groups.iter().all(|group| group.has(atom)),
            })
        }
    }
}

fn contains(sequence: Sequence, number: i64) -> bool {
    let [first, last, stride] = sequence;
    (first..=last).contains(&number) && (number - first) % stride == 0
}

/// Reads a list of numbers and ranges, or a comparison such as `<= 5`. Types may be given by their labels.
fn sequences(setup: &Setup, are_types: bool, words: &mut Words) -> Result<Vec<Sequence>> {
    const UNBOUNDED: i64 = 1 << 60;
    let number = |word: &str| {
        let label = setup.labels.0[0].get(word).filter(|_| are_types).map(|&kind| kind as i64 + 1);
        label.or(word.parse().ok().filter(|number: &i64| (-UNBOUNDED..UNBOUNDED).contains(number)))
    };
    let read_bound = |words: &mut Words| words.defined("the bound", "a whole number", number);
    if let Some(comparison) = ["<", "<=", ">", ">=", "==", "!=", "<>"].into_iter().find(|symbol| words.take(symbol)) {
        let bound = read_bound(words)?;
        return Ok(match comparison {
            "<" => vec![[-UNBOUNDED, bound - 1, 1]],
            "<=" => vec![[-UNBOUNDED, bound, 1]],
            ">" => vec![[bound + 1, UNBOUNDED, 1]],
            ">=" => vec![[bound, UNBOUNDED, 1]],
            "==" => vec![[bound, bound, 1]],
            "!=" => vec![[-UNBOUNDED, bound - 1, 1], [bound + 1, UNBOUNDED, 1]],
            _ => vec![[bound, read_bound(words)?, 1]],
        });
    }
    let sequence = |word: &str| match word.split(':').map(number).collect::<Option<Vec<_>>>()?[..] {
        [only] => Some([only, only, 1]),
        [first, last] => Some([first, last, 1]),
        [first, last, stride] if stride > 0 => Some([first, last, stride]),
        _ => None,
    };
    (0..words.left().max(1)).map(|_| words.defined("an entry", "such as 3, 2:5 or 1:9:2", sequence)).collect()
}
