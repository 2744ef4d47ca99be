//! The signals of shunts, of dispatch, and of alarms and alerts.

use super::{View, fill};
use crate::nameplate::Generator;
use crate::warnings::{LineAlert, Warnings};

#[derive(Clone, Copy)]
pub(super) enum ShuntField {
    P,
    Q,
    V,
    Busbar,
}

#[derive(Clone, Copy)]
pub(super) enum PowerField {
    Target,
    Actual,
    Charge,
    StorageOrder,
    StoragePower,
    BeforeCurtailment,
    Curtailment,
    Limit,
    EffectiveLimit,
    MarginUp,
    MarginDown,
    Delta,
}

#[derive(Clone, Copy)]
pub(super) enum WarningField {
    AlarmRefused,
    SinceAlarm,
    LastAlarm,
    Budget,
    AlarmUsed,
    AlarmReward,
    ActiveAlert,
    AttackUnderAlert,
    SinceAlert,
    AlertDuration,
    AlertCount,
    SinceAttack,
    AlertUsed,
    AlertReward,
}

impl ShuntField {
    pub fn write(self, view: &View, out: &mut [f64]) {
        let plate = &view.scene.grid.plate;
        for (slot, shunt) in out.iter_mut().zip(&plate.shunts) {
            let square = view.game.solver.busbar_voltage(shunt.substation).norm_sqr();
            *slot = match (self, shunt.is_out) {
                (Self::Busbar, true) => -1.0,
                (Self::Busbar, false) => 1.0,
                (_, true) => 0.0,
                (Self::P, _) => shunt.mw * square,
                (Self::Q, _) => shunt.mvar * square,
                (Self::V, _) => square.sqrt() * plate.substations[shunt.substation].kv,
            };
        }
    }
}

impl PowerField {
    pub fn write(self, view: &View, out: &mut [f64]) {
        let (dispatch, plate) = (&view.game.dispatch, &view.scene.grid.plate);
        // Each generator's nameplate, the MW that it gives, and the MW that its schedule has.
        let powers = view.game.gen_p.iter().zip(view.row.gen_p);
        let units = plate.generators.iter().zip(powers).map(|(u, (&mw, &p))| (u, mw, f64::from(p)));
        let is_renewable = |unit: &Generator| plate.has_ramps && unit.is_renewable();
        let is_cut = |unit: &Generator, mw: f64, planned: f64| {
            is_renewable(unit) && mw != planned && unit.max_mw > 0.0
        };
        let margin = |unit: &Generator, room: f64, ramp: f64| match plate.has_ramps {
            true if !unit.is_renewable() => room.min(ramp).max(0.0),
            _ => 0.0,
        };
        match self {
            Self::Target => fill(out, dispatch.generators.iter().map(|unit| unit.target)),
            Self::Actual => fill(out, dispatch.generators.iter().map(|unit| unit.actual)),
            Self::Limit => fill(out, dispatch.generators.iter().map(|unit| unit.limit)),
            Self::Charge => fill(out, dispatch.storage.iter().map(|unit| unit.charge_mwh)),
            Self::StorageOrder => fill(out, dispatch.storage.iter().map(|unit| unit.order_mw)),
            Self::StoragePower => fill(out, dispatch.storage_p.iter().copied()),
            Self::BeforeCurtailment if !plate.has_ramps => out.copy_from_slice(&view.game.gen_p),
            Self::BeforeCurtailment => {
                fill(
                    out,
                    units.map(|(unit, _, planned)| if is_renewable(unit) { planned } else { 0.0 }),
                );
            }
            Self::Curtailment => {
                let share = |(unit, mw, planned): (&Generator, f64, f64)| {
                    if is_cut(unit, mw, planned) { (planned - mw) / unit.max_mw } else { 0.0 }
                };
                fill(out, units.map(share));
            }
            Self::EffectiveLimit => {
                let limits = units.zip(&dispatch.generators).map(|((unit, mw, planned), state)| {
                    if is_cut(unit, mw, planned) { mw / unit.max_mw } else { state.limit }
                });
                fill(out, limits);
            }
            Self::MarginUp => {
                fill(out, units.map(|(u, mw, _)| margin(u, u.max_mw - mw, u.ramp_up)))
            }
            Self::MarginDown => {
                fill(out, units.map(|(u, mw, _)| margin(u, mw - u.min_mw, u.ramp_down)))
            }
            Self::Delta => {
                let setpoints = dispatch.setpoints_or(view.row.gen_p);
                fill(out, units.zip(setpoints).map(|(unit, &set)| unit.1 - f64::from(set)));
            }
        }
    }
}

impl WarningField {
    pub fn write(self, view: &View, out: &mut [f64]) {
        let (Warnings { alarms, alerts }, watch) = (view.warnings, &view.world.extras.watch);
        let earned = || alarms.reward(watch, view.scene.rules, view.game);
        let mut each = |read: fn(&LineAlert) -> f64| fill(out, alerts.lines.iter().map(read));
        match self {
            Self::ActiveAlert => each(|line| (line.since_alert == 0).into()),
            Self::AttackUnderAlert => each(|line| line.attack_under_alert.into()),
            Self::SinceAlert => each(|line| line.since_alert.into()),
            Self::AlertDuration => each(|line| line.duration.into()),
            Self::SinceAttack => each(|line| line.since_attack.into()),
            Self::AlertUsed => each(|line| line.was_right.into()),
            Self::AlertCount => fill(out, [alerts.total]),
            Self::AlertReward => fill(out, [alerts.reward]),
            Self::AlarmRefused => fill(out, [alarms.was_unaffordable]),
            Self::SinceAlarm => {
                let now = view.game.state.row as f64;
                fill(out, [alarms.raised.last().map_or(-1.0, |alarm| now - alarm.0 as f64)]);
            }
            Self::LastAlarm => {
                out.fill(-1.0);
                alarms.raised.iter().for_each(|&(row, zone)| out[zone] = row as f64);
            }
            Self::Budget => fill(out, [alarms.budget]),
            Self::AlarmUsed => fill(out, [earned().is_some()]),
            Self::AlarmReward => fill(out, [earned().unwrap_or(0.0)]),
        }
    }
}
