//! What every kind of entry has in common: being created, saved and destroyed.

use std::mem::MaybeUninit;
use std::sync::Arc;

use rlgrid_core::settings::Catalog;
use rlgrid_core::{Entry, Error, Result, Snapshot, require};
use rlgrid_plugin_sdk::abi::{self, Status, This};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::call::{Call, Scope, Source, text};
use crate::reply;
use crate::services::Services;
use crate::settings::{self, Given};

/// The most numbers that a plugin may describe for one buffer, so that a slip in its description is
/// an error and not an allocation that kills the process.
pub(crate) const MAX_BUFFER_LEN: usize = 1 << 24;

/// Copies a table that begins with its size. What an older plugin did not know becomes zero, and
/// what a newer one added is left out.
///
/// # Safety
/// `table` is null or has as many bytes as it says, and zero bytes are a valid `T`.
pub(crate) unsafe fn read_table<T>(table: *const T) -> Result<T> {
    // SAFETY: by this function's contract.
    let size = unsafe { table.cast::<usize>().as_ref() }.copied().unwrap_or_default();
    require!(
        size > size_of::<usize>() && size.is_multiple_of(align_of::<T>()),
        "each table's `size` must be its `sizeof`"
    );
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: both sides have this many bytes, and the cut falls between fields.
    unsafe {
        table.cast::<u8>().copy_to(copy.as_mut_ptr().cast(), size.min(size_of::<T>()));
        Ok(copy.assume_init())
    }
}

/// A function that the plugin must supply.
#[inline]
pub(crate) fn required<F>(function: Option<F>, name: &str) -> Result<F> {
    function.ok_or_else(|| Error::input(format!("it has no `{name}`")))
}

/// One entry of a plugin.
pub(crate) struct Factory {
    services: &'static Services,
    /// Its text is dead once the entry has been added.
    table: abi::Entry,
    name: String,
    description: String,
    catalog: Catalog,
}

// SAFETY: the only pointer still in use is `data`, which the ABI lets any thread pass to `create`.
unsafe impl Send for Factory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Factory {}

impl Factory {
    /// # Safety
    /// `entry` is null or a live `rlg_entry`.
    pub unsafe fn read(services: &'static Services, entry: *const abi::Entry) -> Result<Self> {
        // SAFETY: by this function's contract.
        let (table, [name, description, schema]) = unsafe {
            let table = read_table(entry)?;
            (table, [table.name, table.description, table.settings].map(|t| text(t).into_owned()))
        };
        let factory = Self { services, table, name, description, catalog: Catalog::default() };
        required(table.create, "create").map_err(|error| factory.blame(error))?;
        let catalog = settings::catalog(&schema);
        let catalog =
            catalog.map_err(|e| factory.blame(e.context("the schema of its settings")))?;
        Ok(Self { catalog, ..factory })
    }

    pub fn blame(&self, error: Error) -> Error {
        error.context(format!("entry `{}`", self.name))
    }

    /// Its entry for a registry, given the closure that builds instances.
    pub fn entry<F: ?Sized>(self, build: impl FnOnce(Self) -> Arc<F>) -> Entry<F> {
        let (name, description) = (self.name.clone(), self.description.clone());
        Entry::untyped(&name, &description, self.catalog.clone(), build(self))
    }

    /// A new instance, and its description.
    pub fn create<D: DeserializeOwned>(
        &self,
        section: &'static str,
        values: &Value,
        source: Source,
    ) -> Result<(Instance, D)> {
        let create = required(self.table.create, "create")?;
        let mut instance = Instance::empty(self.services, self.table);
        let given = Given { section, catalog: &self.catalog, values };
        let call = Call::new(self.services, Scope::Create(&given, source));
        // SAFETY: these are the arguments that `create` expects.
        let reply =
            call.ask(|call| unsafe { create(self.table.data, call, &mut instance.this) })?;
        let description = reply::parse(&reply.unwrap_or_default());
        Ok((instance, description.map_err(|error| error.context("its description"))?))
    }
}

/// An object that lives inside a plugin.
pub(crate) struct Instance {
    services: &'static Services,
    table: abi::Entry,
    pub this: This,
}

// SAFETY: the ABI lets an instance move between threads. It is not `Sync`, so one uses it at a time.
unsafe impl Send for Instance {}

impl Instance {
    fn empty(services: &'static Services, table: abi::Entry) -> Self {
        Self { services, table, this: std::ptr::null_mut() }
    }

    /// A place for another instance of the same entry.
    pub fn sibling(&self) -> Self {
        Self::empty(self.services, self.table)
    }

    #[inline]
    pub fn call<'a, 'spec>(&self, scope: Scope<'a, 'spec>) -> Call<'a, 'spec> {
        Call::new(self.services, scope)
    }

    /// Runs a plugin function that needs no special service.
    #[inline]
    pub fn run(&self, function: impl FnOnce(This, *mut abi::Call) -> Status) -> Result<Status> {
        self.call(Scope::Plain).run(|call| function(self.this, call))
    }

    /// Its state, or `otherwise` if it has no `save`.
    pub fn save(&self, otherwise: Option<Snapshot>) -> Result<Option<Snapshot>> {
        let Some(save) = self.table.save else { return Ok(otherwise) };
        // SAFETY: these are the arguments that `save` expects.
        let reply = self.call(Scope::Plain).ask(|call| unsafe { save(self.this, call) })?;
        Ok(reply.map(Snapshot::from_bytes))
    }

    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let bytes = snapshot.bytes();
        if bytes.is_empty() && self.table.restore.is_none() {
            return Ok(());
        }
        let restore = required(self.table.restore, "restore")?;
        // SAFETY: these are the arguments that `restore` expects.
        self.run(|this, call| unsafe { restore(this, call, bytes.as_ptr().cast(), bytes.len()) })?;
        Ok(())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.table.destroy.filter(|_| !self.this.is_null()) {
            // SAFETY: the plugin made this instance, and nothing uses it again.
            unsafe { destroy(self.this) }
        }
    }
}
