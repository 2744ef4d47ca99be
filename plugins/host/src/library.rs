//! Opens a library, checks its version, and has it add its entries.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use libloading::Library;
use rlgrid_core::{
    EnvEntry, Error, ObserverEntry, Origin, Registry, Result, RewardEntry, WrapperEntry, require,
};
use rlgrid_plugin_sdk::abi;

use crate::call::{Call, Scope, text};
use crate::file::LibraryFile;
use crate::services::Services;

/// Every plugin that this process has started, so that none starts twice.
static STARTED: Mutex<Vec<(PathBuf, Arc<Plugin>)>> = Mutex::new(Vec::new());

pub(crate) struct Plugin {
    pub origin: Origin,
    pub entries: Registry,
}

impl Plugin {
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        let file = LibraryFile::inspect(path)?;
        let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, same)) = started.iter().find(|(_, p)| p.origin.sha256 == file.sha256) {
            return Ok(Arc::clone(same));
        }
        // The system would hand back the old code, which runs would record under the new hash.
        require!(
            started.iter().all(|(path, _)| *path != file.path),
            "the file has changed since this process loaded it; start the process again"
        );
        let plugin = Arc::new(Self::start(&header(&file.path)?, file.sha256)?);
        started.push((file.path, Arc::clone(&plugin)));
        Ok(plugin)
    }

    fn start(header: &abi::Plugin, sha256: String) -> Result<Self> {
        // SAFETY: the plugin's text is null or ends in a zero.
        let (name, version) = unsafe { (text(header.name), text(header.version)) };
        require!(!name.is_empty(), "it gives no name");
        let start = header.start.ok_or_else(|| Error::input("it has no `start`"))?;
        let mut entries = Registry::empty();
        let mut call = Call::new(Services::leak(&name), Scope::Start(&mut entries));
        // SAFETY: this is the call that `start` expects.
        call.run(|call| unsafe { start(call) })?;
        let count = entries.all::<EnvEntry>().count()
            + entries.all::<ObserverEntry>().count()
            + entries.all::<RewardEntry>().count()
            + entries.all::<WrapperEntry>().count();
        require!(count > 0, "it adds no env, observer, reward or wrapper");
        Ok(Self { origin: Origin::new(name.into_owned(), version.into_owned(), sha256), entries })
    }
}

fn header(path: &Path) -> Result<abi::Plugin> {
    let library = open(path).map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        let cause = cause.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&cause);
        Error::input(format!("cannot load it as a shared library: {cause}"))
    })?;
    // Unloading would leave function pointers and thread-local destructors dangling.
    let library = std::mem::ManuallyDrop::new(library);
    type EntryPoint = unsafe extern "C" fn() -> *const abi::Plugin;
    // SAFETY: every version of the ABI gives the symbol this type.
    let entry = unsafe { library.get::<EntryPoint>(abi::ENTRY_SYMBOL) }.map_err(|_| {
        Error::input(format!(
            "it has no `{}` symbol; a plugin says `export_plugin!` in Rust or `RLG_PLUGIN` in C",
            abi::ENTRY_SYMBOL
        ))
    })?;
    // SAFETY: the function takes nothing, and the user has chosen to run this library's code.
    let header = unsafe { entry() };
    require!(!header.is_null(), "its `{}` returned NULL", abi::ENTRY_SYMBOL);
    // SAFETY: every version of the struct begins with this number.
    let version = unsafe { header.cast::<u32>().read() };
    require!(
        (1..=abi::VERSION).contains(&version),
        "it was built for plugin ABI version {version}, and the newest that this rlg loads is {}; \
         upgrade rlg, or build the plugin against this one",
        abi::VERSION
    );
    // SAFETY: this is the layout of that version.
    Ok(unsafe { header.read() })
}

/// Binds every symbol now, so that an undefined one is an error here and not a crash in training.
#[cfg(unix)]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: this runs the library's initialisers, which the user has chosen to trust.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Library::from)
}

#[cfg(not(unix))]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: this runs the library's initialisers, which the user has chosen to trust.
    unsafe { Library::new(path) }
}
