//! The values that a sweep tries: lists, ranges and distributions, and their combinations.

use std::collections::HashSet;

use rlgrid_core::random::{self, RngExt};
use rlgrid_core::{Error, Result, require};

use super::{MAX_RUNS, Search};

/// How many points of a grid may be looked through for those with the right sums.
const MAX_SIFTED: usize = 10_000_000;
/// Random search gives up after this many draws for each trial wanted.
const DRAWS_PER_SAMPLE: u64 = 1000;

/// A checked [`Search`].
pub struct Space {
    dimensions: Vec<Dimension>,
    sums: Vec<Sum>,
    samples: Option<u64>,
}

struct Dimension {
    key: String,
    values: Values,
}

enum Values {
    /// As they would follow `--set KEY=`.
    Listed(Vec<String>),
    Drawn {
        low: f64,
        high: f64,
        log: bool,
        whole: bool,
    },
}

/// Dimensions, by their places, whose values must add up to a total.
struct Sum(Vec<usize>, f64);

impl Space {
    /// Reads its `vary` and `sums`.
    pub fn new(search: &Search) -> Result<Self> {
        require!(
            !search.vary.is_empty(),
            "give a setting to vary, like --vary algo.gamma=0.9,0.99, or the folder of a sweep"
        );
        let mut dimensions: Vec<Dimension> = Vec::new();
        for text in &search.vary {
            let new = Dimension::parse(text).map_err(|e| e.context(format!("--vary {text}")))?;
            require!(dimensions.iter().all(|d| d.key != new.key), "`{}` is varied twice", new.key);
            require!(
                search.samples.is_some() || matches!(new.values, Values::Listed(_)),
                "`{}` is drawn at random, so say how many trials to draw with --samples",
                new.key
            );
            dimensions.push(new);
        }
        require!(
            search.samples.is_none_or(|samples| (1..=MAX_RUNS as u64).contains(&samples)),
            "the number of samples must be from 1 to {MAX_RUNS}"
        );
        let sum =
            |text| Sum::parse(text, &dimensions).map_err(|e| e.context(format!("--sum {text}")));
        let sums = search.sums.iter().map(|text| sum(text)).collect::<Result<_>>()?;
        Ok(Self { dimensions, sums, samples: search.samples })
    }

    /// The settings that vary.
    pub fn keys(&self) -> Vec<String> {
        self.dimensions.iter().map(|dimension| dimension.key.clone()).collect()
    }

    /// The distinct combinations to try, each with a value for every key.
    pub fn points(&self, seed: u64) -> Result<Vec<Vec<String>>> {
        let points = self.samples.map_or_else(|| self.grid(), |n| Ok(self.sample(n, seed)))?;
        require!(!points.is_empty(), "no combination of the values has the right --sum");
        Ok(points)
    }

    fn grid(&self) -> Result<Vec<Vec<String>>> {
        let lists: Vec<&[String]> = self.dimensions.iter().map(Dimension::listed).collect();
        let too_many = || {
            Error::input(format!(
                "the grid is past the limit of {MAX_RUNS} runs; vary less, or draw from it with --samples"
            ))
        };
        let size = lists.iter().try_fold(1, |size: usize, list| size.checked_mul(list.len()));
        let size = size.filter(|&size| size <= MAX_SIFTED).ok_or_else(too_many)?;
        let (mut points, mut point) = (Vec::new(), vec![""; lists.len()]);
        for mut rest in 0..size {
            for (value, list) in point.iter_mut().zip(&lists).rev() {
                (*value, rest) = (&list[rest % list.len()], rest / list.len());
            }
            if self.sums.iter().all(|sum| sum.holds(&point)) {
                points.push(point.iter().map(ToString::to_string).collect());
            }
            if points.len() > MAX_RUNS {
                return Err(too_many());
            }
        }
        Ok(points)
    }

    /// Asking for more samples only adds to those of a smaller search.
    fn sample(&self, samples: u64, seed: u64) -> Vec<Vec<String>> {
        let mut seen = HashSet::new();
        let point = |draw| self.dimensions.iter().map(|d| d.draw(seed, draw)).collect::<Vec<_>>();
        let points: Vec<_> = (0..samples * DRAWS_PER_SAMPLE)
            .map(point)
            .filter(|p| self.sums.iter().all(|sum| sum.holds(p)) && seen.insert(p.clone()))
            .take(samples as usize)
            .collect();
        if (1..samples).contains(&(points.len() as u64)) {
            tracing::warn!("only {} different trials could be drawn", points.len());
        }
        points
    }
}

