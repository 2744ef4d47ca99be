//! `Fuse`, `Recloser` and `Relay`: the states that they give a terminal, and when they pick up.
//!
//! In a static solution, a device that picks up operates, however slow its curve. So only where a
//! curve begins and ends matters.

use super::library::Switching;
use super::model::SQRT_3;
use super::switch_control::is_open;
use super::{Class, Edit, Element, Library};
use crate::error::{Error, Result, bail, ensure};
use crate::limits;
use crate::matrix::Complex;
use crate::script::Value;

pub const FUSE_CLASS: Class = Class::control(
    "fuse",
    "monitoredobj monitoredterm switchedobj switchedterm fusecurve ratedcurrent delay action \
     normal state basefreq enabled like",
    |_| Box::new(Protection::new("fuse", Some(2.0))),
);

pub const RECLOSER_CLASS: Class = Class::control(
    "recloser",
    "monitoredobj monitoredterm switchedobj switchedterm numfast phasefast phasedelayed \
     groundfast grounddelayed phasetrip groundtrip phaseinst groundinst reset shots \
     recloseintervals delay action tdphfast tdgrfast tdphdelayed tdgrdelayed normal state \
     basefreq enabled like",
    |_| Box::new(Protection::new("recloser", Some(1.0))),
);

pub const RELAY_CLASS: Class = Class::control(
    "relay",
    "monitoredobj monitoredterm switchedobj switchedterm type phasecurve groundcurve phasetrip \
     groundtrip tdphase tdground phaseinst groundinst reset shots recloseintervals delay \
     overvoltcurve undervoltcurve kvbase 47%pickup 46baseamps 46%pickup 46isqt variable overtrip \
     undertrip breakertime action z1mag z1ang z0mag z0ang mphase mground eventlog debugtrace \
     distreverse normal state doc_tiltanglelow doc_tiltanglehigh doc_tripsettinglow \
     doc_tripsettinghigh doc_tripsettingmag doc_delayinner doc_phasecurveinner \
     doc_phasetripinner doc_tdphaseinner doc_p1blocking basefreq enabled like",
    |_| Box::new(Protection::new("current", None)),
);

pub const CURVE_CLASS: Class =
    Class::data("tcc_curve", "npts c_array t_array like", |_| Box::new(TimeCurve::default()));

#[derive(Clone, Debug, Default)]
struct TimeCurve {
    count: Option<usize>,
    /// Its first and last multiples of the pickup value.
    ends: Option<[f64; 2]>,
}

impl Element for TimeCurve {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        match property {
            "npts" => self.count = Some(value.non_negative()? as usize),
            "c_array" => {
                let mut multiples = value.numbers()?;
                multiples.truncate(self.count.unwrap_or(usize::MAX));
                self.ends = multiples.first().zip(multiples.last()).map(|(&a, &b)| [a, b]);
            }
            _ => {}
        }
        Ok(())
    }
}

/// The ends of the curve of this name, which may be one that OpenDSS has built in.
fn curve_ends(name: Value, library: &Library) -> Result<Option<[f64; 2]>> {
    let built_in = match name.name().as_str() {
        "none" => return Ok(None),
        name if library.position("tcc_curve", name).is_some() => None,
        "a" | "d" => Some([1.0, 14.0]),
        "tlink" => Some([2.0, 50.0]),
        "klink" => Some([2.0, 30.0]),
        "uv1547" => Some([0.5, 0.9]),
        "ov1547" => Some([1.1, 1.2]),
        "mod_inv" | "very_inv" | "ext_inv" => Some([1.1, 100.0]),
        "definite" => Some([1.0, 100.0]),
        _ => None,
    };
    match built_in {
        Some(ends) => Ok(Some(ends)),
        None => Ok(library.get::<TimeCurve>("tcc_curve", name)?.ends),
    }
}

/// An overcurrent element, for the phases or for ground.
#[derive(Clone, Copy, Debug)]
struct Overcurrent {
    /// Where its curve begins, and a recloser's delayed curve.
    multiples: [Option<f64>; 2],
    trip_amps: f64,
    /// Zero means none.
    instant_amps: f64,
}

