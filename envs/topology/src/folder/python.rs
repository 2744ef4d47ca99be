//! Reads the literals of a Python file without running it.

use rlgrid_core::{Error, Result};
use rlgrid_tables::Text;
use serde_json::{Map, Number, Value};

const MAX_DEPTH: usize = 32;
/// Variables can repeat one another, so the values read are counted too.
const MAX_VALUES: usize = 1_000_000;

/// `RulesByArea(x)` is read as a dict that has `x` under this key.
pub(super) const RULES_BY_AREA: &str = "RulesByArea";

/// The entries of a dict, each with its line.
pub(super) type Entries = Vec<(String, usize, Option<Value>)>;

/// The entries of the dict that the file assigns to `variable`.
///
/// A value is `None` unless it is a literal, or arithmetic on numbers. A variable stands for its value if the file sets it once
/// and never changes it; any other bare name, such as a class, becomes a string.
pub(super) fn dict(text: &Text, variable: &str) -> Result<Entries> {
    let tokens = without_fallbacks(tokens(text)?);
    let mut scanner = Scanner { tokens: &tokens, values_left: MAX_VALUES };
    let refusal = |line, why: &str| text.error(line, format!("`{variable}` {why}"));
    let value = match scanner.definition(variable) {
        Definition::Literal(value) => value,
        Definition::Absent => {
            return Err(Error::input(format!("{} sets no `{variable}`", text.name())));
        }
        Definition::Computed(line) => {
            return Err(refusal(line, "is changed by code, which is never run"));
        }
    };
    let line = value.first().map_or(1, |token| token.line);
    let not_literal = || refusal(line, "is not a literal dict, and code is never run");
    let mut entries = Vec::new();
    for entry in items(value, '{').ok_or_else(not_literal)? {
        let [Token { kind: Kind::Text(key), line, .. }, colon, value @ ..] = entry else {
            return Err(not_literal());
        };
        if colon.kind != Kind::Mark(':') {
            return Err(not_literal());
        }
        entries.push((key.clone(), *line, scanner.value(value, 0)));
    }
    Ok(entries)
}

#[derive(Debug, PartialEq)]
enum Kind<'a> {
    Name(&'a str),
    Number(&'a str),
    Text(String),
    Mark(char),
    /// Of a statement.
    End,
}

#[derive(Debug)]
struct Token<'a> {
    kind: Kind<'a>,
    line: usize,
    /// How many brackets surround it.
    depth: usize,
    starts_line: bool,
}

fn tokens(text: &Text) -> Result<Vec<Token<'_>>> {
    let (mut rest, mut tokens, mut line, mut starts_line) = (text.as_str(), Vec::new(), 1, true);
    let mut open: Vec<(char, usize)> = Vec::new();
    while let Some(first) = rest.chars().next() {
        let until = |stop: &dyn Fn(char) -> bool| rest.find(stop).unwrap_or(rest.len());
        let mut depth = open.len();
        let (length, kind) = match first {
            '#' => (until(&|c| c == '\n'), None),
            '\\' if rest.starts_with("\\\n") => (2, None),
            '\n' | ';' if open.is_empty() => (1, Some(Kind::End)),
            '"' | '\'' => {
                let (length, content) =
                    string(rest).ok_or_else(|| text.error(line, "a string is not closed"))?;
                (length, Some(Kind::Text(content)))
            }
            _ if rest
                .strip_prefix('.')
                .unwrap_or(rest)
                .starts_with(|c: char| c.is_ascii_digit()) =>
            {
                let length = number_length(rest);
                (length, Some(Kind::Number(&rest[..length])))
            }
            _ if first.is_alphanumeric() || first == '_' => {
                let length = until(&|c| !c.is_alphanumeric() && c != '_');
                (length, Some(Kind::Name(&rest[..length])))
            }
            _ if first.is_whitespace() => (first.len_utf8(), None),
            '(' | '[' | '{' if depth == MAX_DEPTH => {
                return Err(text.error(line, format!("brackets nest deeper than {MAX_DEPTH}")));
            }
            '(' | '[' | '{' => {
                open.push((first, line));
                (1, Some(Kind::Mark(first)))
            }
            ')' | ']' | '}' => {
                if open.pop().is_none_or(|(bracket, _)| closing(bracket) != first) {
                    return Err(text.error(line, format!("`{first}` closes nothing")));
                }
                depth -= 1;
                (1, Some(Kind::Mark(first)))
            }
            _ => (first.len_utf8(), Some(Kind::Mark(first))),
        };
        tokens.extend(kind.map(|kind| Token { kind, line, depth, starts_line }));
        line += rest[..length].matches('\n').count();
        starts_line = first == '\n' && open.is_empty();
        rest = &rest[length..];
    }
    match open.pop() {
        Some((bracket, line)) => Err(text.error(line, format!("`{bracket}` is not closed"))),
        None => Ok(tokens),
    }
}

