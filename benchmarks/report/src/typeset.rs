//! A report in Markdown and in LaTeX.

use rlgrid_study::results::extend_distinct;

use crate::figures::{FigureFile, View};
use crate::part::Part;
use crate::text::{Stems, latex, markdown};
use crate::{Report, methods};

/// How every typeset file starts, after the sign of a comment.
pub const SIGNATURE: &str = "Written by rlg, which replaces this file.";
/// LaTeX can hold only so many floats in waiting.
const FLOATS_AT_ONCE: usize = 16;

fn notes(part: &Part, key: String) -> Vec<String> {
    let mut notes = vec![key];
    extend_distinct(&mut notes, part.caveats.iter().chain(&part.inherited).cloned());
    notes.retain(|note| !note.is_empty());
    notes
}

pub fn document(report: &Report, parts: &[Part]) -> String {
    let mut text = format!("<!-- {SIGNATURE} -->\n");
    for part in parts {
        for captioned in &part.tables {
            let heading = markdown(&format!("{}: {}", part.title, captioned.caption));
            text += &format!("\n## {heading}\n\n{}", captioned.table.markdown());
            let notes = notes(part, captioned.printed_key());
            text.extend(notes.iter().map(|note| format!("\n{}\n", markdown(note))));
        }
    }
    text += &format!("\n## Methods\n\n{}\n", markdown(&methods::paragraph(report)));
    text.extend(env_notes(report).iter().map(|note| format!("\n{}\n", markdown(note))));
    let inputs = methods::inputs_table(&report.comparisons);
    text.extend(inputs.map(|inputs| format!("\n## Inputs\n\n{}", inputs.markdown())));
    text
}

fn env_notes(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    for comparison in &report.comparisons {
        let own = comparison.notes().into_iter().map(|note| format!("{}: {note}", comparison.env));
        extend_distinct(&mut notes, own);
    }
    notes
}

pub fn tables(parts: &[Part]) -> String {
    let mut stems = Stems::default();
    let tables = parts.iter().flat_map(|part| part.tables.iter().map(move |table| (part, table)));
    let floats = tables.map(|(part, captioned)| {
        format!(
            "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}.}}\n\\label{{tab:{}}}\\smallskip\n\
             \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{}}}\n{}\\end{{table}}\n",
            latex(&format!("{}: {}", part.title, captioned.caption)),
            stems.unique(&format!("{} {}", part.title, captioned.name)),
            captioned.table.latex(),
            footnotes(&notes(part, captioned.printed_key())),
        )
    });
    latex_file("Needs \\usepackage{booktabs,graphicx}.", floats)
}

pub fn figures(figures: &[FigureFile]) -> String {
    let floats = figures.iter().filter_map(|filed| {
        let View::Chart(chart) = filed.view else { return None };
        Some(format!(
            "\\begin{{figure}}[htbp]\n\\centering\n\
             \\includegraphics[width={}\\linewidth,height=0.7\\textheight,keepaspectratio]{{plots/{stem}.pdf}}\n\
             \\caption{{{}}}\n\\label{{fig:{stem}}}\n{}\\end{{figure}}\n",
            if chart.is_narrow() { "0.55" } else { "" },
            latex(&filed.caption),
            footnotes(filed.caveats),
            stem = filed.stem,
        ))
    });
    latex_file("Needs \\usepackage{graphicx}, and the folder plots/.", floats)
}

pub fn methods(report: &Report) -> String {
    let mut paragraphs = vec![methods::paragraph(report)];
    paragraphs.extend(env_notes(report));
    for comparison in &report.comparisons {
        let caveats = comparison.caveats().into_iter();
        paragraphs.extend(caveats.map(|caveat| format!("{}: {caveat}", comparison.title())));
    }
    let mut text = format!("% {SIGNATURE}\n");
    text.extend(paragraphs.iter().map(|paragraph| format!("\n{}\n", latex(paragraph))));
    for input in methods::inputs(&report.comparisons) {
        let (name, hash) = (latex(input.name), latex(input.sha256));
        text += &format!("\n\\noindent {name}, SHA-256:\\\\{{\\scriptsize\\texttt{{{hash}}}}}\n");
    }
    text
}

/// They stand outside the caption, which LaTeX must be able to measure as one line.
fn footnotes(notes: &[String]) -> String {
    let lines: String = notes.iter().map(|note| format!("{}\\par\n", latex(note))).collect();
    if notes.is_empty() {
        lines
    } else {
        format!("\\par\\smallskip\\footnotesize\\raggedright\n{lines}")
    }
}

fn latex_file(needs: &str, floats: impl Iterator<Item = String>) -> String {
    let floats: Vec<String> = floats.collect();
    let batches: Vec<String> =
        floats.chunks(FLOATS_AT_ONCE).map(|batch| batch.join("\n")).collect();
    format!("% {SIGNATURE}\n% {needs}\n\n{}", batches.join("\\clearpage\n\n"))
}
