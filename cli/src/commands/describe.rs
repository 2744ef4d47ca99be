//! `rlg describe`

mod markdown;

use clap::Args;
use rlgrid_core::settings::{Catalog, Setting};
use rlgrid_core::{
    AlgorithmEntry, Blueprint, Entry, EnvEntry, Error, ErrorKind, Kind, ObserverEntry, Preset,
    Registry, Result, RewardEntry, WrapperEntry,
};
use rlgrid_harness::{Player, Request, RunConfig};
use serde_json::{Value, json};

use crate::options::{Globals, Settings};
use crate::output::{self, section};

const EXAMPLES: &str = "\
Examples:
  rlg describe grid-ieee34
  rlg describe ppo
  rlg describe run                               the settings of a run itself
  rlg describe grid-ieee13 --toml > mine.toml    a configuration to start from";

/// The name under which the run's own settings are described.
const RUN: &str = "run";
/// A default longer than this goes in a configuration at the end, not in its row.
const LONG_DEFAULT: usize = 60;

/// Show an entry's settings and defaults, and an env's spaces, signals and metrics
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Describe {
    /// An env, algorithm, reward, observer or wrapper; or `run`
    name: String,
    /// Print only its settings, as a configuration file
    #[arg(long, conflicts_with = "json")]
    toml: bool,
    /// Print only this table, in Markdown
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["json", "toml"])]
    markdown: Option<markdown::Table>,
    #[command(flatten)]
    settings: Settings,
}

/// One entry, in each of the three forms of output.
struct Description {
    text: String,
    json: Value,
    toml: String,
}

impl Describe {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[])?;
        let registry = globals.registry(&request)?;
        let name = self.name.as_str();
        // One name may belong to several kinds, such as a reward and the observer made for it.
        let mut found = Vec::new();
        if let Ok(entry) = registry.get::<EnvEntry>(name) {
            found.push(describe_env(&registry, entry, request.with("env", name))?);
        }
        found.extend(registry.get::<AlgorithmEntry>(name).ok().map(describe));
        found.extend(registry.get::<RewardEntry>(name).ok().map(describe));
        found.extend(registry.own_rewards_called(name).map(describe));
        found.extend(registry.get::<ObserverEntry>(name).ok().map(describe));
        found.extend(registry.get::<WrapperEntry>(name).ok().map(describe));
        if name == RUN {
            found.push(describe_settings("The settings of a run", "", &RunConfig::catalog()));
        }
        let Some((first, others)) = found.split_first() else {
            let known = (registry.all::<EnvEntry>().map(|entry| entry.name.as_str()))
                .chain(registry.all::<AlgorithmEntry>().map(|entry| entry.name.as_str()))
                .chain(registry.all::<RewardEntry>().map(|entry| entry.name.as_str()))
                .chain(registry.all::<WrapperEntry>().map(|entry| entry.name.as_str()))
                .chain(registry.all::<ObserverEntry>().map(|entry| entry.name.as_str()));
            return Err(Error::unknown("name", name, known.chain([RUN])));
        };
        if let Some(table) = self.markdown {
            return output::line(table.of(found.iter().map(|description| &description.json)));
        }
        if globals.json {
            let mut document = first.json.clone();
            document["also"] = others.iter().map(|other| other.json.clone()).collect();
            return output::json(&document);
        }
        let parts: Vec<&str> =
            found.iter().map(|d| if self.toml { &d.toml } else { &d.text }.trim()).collect();
        output::line(parts.join("\n\n"))
    }
}

fn describe<F: ?Sized>(entry: &Entry<F>) -> Description
where
    Entry<F>: Kind,
{
    let version = entry.origin.as_ref().map(|plugin| format!(" {}", plugin.version));
    let heading =
        format!("{}{}: {}", entry.title(), version.unwrap_or_default(), entry.description);
    let prefix = Entry::<F>::SECTION;
    let mut described = describe_settings(&heading, prefix, &entry.catalog);
    let mut table = json!({ "name": entry.name });
    rlgrid_core::settings::merge(&mut table, &entry.catalog.defaults);
    described.toml = to_toml(json!({ prefix: table }));
    let about = json!({
        "name": entry.name,
        "kind": Entry::<F>::NOUN,
        "description": entry.description,
        "plugin": entry.origin,
        "settings": described.json["settings"],
    });
    Description { json: about, ..described }
}

