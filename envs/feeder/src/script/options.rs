//! The `Set` command.

use super::Interpreter;
use super::fields::{Fields, find_abbreviated};
use super::value::Value;
use crate::elements::{ControlMode, EarthModel, Mode};
use crate::error::{Error, Result, bail, ensure};
use crate::limits;

/// In OpenDSS's order, which decides what an abbreviation means.
const OPTIONS: &str = "type element hour sec year frequency stepsize mode random number time \
    class object circuit editor tolerance maxiterations h loadmodel loadmult normvminpu \
    normvmaxpu emergvminpu emergvmaxpu %mean %stddev ldcurve %growth genkw genpf capkvar addtype \
    allowduplicates zonelock ueweight lossweight ueregs lossregs voltagebases algorithm \
    trapezoidal autobuslist controlmode tracecontrol genmult defaultdaily defaultyearly \
    allocationfactors cktmodel pricesignal pricecurve terminal basefrequency harmonics \
    maxcontroliter bus datapath keeplist reduceoption demandinterval %normal diverbose casename \
    markercode nodewidth log recorder overloadreport voltexceptionreport cfactors showexport \
    numallociterations defaultbasefrequency markswitches switchmarkercode daisysize \
    marktransformers transmarkercode transmarkersize loadshapeclass earthmodel querylog \
    markcapacitors markregulators markpvsystems markstorage capmarkercode regmarkercode \
    pvmarkercode storemarkercode capmarkersize regmarkersize pvmarkersize storemarkersize \
    neglectloady markfuses fusemarkercode fusemarkersize markreclosers reclosermarkercode \
    reclosermarkersize registryupdate markrelays relaymarkercode relaymarkersize processtime \
    totaltime steptime sampleenergymeters miniterations dssvisualizationtool keepload zmag \
    seasonrating seasonsignal linetypes eventlogdefault longlinecorrection showreports numcpus \
    numcores numactors activeactor cpu actorprogress parallel concatenatereports numanodes";

impl Interpreter {
    pub(super) fn set_options(&mut self, fields: Fields) -> Result<()> {
        let options: Vec<_> = OPTIONS.split_whitespace().collect();
        for field in fields.filter(|field| !field.value.text().is_empty()) {
            let Some(name) = field.name else { bail!("expected `option=value`") };
            let option = find_abbreviated(name, &options)
                .map(|index| options[index])
                .ok_or_else(|| Error::unknown("option", name, options.iter().copied()))?;
            self.set_option(option, field.value).map_err(|error| error.about(option))?;
        }
        Ok(())
    }

    fn set_option(&mut self, option: &str, value: Value) -> Result<()> {
        let study = &mut self.script.study;
        match option {
            "voltagebases" => {
                let bases = value.numbers()?.into_iter().take_while(|&kv| kv != 0.0);
                let bases: Vec<_> = bases.collect();
                ensure!(
                    !bases.is_empty() && bases.iter().all(|&kv| kv > 0.0),
                    "expected kV values"
                );
                self.script.legal_bases_kv = Some(bases);
            }
            "defaultbasefrequency" | "basefrequency" => {
                study.frequency = value.positive()?;
                if option == "defaultbasefrequency" {
                    self.default_frequency = study.frequency;
                }
            }
            "frequency" => {
                ensure!(value.number()? == study.frequency, "only the base frequency is supported");
            }
            "loadmult" => study.load_multiplier = value.number()?,
            "genmult" => study.generation_multiplier = value.number()?,
            "earthmodel" => study.earth_model = EarthModel::parse(value)?,
            "controlmode" => {
                let modes = ["off", "static", "event", "time", "multirate"];
                study.control_mode = match value.initial_choice(&modes)? {
                    "off" => ControlMode::Off,
                    "static" => ControlMode::Static,
                    "time" => ControlMode::Time,
                    _ => ControlMode::Event,
                };
                study.chosen_control_mode = study.control_mode;
            }
            "allocationfactors" => self.set_on_all("load", "allocationfactor", value)?,
            "cfactors" => self.set_on_all("load", "cfactor", value)?,
            "mode" => {
                study.set_mode(mode(value)?);
                self.script.mode_origin = Some(self.location.clone());
                self.reset_controls()?;
            }
            "hour" => {
                study.seconds = 3600.0 * value.non_negative()?.round() + study.seconds % 3600.0
            }
            "sec" => study.seconds = 3600.0 * study.hour().floor() + value.non_negative()?,
            "time" => {
                let [hour, seconds] = value.numbers()?[..] else {
                    bail!("expected (hour, seconds)")
                };
                study.seconds = 3600.0 * hour.round() + seconds;
                ensure!(study.seconds >= 0.0 && study.seconds.is_finite(), "it is out of range");
            }
            "stepsize" | "h" => study.step_seconds = duration(value)?,
            "number" => study.steps = value.non_negative()?.round() as usize,
            "maxcontroliter" => {
                let (least, most) = limits::CONTROL_ROUNDS.into_inner();
                study.control_rounds = (value.non_negative()? as usize).clamp(least, most);
            }
            "allowduplicates" => self.script.allows_duplicates = value.yes()?,
            "loadmodel" => {
                let model = value.initial_choice(&["powerflow", "admittance"])?;
                study.loads_are_admittances = model == "admittance";
            }
            "cktmodel" => {
                let model = value.initial_choice(&["multiphase", "positive"])?;
                study.is_positive_sequence = model == "positive";
            }
            "year" => {
                let year = value.number()?;
                ensure!(year == 0.0 || year == 1.0, "load growth is not supported");
                (study.has_growth, study.seconds) = (year > 0.0, 0.0);
            }
            "longlinecorrection" => ensure!(!value.yes()?, "it is not supported"),
            "element" | "object" => self.active = Some(self.find(value.text())?),
            "datapath" => self.change_folder(value)?,
            // The rest steer reports, plots, OpenDSS's own iteration and modes that are refused.
            _ => {}
        }
        Ok(())
    }
}

fn mode(value: Value) -> Result<Mode> {
    const MODES: &str = "snapshot daily yearly dutycycle direct dynamic faultstudy harmonic harmonict \
        time peakday autoadd m1 m2 m3 mf ld1 ld2";
    let (name, modes): (_, Vec<_>) = (value.name(), MODES.split_whitespace().collect());
    // OpenDSS reads only the first letters, so `harmonics` and `dynamics` will do.
    let extended = modes.iter().rev().find(|&&mode| name.starts_with(mode));
    Ok(match extended.map_or_else(|| value.choice(&modes), |&mode| Ok(mode))? {
        _ if name == "d" => bail!("`d` could mean several modes"),
        "snapshot" => Mode::Snapshot,
        "daily" => Mode::Daily,
        "yearly" => Mode::Yearly,
        other => Mode::Other(other),
    })
}

/// In seconds, from `90`, `90s`, `1.5m` or `0.025h`.
fn duration(value: Value) -> Result<f64> {
    let text = value.name();
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0)];
    match units.into_iter().find_map(|(letter, unit)| Some((text.strip_suffix(letter)?, unit))) {
        Some((number, unit)) => Ok(Value::bare(number).non_negative()? * unit),
        None => value.non_negative(),
    }
}
