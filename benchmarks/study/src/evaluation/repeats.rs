//! Finds episodes that only repeat earlier ones, and so add no evidence.

use std::collections::HashMap;

use rlgrid_core::EpisodeRecord;
use rlgrid_harness::internal::Played;

/// For each episode, whether an earlier one is the same in all that is known of it.
///
/// On data, that is a repeat. Where episodes are drawn, two may be alike by chance, and leaving one
/// out would bias the mean. There they count as repeats only if the whole list goes in a cycle, as
/// it does when an env runs out of scenarios.
pub fn find(played: &[Played], plays_data: bool) -> Vec<bool> {
    let mut firsts = HashMap::new();
    let first_like = |(at, Played { record, fingerprint }): (usize, &Played)| {
        let EpisodeRecord { terms, metrics, decisions, .. } = record;
        let totals = serde_json::json!([terms, metrics, decisions]).to_string();
        *firsts.entry((*fingerprint, totals)).or_insert(at)
    };
    let firsts: Vec<usize> = played.iter().enumerate().map(first_like).collect();
    if plays_data {
        return firsts.iter().enumerate().map(|(at, &first)| first < at).collect();
    }
    let count = played.len();
    let is_cycle = |&period: &usize| {
        let scenario = |at: usize| played[at].record.scenario.as_ref();
        let is_telling = 2 * period <= count || scenario(0).is_some();
        is_telling
            && (period..count).all(|at| {
                firsts[at] == firsts[at - period] && scenario(at) == scenario(at - period)
            })
    };
    let period = (1..count).find(is_cycle).unwrap_or(count);
    (0..count).map(|at| at >= period).collect()
}
