//! `InvControl`: a volt-var or volt-watt curve for some inverters.

use super::library::Link;
use super::regulator::Sensed;
use super::xy_curve::XyCurve;
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Error, Result, bail, ensure};
use crate::script::Value;

pub const CLASS: Class = Class::control(
    "invcontrol",
    "derlist mode combimode vvc_curve1 hysteresis_offset voltage_curvex_ref avgwindowlen \
     voltwatt_curve dbvmin dbvmax argralowv argrahiv dynreacavgwindowlen deltaq_factor \
     voltagechangetolerance varchangetolerance voltwattyaxis rateofchangemode lpftau \
     risefalllimit deltap_factor eventlog refreactivepower activepchangetolerance monvoltagecalc \
     monbus monbusesvbase voltwattch_curve wattpf_curve wattvar_curve vv_refreactivepower \
     pvsystemlist vsetpoint controlmodel basefreq enabled like",
    |_| Box::new(InverterControl::default()),
);

/// What a volt-watt curve's values are shares of.
#[derive(Clone, Copy, Debug, Default)]
pub enum WattBase {
    #[default]
    Peak,
    Available,
    LimitedPeak,
    Rating,
}

/// What a control does, with its curve.
#[derive(Clone, Copy)]
pub enum Rule<'a> {
    /// In shares of the kvar limits, or else of what real power leaves.
    VoltVar {
        curve: &'a XyCurve,
        is_of_limits: bool,
    },
    VoltWatt {
        curve: &'a XyCurve,
        base: WattBase,
    },
}

#[derive(Clone, Debug, Default)]
pub struct InverterControl {
    /// By object.
    pub inverters: Vec<usize>,
    /// By default, the mean.
    pub sensed: Option<Sensed>,
    mode: Option<String>,
    var_curve: Option<Link<XyCurve>>,
    watt_curve: Option<Link<XyCurve>>,
    is_of_limits: bool,
    watt_base: WattBase,
    /// A setting that is not built, which is an error only if controls act.
    unsupported: Option<String>,
}

impl InverterControl {
    /// Its inverters, if it sets their vars. Those lose their `pfpriority`, as in OpenDSS, even
    /// while controls are off.
    pub fn volt_var_inverters(&self) -> &[usize] {
        if self.mode.as_deref() == Some("voltvar") { &self.inverters } else { &[] }
    }

    pub fn rule(&self) -> Result<Rule<'_>> {
        if let Some(setting) = &self.unsupported {
            bail!("`{setting}` is not supported; solve with controls off");
        }
        let lacks = |property| Error::new(format!("it needs `{property}`"));
        Ok(match self.mode.as_deref().ok_or_else(|| lacks("mode"))? {
            "voltvar" => Rule::VoltVar {
                curve: self.var_curve.as_deref().ok_or_else(|| lacks("vvc_curve1"))?,
                is_of_limits: self.is_of_limits,
            },
            "voltwatt" => Rule::VoltWatt {
                curve: self.watt_curve.as_deref().ok_or_else(|| lacks("voltwatt_curve"))?,
                base: self.watt_base,
            },
            mode => bail!("`mode={mode}` is not supported; solve with controls off"),
        })
    }
}

impl Element for InverterControl {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "derlist" | "pvsystemlist" => {
                let find = |name: Value| match property {
                    "derlist" => edit.library.find_element(name),
                    _ => edit.library.find("pvsystem", &name.name()),
                };
                self.inverters = value.items()?.into_iter().map(find).collect::<Result<_>>()?;
                let has_inverter =
                    |&id: &usize| edit.library.objects[id].element.inverter().is_some();
                ensure!(self.inverters.iter().all(has_inverter), "expected PV systems or storage");
            }
            "mode" => {
                let modes =
                    ["voltvar", "voltwatt", "dynamicreaccurr", "wattpf", "wattvar", "avr", "gfm"];
                self.mode = Some(value.choice(&modes)?.to_owned());
            }
            "vvc_curve1" => self.var_curve = Some(edit.library.link("xycurve", value)?),
            "voltwatt_curve" => self.watt_curve = Some(edit.library.link("xycurve", value)?),
            "refreactivepower" => self.is_of_limits = value.name().starts_with("varm"),
            "monvoltagecalc" => self.sensed = Some(Sensed::parse(value)?),
            "voltwattyaxis" => {
                let axes = ["pmpppu", "pavailablepu", "pctpmpppu", "kvaratingpu"];
                self.watt_base = match value.choice(&axes)? {
                    "pmpppu" => WattBase::Peak,
                    "pavailablepu" => WattBase::Available,
                    "pctpmpppu" => WattBase::LimitedPeak,
                    _ => WattBase::Rating,
                };
            }
            _ => {}
        }
        let is_built = match property {
            "combimode" | "monbus" | "vv_refreactivepower" => false,
            "hysteresis_offset" | "controlmodel" => value.number()? == 0.0,
            "voltage_curvex_ref" => value.choice(&["rated", "avg", "ravg"])? == "rated",
            "rateofchangemode" => value.choice(&["inactive", "lpf", "risefall"])? == "inactive",
            _ => true,
        };
        if !is_built {
            self.unsupported = Some(property.to_owned());
        }
        Ok(())
    }

    /// Without a list, it governs the inverters that have been declared so far.
    fn end_edit(&mut self, edit: &mut Edit) -> Result<()> {
        if self.inverters.is_empty() {
            *edit.work += edit.library.objects.len();
            let inverters = edit.library.objects.iter().filter(|o| o.element.inverter().is_some());
            self.inverters = inverters.map(|object| object.id).collect();
        }
        Ok(())
    }

    fn prepare(&mut self, library: &Library, _: &mut Study) {
        self.var_curve.iter_mut().chain(&mut self.watt_curve).for_each(|c| c.refresh(library));
    }
}
