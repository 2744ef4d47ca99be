//! The OpenDSS command language: runs a script, and collects what it declares.

mod commands;
mod editing;
mod fields;
mod files;
mod options;
mod value;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub(crate) use value::Value;

use crate::circuit::Circuit;
use crate::elements::{CLASSES, Library, Study};
use crate::error::{Error, Location, Result, ensure};
use crate::limits;

/// What a script has declared so far.
pub(crate) struct Script {
    pub library: Library,
    pub study: Study,
    pub controls_on: bool,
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
            controls_on: true,
            legal_bases_kv: None,
            bases_kv: HashMap::new(),
            warnings: Vec::new(),
        }
    }
}

/// Runs the script in a file.
pub(crate) fn read(path: &Path) -> Result<Circuit> {
    let mut interpreter = Interpreter::new(&path.display().to_string(), Some(PathBuf::new()));
    interpreter.run_file(path)?;
    interpreter.finish()
}

/// Runs a script that may not name files. Messages call it `name`.
pub(crate) fn parse(name: &str, text: &str) -> Result<Circuit> {
    let mut interpreter = Interpreter::new(name, None);
    files::spend(&mut interpreter.bytes_left, text.len() as u64)?;
    interpreter.run_text(name, text)?;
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
    /// What file names are relative to. `None` if the script may not read files.
    folder: Option<PathBuf>,
    open_files: Vec<PathBuf>,
    /// An error that a later command may yet withdraw.
    refusal: Option<Error>,
    files_read: Vec<PathBuf>,
    bytes_left: u64,
    work: usize,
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
            folder,
            open_files: Vec::new(),
            refusal: None,
            files_read: Vec::new(),
            bytes_left: limits::SCRIPT_BYTES,
            work: 0,
        }
    }

    fn run_file(&mut self, path: &Path) -> Result<()> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        let name = path.display().to_string();
        ensure!(
            !self.open_files.contains(&identity),
            "redirect loop: {name} is already being read"
        );
        let depth = limits::REDIRECT_DEPTH;
        ensure!(self.open_files.len() < depth, "files may be nested {depth} deep");
        self.files_read.push(identity.clone());
        ensure!(
            self.files_read.len() <= limits::FILES,
            "a feeder may read {} files",
            limits::FILES
        );

        let text = files::read(path, &mut self.bytes_left)?;
        self.folder = path.parent().map(Path::to_path_buf);
        self.open_files.push(identity);
        self.run_text(&name, &text)?;
        self.open_files.pop();
        Ok(())
    }

    fn run_text(&mut self, name: &str, text: &str) -> Result<()> {
        let caller = self.location.clone();
        self.location.file = name.into();
        for (line, statement) in files::statements(text) {
            self.location.line = line;
            self.run(statement).map_err(|error| error.at(&self.location))?;
        }
        self.location = caller;
        Ok(())
    }

    fn finish(self) -> Result<Circuit> {
        if let Some(refusal) = self.refusal {
            return Err(refusal);
        }
        let mut circuit =
            Circuit::assemble(&self.script).map_err(|e| e.about(&self.location.file))?;
        let mut seen = HashSet::new();
        circuit.files = self.files_read.iter().filter(|&path| seen.insert(path)).cloned().collect();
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
