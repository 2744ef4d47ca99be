//! Tables with all that a reader needs beside them.

use crate::table::{Table, Terminal};
use crate::text::one_line;

/// The tables of one env, sweep or front.
pub struct Part {
    pub title: String,
    pub tables: Vec<Captioned>,
    pub caveats: Vec<String>,
    /// The caveats of other parts that hold here too, for forms whose tables are used one by one.
    pub inherited: Vec<String>,
}

pub struct Captioned {
    /// The end of its label in LaTeX.
    pub name: &'static str,
    pub caption: String,
    pub table: Table,
    /// What its intervals and marks mean.
    pub key: String,
}

impl Captioned {
    /// The key, after a word on the best values if it marks any.
    pub fn key(&self, best: &str) -> String {
        let best = if self.table.has(|cell| cell.best) { best } else { "" };
        format!("{best} {}", self.key).trim().to_owned()
    }

    pub fn printed_key(&self) -> String {
        self.key("The best mean is in bold.")
    }
}

impl Part {
    pub fn new(title: impl Into<String>, tables: Vec<Captioned>, caveats: Vec<String>) -> Self {
        Self { title: title.into(), tables, caveats, inherited: Vec::new() }
    }

    pub fn terminal(&self, terminal: Terminal) -> String {
        let scope = self.tables.first().map(|first| one_line(&first.caption)).unwrap_or_default();
        let mut blocks = vec![format!("{}: {scope}\n", terminal.bold(&one_line(&self.title)))];
        blocks.extend(self.tables.iter().map(|captioned| captioned.table.terminal(terminal)));
        let keys = self.tables.iter().map(|captioned| captioned.key("* marks the best mean."));
        let keys = keys.filter(|key| !key.is_empty()).map(|key| terminal.dim(&one_line(&key)));
        let notes = keys.chain(self.caveats.iter().map(|caveat| one_line(caveat)));
        blocks.push(notes.map(|note| note + "\n").collect());
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }
}
