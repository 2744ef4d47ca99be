//! The `Set` command.

use super::Interpreter;
use super::fields::{Fields, find_abbreviated};
use super::value::Value;
use crate::elements::EarthModel;
use crate::error::{Error, Result, bail, ensure};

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
                let mode = value.choice(&["off", "static", "event", "time", "multirate"])?;
                self.script.controls_on = mode != "off";
            }
            "allocationfactors" => self.set_on_all("load", "allocationfactor", value)?,
            "cfactors" => self.set_on_all("load", "cfactor", value)?,
            "mode" => self.set_mode(value),
            "loadmodel" => {
                let model = value.choice(&["powerflow", "admittance"])?;
                ensure!(model == "powerflow", "only `powerflow` is supported");
            }
            "cktmodel" => {
                let model = value.choice(&["multiphase", "positive"])?;
                ensure!(model == "multiphase", "only `multiphase` is supported");
            }
            "year" => ensure!(value.number()? <= 1.0, "load growth is not supported"),
            "longlinecorrection" => ensure!(!value.yes()?, "it is not supported"),
            "element" | "object" => self.active = Some(self.find(value.text())?),
            "datapath" => self.change_folder(value)?,
            // The rest steer reports, plots, time series and OpenDSS's own iteration.
            _ => {}
        }
        Ok(())
    }

    /// Only the mode in force at the end matters, so a refusal waits until then.
    fn set_mode(&mut self, value: Value) {
        let mode = value.choice(&["snapshot", "daily", "yearly", "dutycycle", "time", "peakday"]);
        self.refusal = None;
        match mode {
            Ok("snapshot") => {}
            Ok(mode) => self.warn(format!(
                "the {mode} time series is not run: loads keep their declared power"
            )),
            Err(_) => {
                let refusal = Error::new("only the snapshot mode of solution is supported");
                self.refusal = Some(refusal.at(&self.location));
            }
        }
    }
}
