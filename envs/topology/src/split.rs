//! Divides the chronics among training, validation and test.

use std::collections::BTreeSet;

use rlgrid_core::{Error, Result, Split, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SplitSettings {
    /// The training chronics, given like the others; all that remain if unset.
    train: Option<Part>,
    /// The validation chronics: a share spread evenly over all, or a list of names or positions.
    validation: Part,
    /// The test chronics: a share spread evenly over all, or a list of names or positions.
    test: Part,
}

impl Default for SplitSettings {
    fn default() -> Self {
        Self::holding_out(0.05)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a share, or a list of chronics by name or position")]
enum Part {
    Share(f64),
    Listed(Vec<Pick>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Pick {
    Position(usize),
    Name(String),
}

/// The chronics of each split, by position. None is empty.
#[derive(Debug)]
pub(crate) struct Splits {
    train: Vec<usize>,
    validation: Vec<usize>,
    test: Vec<usize>,
}

impl Splits {
    pub fn of(&self, split: Split) -> &[usize] {
        match split {
            Split::Train => &self.train,
            Split::Validation => &self.validation,
            Split::Test => &self.test,
        }
    }

    /// A test chronic that another split has too, and that split.
    pub fn leak(&self) -> Option<(usize, Split)> {
        let test: BTreeSet<_> = self.test.iter().collect();
        let shared = |split| Some((*self.of(split).iter().find(|id| test.contains(id))?, split));
        shared(Split::Train).or_else(|| shared(Split::Validation))
    }

    pub fn validates_on_training_data(&self) -> bool {
        let validation: BTreeSet<_> = self.validation.iter().collect();
        self.train.iter().any(|id| validation.contains(id))
    }

    /// Keeps so many validation chronics, evenly spread, unless the user has chosen them.
    pub fn thin_validation(&mut self, settings: &SplitSettings, count: usize) {
        if settings.validation == SplitSettings::default().validation {
            self.validation = spread(&self.validation, count.min(self.validation.len()), 0);
        }
    }
}

impl SplitSettings {
    /// The same share for validation and for test.
    fn holding_out(share: f64) -> Self {
        Self { train: None, validation: Part::Share(share), test: Part::Share(share) }
    }

    /// Lists are taken first. Shares then come from what is left, the test's first.
    pub fn divide(&self, names: &[String]) -> Result<Splits> {
        let listed = |split, part: Option<&Part>| match part {
            Some(Part::Listed(picks)) => positions(picks, names).map_err(|e| e.context(key(split))),
            _ => Ok(Vec::new()),
        };
        let mut splits = Splits {
            train: listed(Split::Train, self.train.as_ref())?,
            validation: listed(Split::Validation, Some(&self.validation))?,
            test: listed(Split::Test, Some(&self.test))?,
        };
        let Splits { train, validation, test } = &mut splits;
        let taken: BTreeSet<_> = train.iter().chain(&*validation).chain(&*test).collect();
        let mut free: Vec<usize> = (0..names.len()).filter(|at| !taken.contains(at)).collect();
        let rest = Part::Share(1.0);
        // Of twenty chronics, these offsets test the last and validate the last but two, as SMAAC does.
        for (split, part, chosen, offset) in [
            (Split::Test, &self.test, test, 0),
            (Split::Validation, &self.validation, validation, 1),
            (Split::Train, self.train.as_ref().unwrap_or(&rest), train, 0),
        ] {
            let Part::Share(share) = *part else { continue };
            require!(
                share > 0.0 && share <= 1.0,
                "{} is {share}, but a share is above 0 and at most 1",
                key(split)
            );
            let spare = usize::from(split != Split::Train && free.len() > 1);
            let count =
                ((share * names.len() as f64).round() as usize).max(1).min(free.len() - spare);
            *chosen = spread(&free, count, offset);
            if split == Split::Train || free.len() > count {
                free.retain(|at| chosen.binary_search(at).is_err());
            }
            if chosen.is_empty() {
                chosen.extend(0..names.len());
            }
        }
        Ok(splits)
    }
}

fn key(split: Split) -> String {
    format!("`env.split.{split}`")
}

/// One from each of `count` equal stretches of `free`, `offset` before its end where there is room.
fn spread(free: &[usize], count: usize, offset: usize) -> Vec<usize> {
    let offset = if free.len() >= 3 * count { offset } else { 0 };
    (1..=count).map(|nth| free[nth * free.len() / count - 1 - offset]).collect()
}

fn positions(picks: &[Pick], names: &[String]) -> Result<Vec<usize>> {
    require!(!picks.is_empty(), "the list is empty");
    let position = |pick: &Pick| match pick {
        Pick::Name(name) => position_of(name, names),
        Pick::Position(at) if *at < names.len() => Ok(*at),
        Pick::Position(at) => {
            Err(Error::input(format!("{at} is past the last position, {}", names.len() - 1)))
        }
    };
    picks.iter().map(position).collect()
}

pub(crate) fn position_of(name: &str, names: &[String]) -> Result<usize> {
    names
        .iter()
        .position(|known| known == name)
        .ok_or_else(|| Error::unknown("chronic", name, names))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(count: usize) -> Vec<String> {
        (0..count).map(|at| format!("{at:02}")).collect()
    }

    #[test]
    fn twenty_chronics_divide_as_in_the_paper() {
        let splits = SplitSettings::default().divide(&names(20)).unwrap();
        assert_eq!((splits.validation, splits.test), (vec![17], vec![19]));
        assert_eq!(splits.train, (0..17).chain([18]).collect::<Vec<_>>());
    }

    #[test]
    fn splits_are_disjoint_from_three_chronics_and_never_empty() {
        for count in 1..70 {
            let splits = SplitSettings::holding_out(0.3).divide(&names(count)).unwrap();
            assert!(
                [&splits.train, &splits.validation, &splits.test].iter().all(|s| !s.is_empty())
            );
            assert_eq!(splits.leak().is_some(), count < 2, "{splits:?}");
            assert_eq!(splits.validates_on_training_data(), count < 3, "{splits:?}");
        }
    }

    #[test]
    fn shares_avoid_listed_chronics() {
        let settings = json!({ "train": null, "validation": 0.25, "test": ["02", 3] });
        let settings: SplitSettings = serde_json::from_value(settings).unwrap();
        let splits = settings.divide(&names(4)).unwrap();
        assert_eq!((splits.train, splits.validation, splits.test), (vec![0], vec![1], vec![2, 3]));
    }
}