impl Dimension {
    fn parse(text: &str) -> Result<Self> {
        let (key, values) = text
            .split_once('=')
            .ok_or_else(|| Error::input("it is not KEY=VALUES, like algo.gamma=0.9,0.99"))?;
        let key = key.trim();
        require!(key != "seed", "seeds are set by --seeds and --seed");
        require!(key != "plugins", "plugins are loaded once, for all trials");
        require!(
            !["env", "env.name"].contains(&key),
            "a sweep ranks settings on one env; `rlg bench` takes several"
        );
        Ok(Self { key: key.to_owned(), values: Values::parse(values.trim())? })
    }

    fn listed(&self) -> &[String] {
        if let Values::Listed(values) = &self.values { values } else { &[] }
    }

    fn draw(&self, seed: u64, index: u64) -> String {
        let mut stream = random::stream(seed, &format!("sweep/{}", self.key), index);
        match self.values {
            Values::Listed(ref values) => values[stream.random_range(0..values.len())].clone(),
            Values::Drawn { low, high, log, whole } => {
                let (share, end): (f64, _) = (stream.random(), high + f64::from(whole));
                let value =
                    if log { low * (end / low).powf(share) } else { low + (end - low) * share };
                // Three or four digits tell trials apart, and read well in a table.
                let fineness = if log { value.min(high - low) / 1e2 } else { (high - low) / 1e3 };
                let value = if whole { value.floor() } else { rounded(value, fineness) };
                value.clamp(low, high).to_string()
            }
        }
    }
}

impl Values {
    fn parse(text: &str) -> Result<Self> {
        const LAWS: [&str; 4] = ["uniform", "log", "int", "log-int"];
        let (before, after) = text.split_once(':').unwrap_or((text, ""));
        match (range(before), range(after)) {
            (Some([low, high]), _) => {
                let step = number(after).ok_or_else(|| {
                    Error::input(format!(
                        "give a step ({before}:STEP) or a distribution (uniform:{before}, log:{before}, int:{before})"
                    ))
                })?;
                stepped(low, high, step).map(Self::Listed)
            }
            (None, Some([low, high])) if LAWS.contains(&before) => {
                let (log, whole) = (before.starts_with("log"), before.ends_with("int"));
                require!(low < high, "the range must rise");
                require!(!log || low > 0.0, "a logarithmic range must start above 0");
                require!(
                    !whole || (low.fract() == 0.0 && high.fract() == 0.0),
                    "the ends must be whole numbers"
                );
                Ok(Self::Drawn { low, high, log, whole })
            }
            (None, Some(_)) => Err(Error::unknown("distribution", before, LAWS)),
            _ if LAWS.contains(&before) && !after.is_empty() => {
                Err(Error::input(format!("`{after}` is not a range, like 0.001..0.1")))
            }
            _ => listed(text).map(Self::Listed),
        }
    }
}

/// Of a size at which sums and ratios stay finite.
fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|n: &f64| *n == 0.0 || (1e-100..1e15).contains(&n.abs()))
}

fn range(text: &str) -> Option<[f64; 2]> {
    let (low, high) = text.split_once("..")?;
    Some([number(low)?, number(high)?])
}

/// To the decimal place of `fineness`.
fn rounded(value: f64, fineness: f64) -> f64 {
    let decimals = (-fineness.log10().floor()).max(0.0) as usize;
    // Adding zero turns -0 into 0.
    format!("{value:.decimals$}").parse().unwrap_or(value) + 0.0
}

fn stepped(low: f64, high: f64, step: f64) -> Result<Vec<String>> {
    require!(low <= high && step > 0.0, "the range must rise, by a step above 0");
    let steps = ((high - low) / step + 1e-9).floor();
    require!(steps < MAX_RUNS as f64, "it has more than {MAX_RUNS} values");
    let value = |at| rounded(low + f64::from(at) * step, step * 1e-6).to_string();
    Ok((0..=steps as u32).map(value).collect())
}

/// Splits at the commas that are outside brackets and quotes.
fn listed(text: &str) -> Result<Vec<String>> {
    let (mut depth, mut quote, mut escaped, mut last) = (0, None, false, ',');
    let values = text.split(|c: char| {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) if open == c => quote = None,
            // An apostrophe inside bare text opens nothing.
            (None, '"' | '\'') if ",[{=".contains(last) => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        last = if c.is_whitespace() { last } else { c };
        c == ',' && depth == 0 && quote.is_none()
    });
    let values: Vec<String> = values.map(|value| value.trim().to_owned()).collect();
    require!(depth == 0 && quote.is_none(), "a bracket or quote has no partner");
    require!(values.iter().all(|value| !value.is_empty()), "a value is empty");
    Ok(values)
}

