//! A table in Markdown, LaTeX and HTML.

use maud::{Markup, html};
use rlgrid_chart::css_color;

use super::{Cell, Table};
use crate::text::{latex, markdown};

fn spaced<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Nothing, if there is no text.
fn wrapped(before: &str, text: String, after: &str) -> String {
    if text.is_empty() { text } else { format!("{before}{text}{after}") }
}

impl Table {
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let cell = |cell: &Cell| {
            let bold = if cell.best { "**" } else { "" };
            let (text, aside) = (markdown(&cell.text), wrapped("(", markdown(&cell.aside), ")"));
            spaced([wrapped(bold, text, bold), cell.spread.clone(), cell.mark.to_owned(), aside])
        };
        let rule = self.header.iter().map(|c| if c.numeric { "--:" } else { ":--" }.to_owned());
        let mut text = line(self.header.iter().map(cell).collect()) + &line(rule.collect());
        text.extend(self.rows.iter().map(|row| line(row.iter().map(cell).collect())));
        text
    }

    /// A `tabular` with the rules of `booktabs`. In a column with intervals, those line up too.
    pub fn latex(&self) -> String {
        let tail = |cell: &Cell| {
            let spread = wrapped("{\\scriptsize ", latex(&cell.spread.replace('-', "−")), "}");
            spaced([spread, latex(cell.mark), wrapped("(", latex(&cell.aside), ")")])
        };
        let is_split = |at: usize| {
            self.header[at].numeric && self.rows.iter().any(|row| !tail(&row[at]).is_empty())
        };
        let split: Vec<bool> = (0..self.header.len()).map(is_split).collect();
        let cell = |(cell, &split): (&Cell, &bool)| {
            let text = latex(&if cell.numeric {
                cell.text.replace('-', "−")
            } else {
                cell.text.clone()
            });
            let text = if cell.best { format!("\\textbf{{{text}}}") } else { text };
            if split { format!("{text} & {}", tail(cell)) } else { spaced([text, tail(cell)]) }
        };
        let heading = |text: fn(&Cell) -> String| {
            let cell = |(cell, &split): (&Cell, &bool)| match split {
                true => format!("\\multicolumn{{2}}{{c}}{{{}}}", text(cell)),
                false => text(cell),
            };
            self.header.iter().zip(&split).map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n"
        };
        let columns =
            self.header.iter().zip(&split).map(|(head, &split)| match (split, head.numeric) {
                (true, _) => "r@{\\,}l",
                (false, true) => "r",
                (false, false) => "l",
            });
        let mut text =
            format!("\\begin{{tabular}}{{{}}}\n\\toprule\n", columns.collect::<String>());
        text += &heading(|cell| latex(&cell.text));
        if self.header.iter().any(|cell| !cell.aside.is_empty()) {
            text += &heading(|cell| wrapped("(", latex(&cell.aside), ")"));
        }
        for (at, row) in self.rows.iter().enumerate() {
            if at == 0 || self.dividers.contains(&at) {
                text += "\\midrule\n";
            }
            text += &(row.iter().zip(&split).map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n");
        }
        text + "\\bottomrule\n\\end{tabular}"
    }

    pub fn html(&self) -> Markup {
        let contents = |cell: &Cell| {
            html! {
                @if let Some(style) = cell.style { i style={ "background:" (css_color(style)) } {} }
                span { (cell.text) }
                @if !cell.mark.is_empty() { " " b.better[cell.mark == "✓"].worse[cell.mark == "✗"] { (cell.mark) } }
                @if !cell.spread.is_empty() { " " small { (cell.spread) } }
                @if !cell.aside.is_empty() { " " small { (cell.aside) } }
            }
        };
        let hint = |cell: &Cell| Some(cell.hint.clone()).filter(|hint| !hint.is_empty());
        html! {
            div.table { table {
                thead { tr {
                    @for cell in &self.header { th.number[cell.numeric] title=[hint(cell)] { (contents(cell)) } }
                } }
                tbody {
                    @for (at, row) in self.rows.iter().enumerate() {
                        tr.divided[self.dividers.contains(&at)] {
                            @for cell in row {
                                td.number[cell.numeric].best[cell.best] title=[hint(cell)] { (contents(cell)) }
                            }
                        }
                    }
                }
            } }
        }
    }
}