#[derive(Clone, Debug)]
pub struct Protection {
    /// `fuse`, `recloser`, or a relay's type.
    kind: &'static str,
    pub monitored: Option<usize>,
    pub monitored_terminal: usize,
    pub target: Option<usize>,
    pub terminal: usize,
    /// A bit for each phase that is open, now and normally.
    pub open_phases: u32,
    normally_open_phases: Option<u32>,
    /// Whether it was declared open, and so stays open.
    is_locked_out: bool,
    phase: Overcurrent,
    ground: Overcurrent,
    has_fast_shots: bool,
    recloses: bool,
    delay: f64,
    /// Per unit of `kv`.
    overvoltage: Option<f64>,
    undervoltage: Option<f64>,
    kv: f64,
    percent_negative_volts: f64,
    percent_negative_amps: f64,
    base_amps: f64,
    /// A distance relay's line, as ohms and degrees in the positive and zero sequence.
    line: [[f64; 2]; 2],
    /// Its reach for faults between phases and to ground, as shares of the line.
    reach: [f64; 2],
    looks_back: bool,
    /// A directional relay's boundary: its tilt in degrees, and its reverse current.
    tilt: f64,
    reverse_amps: f64,
    is_blocked_by_forward_power: bool,
}

/// The positive- and negative-sequence parts of three phasors.
fn sequences(phasors: &[Complex]) -> Result<[Complex; 2]> {
    let &[a, b, c] = phasors else { bail!("this type of relay needs three phases") };
    let turn = Complex::cis(120f64.to_radians());
    Ok([turn, turn.conj()].map(|turn| (a + b * turn + c * turn.conj()) / 3.0))
}

impl Protection {
    fn new(kind: &'static str, multiple: Option<f64>) -> Self {
        let ground = Overcurrent { multiples: [None; 2], trip_amps: 1.0, instant_amps: 0.0 };
        Self {
            kind,
            monitored: None,
            monitored_terminal: 0,
            target: None,
            terminal: 0,
            open_phases: 0,
            normally_open_phases: None,
            is_locked_out: false,
            phase: Overcurrent { multiples: [multiple; 2], ..ground },
            ground,
            has_fast_shots: true,
            recloses: true,
            delay: 0.0,
            overvoltage: None,
            undervoltage: None,
            kv: 0.0,
            percent_negative_volts: 2.0,
            percent_negative_amps: 20.0,
            base_amps: 100.0,
            line: [[0.7, 64.0], [2.1, 68.0]],
            reach: [0.7; 2],
            looks_back: false,
            tilt: 90.0,
            reverse_amps: 0.0,
            is_blocked_by_forward_power: true,
        }
    }

    /// Whether it may operate with no delay at all.
    pub fn is_instant(&self) -> bool {
        self.kind == "doc" && self.delay == 0.0
    }

    /// A fuse reads the first terminal's currents, whichever it names.
    pub fn current_terminal(&self) -> usize {
        if self.kind == "fuse" { 0 } else { self.monitored_terminal }
    }

    fn is_over(&self, element: &Overcurrent, amps: f64) -> bool {
        let is_definite = self.kind == "current" && self.delay > 0.0;
        let curve = element.multiples[usize::from(!self.has_fast_shots)];
        let is_instant = element.instant_amps > 0.0 && amps >= element.instant_amps;
        let multiple = if is_definite { Some(1.0) } else { curve };
        element.trip_amps > 0.0
            && multiple.is_some_and(|multiple| is_instant || amps >= multiple * element.trip_amps)
    }

