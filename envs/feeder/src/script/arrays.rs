//! The values of a shape: in the script, in a text file, or in a binary one.

use super::fields::{Field, Fields, find_abbreviated};
use super::files::Files;
use super::value::Value;
use crate::error::{Error, Location, Result, bail, ensure, excerpt};
use crate::limits;

/// How a file holds its numbers.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// A row on each line. A `column` that is stated counts from 0.
    Text {
        column: Option<usize>,
        has_header: bool,
    },
    /// Little-endian, of 32 and of 64 bits.
    Single,
    Double,
}

impl Format {
    /// From a property such as `csvfile` or `sngfile`.
    pub fn of(property: &str) -> Self {
        match property {
            "sngfile" => Self::Single,
            "dblfile" => Self::Double,
            _ => Self::Text { column: None, has_header: false },
        }
    }
}

/// Whether a row could be one number with a decimal comma.
fn has_decimal_comma(row: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let halves = row.trim_start_matches('-').split_once(',');
    halves.is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
}

fn read_row(row: &str, column: Option<usize>, columns: &mut [Vec<f64>]) -> Result<()> {
    ensure!(
        column.is_some() || columns.len() > 1 || !has_decimal_comma(row),
        "`{}` is two columns or has a decimal comma; write a point, or choose with `col=`",
        excerpt(row)
    );
    // In such a table OpenDSS would split each number at its comma, and read a part of it.
    let is_split_otherwise = row.contains([' ', '\t', '"']);
    let is_foreign = row.contains(';')
        || (is_split_otherwise && row.split([' ', '\t', '"']).any(has_decimal_comma));
    ensure!(
        !is_foreign,
        "`{}` has semicolons or a decimal comma; save it with decimal points, and commas between \
         the columns",
        excerpt(row)
    );
    let mut cells = Fields::new(row).skip(column.unwrap_or(0));
    for values in columns {
        let Some(Field { name: None, value }) = cells.next() else { bail!("a value is missing") };
        values.push(value.number()?);
    }
    Ok(())
}

impl Files {
    /// The first `count` values of `(1 2 3)` or `(file=name, col=2, header=yes)`. As in OpenDSS, a
    /// short list is filled with zeros, and a short file makes a short array.
    pub fn array(&mut self, value: Value, count: usize) -> Result<Vec<f64>> {
        ensure!(count > 0, "`npts` must come first");
        let mut fields = Fields::new(value.text()).peekable();
        let Some(Field { name: Some(kind), value: name }) = fields.next_if(|f| f.name.is_some())
        else {
            self.spend_values(count)?;
            let numbers = fields.take(count).map(|field| field.value.number());
            let mut values = numbers.collect::<Result<Vec<_>>>()?;
            values.resize(count, 0.0);
            return Ok(values);
        };
        let kinds = ["file", "sngfile", "dblfile"];
        let found = find_abbreviated(kind, &kinds);
        let mut format =
            Format::of(kinds[found.ok_or_else(|| Error::unknown("source", kind, kinds))?]);
        for Field { name, value } in fields {
            let option = name.and_then(|name| find_abbreviated(name, &["column", "header"]));
            match (option, &mut format) {
                (Some(0), Format::Text { column, .. }) => {
                    *column = Some(value.count(limits::ARRAY)? - 1)
                }
                (Some(_), Format::Text { has_header, .. }) => *has_header = value.yes()?,
                _ => bail!("expected `col=` or `header=` after a text file's name"),
            }
        }
        Ok(self.table(format, name.text(), 1, count)?.remove(0))
    }

    /// `width` columns from the first `rows` rows of a file, or from all if it has fewer.
    pub fn table(
        &mut self,
        format: Format,
        name: &str,
        width: usize,
        rows: usize,
    ) -> Result<Vec<Vec<f64>>> {
        ensure!(rows > 0, "`npts` must come first");
        let mut columns = vec![Vec::new(); width];
        if let Format::Text { column, has_header } = format {
            let text = self.read_shape_text(name)?;
            let lines = (1..).zip(text.as_str().trim_end().lines());
            for (line, row) in lines.skip(usize::from(has_header)).take(rows) {
                self.spend_values(width)?;
                let at_line = |error: Error| error.at(&Location { file: text.name().into(), line });
                read_row(row.trim(), column, &mut columns).map_err(at_line)?;
            }
        } else {
            let bytes = self.read_shape_bytes(name)?;
            let numbers: &mut dyn Iterator<Item = f64> = match format {
                Format::Single => {
                    &mut bytes.as_chunks().0.iter().map(|&b| f64::from(f32::from_le_bytes(b)))
                }
                _ => &mut bytes.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b)),
            };
            for (k, number) in numbers.take(rows * width).enumerate() {
                self.spend_values(1)?;
                ensure!(number.is_finite(), "value {} of {name} is not a number", k + 1);
                columns[k % width].push(number);
            }
        }
        ensure!(!columns[width - 1].is_empty(), "{name} has no values");
        Ok(columns)
    }
}