fn describe_settings(heading: &str, prefix: &str, catalog: &Catalog) -> Description {
    let mut settings = catalog.list();
    for setting in settings.iter_mut().filter(|_| !prefix.is_empty()) {
        setting.key = format!("{prefix}.{}", setting.key);
    }
    let row = |Setting { key, default, description, choices, range, .. }: &Setting| {
        let default = match default.to_string() {
            _ if default.is_null() => "unset".to_owned(),
            long if long.len() > LONG_DEFAULT => "(see below)".to_owned(),
            short => short,
        };
        let allowed = if choices.is_empty() { range.clone() } else { choices.join(", ") };
        let allowed = if allowed.is_empty() { allowed } else { format!(" [{allowed}]") };
        [key.clone(), default, format!("{description}{allowed}")]
    };
    Description {
        text: format!("{heading}\n{}", section("settings", settings.iter().map(row))),
        json: json!({ "settings": settings }),
        toml: to_toml(catalog.defaults.clone()),
    }
}

fn describe_env(registry: &Registry, entry: &EnvEntry, request: Request) -> Result<Description> {
    let mut described = describe(entry);
    match request.blueprint(registry) {
        Ok(blueprint) => {
            described.text += &task_text(&blueprint);
            let task = blueprint.spec();
            let about = json!({
                "actions": task.env.actions,
                "masked": task.env.masked,
                "observations": task.observations,
                "observer": blueprint.config().obs,
                "reward": blueprint.config().reward,
                "terms": task.terms,
                "signals": task.env.schema.signals().map(|(_, info)| info).collect::<Vec<_>>(),
                "constants": task.env.schema.constants().map(|(name, all)| (name, json!(all))).collect::<Value>(),
                "metrics": task.metrics,
                "baselines": Player::baselines(&blueprint),
                "baseline_details": task.env.baselines,
                "presets": task.env.presets,
            });
            rlgrid_core::settings::merge(&mut described.json, &about);
            described.toml = to_toml(json!(blueprint.config()));
        }
        // An env that reads the user's files has no spaces until it is given them.
        Err(error) if error.kind() == ErrorKind::Input && entry.build(&Value::Null).is_err() => {
            described.text += &format!(
                "\nIts spaces, signals and metrics show once it can be built ({error}).\n"
            );
        }
        Err(error) => return Err(error),
    }
    if entry.catalog.list().iter().any(|setting| setting.default.to_string().len() > LONG_DEFAULT) {
        described.text +=
            &format!("\nas a configuration file (--toml prints only this)\n\n{}", described.toml);
    }
    Ok(described)
}

fn task_text(blueprint: &Blueprint) -> String {
    let (task, config) = (blueprint.spec(), blueprint.config());
    let env = &task.env;
    let [observer, reward] = [config.obs, config.reward].map(Option::unwrap_or_default);
    let spaces = [
        [
            "actions".to_owned(),
            format!("{}{}", env.actions, if env.masked { ", masked" } else { "" }),
        ],
        ["observations".to_owned(), format!("{} from `{}`", task.observations, observer.name())],
        ["reward".to_owned(), format!("`{}`: {}", reward.name(), task.terms.join(" + "))],
    ];
    let signals = env.schema.signals().map(|(_, info)| {
        let len = info.len.map(|len| format!("[{len}]")).unwrap_or_default();
        [format!("{}{len}", info.name), info.unit.clone(), info.description.clone()]
    });
    let constants = env.schema.constants().map(|(name, values)| {
        let shown = if values.len() > 8 {
            format!("{} numbers", values.len())
        } else {
            format!("{values:?}")
        };
        [name.to_owned(), shown]
    });
    let metrics =
        task.metrics.iter().map(|m| [m.name.clone(), m.unit.clone(), m.description.clone()]);
    let baselines = (env.baselines.iter().map(|b| [b.name.clone(), b.description.clone()]))
        .chain([["random", "Draws uniformly among the allowed actions"].map(str::to_owned)]);
    let presets = env.presets.iter().map(
        |Preset { name, algorithm, reward, description, config, .. }| {
            let name =
                name.as_ref().map_or("(default)".to_owned(), |name| format!("--preset {name}"));
            let about =
                if description.is_empty() { config.to_string() } else { description.clone() };
            let reward = reward.iter().map(|reward| format!("--reward {reward}"));
            [name, algorithm.iter().cloned().chain(reward).collect::<Vec<_>>().join(" "), about]
        },
    );
    let notes = env.notes.iter().chain(&env.warnings).map(|note| [note.clone()]);
    [
        section("task", spaces),
        section("signals", signals),
        section("constants", constants),
        section("metrics", metrics),
        section("baselines", baselines),
        section("presets", presets),
        section("notes", notes),
    ]
    .concat()
}

fn to_toml(table: Value) -> String {
    rlgrid_harness::internal::table_to_toml(table).unwrap_or_else(|error| format!("# {error}\n"))
}
