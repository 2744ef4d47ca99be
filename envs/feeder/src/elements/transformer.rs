//! `Transformer` and `XfmrCode`: any number of windings, each wye or delta. `AutoTrans`: the same,
//! with the first winding in series between the two buses.

use super::model::{Connection, Model, Opening, admittance_of};
use super::{Class, Edit, Element, Study};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "transformer",
    "phases windings wdg bus conn kv kva tap %r rneut xneut buses conns kvs kvas taps xhl xht xlt \
     xscarray thermal n m flrise hsrise %loadloss %noloadloss normhkva emerghkva sub maxtap \
     mintap numtaps subname %imag ppm_antifloat %rs bank xfmrcode xrconst x12 x13 x23 leadlag \
     wdgcurrents core rdcohms seasons ratings normamps emergamps faultrate pctperm repair \
     basefreq enabled like",
    |study| Box::new(Transformer::new(study)),
);

pub const CODE_CLASS: Class = Class::data(
    "xfmrcode",
    "phases windings wdg conn kv kva tap %r rneut xneut conns kvs kvas taps xhl xht xlt xscarray \
     thermal n m flrise hsrise %loadloss %noloadloss normhkva emerghkva maxtap mintap numtaps \
     %imag ppm_antifloat %rs x12 x13 x23 rdcohms seasons ratings like",
    |study| Box::new(Transformer::new(study)),
);

pub const AUTO_CLASS: Class = Class::wired(
    "autotrans",
    "phases windings wdg bus conn kv kva tap %r rdcohms core buses conns kvs kvas taps xhx xht \
     xxt xscarray thermal n m flrise hsrise %loadloss %noloadloss normhkva emerghkva sub maxtap \
     mintap numtaps subname %imag ppm_antifloat %rs bank xrconst leadlag wdgcurrents normamps \
     emergamps faultrate pctperm repair basefreq enabled like",
    |study| {
        let mut auto = Transformer { is_auto: true, ..Transformer::new(study) };
        (auto.percent_x[0], auto.named_x[0]) = (10.0, 10.0);
        auto.set_winding_count(2);
        Box::new(auto)
    },
);

#[derive(Clone, Copy, Debug)]
pub struct Winding {
    pub is_delta: bool,
    kv: f64,
    kva: f64,
    /// On the first winding's kVA.
    percent_r: f64,
    /// From the neutral to ground. A negative resistance means none.
    neutral: Complex,
    pub tap: f64,
    pub min_tap: f64,
    pub max_tap: f64,
    pub tap_count: f64,
}

impl Winding {
    const DEFAULT: Self = Self {
        is_delta: false,
        kv: 12.47,
        kva: 1000.0,
        percent_r: 0.2,
        neutral: Complex::new(-1.0, 0.0),
        tap: 1.0,
        min_tap: 0.9,
        max_tap: 1.1,
        tap_count: 32.0,
    };

    pub fn tap_step(&self) -> f64 {
        (self.max_tap - self.min_tap) / self.tap_count
    }

    /// The nearest ratio to `tap` within the winding's range.
    pub fn reachable(&self, tap: f64) -> f64 {
        tap.max(self.min_tap).min(self.max_tap)
    }

