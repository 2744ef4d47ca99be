//! Which data each split draws on, so that the host can keep a test apart from training.

use std::collections::BTreeSet;

use rlgrid_core::{EnvSpec, Portion, Split};

use crate::world::{Origin, World};

/// Fills in the spec's `files`, `portions` and `overlap`.
pub(crate) fn declare(world: &World, spec: &mut EnvSpec) {
    spec.files = world.extras.files.clone();
    let mut read = BTreeSet::new();
    for split in [Split::Train, Split::Validation, Split::Test] {
        let ids = chronics(world, split);
        spec.portions.extend(portions(world, split, &ids));
        read.extend(ids);
    }
    spec.files.extend(read.into_iter().flat_map(|id| world.library.source.files(id).all));
    if let Origin::Lookalikes { model, files, .. } = &world.extras.origin {
        let portion = Portion::new(Split::Train, format!("chronic {model}"));
        spec.portions.push(portion.files(files.iter().cloned()));
    }
    spec.overlap = overlap(world);
}

fn chronics(world: &World, split: Split) -> Vec<usize> {
    let usual = world.splits.of(split);
    let mut ids = match (world.only, split) {
        (None, _) => usual.to_vec(),
        // The scales of observations, and the choice of actions, still come from the usual ones.
        (Some(only), Split::Train) => [&usual[..world.survey.chronics], &[only]].concat(),
        (Some(only), _) => vec![only],
    };
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn portions(world: &World, split: Split, ids: &[usize]) -> Vec<Portion> {
    match world.extras.origin {
        Origin::Folder => {
            let portion = |&id: &usize| {
                Portion::new(split, format!("chronic {}", world.names()[id]))
                    .files(world.library.source.files(id).identifying)
            };
            ids.iter().map(portion).collect()
        }
        // A generated chronic follows from the seed and its number, however many there are.
        Origin::Builtin { seed } | Origin::Lookalikes { seed, .. } => {
            let name = format!("the generated chronics of seed {seed}");
            let span = |run: &[usize]| run[0] as i64..run[run.len() - 1] as i64 + 1;
            let runs = ids.chunk_by(|a, b| a + 1 == *b);
            runs.map(|run| Portion::new(split, name.clone()).span(span(run))).collect()
        }
    }
}

fn overlap(world: &World) -> Option<String> {
    let names = world.names();
    if let Some(only) = world.only {
        return Some(format!("`env.chronic` makes every split play chronic `{}`", names[only]));
    }
    let (id, split) = world.splits.leak()?;
    Some(match (names.len(), &world.extras.origin) {
        (1, Origin::Folder) => "the folder of `env.data` has only one chronic".to_owned(),
        (1, _) => "`env.generator.chronics` makes only one chronic".to_owned(),
        _ => format!("`env.split` puts test chronic `{}` in the {split} split too", names[id]),
    })
}