/// Drops each `except ImportError` block that follows an import from Grid2Op, as that succeeds.
fn without_fallbacks(tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    let (mut kept, mut is_skipping, mut tries_grid2op) = (Vec::new(), false, false);
    for (at, token) in tokens.iter().enumerate() {
        if token.starts_line && token.kind != Kind::End {
            let rest = tokens[at..].iter().take(16);
            let names =
                rest.filter_map(|t| if let Kind::Name(name) = t.kind { Some(name) } else { None });
            let names: Vec<&str> = names.take(3).collect();
            is_skipping = tries_grid2op && names.starts_with(&["except", "ImportError"]);
            tries_grid2op = names == ["try", "from", "grid2op"];
        }
        kept.push(!is_skipping);
    }
    tokens.into_iter().zip(kept).filter_map(|(token, is_kept)| is_kept.then_some(token)).collect()
}

/// The operands and the operator that Python would apply last, if `tokens` is arithmetic.
fn operation<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(&'t [Token<'a>], char, &'t [Token<'a>])> {
    let last_of = |operators: [char; 2]| {
        (1..tokens.len()).rev().find_map(|at| match (&tokens[at - 1].kind, &tokens[at].kind) {
            (Kind::Name(_) | Kind::Number(_) | Kind::Mark(')'), &Kind::Mark(operator))
                if operators.contains(&operator) && tokens[at].depth == tokens[0].depth =>
            {
                Some((&tokens[..at], operator, &tokens[at + 1..]))
            }
            _ => None,
        })
    };
    last_of(['+', '-']).or_else(|| last_of(['*', '/']))
}

fn closing(bracket: char) -> char {
    match bracket {
        '(' => ')',
        '[' => ']',
        _ => '}',
    }
}

fn number_length(source: &str) -> usize {
    let mut previous = b' ';
    let continues = |&byte: &u8| {
        let exponent_sign = matches!((previous, byte), (b'e' | b'E', b'+' | b'-'));
        previous = byte;
        byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_') || exponent_sign
    };
    source.bytes().take_while(continues).count()
}

/// The length and the content of the string with which `source` starts.
fn string(source: &str) -> Option<(usize, String)> {
    let triple = source.starts_with("\"\"\"") || source.starts_with("'''");
    let (quote, body) = source.split_at(if triple { 3 } else { 1 });
    let (mut content, mut characters) = (String::new(), body.char_indices());
    loop {
        match characters.next()? {
            (at, _) if body[at..].starts_with(quote) => {
                return Some((at + 2 * quote.len(), content));
            }
            (_, '\\') => content.push(characters.next()?.1),
            (_, '\n') if !triple => return None,
            (_, character) => content.push(character),
        }
    }
}

/// The comma-separated items, if `tokens` is one pair of this bracket around them.
fn items<'t, 'a>(
    tokens: &'t [Token<'a>],
    bracket: char,
) -> Option<impl Iterator<Item = &'t [Token<'a>]>> {
    let [first, inside @ .., _] = tokens else { return None };
    let enclosed =
        first.kind == Kind::Mark(bracket) && inside.iter().all(|t| t.depth > first.depth);
    let is_comma = move |t: &Token| t.kind == Kind::Mark(',') && t.depth == first.depth + 1;
    enclosed.then(|| inside.split(is_comma).filter(|item| !item.is_empty()))
}

enum Definition<'t, 'a> {
    Absent,
    Literal(&'t [Token<'a>]),
    /// Set under a condition, or changed at this line.
    Computed(usize),
}