    fn set(&mut self, property: &str, value: Value) -> Result<()> {
        match property {
            "conn" => self.is_delta = value.is_delta()?,
            "kv" => self.kv = value.positive()?,
            "kva" => self.kva = value.positive()?,
            "tap" => self.tap = value.number()?,
            "%r" => self.percent_r = value.number()?,
            "rneut" => self.neutral.re = value.number()?,
            "xneut" => self.neutral.im = value.number()?,
            "mintap" => self.min_tap = value.number()?,
            "maxtap" => self.max_tap = value.number()?,
            "numtaps" => self.tap_count = value.non_negative()?,
            _ => {}
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Transformer {
    pub phases: usize,
    pub windings: Vec<Winding>,
    active: usize,
    /// Between windings 1-2, 1-3, ..., 2-3, ..., in percent on the first winding's kVA.
    percent_x: Vec<f64>,
    /// `xhl`, `xht` and `xlt`, which overwrite the first three of those at the end of a line.
    named_x: [f64; 3],
    named_x_changed: bool,
    /// Core loss and magnetising current, in percent.
    core: Complex,
    /// The parts per million of its rating that tie each winding to ground.
    antifloat_ppm: f64,
    low_side_leads: bool,
    is_auto: bool,
    /// Whether resistance rises with frequency as reactance does.
    keeps_x_over_r: bool,
    base_frequency: f64,
}

impl Transformer {
    fn new(study: &Study) -> Self {
        Self {
            phases: 3,
            windings: vec![Winding::DEFAULT; 2],
            active: 0,
            percent_x: vec![7.0],
            named_x: [7.0, 35.0, 30.0],
            named_x_changed: false,
            core: Complex::ZERO,
            antifloat_ppm: 1.0,
            low_side_leads: false,
            is_auto: false,
            keeps_x_over_r: false,
            base_frequency: study.frequency,
        }
    }

    fn set_winding_count(&mut self, count: usize) {
        self.windings = vec![Winding::DEFAULT; count];
        self.percent_x.resize(count * (count - 1) / 2, 30.0);
        self.active = self.active.min(count - 1);
        if self.is_auto {
            self.windings[0].kv = 115.0;
        }
    }

    fn set_winding(
        &mut self,
        index: usize,
        property: &str,
        value: Value,
        edit: &mut Edit,
    ) -> Result<()> {
        match property {
            "bus" => {
                let has_neutral = value.text().split('.').skip(1 + self.phases).any(|n| n != "0");
                ensure!(
                    !(self.is_auto && index != 1 && self.phases > 1 && has_neutral),
                    "only the common winding may have a neutral that is not grounded"
                );
                edit.connect(index, value)
            }
            // The series and common windings are what they are.
            "conn" if self.is_auto && index < 2 => Ok(()),
            _ => self.windings[index].set(property, value),
        }
    }

    /// Across one phase of a winding, at tap 1.
    pub fn rated_volts(&self, winding: usize) -> f64 {
        let Winding { is_delta, mut kv, .. } = self.windings[winding];
        if self.is_auto && winding == 0 {
            if kv == self.windings[1].kv {
                // OpenDSS's stand-in for a series winding of no turns.
                return 0.1 * kv;
            }
            kv -= self.windings[1].kv;
        }
        Connection::new(self.phases, is_delta, kv).rated_volts()
    }

    /// The conductors at the two ends of a coil, counted through all terminals.
    pub fn coil(&self, winding: usize, phase: usize) -> [usize; 2] {
        if self.is_auto && winding == 0 {
            return [phase, self.phases + 1 + phase];
        }
        let (first, second) = (self.windings[0], self.windings[1]);
        let high = if first.kv >= second.kv { first } else { second };
        // The direction round a delta decides which side of a delta-wye bank lags by 30°.
        let backwards = first.is_delta != second.is_delta && high.is_delta != self.low_side_leads;
        let corners = self.phases.max(3);
        let end = if !self.windings[winding].is_delta || self.phases == 1 {
            self.phases
        } else if backwards {
            (phase + corners - 1) % corners
        } else {
            (phase + 1) % corners
        };
        [phase, end].map(|conductor| winding * (self.phases + 1) + conductor)
    }

    /// The admittance between the windings of one phase, per unit, without the core.
    fn leakage(&self, frequency: f64) -> Result<Matrix> {
        let n = self.windings.len();
        let short_circuit = |a: usize, b: usize| {
            let (i, j) = (a.min(b), a.max(b));
            if i == j {
                return Complex::ZERO;
            }
            let mut x = self.percent_x[i * (2 * n - i - 1) / 2 + (j - i - 1)];
            let mut r = self.windings[i].percent_r + self.windings[j].percent_r;
            if self.keeps_x_over_r {
                r *= frequency / self.base_frequency;
            }
            // The tests are at the buses, and the model is of the series winding (Dommel, EMTP
            // Theory Book, 6.45 and 6.50).
            if self.is_auto && i == 0 {
                let ratio = self.rated_volts(1) / self.rated_volts(0);
                if j == 1 {
                    [r, x] = [r, x].map(|percent| percent * (1.0 + ratio).powi(2));
                } else {
                    x = (self.percent_x[0] * ratio + x) * (1.0 + ratio) - self.percent_x[2] * ratio;
                }
            }
            Complex::new(r, x * frequency / self.base_frequency) / 100.0
        };
        // With the first winding as the reference.
        let reduced = admittance_of(&Matrix::from_fn(n - 1, |i, j| {
            (short_circuit(0, i + 1) + short_circuit(0, j + 1) - short_circuit(i + 1, j + 1)) / 2.0
        }))?;
        let mut full = Matrix::zeros(n);
        reduced.nonzeros().for_each(|(i, j, y)| full.couple([i + 1, 0], [j + 1, 0], y));
        Ok(full)
    }
}

impl Element for Transformer {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        let count = self.windings.len();
        match property {
            "phases" => self.phases = value.count(limits::CONDUCTORS)?,
            "windings" => {
                let count = value.count(if self.is_auto { 3 } else { limits::WINDINGS })?;
                ensure!(count >= 2, "there must be two at least");
                self.set_winding_count(count);
            }
            "wdg" => self.active = value.count(count)? - 1,
            "kva" if self.active == 0 || count == 2 => {
                self.windings.iter_mut().try_for_each(|winding| winding.set(property, value))?;
            }
            "buses" | "conns" | "kvs" | "kvas" | "taps" | "%rs" => {
                for (index, item) in value.items()?.into_iter().take(count).enumerate() {
                    let single =
                        if property == "buses" { "bus" } else { property.trim_end_matches('s') };
                    self.set_winding(index, single, item, edit)?;
                }
                self.active = count - 1;
            }
            "xhl" | "xhx" | "x12" | "xht" | "x13" | "xlt" | "xxt" | "x23" => {
                let pair = match property {
                    "xhl" | "xhx" | "x12" => 0,
                    "xht" | "x13" => 1,
                    _ => 2,
                };
                (self.named_x[pair], self.named_x_changed) = (value.number()?, true);
            }
            "xscarray" => {
                let (given, pairs) = (value.numbers()?, self.percent_x.len());
                ensure!(given.len() >= pairs, "expected {pairs} reactances");
                self.percent_x.copy_from_slice(&given[..pairs]);
                self.named_x_changed = false;
            }
            "%loadloss" => {
                let half = value.number()? / 2.0;
                self.windings[..2].iter_mut().for_each(|winding| winding.percent_r = half);
            }
            "%noloadloss" => self.core.re = value.number()?,
            "%imag" => self.core.im = value.number()?,
            "ppm_antifloat" => self.antifloat_ppm = value.number()?,
            "xrconst" => self.keeps_x_over_r = value.yes()?,
            "leadlag" => {
                let choice = value.choice(&["lag", "lead", "ansi", "euro"])?;
                self.low_side_leads = matches!(choice, "lead" | "euro");
            }
            "basefreq" => self.base_frequency = value.positive()?,
            "xfmrcode" => {
                let code: &Self = edit.library.get("xfmrcode", value)?;
                let active = self.active.min(code.windings.len() - 1);
                let Self { low_side_leads, keeps_x_over_r, .. } = *self;
                *self = Self { active, low_side_leads, keeps_x_over_r, ..code.clone() };
            }
            _ => self.set_winding(self.active, property, value, edit)?,
        }
        Ok(())
    }

    fn end_edit(&mut self, _: &mut Edit) -> Result<()> {
        if std::mem::take(&mut self.named_x_changed) && self.windings.len() <= 3 {
            self.percent_x.iter_mut().zip(self.named_x).for_each(|(x, named)| *x = named);
        }
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let (phases, count) = (self.phases, self.windings.len());
        let frequency_ratio = study.frequency / self.base_frequency;
        let va = 1e3 * self.windings[0].kva / phases as f64;
        let turns = |winding: usize| {
            // A series winding that boosts or bucks passes through zero.
            const NEARLY_ZERO: f64 = 1e-4;
            let tap = self.windings[winding].tap;
            self.rated_volts(winding) * if tap == 0.0 { NEARLY_ZERO } else { tap }
        };
        ensure!(
            !self.percent_x.contains(&0.0),
            "a reactance of zero is not supported, since OpenDSS puts another in its place"
        );

        let mut series = Matrix::zeros(count * (phases + 1));
        for (i, j, y) in self.leakage(study.frequency)?.nonzeros() {
            let y = y * va / (turns(i) * turns(j));
            (0..phases).for_each(|p| series.couple(self.coil(i, p), self.coil(j, p), y));
        }
        for (index, winding) in self.windings.iter().enumerate() {
            let tie = -1e-6 * self.antifloat_ppm * va / (2.0 * self.rated_volts(index).powi(2));
            let tie = Complex::new(0.0, tie);
            (0..phases).flat_map(|p| self.coil(index, p)).for_each(|k| series[(k, k)] += tie);
            if !winding.is_delta && !self.is_auto {
                const SOLID_SIEMENS: f64 = 1e6;
                let neutral = index * (phases + 1) + phases;
                series[(neutral, neutral)] += match winding.neutral {
                    z if z.re < 0.0 => tie,
                    Complex::ZERO => SOLID_SIEMENS.into(),
                    z => Complex::new(z.re, z.im * frequency_ratio).inv(),
                };
            }
        }

        let mut admittance = series.clone();
        let core = Complex::new(self.core.re, -self.core.im / frequency_ratio) / 100.0;
        let core = core * va / turns(1).powi(2);
        (0..phases).for_each(|p| admittance.couple(self.coil(1, p), self.coil(1, p), core));
        let opening = if self.is_auto { Opening::Never } else { Opening::Any };
        Ok(Some(Model { series, opening, ..Model::passive(phases, count, admittance) }))
    }
}
