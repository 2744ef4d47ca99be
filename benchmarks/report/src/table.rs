//! One table, written for a terminal, a web page, Markdown or LaTeX.

use rlgrid_core::{Better, Metric};
use unicode_width::UnicodeWidthStr;

use crate::text::{Digits, latex, markdown, markup, one_line};
use rlgrid_chart::css_color;

/// What a terminal can show.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Terminal {
    /// How many characters fit on a line; `None` if there is no limit, as in a file.
    pub width: Option<usize>,
    /// Whether it understands bold and dim text.
    pub styled: bool,
}

impl Terminal {
    /// A terminal of this width that understands bold and dim text.
    pub fn interactive(width: usize) -> Self {
        Self { width: Some(width), styled: true }
    }

    pub(crate) fn bold(self, text: &str) -> String {
        if self.styled { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub(crate) fn dim(self, text: &str) -> String {
        if self.styled { format!("\x1b[2m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// A table under its title, with a dim line for each note.
    pub(crate) fn section(
        self,
        title: &str,
        scope: &str,
        table: &Table,
        notes: impl Iterator<Item = String>,
    ) -> String {
        let notes: String = notes.map(|note| self.dim(&one_line(&note)) + "\n").collect();
        let (title, gap) = (self.bold(&one_line(title)), if notes.is_empty() { "" } else { "\n" });
        format!("{title}: {scope}\n\n{}{gap}{notes}", table.terminal(self))
    }
}

/// The first column names the rows.
#[derive(Clone, Default)]
pub(crate) struct Table {
    pub header: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
    /// The row above which to rule a line.
    pub divider: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    /// A unit, or an interval.
    pub aside: String,
    /// Stands in for an interval where space is short.
    pub spread: String,
    /// Shown on hovering.
    pub hint: String,
    pub numeric: bool,
    pub best: bool,
    pub color: Option<usize>,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn figure(text: impl Into<String>) -> Self {
        Self { numeric: true, ..Self::text(text) }
    }

    pub fn heading(metric: &Metric) -> Self {
        let (aside, hint) = (metric.unit.clone(), metric.description.clone());
        Self { aside, hint, ..Self::figure(format!("{}{}", metric.name, arrow(metric))) }
    }

    pub fn number(value: f64, interval: Option<[f64; 2]>, digits: Digits) -> Self {
        let mut cell = Self::figure(digits.show(value));
        if let Some([low, high]) = interval {
            cell.aside = format!("[{}, {}]", digits.show(low), digits.show(high));
            cell.spread = format!("±{}", digits.show((high - low) / 2.0));
        }
        cell
    }
}

pub fn arrow(metric: &Metric) -> &'static str {
    match metric.better {
        Better::Higher => " ↑",
        Better::Lower => " ↓",
        _ => "",
    }
}

impl Table {
    /// What its marks mean in a terminal, if it has any. Intervals are `over` seeds or episodes.
    pub fn key(&self, over: &str) -> Option<String> {
        let cells = || self.rows.iter().flatten();
        let best = cells().any(|cell| cell.best).then(|| "* best".to_owned());
        let spread = cells().any(|cell| !cell.spread.is_empty());
        let spread = spread.then(|| format!("± half the 95% interval over {over}"));
        best.into_iter().chain(spread).reduce(|best, spread| format!("{best}   {spread}"))
    }

    pub fn transposed(&self, corner: &str) -> Self {
        let turned = |at: usize| {
            let cells = std::iter::once(&self.header).chain(&self.rows).map(|row| row[at].clone());
            cells.enumerate().map(|(place, cell)| Cell { numeric: place > 0, ..cell }).collect()
        };
        let mut header: Vec<Cell> = turned(0);
        header[0] = Cell::text(corner);
        Self { header, rows: (1..self.header.len()).map(turned).collect(), divider: None }
    }

    /// Columns that do not fit go to another block below, with the rows' names again.
    pub fn terminal(&self, terminal: Terminal) -> String {
        let mut columns = (0..self.header.len()).map(|at| self.terminal_column(at, terminal));
        let Some((names_width, names)) = columns.next() else { return String::new() };
        let mut blocks = vec![(names_width, names.clone())];
        for (width, lines) in columns {
            let used = blocks[blocks.len() - 1].0;
            if used > names_width && terminal.width.is_some_and(|room| used + 2 + width > room) {
                blocks.push((names_width, names.clone()));
            }
            if let Some((used, block)) = blocks.last_mut() {
                *used += 2 + width;
                block.iter_mut().zip(lines).for_each(|(line, cell)| *line += &format!("  {cell}"));
            }
        }
        let header_lines = names.len() - self.rows.len();
        let block = |(width, lines): &(usize, Vec<String>)| {
            let rule = terminal.dim(&"─".repeat(*width)) + "\n";
            let ruled =
                |at| at == header_lines || Some(at) == self.divider.map(|d| d + header_lines);
            let line = |(at, line): (usize, &String)| {
                format!("{}{}\n", if ruled(at) { &rule } else { "" }, line.trim_end())
            };
            lines.iter().enumerate().map(line).collect::<String>()
        };
        blocks.iter().map(block).collect::<Vec<_>>().join("\n")
    }

    /// A column's width and its lines, in which values, marks and spreads each line up.
    fn terminal_column(&self, at: usize, terminal: Terminal) -> (usize, Vec<String>) {
        let (head, cells) = (&self.header[at], || self.rows.iter().map(|row| &row[at]));
        let text = |cell: &Cell| match cell.numeric || cell.aside.is_empty() {
            true => one_line(&cell.text),
            false => one_line(&format!("{} ({})", cell.text, cell.aside)),
        };
        let gap = |width: usize, text: &str| " ".repeat(width.saturating_sub(text.width()));
        let spread_width = cells().map(|cell| cell.spread.width()).max().unwrap_or(0);
        let marked = cells().any(|cell| cell.best) || spread_width > 0;
        let tail = usize::from(marked) + spread_width;
        let has_units = self.header.iter().any(|cell| !cell.aside.is_empty());
        let titles = [one_line(&head.text), one_line(&head.aside)];
        let titles = &titles[..1 + usize::from(has_units)];
        let values = cells().map(|cell| text(cell).width() + tail);
        let width = values.chain(titles.iter().map(|title| title.width())).max().unwrap_or(0);
        let align =
            |gap: String, text: String| if head.numeric { gap + &text } else { text + &gap };
        let titles = titles.iter().enumerate().map(|(line, title)| {
            let styled =
                if line == 0 || title.is_empty() { title.clone() } else { terminal.dim(title) };
            align(gap(width, title), styled)
        });
        let values = cells().map(|cell| {
            let value = text(cell);
            let mut shown = match cell.best {
                true => terminal.bold(&format!("{value}*")),
                false => value.clone() + if marked { " " } else { "" },
            };
            if !cell.spread.is_empty() {
                shown += &terminal.dim(&cell.spread);
            }
            align(gap(width - tail, &value), shown + &gap(spread_width, &cell.spread))
        });
        (width, titles.chain(values).collect())
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let cell = |cell: &Cell| {
            let text = markdown(&cell.text);
            let text = if cell.best { format!("**{text}**") } else { text };
            match (cell.aside.is_empty(), cell.spread.is_empty()) {
                (true, _) => text,
                (false, true) => format!("{text} ({})", markdown(&cell.aside)),
                (false, false) => format!("{text} {}", cell.aside),
            }
        };
        let rule = self.header.iter().map(|c| if c.numeric { "--:" } else { ":--" }.to_owned());
        let mut text = line(self.header.iter().map(cell).collect()) + &line(rule.collect());
        text.extend(self.rows.iter().map(|row| line(row.iter().map(cell).collect())));
        text
    }

    /// A `tabular` with the rules of `booktabs`.
    pub fn latex(&self) -> String {
        let cell = |cell: &Cell| {
            let is_number =
                cell.numeric && !cell.text.contains(|c: char| c.is_alphabetic() && c != 'e');
            let text = latex(&cell.text);
            let text = if is_number { text.replace('-', "$-$") } else { text };
            let text = if cell.best { format!("\\textbf{{{text}}}") } else { text };
            match (cell.aside.is_empty(), cell.spread.is_empty()) {
                (true, _) => text,
                (false, true) => format!("{text} ({})", latex(&cell.aside)),
                (false, false) => {
                    format!("{text} {{\\scriptsize {}}}", cell.aside.replace('-', "$-$"))
                }
            }
        };
        let line = |row: &[Cell]| row.iter().map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n";
        let columns: String =
            self.header.iter().map(|c| if c.numeric { 'r' } else { 'l' }).collect();
        let mut text =
            format!("\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}", line(&self.header));
        for (at, row) in self.rows.iter().enumerate() {
            if at == 0 || self.divider == Some(at) {
                text += "\\midrule\n";
            }
            text += &line(row);
        }
        text + "\\bottomrule\n\\end{tabular}\n"
    }

    pub fn html(&self) -> String {
        let cell = |tag: &str, cell: &Cell| {
            let classes = [(cell.numeric, "number"), (cell.best, "best")];
            let classes: Vec<_> = classes.iter().filter(|c| c.0).map(|c| c.1).collect();
            let attribute = |name: &str, value: &str| match value {
                "" => String::new(),
                _ => format!(" {name}=\"{}\"", markup(value)),
            };
            let attributes =
                attribute("class", &classes.join(" ")) + &attribute("title", &cell.hint);
            let dot = cell.color.map(|c| format!("<i style=\"background:{}\"></i>", css_color(c)));
            let aside =
                (!cell.aside.is_empty()).then(|| format!("<small>{}</small>", markup(&cell.aside)));
            let (dot, aside) = (dot.unwrap_or_default(), aside.unwrap_or_default());
            format!("<{tag}{attributes}>{dot}<span>{}</span>{aside}</{tag}>", markup(&cell.text))
        };
        let header: String = self.header.iter().map(|head| cell("th", head)).collect();
        let mut html =
            format!("<div class=\"table\"><table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n");
        for (at, row) in self.rows.iter().enumerate() {
            html += if self.divider == Some(at) { "<tr class=\"divided\">" } else { "<tr>" };
            html.extend(row.iter().map(|value| cell("td", value)));
            html += "</tr>\n";
        }
        html + "</tbody></table></div>\n"
    }
}
