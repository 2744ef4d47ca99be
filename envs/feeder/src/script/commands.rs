//! Dispatches a statement, and runs the commands that do not edit properties.

use std::borrow::Cow;

use super::fields::{Field, Fields, find_abbreviated};
use super::value::Value;
use super::{Interpreter, Script};
use crate::circuit::Circuit;
use crate::elements::{CLASSES, SQRT_3};
use crate::error::{Error, Result, bail, ensure};
use crate::limits;

/// In OpenDSS's order, which decides what an abbreviation means.
pub const COMMANDS: &str = "new edit more m ~ select save show solve enable disable plot reset \
    compile set dump open close redirect help quit ? next panel sample clear about \
    calcvoltagebases setkvbase buildy get init export fileedit voltages currents powers \
    seqvoltages seqcurrents seqpowers losses phaselosses cktlosses allocateloads formedit totals \
    capacity classes userclasses zsc zsc10 zscrefresh ysc puvoltages varvalues varnames buscoords \
    makebuslist makeposseq reduce interpolate alignfile top rotate vdiff summary distribute \
    di_plot comparecases yearlycurves cd visualize closedi doscmd estimate reconductor _initsnap \
    _solvenocontrol _samplecontrols _docontrolactions _showcontrolqueue _solvedirect _solvepflow \
    addbusmarker uuids setloadandgenkv cvrtloadshapes nodediff rephase setbusxy updatestorage \
    obfuscate latlongcoords batchedit pstcalc variable reprocessbuses clearbusmarkers relcalc var \
    cleanup finishtimestep nodelist connect disconnect remove calcincmatrix calcincmatrix_o \
    refine_buslevels calclaplacian exportoverloads exportvviolations zsc012 allpceatbus \
    allpdeatbus totalpowers giscoords clearall comhelp newactor wait solveall abort clone guids \
    addmarker";

/// What OpenDSS assumes when a script lists no bases, in kV.
const DEFAULT_BASES: [f64; 7] = [0.208, 0.48, 12.47, 24.9, 34.5, 115.0, 230.0];

/// The next field, which must be there.
pub fn argument<'a>(fields: &mut Fields<'a>, what: &str) -> Result<Value<'a>> {
    let value = fields.next().map(|field| field.value).filter(|value| !value.text().is_empty());
    value.ok_or_else(|| Error::new(format!("expected {what}")))
}

impl Interpreter {
    pub(super) fn run(&mut self, statement: &str) -> Result<()> {
        let statement = self.substitute(statement)?;
        if let Some(rest) = statement.strip_prefix('~') {
            return self.edit_active(Fields::new(rest));
        }
        let mut fields = Fields::new(&statement);
        match fields.next() {
            None => Ok(()),
            Some(Field { name: Some(target), value }) => self.assign(target, value, fields),
            Some(Field { name: None, value }) if value.text().is_empty() => Ok(()),
            Some(Field { name: None, value }) => {
                let known = || self.commands.iter().copied();
                let index = find_abbreviated(value.text(), &self.commands)
                    .ok_or_else(|| Error::unknown("command", value.text(), known()))?;
                self.run_command(self.commands[index], fields)
            }
        }
    }

    fn run_command(&mut self, command: &str, mut fields: Fields) -> Result<()> {
        match command {
            "new" => self.create(fields)?,
            "edit" | "select" => {
                self.active = Some(self.find(argument(&mut fields, "class.name")?.text())?);
                if command == "edit" {
                    self.edit_active(fields)?;
                }
            }
            "more" | "m" | "~" => self.edit_active(fields)?,
            "batchedit" => self.batch_edit(fields)?,
            "enable" | "disable" => self.enable(fields, command == "enable")?,
            "open" | "close" => self.switch(fields, command == "open")?,
            "set" => self.set_options(fields)?,
            "solve" | "solveall" => {
                self.set_options(fields)?;
                self.solve()?;
            }
            "reset"
                if fields.clone().next().is_none_or(|what| what.value.name().starts_with('c')) =>
            {
                self.reset_controls()?;
            }
            "next" => self.script.study.seconds += self.script.study.step_seconds,
            "_samplecontrols" | "_docontrolactions" | "updatestorage" | "cleanup"
            | "finishtimestep" => {
                self.solve_in_part(command)?;
            }
            // It makes the object that it asks about the one that `~` continues.
            "?" => {
                let target = fields.next().and_then(|field| field.value.text().rsplit_once('.'));
                let found = target.and_then(|(object, _)| self.position(object));
                self.active = found.or(self.active);
            }
            "redirect" | "compile" => {
                let name = argument(&mut fields, "a file name")?;
                let folder = self.files.folder.clone();
                self.run_file(&self.files.locate_script(name.text())?)?;
                // `Compile` leaves its file's folder as the present one.
                if command == "redirect" {
                    self.files.folder = folder;
                }
            }
            "cd" => self.change_folder(argument(&mut fields, "a folder")?)?,
            "clear" | "clearall" => {
                self.script = Script::new(self.default_frequency);
                (self.active, self.refusal) = (None, None);
            }
            "calcvoltagebases" => self.calculate_bases()?,
            "setkvbase" => self.set_base(fields)?,
            "var" => {
                for Field { name, value } in fields {
                    self.variables.extend(name.map(|n| (n.to_lowercase(), value.text().into())));
                }
            }
            "allocateloads" | "capacity" | "makeposseq" | "reduce" | "doscmd" | "estimate"
            | "reconductor" | "setloadandgenkv" | "rephase" | "obfuscate" | "remove"
            | "newactor" | "clone" => {
                bail!("the command `{command}` is not supported")
            }
            // The rest report or plot, and leave the circuit as it is.
            _ => {}
        }
        Ok(())
    }

