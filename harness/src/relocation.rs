//! Lets stored settings find their files after the folder that holds both has moved.
//!
//! Paths are stored absolute, with the folder of the file that stores them. That serves a run that
//! is moved away from its data as well as one that is moved along with it.

use std::path::{Path, PathBuf};

use rlgrid_core::settings::absolute;
use serde_json::Value;

use crate::files::folder_of;

/// The key that holds the folder.
const STORED_IN: &str = "stored_in";

pub(crate) fn visit_texts(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_texts(item, visit)),
        Value::Object(table) => table.values_mut().for_each(|item| visit_texts(item, visit)),
        _ => {}
    }
}

/// Notes in `table` that it is about to be written to `file`, if it holds any path.
pub(crate) fn stamp(table: &mut Value, file: &Path) {
    let mut has_paths = false;
    visit_texts(table, &mut |text| has_paths |= Path::new(text).is_absolute());
    if has_paths {
        table[STORED_IN] = absolute(&folder_of(file)).to_string_lossy().into();
    }
}

/// Points the paths of a table that was read from `file` at the files that moved with it.
pub(crate) fn follow(table: &mut Value, file: &Path) {
    let stamped = table.as_object_mut().and_then(|table| table.shift_remove(STORED_IN));
    let Some(Value::String(then)) = stamped else { return };
    let (then, now) = (PathBuf::from(then), absolute(&folder_of(file)));
    if then != now {
        visit_texts(table, &mut |text| {
            if let Some(moved) = moved(Path::new(text), &then, &now) {
                *text = moved.to_string_lossy().into_owned();
            }
        });
    }
}

fn moved(path: &Path, then: &Path, now: &Path) -> Option<PathBuf> {
    let (levels, project) = then.ancestors().enumerate().find(|(_, up)| path.starts_with(up))?;
    // A path that was stored on Unix has a root on Windows too, but is not absolute there.
    let within = path.strip_prefix(project).ok().filter(|_| path.has_root())?;
    let same_place = now.ancestors().nth(levels);
    // The run may also have moved within the project.
    let elsewhere = now.ancestors().filter(|_| !path.exists());
    same_place.into_iter().chain(elsewhere).map(|up| up.join(within)).find(|path| path.exists())
}
