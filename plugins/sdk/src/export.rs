//! Offers a registry's entries to the host as C tables.
//!
//! Every `extern "C"` function under this module relies on the host keeping the promises of
//! `rlg.h`: a live call, the instance that `create` made, and buffers of the described lengths.

mod caller;
mod env;
mod guard;
mod logging;
mod shaping;
mod wrapper;

use std::ffi::c_void;

use rlgrid_core::{
    AlgorithmEntry, Entry, EnvEntry, ObserverEntry, Registry, Result, RewardEntry, Snapshot,
    WrapperEntry, require,
};
use serde_json::Value;

use crate::abi::{self, Status, This, c_string};
use caller::Caller;
use guard::{catch, guard};

/// What an instance pointer points to: an env, an observer, a reward or a wrapper.
trait Instance: Sized {
    type Entry: Clone + 'static;

    /// A new instance and its description.
    fn create(entry: &Self::Entry, caller: Caller) -> Result<(Self, Value)>;
    fn save(&self) -> Result<Option<Snapshot>>;
    fn restore(&mut self, snapshot: &Snapshot) -> Result<()>;

    fn into_raw(self) -> This {
        Box::into_raw(Box::new(self)).cast()
    }
}

/// The body of every Rust plugin's `start`.
///
/// # Safety
/// `call` is the host's live call.
pub unsafe fn start(call: *mut abi::Call, register: fn(&mut Registry) -> Result<()>) -> Status {
    // SAFETY: by this function's contract.
    let caller = unsafe { Caller::new(call) };
    guard(caller, || {
        guard::quieten_caught_panics();
        logging::forward_to(caller.host());
        let mut registry = Registry::empty();
        register(&mut registry)?;
        require!(
            registry.all::<AlgorithmEntry>().count() == 0,
            "a plugin cannot add an algorithm; link that into a program instead"
        );
        let host = caller.host();
        for entry in registry.all::<EnvEntry>() {
            add::<env::Simulator, _, _>(caller, host.add_env, entry, &env::TABLE);
        }
        for entry in registry.all::<ObserverEntry>() {
            add::<shaping::Observing, _, _>(caller, host.add_observer, entry, &shaping::OBSERVER);
        }
        for entry in registry.all::<RewardEntry>() {
            add::<shaping::Scoring, _, _>(caller, host.add_reward, entry, &shaping::REWARD);
        }
        for entry in registry.all::<WrapperEntry>() {
            let service = caller.wrapping_host()?.add_wrapper;
            add::<wrapper::Wrapping, _, _>(caller, service, entry, &wrapper::TABLE);
        }
        Ok(abi::OK)
    })
}

fn add<I: Instance<Entry = Entry<F>>, F: ?Sized + 'static, Table>(
    caller: Caller,
    service: unsafe extern "C" fn(*mut abi::Call, *const abi::Entry, *const Table),
    entry: &Entry<F>,
    table: &Table,
) {
    let mut schema = entry.catalog.schema.as_object().cloned().unwrap_or_default();
    schema.insert("default".to_owned(), entry.catalog.defaults.clone());
    let settings = Value::Object(schema).to_string();
    let [name, description, settings] =
        [&entry.name, &entry.description, &settings].map(|text| c_string(text));
    let exported = abi::Entry {
        size: size_of::<abi::Entry>(),
        name: name.as_ptr(),
        description: description.as_ptr(),
        settings: settings.as_ptr(),
        data: Box::into_raw(Box::new(entry.clone())).cast(),
        create: Some(create::<I>),
        destroy: Some(destroy::<I>),
        save: Some(save::<I>),
        restore: Some(restore::<I>),
    };
    // SAFETY: the tables and their text outlive the call, and `data` is never freed.
    unsafe { service(caller.raw(), &exported, table) }
}

/// Runs a method on the instance behind `this`.
///
/// # Safety
/// `this` is a live `I` that no other thread is using, and `call` is the host's live call.
#[inline]
unsafe fn method<I: Instance>(
    this: This,
    call: *mut abi::Call,
    body: impl FnOnce(&mut I, Caller) -> Result<Status>,
) -> Status {
    // SAFETY: by this function's contract.
    let (instance, caller) = unsafe { (&mut *this.cast::<I>(), Caller::new(call)) };
    guard(caller, || body(instance, caller))
}

unsafe extern "C" fn create<I: Instance>(
    data: *const c_void,
    call: *mut abi::Call,
    this: *mut This,
) -> Status {
    // SAFETY: `data` is the entry that `add` leaked, and the host's pointers are live.
    let (entry, caller, this) = unsafe { (&*data.cast(), Caller::new(call), &mut *this) };
    guard(caller, || {
        let (instance, description) = I::create(entry, caller)?;
        *this = instance.into_raw();
        Ok(caller.reply(Some(description.to_string().as_bytes())))
    })
}

unsafe extern "C" fn destroy<I: Instance>(this: This) {
    // SAFETY: `this` came from `into_raw`, and the host destroys it once.
    let instance = unsafe { Box::from_raw(this.cast::<I>()) };
    if let Err(error) = catch(|| drop(instance)) {
        tracing::warn!("{error}");
    }
}

unsafe extern "C" fn save<I: Instance>(this: This, call: *mut abi::Call) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |instance: &mut I, caller| {
            Ok(caller.reply(instance.save()?.as_ref().map(Snapshot::bytes)))
        })
    }
}

unsafe extern "C" fn restore<I: Instance>(
    this: This,
    call: *mut abi::Call,
    bytes: *const c_void,
    len: usize,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        let snapshot = Snapshot::from_bytes(std::slice::from_raw_parts(bytes.cast(), len).to_vec());
        method(this, call, |instance: &mut I, _| instance.restore(&snapshot).map(|()| abi::OK))
    }
}
