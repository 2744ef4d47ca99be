//! Writes a report's files, and never over anything else.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_study::{Results, files};

use crate::figures::Figures;
use crate::tables::Extent;
use crate::typeset::{self, SIGNATURE};
use crate::{Report, csv, page};

const PLOTS: &str = "plots";

/// Each file of a report, with words that one or another release always wrote in it.
const FILES: [(&str, &[&str]); 9] = [
    (Results::FILE, &["\"rlg-results\""]),
    (Report::PAGE, &[" · rlg</title>"]),
    ("results.csv", &[csv::SUMMARY]),
    ("differences.csv", &[csv::DIFFERENCES]),
    ("episodes.csv", &[csv::EPISODES]),
    ("results.md", &[SIGNATURE, "Means with 95% bootstrap intervals"]),
    ("results.tex", &[SIGNATURE, "Means with 95\\% bootstrap intervals"]),
    ("figures.tex", &[SIGNATURE]),
    ("methods.tex", &[SIGNATURE]),
];

impl Report<'_> {
    /// Refuses a folder in which [`save`](Self::save) would replace what no report wrote.
    #[doc(hidden)]
    pub fn check_folder(folder: &Path) -> Result<()> {
        const ADVICE: &str = "give the report a folder of its own with --out";
        require!(!folder.is_file(), "{} is a file; {ADVICE}", folder.display());
        require!(!RunFolder::new(folder).holds_run(), "{} holds a run; {ADVICE}", folder.display());
        let refuse = |path: &Path| {
            Err(Error::input(format!(
                "{} is not a report's, and would be replaced; move it, or {ADVICE}",
                path.display()
            )))
        };
        let mut holds_report = false;
        for (name, signatures) in FILES {
            let path = folder.join(name);
            if path.exists() {
                let bytes = fs::read(&path).map_err(|cause| Error::reading(&path, cause))?;
                let text = String::from_utf8_lossy(&bytes);
                if !signatures.iter().any(|signature| text.contains(signature)) {
                    return refuse(&path);
                }
                holds_report = true;
            }
        }
        let plots = folder.join(PLOTS);
        let is_filled = fs::read_dir(&plots).is_ok_and(|mut entries| entries.next().is_some());
        if plots.is_file() || (is_filled && !holds_report) { refuse(&plots) } else { Ok(()) }
    }

    /// Writes the results, the tables, the plots and the page. If the folder holds other results,
    /// they move to `earlier/1`, `earlier/2`, ... first. It refuses to replace any other file.
    pub fn save(&self, folder: &Path) -> Result<()> {
        Self::check_folder(folder)?;
        self.set_aside_earlier(folder)?;
        self.results.write(&folder.join(Results::FILE))?;
        let write = |name: &str, contents: Vec<u8>| files::write(&folder.join(name), contents);
        write("results.csv", csv::summary(&self.comparisons)?)?;
        write("differences.csv", csv::differences(&self.comparisons)?)?;
        write("episodes.csv", csv::episodes(&self.comparisons)?)?;
        let parts = self.parts(Extent::Full);
        write("results.md", typeset::document(self, &parts).into())?;
        write("results.tex", typeset::tables(&parts).into())?;
        write("methods.tex", typeset::methods(self).into())?;

        let figures = Figures::of(self);
        let filed = figures.filed();
        write(Self::PAGE, page::write(self, &figures).into())?;
        write("figures.tex", typeset::figures(&filed).into())?;
        filed.par_iter().try_for_each(|figure| figure.save(&folder.join(PLOTS)))
    }

    fn set_aside_earlier(&self, folder: &Path) -> Result<()> {
        let names = FILES.iter().map(|file| file.0).chain([PLOTS]);
        let present: Vec<_> = names.filter(|name| folder.join(name).exists()).collect();
        let is_same = |earlier: Results| earlier.agrees_with(self.results);
        if present.is_empty() || Results::read(&folder.join(Results::FILE)).is_ok_and(is_same) {
            return Ok(());
        }
        let mut shelves = (1..).map(|number: u64| folder.join("earlier").join(number.to_string()));
        let shelf = shelves.find(|shelf| !shelf.exists()).unwrap_or_default();
        let shelve = |name: &&str| fs::rename(folder.join(name), shelf.join(name));
        fs::create_dir_all(&shelf)
            .and_then(|()| present.iter().try_for_each(shelve))
            .map_err(|cause| Error::writing(&shelf, cause))?;
        tracing::info!("the earlier results are now in {}", shelf.display());
        Ok(())
    }
}