    fn sees_fault_in_reach(&self, volts: &[Complex], amps: &[Complex]) -> bool {
        const MIN_SQUARED_AMPS: f64 = 0.1;
        let [z1, z0] = self.line.map(|[ohms, angle]| Complex::from_polar(ohms, angle.to_radians()));
        let residual = (z0 - z1) / 3.0 / z1 * amps.iter().sum::<Complex>();
        let mut loops = (0..volts.len()).flat_map(|i| (i..volts.len()).map(move |j| (i, j)));
        loops.any(|(i, j)| {
            let (voltage, current, reach) = if i == j {
                (volts[i], amps[i] + residual, z1 * self.reach[1])
            } else {
                (volts[i] - volts[j], amps[i] - amps[j], z1 * self.reach[0])
            };
            let seen = voltage / if self.looks_back { -current } else { current };
            current.norm_sqr() > MIN_SQUARED_AMPS
                && (0.0..=reach.re).contains(&seen.re)
                && (-1e-8..=reach.im).contains(&seen.im)
        })
    }

    fn sees_reverse_current(&self, volts: &[Complex], amps: &[Complex], watts: f64) -> bool {
        let positive_sequence = sequences(volts).ok().zip(sequences(amps).ok());
        let forward = positive_sequence.map_or(watts, |([v, _], [i, _])| (v * i.conj()).re);
        let is_beyond = |(v, i): (&Complex, &Complex)| {
            let current = i * Complex::cis(-v.arg());
            if self.tilt == 90.0 || self.tilt == 270.0 {
                current.re <= -self.reverse_amps
            } else {
                current.im < self.tilt.to_radians().tan() * (current.re + self.reverse_amps)
            }
        };
        !(self.is_blocked_by_forward_power && forward >= 0.0)
            && volts.iter().zip(amps).any(is_beyond)
    }

    /// Whether it would open or reclose, given the phasors of the phases that it monitors.
    pub fn would_operate(&self, volts: &[Complex], amps: &[Complex]) -> Result<bool> {
        let base_volts = 1e3 * self.kv / if volts.len() == 1 { 1.0 } else { SQRT_3 };
        let per_unit = || volts.iter().map(|v| v.norm() / base_volts);
        let watts: f64 = volts.iter().zip(amps).map(|(v, i)| (v * i.conj()).re).sum();
        let is_closed = |phase: usize| self.open_phases & (1 << phase) == 0;
        Ok(match self.kind {
            "fuse" => {
                (0..amps.len()).any(|p| is_closed(p) && self.is_over(&self.phase, amps[p].norm()))
            }
            "voltage" if self.open_phases != 0 => {
                const HEALTHY_PU: f64 = 0.9;
                self.recloses && !self.is_locked_out && per_unit().any(|pu| pu > HEALTHY_PU)
            }
            _ if self.open_phases != 0 => false,
            "recloser" | "current" => {
                amps.iter().any(|current| self.is_over(&self.phase, current.norm()))
                    || self.is_over(&self.ground, amps.iter().sum::<Complex>().norm())
            }
            "voltage" => per_unit().any(|pu| {
                self.overvoltage.is_some_and(|limit| pu > limit)
                    || self.undervoltage.is_some_and(|limit| pu < limit)
            }),
            "reversepower" => -watts > 1e3 * self.phase.instant_amps,
            "46" => {
                sequences(amps)?[1].norm() >= self.base_amps * self.percent_negative_amps / 100.0
            }
            "47" => sequences(volts)?[1].norm() >= base_volts * self.percent_negative_volts / 100.0,
            "distance" => self.sees_fault_in_reach(volts, amps),
            "doc" => self.sees_reverse_current(volts, amps, watts),
            // It compares one cycle with the last, which only a dynamic solution has.
            "td21" => false,
            _ => {
                return Err(Error::new(
                    "a generic relay is not supported; solve with controls off",
                ));
            }
        })
    }

    /// A fuse's list has a state for each phase, and leaves those that it omits as they `were`.
    fn open_phases_in(&self, property: &str, value: Value, were: u32) -> Result<u32> {
        if self.kind != "fuse" || property == "action" {
            return Ok(if is_open(value)? { u32::MAX } else { 0 });
        }
        let states = value.items()?;
        ensure!(states.len() <= limits::CONDUCTORS, "there are too many phases");
        states.into_iter().enumerate().try_fold(were, |bits, (phase, state)| {
            Ok((bits & !(1 << phase)) | (u32::from(is_open(state)?) << phase))
        })
    }

