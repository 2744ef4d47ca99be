//! Splits a line of a script into `name=value` and bare fields.

use super::value::Value;

/// One field. A bare one takes the property after the previous field's.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: Option<&'a str>,
    pub value: Value<'a>,
}

/// The fields of a line, up to its comment.
#[derive(Clone, Debug)]
pub struct Fields<'a> {
    rest: &'a str,
}

fn starts_comment(text: &str) -> bool {
    text.starts_with('!') || text.starts_with("//")
}

fn closer(opener: char) -> Option<char> {
    match opener {
        '(' => Some(')'),
        '[' => Some(']'),
        '{' => Some('}'),
        '"' | '\'' => Some(opener),
        // As word processors write them.
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

impl<'a> Fields<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { rest: line.trim_start() }
    }

    /// The next token, and whether `=` follows it.
    fn token(&mut self) -> (Value<'a>, bool) {
        let mut chars = self.rest.chars();
        let (value, rest) = if let Some(closer) = chars.next().and_then(closer) {
            // OpenDSS lets the end of the line close a quotation.
            let (text, rest) = chars.as_str().split_once(closer).unwrap_or((chars.as_str(), ""));
            (Value::enclosed(text), rest)
        } else {
            let ends = |&(at, c): &(usize, char)| {
                c.is_whitespace() || c == ',' || c == '=' || starts_comment(&self.rest[at..])
            };
            let end = self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at);
            (Value::bare(&self.rest[..end]), &self.rest[end..])
        };
        let rest = rest.trim_start();
        self.rest = rest.strip_prefix([',', '=']).unwrap_or(rest).trim_start();
        (value, rest.starts_with('='))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        if self.rest.is_empty() || starts_comment(self.rest) {
            return None;
        }
        Some(match self.token() {
            (name, true) => Field { name: Some(name.text()), value: self.token().0 },
            (value, false) => Field { name: None, value },
        })
    }
}

/// The position of `name` in `known`, or else of the first entry that it abbreviates.
pub fn find_abbreviated(name: &str, known: &[&str]) -> Option<usize> {
    let abbreviates = |full: &&str| {
        !name.is_empty() && full.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name))
    };
    let exact = known.iter().position(|full| full.eq_ignore_ascii_case(name));
    exact.or_else(|| known.iter().position(abbreviates))
}
