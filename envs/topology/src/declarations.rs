//! What the env tells the host about itself.

use rlgrid_core::plot::{Figure, Panel, Plot, Reduce, Series, Trace};
use rlgrid_core::{Better, EnvSpec, Metric, Pool, Preset, Space, Split};

use crate::competition::Competition;
use crate::orders::Orders;
use crate::rules::OrderKind;
use crate::settings::Actions;
use crate::world::World;
use crate::{baselines, observers, provenance, signals};

/// A grid with more substations than this gets the presets of `presets-large.toml`.
const SMALL_GRID: usize = 20;
const LEARNERS: [&str; 3] = ["ppo", "dqn", "sac-discrete"];

pub(crate) fn spec(world: &World) -> EnvSpec {
    let unitary = world.settings.actions == Actions::Unitary;
    let actions = match world.settings.actions {
        Actions::Direct => Orders::direct_space(&world.grid),
        _ => Space::Discrete(world.numbered_actions()),
    };
    let mut spec = EnvSpec::new(actions, signals::schema(world));
    spec.masked = unitary;
    spec.observer = observers::FLAT.to_owned();
    spec.reward = world.extras.reward.clone();
    spec.metrics = metrics();
    spec.metrics.extend(world.extras.competition.into_iter().flat_map(Competition::metrics));
    spec.baselines = baselines::declare(world);
    spec.lookahead = true;
    spec.presets = presets(world);
    spec.statistics = ["power_mean", "power_std"].map(str::to_owned).into();
    if world.has_chosen_shortlist {
        spec.chosen_settings.insert("shortlist".into(), world.settings.shortlist.clone().into());
    }
    if unitary {
        declare_action_basis(world, &mut spec);
    }
    spec.plots = plots(world.settings.picture_step);
    spec.validation_episodes = world.episodes(Split::Validation) as u64;
    spec.test_episodes = world.episodes(Split::Test) as u64;
    // A named chronic plays whole, and may have 2 million rows.
    spec.max_episode_ticks = u32::MAX.into();
    provenance::declare(world, &mut spec);
    spec.notes = notes(world);
    if spec.overlap.is_none() && world.splits.validates_on_training_data() {
        spec.warnings.push(
            "validation plays training chronics, as `env.split` leaves it no others".to_owned(),
        );
    }
    spec
}

fn declare_action_basis(world: &World, spec: &mut EnvSpec) {
    if !world.settings.shortlist.is_empty() {
        let actions = 1..world.unitary.count();
        let layouts = actions.filter_map(|at| world.unitary.layout(&world.grid, &world.survey, at));
        let numbers = layouts.flat_map(|(substation, layout)| [substation as f64, layout as f64]);
        spec.schema.add_constant("shortlist", numbers);
        let cause = "`env.shortlist` is not the run's own; copy that from its `config.toml`";
        spec.action_basis.push(("shortlist".to_owned(), cause.to_owned()));
    } else if world.unitary.capped().next().is_some() {
        // Ranking takes seconds, so what it rests on is compared in place of its result.
        let cause = "the training chronics and the thermal limits choose the actions of a substation \
            with over `env.max_actions_per_substation`, and they have changed. A run that is \
            trained with `env.shortlist_size` keeps its actions on any data";
        let basis = ["power_mean", "power_std", "thermal_limit"];
        spec.action_basis.extend(basis.map(|name| (name.to_owned(), cause.to_owned())));
    }
}

fn presets(world: &World) -> Vec<Preset> {
    let parse = |text| Preset::parse(text).expect("the built-in presets are valid");
    let mut presets = parse(include_str!("../presets.toml"));
    presets.extend(parse(include_str!("../presets-smaac.toml")));
    if world.grid.substations.len() > SMALL_GRID && world.settings.actions != Actions::Direct {
        // Baselines that play alone keep all the actions, so each learner gets its own copy.
        let large = parse(include_str!("../presets-large.toml"));
        for (preset, learner) in large.iter().flat_map(|p| LEARNERS.map(|learner| (p, learner))) {
            if preset.algorithm.as_ref().is_none_or(|only| only == learner) {
                let mut own = preset.clone();
                own.algorithm = Some(learner.to_owned());
                presets.push(own);
            }
        }
    }
    presets.extend(parse(world.extras.presets));
    presets
}

fn notes(world: &World) -> Vec<String> {
    let World { settings, pool, rules, .. } = world;
    let mut notes = world.extras.notes.clone();
    let capped: Vec<String> = world.unitary.capped().map(|at| at.to_string()).collect();
    if settings.actions == Actions::Unitary && !capped.is_empty() {
        let (cap, capped) = (settings.max_actions_per_substation, capped.join(", "));
        notes.push(format!("substations {capped} keep their {cap} best unitary actions each"));
    }
    for (kind, what) in [(OrderKind::SetBus, "busbars"), (OrderKind::SetLineStatus, "lines")] {
        if settings.actions == Actions::Direct && !rules.action_class.allows(kind) {
            let class = rules.action_class.name;
            notes.push(format!("`action_class` is {class}, so orders to set {what} do nothing"));
        }
    }
    if pool.rotates() && world.only.is_none() {
        let (size, period) = (pool.size, pool.period);
        notes.push(format!(
            "training plays {size} chronics at a time, and a new one every {period} episodes"
        ));
    }
    notes
}

fn metrics() -> Vec<Metric> {
    vec![
        Metric::new("score", Better::Higher)
            .label("L2RPN score")
            .about("The L2RPN score as published: 0 for doing nothing"),
        Metric::new("score_corrected", Better::Higher)
            .label("Corrected score")
            .about("The score with a priced best anchor, on the rows that were played"),
        Metric::new("steps_survived", Better::Higher)
            .label("Steps survived")
            .about("Steps played, a fatal one included"),
        Metric::new("blackout_rate", Better::Lower)
            .label("Blackout rate")
            .sum_of("blackout")
            .about("The share of episodes ending in a blackout"),
        Metric::new("losses", Better::Lower)
            .label("Mean losses")
            .unit("MW")
            .pool(Pool::Ratio)
            .ratio_of("losses", "supplied")
            .about("Generation less load, over the steps before any blackout")
            .detail(),
        Metric::new("switchings", Better::Neither)
            .label("Switchings")
            .sum_of("switched")
            .about("Legal actions that gave orders")
            .detail(),
        Metric::new("illegal_actions", Better::Lower)
            .label("Illegal actions")
            .sum_of("refused")
            .about("Illegal or ambiguous actions")
            .detail(),
        Metric::new("simulations", Better::Neither)
            .label("Simulations")
            .about("Actions tried on the forecast, by a baseline or by look-ahead"),
    ]
}

fn plots(picture_step: Option<u64>) -> Vec<Plot> {
    let peak = Series::new("rho").reduce(Reduce::Max).label("most loaded line");
    let distance = Series::new("topology_distance").label("moved elements and open lines");
    let panels = vec![
        Panel::new("peak loading", vec![peak]).guides([1.0]),
        Panel::new("distance from the base topology", vec![distance]),
    ];
    let survival = Figure::PerEpisode { metric: "steps_survived".to_owned(), relative_to: None };
    vec![
        Plot::new("grid", "Line loading and split busbars", Figure::Picture { tick: picture_step }),
        Plot::new(
            "episode",
            "Peak loading and topology",
            Figure::Trace(Trace::new("step", panels)),
        ),
        Plot::new("survival", "Steps survived in each test window", survival),
    ]
}
