//! The OpenDSS command language: runs a script, and collects what it declares.

mod arrays;
mod commands;
mod editing;
mod fields;
mod files;
mod options;
mod solving;
mod value;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rlgrid_tables::Text;

pub(crate) use arrays::Format;
pub(crate) use editing::check_name;
pub(crate) use files::Files;
pub(crate) use value::Value;

use crate::circuit::Circuit;
use crate::elements::{CLASSES, Library, Study};
use crate::error::{Error, Location, Result, ensure};
use crate::limits;

/// What a script has declared so far.
pub(crate) struct Script {
    pub library: Library,
    pub study: Study,
    /// Where the mode of solution was last set.
    pub mode_origin: Option<Location>,
    /// Whether `New` with a name that is taken makes a second element.
    allows_duplicates: bool,
    /// Line to line.
    pub legal_bases_kv: Option<Vec<f64>>,
    /// The line-to-neutral bases that commands have fixed, by bus.
    pub bases_kv: HashMap<String, f64>,
    pub warnings: Vec<String>,
}

impl Script {
    fn new(frequency: f64) -> Self {
        Self {
            library: Library::default(),
            study: Study::new(frequency),
            mode_origin: None,
            allows_duplicates: false,
            legal_bases_kv: None,
            bases_kv: HashMap::new(),
            warnings: Vec::new(),
        }
    }
}

/// Runs the script in a file, with or without its `Solve` lines.
pub(crate) fn read(path: &Path, runs_solves: bool) -> Result<Circuit> {
    let mut interpreter = Interpreter::new(&path.display().to_string(), Some(PathBuf::new()));
    interpreter.runs_solves = runs_solves;
    interpreter.run_file(path)?;
    interpreter.finish()
}

/// Runs a script that may not name files. Messages call it `name`.
pub(crate) fn parse(name: &str, text: &str) -> Result<Circuit> {
    let mut interpreter = Interpreter::new(name, None);
    interpreter.files.spend_script(text.len())?;
    interpreter.run_text(&Text::decode(name, text.into()).map_err(Error::new)?)?;
    interpreter.finish()
}

struct Interpreter {
    script: Script,
    /// Each class's properties, in the order of [`CLASSES`].
    properties: Vec<Vec<&'static str>>,
    commands: Vec<&'static str>,
    /// Outlives `Clear`.
    default_frequency: f64,
    variables: HashMap<String, String>,
    /// The object that `~` continues.
    active: Option<usize>,
    location: Location,
    files: Files,
    open_files: Vec<PathBuf>,
    runs_solves: bool,
    /// An error that `Clear` may yet withdraw.
    refusal: Option<Error>,
    work: usize,
    flow_work: usize,
}

impl Interpreter {
    fn new(name: &str, folder: Option<PathBuf>) -> Self {
        const FREQUENCY: f64 = 60.0;
        Self {
            script: Script::new(FREQUENCY),
            properties: CLASSES.iter().map(|c| c.properties.split_whitespace().collect()).collect(),
            commands: commands::COMMANDS.split_whitespace().collect(),
            default_frequency: FREQUENCY,
            variables: HashMap::new(),
            active: None,
            location: Location { file: name.into(), line: 0 },
            files: Files::new(folder),
            runs_solves: true,
            open_files: Vec::new(),
            refusal: None,
            flow_work: 0,
            work: 0,
        }
    }

    fn run_file(&mut self, path: &Path) -> Result<()> {
        let identity = files::identity(path);
        let name = path.display().to_string();
        ensure!(
            !self.open_files.contains(&identity),
            "redirect loop: {name} is already being read"
        );
        let depth = limits::REDIRECT_DEPTH;
        ensure!(self.open_files.len() < depth, "files may be nested {depth} deep");

        let text = self.files.read_script(path)?;
        self.files.folder = path.parent().map(Path::to_path_buf);
        self.open_files.push(identity);
        self.run_text(&text)?;
        self.open_files.pop();
        Ok(())
    }

    fn run_text(&mut self, text: &Text) -> Result<()> {
        let caller = self.location.clone();
        self.location.file = text.name().into();
        for (line, statement) in files::statements(text) {
            self.location.line = line;
            self.run(statement).map_err(|error| error.at(&self.location))?;
        }
        self.location = caller;
        Ok(())
    }

    fn finish(mut self) -> Result<Circuit> {
        if let Some(refusal) = self.refusal {
            return Err(refusal);
        }
        self.prepare()?;
        let mut circuit =
            Circuit::assemble(&self.script).map_err(|e| e.about(&self.location.file))?;
        circuit.files = self.files.paths().collect();
        Ok(circuit)
    }

    fn warn(&mut self, message: impl std::fmt::Display) {
        const MOST: usize = 100;
        if self.script.warnings.len() < MOST {
            self.script.warnings.push(format!("{}: {message}", self.location));
        }
    }

    /// Counts the work of a command that visits the whole circuit.
    fn charge(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        ensure!(self.work <= limits::SWEEP_WORK, "too many commands that visit the whole circuit");
        Ok(())
    }
}
