//! Refuses settings that other settings would leave without any effect.

use rlgrid_core::{Error, Result, require};
use serde_json::Value;

use super::{Control, GridSettings, ProfileKind, ProfileSettings, Spread};

/// Fails if a setting that can do nothing has a value that is no grid env's default.
pub(super) fn refuse(settings: &GridSettings) -> Result<()> {
    let ours = serde_json::to_value(settings).map_err(Error::failure)?;
    let all_defaults = crate::all_defaults()?;
    for (keys, acts, cause) in conditions(settings) {
        for key in keys.iter().filter(|_| !acts) {
            let is_default = |defaults| at(defaults, key) == at(&ours, key);
            require!(
                all_defaults.iter().any(is_default),
                "`env.{key}` would do nothing, since {cause}"
            );
        }
    }

    if settings.scenarios.random && settings.scenarios.ramps.random {
        let built_in: Vec<&Value> = all_defaults.iter().flat_map(ramps).collect();
        require!(
            ramps(&ours).all(|ramps| built_in.contains(&ramps)),
            "the `ramps` in `env.sites` would do nothing, since `env.scenarios.ramps.random` draws \
             others in their place"
        );
    }
    let last_change = settings.tap_schedule.last().map_or(0, |change| change.at);
    require!(
        last_change < settings.episode_seconds,
        "`env.tap_schedule` has a change at second {last_change}, after the episode's end"
    );
    Ok(())
}

fn at<'a>(table: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(table, |table, part| &table[part])
}

/// The list of ramps of each model that has one.
fn ramps(settings: &Value) -> impl Iterator<Item = &Value> {
    let sites = settings["sites"].as_array().into_iter().flatten();
    let models = sites.filter_map(|site| site["models"].as_array()).flatten();
    models.filter_map(|model| model.get("ramps"))
}

/// Groups of settings, whether they act, and why not.
fn conditions(settings: &GridSettings) -> Vec<(&'static [&'static str], bool, &'static str)> {
    let GridSettings { scenarios, overlay, pv, loads, .. } = settings;
    let varies = |list: &[ProfileSettings]| {
        list.iter().any(|p| p.csv.is_none() && p.profile != Some(ProfileKind::Constant))
    };
    let draws_overlay = scenarios.random && scenarios.overlay.random;
    let drawn: &[&str] = &[
        "scenarios.profile",
        "scenarios.pv_scale",
        "scenarios.load_scale",
        "scenarios.pv_shift",
        "scenarios.load_shift",
        "scenarios.pv_warp",
        "scenarios.load_warp",
        "scenarios.random_shapes",
        "scenarios.initial_batches",
        "scenarios.overlay",
        "scenarios.ramps",
    ];
    let overlay_draws: &[&str] = &[
        "scenarios.overlay.probability",
        "scenarios.overlay.duration",
        "scenarios.overlay.gpu_share",
        "scenarios.overlay.intensity",
    ];
    let broad_ramps: &[&str] = &[
        "scenarios.ramps.counts",
        "scenarios.ramps.down_factor",
        "scenarios.ramps.up_probability",
    ];
    let (no_job, no_ramps) = ("`env.overlay.gpus` is 0", "`env.scenarios.ramps.random` is false");
    vec![
        (drawn, scenarios.random, "`env.scenarios.random` is false"),
        (&["scenarios.pv_scale"], !pv.is_empty(), "`env.pv` is empty"),
        (&["scenarios.load_scale"], !loads.is_empty(), "`env.loads` is empty"),
        (
            &["scenarios.pv_shift", "scenarios.pv_warp"],
            varies(pv) && !scenarios.random_shapes,
            "nothing in `env.pv` follows a built-in shape",
        ),
        (
            &["scenarios.load_shift", "scenarios.load_warp"],
            varies(loads) && !scenarios.random_shapes,
            "nothing in `env.loads` follows a built-in shape",
        ),
        (
            &["scenarios.random_shapes"],
            varies(pv) || varies(loads),
            "nothing in `env.pv` or `env.loads` has the profile `varying`",
        ),
        (&["overlay.peak_watts", "overlay.start", "overlay.end"], overlay.gpus > 0, no_job),
        (&["overlay_trace"], overlay.gpus > 0, no_job),
        (overlay_draws, overlay.gpus > 0, no_job),
        (overlay_draws, draws_overlay, "`env.scenarios.overlay.random` is false"),
        (
            &["overlay.start", "overlay.end"],
            !draws_overlay,
            "`env.scenarios.overlay.random` draws the job's time",
        ),
        (&["scenarios.ramps.duration"], scenarios.ramps.random, no_ramps),
        (broad_ramps, scenarios.ramps.random, no_ramps),
        (broad_ramps, scenarios.profile == Spread::Broad, "`env.scenarios.profile` is `narrow`"),
        (
            &["scenarios.ramps.up_factor"],
            scenarios.ramps.up_probability > 0.0,
            "`env.scenarios.ramps.up_probability` is 0",
        ),
        (
            &["scenarios.profile"],
            scenarios.ramps.random || (draws_overlay && overlay.gpus > 0),
            "neither ramps nor a training job are drawn",
        ),
        (
            &["shifting.spare_share"],
            settings.shifting.control != Control::Off,
            "`env.shifting.control` is `off`",
        ),
        (&["training.truncate"], settings.library.is_some(), "there is no `env.library`"),
        (&["droop.zone_only"], !settings.zones.is_empty(), "there are no `env.zones`"),
    ]
}