struct Scanner<'t, 'a> {
    tokens: &'t [Token<'a>],
    values_left: usize,
}

impl<'t, 'a> Scanner<'t, 'a> {
    fn definition(&mut self, name: &str) -> Definition<'t, 'a> {
        // A search costs as much as reading some values, which bounds the time that a file can take.
        self.values_left = self.values_left.saturating_sub(self.tokens.len() / 64);
        let mut found = Definition::Absent;
        for (at, token) in
            self.tokens.iter().enumerate().filter(|(_, t)| t.kind == Kind::Name(name))
        {
            let rest = &self.tokens[at + 1..];
            if at > 0 && matches!(self.tokens[at - 1].kind, Kind::Name("class" | "def" | "as")) {
                return Definition::Computed(token.line);
            }
            let marks = [0, 1].map(|nth| match rest.get(nth) {
                Some(Token { kind: Kind::Mark(mark), .. }) => *mark,
                _ => ' ',
            });
            match (marks, &found) {
                (['=', '='], _) => {}
                (['=', _], Definition::Absent) if token.starts_line => {
                    let length = rest.iter().take_while(|token| token.kind != Kind::End).count();
                    found = Definition::Literal(&rest[1..length]);
                }
                (['=' | '[' | '.', _] | ['+' | '-' | '*' | '/' | '|', '='], _)
                    if token.depth == 0 =>
                {
                    return Definition::Computed(token.line);
                }
                _ => {}
            }
        }
        found
    }

    /// Long text counts as many values.
    fn copy(&mut self, text: &str) -> Option<String> {
        self.values_left = self.values_left.checked_sub(text.len() / 32)?;
        Some(text.to_owned())
    }

    /// The few calls and dotted names whose values are plain to see.
    fn call(&mut self, tokens: &[Token], depth: usize) -> Option<Value> {
        let length =
            tokens.iter().take_while(|t| matches!(t.kind, Kind::Name(_) | Kind::Mark('.'))).count();
        let (path, rest) = tokens.split_at(length);
        let (&Kind::Name(root), &Kind::Name(name)) = (&path[0].kind, &path[length - 1].kind) else {
            return None;
        };
        if rest.is_empty() {
            return (root == "grid2op").then(|| self.copy(name))?.map(Value::from);
        }
        let arguments: Vec<_> = items(rest, '(')?.collect();
        match (root, name, &arguments[..]) {
            ("np" | "numpy", "array" | "asarray", [values]) => self.value(values, depth + 1),
            (_, RULES_BY_AREA, [areas]) => {
                Some(serde_json::json!({ RULES_BY_AREA: self.value(areas, depth + 1)? }))
            }
            // An instance with no arguments is as good as its class.
            (_, _, []) if name.starts_with(char::is_uppercase) => self.value(path, depth + 1),
            _ => None,
        }
    }

