//! The ranges that a schema declares for numbers and for the lengths of lists.

use serde_json::Value;

use super::{forms, has_type, item};
use crate::{Result, require};

/// A keyword, how it reads, and whether a number keeps to such a bound.
type Bound = (&'static str, &'static str, fn(&f64, &f64) -> bool);

const BOUNDS: [Bound; 4] = [
    ("exclusiveMinimum", "above", f64::gt),
    ("minimum", "at least", f64::ge),
    ("exclusiveMaximum", "below", f64::lt),
    ("maximum", "at most", f64::le),
];

fn bounds(form: &Value) -> impl Iterator<Item = (&'static Bound, f64)> {
    BOUNDS.iter().filter_map(|bound| Some((bound, form[bound.0].as_f64()?)))
}

fn numeric_forms(schema: &Value) -> impl Iterator<Item = &Value> {
    forms(schema).filter(|form| {
        has_type(form, "number") || has_type(form, "integer") || bounds(form).next().is_some()
    })
}

fn words(form: &Value) -> String {
    let shown = |number: f64| match number.abs() {
        0.0 | 1e-4..1e10 => format!("{number}"),
        _ => format!("{number:e}"),
    };
    match bounds(form).collect::<Vec<_>>()[..] {
        [(("minimum", ..), low), (("maximum", ..), high)] => {
            format!("from {} to {}", shown(low), shown(high))
        }
        ref all => {
            let each =
                all.iter().map(|((_, reads, _), limit)| format!("{reads} {}", shown(*limit)));
            each.collect::<Vec<_>>().join(" and ")
        }
    }
}

pub(super) fn check_number(key: &str, schema: &Value, value: &Value) -> Result<()> {
    let number = value.as_f64().unwrap_or(f64::NAN);
    let accepts = |form| bounds(form).all(|((.., holds), limit)| holds(&number, &limit));
    let Some(first) = numeric_forms(schema).next() else { return Ok(()) };
    require!(numeric_forms(schema).any(accepts), "`{key}` must be {}, not {value}", words(first));
    Ok(())
}

pub(super) fn check_length(key: &str, schema: &Value, length: usize) -> Result<()> {
    let lists = || forms(schema).filter(|form| has_type(form, "array"));
    let least = lists().map(|list| list["minItems"].as_u64().unwrap_or(0)).min();
    let most = lists().map(|list| list["maxItems"].as_u64().unwrap_or(u64::MAX)).max();
    let Some((least, most)) = least.zip(most) else { return Ok(()) };
    let wanted = match length as u64 {
        length if (least..=most).contains(&length) => return Ok(()),
        _ if least == most => format!("it needs {least}"),
        length if length < least => format!("it needs at least {least}"),
        _ => format!("the limit is {most}"),
    };
    Err(crate::Error::input(format!("`{key}` lists {length}; {wanted}")))
}

/// The range of a number, or of each number in a list. That a count is not negative goes unsaid.
pub(super) fn describe(schema: &Value) -> String {
    match numeric_forms(schema).next() {
        Some(form) if has_type(form, "integer") && words(form) == "at least 0" => String::new(),
        Some(form) => words(form),
        None => item(schema).map(describe).unwrap_or_default(),
    }
}
