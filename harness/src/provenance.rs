//! What a policy learned from, which is stored with it so that it is never tested on the same.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rlgrid_core::{EnvSpec, Error, Portion, Result, Split};
use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::inputs::{Inputs, hash_file, hash_text};
use crate::{Plan, Request, SavedPolicy};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Provenance {
    /// The files of its run. `None` if it was stored without them.
    pub inputs: Option<Inputs>,
    /// The data that it, or any policy that it started from, was trained or validated on.
    seen: Option<Vec<Data>>,
    /// The ways in which its run departed from an unbroken one, as sentences.
    pub caveats: Vec<String>,
}

/// A [`Portion`], with its files replaced by their hash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Data {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    span: Option<Range<i64>>,
}

impl Data {
    fn of(portion: &Portion) -> Result<Self> {
        let hashes =
            portion.files.iter().map(|file| hash_file(file)).collect::<Result<String>>()?;
        let sha256 = (!hashes.is_empty()).then(|| hash_text(&hashes));
        Ok(Self { name: portion.name.clone(), sha256, span: portion.span.clone() })
    }

    /// The env's portions for the test, or else all its others.
    fn all(env: &EnvSpec, tested: bool) -> Result<Vec<Self>> {
        env.portions.iter().filter(|p| (p.split == Split::Test) == tested).map(Self::of).collect()
    }

    /// What it is, or is a part of.
    fn source(&self) -> &str {
        self.sha256.as_ref().unwrap_or(&self.name)
    }

    fn meets(&self, other: &Self) -> bool {
        let spans = self.span.as_ref().zip(other.span.as_ref());
        spans.is_none_or(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }
}

impl Provenance {
    /// That of a run which starts from nothing.
    pub fn of(plan: &Plan) -> Result<Self> {
        let seen = Some(Data::all(&plan.blueprint.spec().env, false)?);
        Ok(Self { inputs: plan.identity()?.inputs.clone(), seen, caveats: Vec::new() })
    }

    /// Adds what an earlier policy learned from, now that the run of `plan` goes on from it.
    pub fn inherit(&mut self, earlier: &SavedPolicy, plan: &Plan) -> Result<()> {
        let seen = self.seen.get_or_insert_default();
        let mut more = seen_by(earlier, plan)?;
        let known: HashSet<&Data> = seen.iter().collect();
        more.retain(|data| !known.contains(data));
        seen.extend(more);
        earlier.header.provenance.caveats.iter().for_each(|caveat| self.note(caveat.clone()));
        Ok(())
    }

    pub fn note(&mut self, caveat: String) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }
}

/// A policy that was stored without this saw what its settings give today.
fn seen_by(saved: &SavedPolicy, plan: &Plan) -> Result<Vec<Data>> {
    if let Some(seen) = &saved.header.provenance.seen {
        return Ok(seen.clone());
    }
    let own = (saved.config().env != plan.config.env)
        .then(|| Request::new().over(saved.config()).blueprint(&plan.registry).ok())
        .flatten();
    Data::all(&own.as_ref().unwrap_or(&plan.blueprint).spec().env, false)
}

fn shared(seen: &[Data], env: &EnvSpec) -> Result<Option<String>> {
    let tested = Data::all(env, true)?;
    let mut by_source: HashMap<&str, Vec<&Data>> = HashMap::new();
    seen.iter().for_each(|data| by_source.entry(data.source()).or_default().push(data));
    let seen_in = |test: &Data| by_source.get(test.source())?.iter().find(|seen| seen.meets(test));
    let found = tested.iter().find_map(|test| Some((test, seen_in(test)?)));
    Ok(found.map(|(test, seen)| {
        let part = if test.span.is_some() { "a part of " } else { "" };
        let alias =
            if seen.name == test.name { String::new() } else { format!(" as {}", seen.name) };
        let found =
            format!("the test plays {part}{}, which training or validation used{alias}", test.name);
        env.overlap.clone().unwrap_or(found)
    }))
}

/// Why whatever is trained or tuned on an env would be tested on the same data, if it would.
pub fn overlap(env: &EnvSpec) -> Result<Option<String>> {
    match &env.overlap {
        None => shared(&Data::all(env, false)?, env),
        declared => Ok(declared.clone()),
    }
}

/// Why the test episodes of `plan` are not new to a policy, if they are not.
pub(crate) fn leak(saved: &SavedPolicy, plan: &Plan) -> Result<Option<String>> {
    let env = &plan.blueprint.spec().env;
    if let found @ Some(_) = shared(&seen_by(saved, plan)?, env)? {
        return Ok(found);
    }
    // Splits that are one do no harm to a policy that learned elsewhere.
    let learned_here = || {
        let alike = env.portions.is_empty() && saved.task().env.overlap.is_some();
        Ok::<_, Error>(
            alike || Identity::of_saved(&plan.registry, saved).has_env_of(plan.identity()?),
        )
    };
    Ok(if env.overlap.is_some() && learned_here()? { env.overlap.clone() } else { None })
}

/// The error for a test that would be in-sample for this reason.
pub fn refuse_in_sample(reason: &str) -> Error {
    Error::input(format!(
        "this is no held-out test: {}. To allow it, and have the result labelled in-sample, give --set in_sample=true (to `rlg report`, --in-sample)",
        reason.trim_end_matches('.')
    ))
}