    /// Replaces each `@name` that `Var` has defined by its value.
    fn substitute<'a>(&mut self, statement: &'a str) -> Result<Cow<'a, str>> {
        if self.variables.is_empty() || !statement.contains('@') {
            return Ok(statement.into());
        }
        let mut pieces = statement.split('@');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        let defines =
            expanded.trim_start().get(..4).is_some_and(|s| s.eq_ignore_ascii_case("var "));
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len());
            let (name, rest) = piece.split_at(end);
            let is_target = defines && rest.trim_start().starts_with('=');
            match self.variables.get(&format!("@{}", name.to_lowercase())).filter(|_| !is_target) {
                Some(value) => {
                    self.files.spend_script(value.len())?;
                    let is_list = value.contains([' ', ',']) && expanded.trim_end().ends_with('=');
                    let [open, close] = if is_list { ["{", "}"] } else { ["", ""] };
                    expanded.extend([open, value, close, rest]);
                }
                None => expanded.extend(["@", piece]),
            }
        }
        Ok(expanded.into())
    }

    /// A folder on the author's machine is passed over: it usually only says where reports go.
    pub(super) fn change_folder(&mut self, name: Value) -> Result<()> {
        if self.files.folder.is_some() {
            let wanted = self.files.locate(name.text())?;
            if wanted.is_dir() {
                self.files.folder = Some(wanted);
            }
        }
        Ok(())
    }

    fn enable(&mut self, mut fields: Fields, is_enabled: bool) -> Result<()> {
        let target = argument(&mut fields, "class.name")?.text();
        let value = Value::bare(if is_enabled { "yes" } else { "no" });
        match target.strip_suffix(".*") {
            Some(class) => self.set_on_all(class, "enabled", value),
            None => {
                let index = self.find(target)?;
                self.active = Some(index);
                let class = &CLASSES[self.script.library.objects[index].class];
                let field = Some(Field { name: Some("enabled"), value });
                self.edit_active(field.into_iter().filter(|_| class.is_wired || class.is_control))
            }
        }
    }

    fn switch(&mut self, mut fields: Fields, is_open: bool) -> Result<()> {
        let index = self.find(argument(&mut fields, "class.name")?.text())?;
        let mut number = |most| match fields.next().map(|field| field.value) {
            Some(value) if value.number()? != 0.0 => value.count(most).map(|n| Some(n - 1)),
            _ => Ok(None),
        };
        let terminal = number(limits::WINDINGS)?.unwrap_or(0);
        let conductor = number(limits::CONDUCTORS + 1)?;
        self.script.library.objects[index].switches.set(terminal, conductor, is_open);
        self.active = Some(index);
        Ok(())
    }

    /// Fixes the bases from the circuit as it now stands, so that later edits do not move them.
    fn calculate_bases(&mut self) -> Result<()> {
        const WORK_PER_OBJECT: usize = 20;
        self.script.legal_bases_kv.get_or_insert_with(|| DEFAULT_BASES.to_vec());
        self.script.bases_kv.clear();
        let mut work = WORK_PER_OBJECT * self.script.library.objects.len();
        self.prepare()?;
        // A circuit that is still incomplete gets its bases, or its error, at the end.
        if let Ok(circuit) = Circuit::wire(&self.script) {
            work += circuit.primitive_entries();
            self.script.bases_kv = circuit.estimate_bases().unwrap_or_default();
        }
        self.charge(work)
    }

    fn set_base(&mut self, mut fields: Fields) -> Result<()> {
        let bus = argument(&mut fields, "a bus")?.name();
        let Some(Field { name, value }) = fields.next() else { bail!("expected kVLL or kVLN") };
        let is_line_to_neutral = name.is_some_and(|name| name.eq_ignore_ascii_case("kvln"));
        let kv = value.positive()? / if is_line_to_neutral { 1.0 } else { SQRT_3 };
        ensure!(kv >= 1e-6, "the base is under a millivolt");
        self.script.bases_kv.insert(bus, kv);
        Ok(())
    }
}
