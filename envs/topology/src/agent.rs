//! A policy as a Python package that Grid2Op's runner can play.

use rlgrid_core::{Choice, EnvSpec, Error, Result, require};
use serde_json::{Value, json};

use crate::grid::Kind;
use crate::orders::Orders;
use crate::rules::OrderKind;
use crate::settings::Actions;
use crate::world::World;
use crate::{Topology, folder, signals};

impl Topology {
    /// The names and contents of the files of a Grid2Op agent that observes and acts as a policy
    /// did in training, where this env declared `trained`. The policy goes beside them, as
    /// `policy.onnx`.
    pub fn grid2op_agent(
        &self,
        observer: &Choice,
        trained: &EnvSpec,
    ) -> Result<[(&'static str, String); 2]> {
        let world = &*self.world;
        let World { grid, rules, settings, .. } = world;
        let allows = |kind| rules.action_class.allows(kind);
        let is_direct = settings.actions == Actions::Direct;
        let closing = [OrderKind::SetLineStatus, OrderKind::ChangeLineStatus];
        let description = json!({
            "format": "rlg-grid2op-agent",
            "version": 1,
            "lines": grid.line_names,
            "position_kind": Vec::from_iter(grid.elements.iter().map(|e| e.kind as u8)),
            "position_element": Vec::from_iter(grid.elements.iter().map(|e| e.id)),
            "starts_open": Vec::from_iter(grid.lines.iter().map(|line| line.starts_open)),
            "power_mean": trained.schema.constant("power_mean")?,
            "power_std": trained.schema.constant("power_std")?,
            "danger_rho": world.danger_rho,
            "observer": observation(world, observer)?,
            "mode": settings.actions,
            "actions": actions(world),
            "gate": settings.gate && !is_direct,
            "reconnect": settings.reconnect && closing.into_iter().any(allows),
            "restore_rho": if allows(OrderKind::SetBus) { settings.restore_rho } else { 0.0 },
            "sets_busbars": allows(OrderKind::SetBus),
            "sets_lines": allows(OrderKind::SetLineStatus),
            "fixed_kind": (!allows(OrderKind::SetStorage)).then_some(Kind::Storage as u8),
            "max_closings": rules.max_line_status_changed,
            "has_cooldowns": rules.checks.cooldowns,
            "may_switch": !rules.checks.limits || rules.max_sub_changed > 0,
        });
        let code = include_str!("../agent/__init__.py").to_owned();
        Ok([("__init__.py", code), ("agent.json", format!("{description}\n"))])
    }
}

/// Each numbered action: null to do nothing, a layout, or the orders of a listed one.
fn actions(world: &World) -> Vec<Value> {
    let World { grid, unitary, .. } = world;
    let orders =
        |orders| json!((orders != Orders::NOTHING).then(|| folder::write_action(grid, orders)));
    match world.settings.actions {
        Actions::Direct => Vec::new(),
        Actions::Unitary => (0..unitary.count()).map(|at| json!(world.layout_name(at))).collect(),
        Actions::Listed => world.listed.iter().map(orders).collect(),
    }
}

fn observation(world: &World, observer: &Choice) -> Result<Value> {
    let (name, mut settings) = (observer.name(), observer.settings());
    require!(
        ["flat", "graph", "grid2op"].contains(&name),
        "a Grid2Op agent cannot compute the observer `{name}`, only `flat`, `graph` and `grid2op`"
    );
    if name == "grid2op" {
        let mut groups: Vec<u8> =
            serde_json::from_value(settings["groups"].take()).map_err(Error::input)?;
        if groups.is_empty() {
            groups.extend(world.extras.observation_groups);
        }
        let schema = signals::schema(world);
        let names = groups.into_iter().filter_map(|group| signals::observed(group.into()));
        settings = json!({ "attributes": Vec::from_iter(names.flatten().filter(|name| schema.find(name).is_ok())) });
    }
    settings["name"] = name.into();
    Ok(settings)
}