    fn switching(&self) -> Option<Switching> {
        Some(Switching {
            target: self.target?,
            terminal: self.terminal,
            open_phases: self.open_phases,
        })
    }
}

impl Element for Protection {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        let curve_start =
            || curve_ends(value, edit.library).map(|ends| ends.map(|[first, _]| first));
        match property {
            "monitoredobj" => {
                [self.monitored, self.target] = [Some(edit.library.find_element(value)?); 2]
            }
            "switchedobj" => self.target = Some(edit.library.find_element(value)?),
            "monitoredterm" => {
                [self.monitored_terminal, self.terminal] = [value.count(limits::WINDINGS)? - 1; 2];
            }
            "switchedterm" => self.terminal = value.count(limits::WINDINGS)? - 1,
            "normal" => {
                let were = self.normally_open_phases.unwrap_or(0);
                self.normally_open_phases = Some(self.open_phases_in(property, value, were)?);
            }
            "action" | "state" => {
                self.open_phases = self.open_phases_in(property, value, self.open_phases)?;
                self.normally_open_phases.get_or_insert(self.open_phases);
            }
            "type" => {
                let kinds = [
                    "current",
                    "voltage",
                    "reversepower",
                    "46",
                    "47",
                    "generic",
                    "distance",
                    "td21",
                    "doc",
                ];
                self.kind = value.text().get(..2).map_or(value, Value::bare).choice(&kinds)?;
                self.delay = 0.0;
            }
            "fusecurve" | "phasecurve" | "phasefast" => self.phase.multiples[0] = curve_start()?,
            "phasedelayed" => self.phase.multiples[1] = curve_start()?,
            "groundcurve" | "groundfast" => self.ground.multiples[0] = curve_start()?,
            "grounddelayed" => self.ground.multiples[1] = curve_start()?,
            "overvoltcurve" => self.overvoltage = curve_start()?,
            "undervoltcurve" => {
                self.undervoltage = curve_ends(value, edit.library)?.map(|[_, last]| last);
            }
            "ratedcurrent" | "phasetrip" => self.phase.trip_amps = value.number()?,
            "groundtrip" => self.ground.trip_amps = value.number()?,
            "phaseinst" => self.phase.instant_amps = value.number()?,
            "groundinst" => self.ground.instant_amps = value.number()?,
            "numfast" => self.has_fast_shots = value.number()? >= 1.0,
            "shots" => self.recloses = value.number()? > 1.0,
            "delay" => self.delay = value.number()?,
            "kvbase" => self.kv = value.number()?,
            "47%pickup" => self.percent_negative_volts = value.number()?,
            "46%pickup" => self.percent_negative_amps = value.number()?,
            "46baseamps" => self.base_amps = value.number()?,
            "z1mag" => self.line[0][0] = value.number()?,
            "z1ang" => self.line[0][1] = value.number()?,
            "z0mag" => self.line[1][0] = value.number()?,
            "z0ang" => self.line[1][1] = value.number()?,
            "mphase" => self.reach[0] = value.number()?,
            "mground" => self.reach[1] = value.number()?,
            "distreverse" => self.looks_back = value.yes()?,
            "doc_tiltanglelow" => self.tilt = value.number()?,
            "doc_tripsettinglow" => self.reverse_amps = value.number()?,
            "doc_p1blocking" => self.is_blocked_by_forward_power = value.yes()?,
            _ => {}
        }
        Ok(())
    }

    /// Every edit puts the terminal in the device's state, even one that closes it again.
    fn end_edit(&mut self, edit: &mut Edit) -> Result<()> {
        self.is_locked_out = self.open_phases != 0;
        edit.library.switch(self.switching());
        Ok(())
    }

    fn reset(&mut self) -> Option<Switching> {
        self.open_phases = self.normally_open_phases.unwrap_or(0);
        self.is_locked_out = self.open_phases != 0;
        self.switching()
    }
}