    fn value(&mut self, tokens: &[Token], depth: usize) -> Option<Value> {
        self.values_left = self.values_left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let number = |digits: &str, sign: f64| {
            Number::from_f64(sign * digits.replace('_', "").parse::<f64>().ok()?).map(Value::Number)
        };
        if let Some((left, operator, right)) = operation(tokens) {
            let [left, right] = [left, right].map(|side| self.value(side, depth + 1)?.as_f64());
            let result = match operator {
                '+' => left? + right?,
                '-' => left? - right?,
                '*' => left? * right?,
                _ => left? / right?,
            };
            return Number::from_f64(result).map(Value::Number);
        }
        match (&tokens.first()?.kind, tokens.get(1).map(|token| &token.kind), tokens.len()) {
            (Kind::Name("None"), _, 1) => Some(Value::Null),
            (Kind::Name(word @ ("True" | "False")), _, 1) => Some((*word == "True").into()),
            (Kind::Name(name), _, 1) => match self.definition(name) {
                Definition::Absent => self.copy(name).map(Value::from),
                Definition::Literal(value) => self.value(value, depth + 1),
                Definition::Computed(_) => None,
            },
            (Kind::Text(text), _, 1) => self.copy(text).map(Value::from),
            (Kind::Name(_), Some(Kind::Mark('.' | '(')), _) => self.call(tokens, depth),
            (Kind::Number(digits), _, 1) | (Kind::Mark('+'), Some(Kind::Number(digits)), 2) => {
                number(digits, 1.0)
            }
            (Kind::Mark('-'), Some(Kind::Number(digits)), 2) => number(digits, -1.0),
            (Kind::Mark('{'), ..) => {
                let mut object = Map::new();
                for entry in items(tokens, '{')? {
                    let [Token { kind: Kind::Text(key), .. }, colon, value @ ..] = entry else {
                        return None;
                    };
                    (colon.kind == Kind::Mark(':')).then_some(())?;
                    object.insert(self.copy(key)?, self.value(value, depth + 1)?);
                }
                Some(object.into())
            }
            (Kind::Mark(bracket @ ('[' | '(')), ..) => {
                let values = items(tokens, *bracket)?.map(|item| self.value(item, depth + 1));
                let mut values: Vec<Value> = values.collect::<Option<_>>()?;
                let has_comma = tokens[tokens.len() - 2].kind == Kind::Mark(',');
                if *bracket == '(' && values.len() == 1 && !has_comma {
                    values.pop()
                } else {
                    Some(values.into())
                }
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(source: &str) -> Result<Vec<Option<Value>>> {
        let text = Text::decode("config.py", source.into())?;
        Ok(dict(&text, "config")?.into_iter().map(|entry| entry.2).collect())
    }

    #[test]
    fn reads_literals_however_they_are_written() {
        let source = r#"
"""config = {"a": 0}"""
from grid2op.Reward import RedispReward  # config = {
try:
    from grid2op.l2rpn_utils import Modern
except ImportError:
    Modern = Old
limits = [1., 2_000,  # amperes
    .5, -1e+2,]
config = \
{
    'a': limits, "b": (3), "c": (3,), "d": {"x#": None, 'it\'s': True},
    "e": RedispReward, "f": 1. / (2 * 4) - 3 * -1 - 1, "g": np.array([1]), "h": Modern,
    "i": grid2op.Rules.AlwaysLegal(), "j": RulesByArea([[0]]),
}
print(config)
"#;
        let expected = [
            json!([1.0, 2000.0, 0.5, -100.0]),
            json!(3.0),
            json!([3.0]),
            json!({ "x#": null, "it's": true }),
            json!("RedispReward"),
            json!(2.125),
            json!([1.0]),
            json!("Modern"),
            json!("AlwaysLegal"),
            json!({ "RulesByArea": [[0.0]] }),
        ];
        assert_eq!(read(source).unwrap(), expected.map(Some));
    }

    #[test]
    fn anything_computed_is_no_literal() {
        for source in [
            "config = {'a': [1, 2] * 2}",
            "config = {'a': [1] + [2]}",
            "config = {'a': np.array([1]) * 2}",
            "config = {'a': np.array([1.5], dtype=int)}",
            "config = {'a': 2 ** 3}",
            "config = {'a': 7 // 2}",
            "config = {'a': LightSimBackend(dist_slack_non_renew=True)}",
            "class DefaultRules: pass\nconfig = {'a': DefaultRules}",
            "from x import A as B\nconfig = {'a': B}",
            "config = {'a': [x for x in y]}",
            "x = [1]\nx[0] = 2\nconfig = {'a': x}",
            "x = [1]\nx += [2]\nconfig = {'a': x}",
            "x = [1]\nx.append(2)\nconfig = {'a': x}",
            "x = [1]\nif y: x = [2]\nconfig = {'a': x}",
            "if y:\n  x = [2]\nconfig = {'a': x}",
            "x = [x, x, x]\nconfig = {'a': x}",
        ] {
            assert_eq!(read(source).unwrap(), [None], "{source}");
        }
    }

    #[test]
    fn a_config_that_code_builds_is_refused_with_its_line() {
        for source in [
            "\nconfig = dict(a=1)",
            "\nconfig = {**base, 'a': 1}",
            "config = {}\nconfig['a'] = 1",
            "config = {}\nconfig.update(other)",
            "\nconfig = {'a': [1, 2}",
            "\nconfig = {'a: 1}",
        ] {
            let message = read(source).unwrap_err().to_string();
            assert!(message.starts_with("config.py, line 2: "), "{source}: {message}");
        }
    }
}