impl Sum {
    fn parse(text: &str, dimensions: &[Dimension]) -> Result<Self> {
        let parts = text.split_once('=').and_then(|(keys, total)| Some((keys, number(total)?)));
        let (keys, total) = parts.ok_or_else(|| Error::input("it is not KEY+KEY...=NUMBER"))?;
        let place = |key: &str| {
            let known = || dimensions.iter().map(|dimension| &dimension.key);
            let at = known().position(|known| known == key);
            let at = at.ok_or_else(|| Error::unknown("varied setting", key, known()))?;
            let values = dimensions[at].listed();
            require!(
                !values.is_empty() && values.iter().all(|value| number(value).is_some()),
                "`{key}` must vary over a list or steps of numbers, like 0..1:0.1"
            );
            Ok(at)
        };
        Ok(Self(keys.split('+').map(str::trim).map(place).collect::<Result<_>>()?, total))
    }

    fn holds(&self, point: &[impl AsRef<str>]) -> bool {
        let sum: f64 = self.0.iter().filter_map(|&at| number(point[at].as_ref())).sum();
        (sum - self.1).abs() <= 1e-9 * self.1.abs().max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(vary: &[&str], sums: &[&str], samples: Option<u64>) -> Result<Vec<Vec<String>>> {
        let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
        let search = Search { vary: owned(vary), sums: owned(sums), samples, ..Search::default() };
        Space::new(&search)?.points(0)
    }

    fn values(text: &str) -> Vec<String> {
        points(&[&format!("key={text}")], &[], None).unwrap().concat()
    }

    fn draws(text: &str, samples: u64) -> Vec<f64> {
        let points = points(&[&format!("a={text}"), "b=uniform:0..1"], &[], Some(samples));
        points.unwrap().iter().map(|point| point[0].parse().unwrap()).collect()
    }

    #[test]
    fn lists_split_outside_brackets_and_quotes() {
        assert_eq!(values("[64,64], [128]"), ["[64,64]", "[128]"]);
        assert_eq!(values(r#""a,\"b", {x=1,y='}'}"#), [r#""a,\"b""#, "{x=1,y='}'}"]);
        assert_eq!(values("../it's.csv,C:/b.csv"), ["../it's.csv", "C:/b.csv"]);
    }

    #[test]
    fn steps_land_on_round_numbers_and_reach_the_end() {
        assert_eq!(values("-0.3..0.3:0.1"), ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(values("32..100:32"), ["32", "64", "96"]);
    }

    #[test]
    fn five_weights_in_tenths_make_one_in_1001_ways() {
        let vary = ["a", "b", "c", "d", "e"].map(|key| format!("{key}=0..1:0.1"));
        let found = points(&vary.each_ref().map(String::as_str), &["a+b+c+d+e=1"], None);
        assert_eq!(found.unwrap().len(), 1001);
    }

    #[test]
    fn draws_follow_their_distributions() {
        for (text, low, middle, high) in [
            ("uniform:-1..3", -1.0, 1.0, 3.0),
            ("log:1e-5..1e-1", 1e-5, 1e-3, 1e-1),
            ("int:1..4", 1.0, 2.5, 4.0),
            ("log-int:1..99", 1.0, 9.5, 99.0),
        ] {
            let drawn = draws(text, 1000);
            assert!(drawn.iter().all(|value| (low..=high).contains(value)), "{text}");
            let below = drawn.iter().filter(|&&value| value < middle).count();
            assert!((440..560).contains(&below), "{text}: {below}");
            assert_eq!(draws(text, 10), drawn[..10]);
        }
        assert_eq!(points(&["a=1,2", "b=x,y"], &[], Some(9)).unwrap().len(), 4);
    }

    #[test]
    fn any_text_gives_values_or_a_message() {
        let pieces = [
            "log:", "int:", "uniform:", "..", "..", ":", ",", "0", "1", "5", "-", "e14", "e-99",
            "0.5", "nan", "[", "]", "\"", "\\", "é",
        ];
        let mut stream = random::stream(0, "test", 0);
        for _ in 0..20_000 {
            let length = stream.random_range(0..7);
            let text: String =
                (0..length).map(|_| pieces[stream.random_range(0..pieces.len())]).collect();
            let Ok(dimension) = Dimension::parse(&format!("key={text}")) else { continue };
            let value = dimension.draw(0, 0);
            match dimension.values {
                Values::Listed(_) => assert!(!value.is_empty(), "{text}"),
                Values::Drawn { low, high, .. } => {
                    assert!((low..=high).contains(&value.parse().unwrap()), "{text}");
                }
            }
        }
    }
}
