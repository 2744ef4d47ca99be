//! An entry's tables in Markdown, which is how the manual gets them.

use clap::ValueEnum;
use serde_json::Value;

/// A default longer than this is left to `--toml`.
const LONG_DEFAULT: usize = 40;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Table {
    Settings,
    Metrics,
    Baselines,
    Signals,
}

impl Table {
    /// The table of these descriptions, given as `--json` prints them.
    pub fn of<'a>(self, descriptions: impl Iterator<Item = &'a Value>) -> String {
        let (key, heading): (_, &[&str]) = match self {
            Self::Settings => ("settings", &["setting", "default", "meaning"]),
            Self::Metrics => ("metrics", &["metric", "unit", "meaning"]),
            Self::Baselines => ("baseline_details", &["baseline", "what it does"]),
            Self::Signals => ("signals", &["signal", "unit", "meaning"]),
        };
        let entries = descriptions.filter_map(|all| all[key].as_array()).flatten();
        let rows = entries.map(|entry| self.row(entry).join(" | "));
        let head = [heading.join(" | "), vec!["---"; heading.len()].join(" | ")];
        head.into_iter().chain(rows).map(|row| format!("| {row} |")).collect::<Vec<_>>().join("\n")
    }

    fn row(self, entry: &Value) -> Vec<String> {
        let text = |key: &str| entry[key].as_str().unwrap_or_default().replace('|', "\\|");
        let name = format!("`{}{}`", text("name"), text("key"));
        match self {
            Self::Settings => {
                let default = match entry["default"].to_string() {
                    _ if entry["default"].is_null() => "unset".to_owned(),
                    long if long.len() > LONG_DEFAULT => "see `--toml`".to_owned(),
                    short => format!("`{}`", short.trim_matches('"')),
                };
                let choices = entry["choices"].as_array().into_iter().flatten();
                let choices: Vec<&str> = choices.filter_map(Value::as_str).collect();
                let allowed = match text("range") {
                    _ if !choices.is_empty() => format!(" Choices: `{}`.", choices.join("`, `")),
                    range if range.is_empty() => range,
                    range => format!(" Range: {range}."),
                };
                vec![name, default, text("description") + &allowed]
            }
            Self::Baselines => vec![name, text("description")],
            Self::Metrics | Self::Signals => vec![name, text("unit"), text("description")],
        }
    }
}
