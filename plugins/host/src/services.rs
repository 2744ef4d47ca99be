//! The functions that a plugin may call. Each relies on the plugin keeping the promises of `rlg.h`:
//! a live call, used by one thread at a time, and text and tables that last until it returns.

use std::ffi::c_void;

use rlgrid_core::{Error, Registry, Result, Space, Summary, Wiring};
use rlgrid_plugin_sdk::abi::{self, Status, Text};
use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::call::{self, Call, Scope, Source, failure};
use crate::entry::{Factory, read_table};
use crate::settings::Given;
use crate::{env, shaping, wrapper};

/// What lies behind an `rlg_host`. Each plugin has its own, so that the log can name it.
#[repr(C)]
pub(crate) struct Services {
    table: abi::WrappingHost,
    plugin: String,
}

impl Services {
    pub fn leak(plugin: &str) -> &'static Self {
        let first = abi::Host {
            size: size_of::<abi::WrappingHost>(),
            add_env,
            add_observer,
            add_reward,
            fail,
            reply,
            number,
            text,
            env_spec,
            signal,
            constant,
            metric,
            log_level,
            log,
        };
        let table = abi::WrappingHost { first, add_wrapper, input };
        Box::leak(Box::new(Self { table, plugin: plugin.to_owned() }))
    }
}

impl<'a, 'spec> Call<'a, 'spec> {
    fn registry(&mut self) -> Result<&mut Registry> {
        match &mut self.scope {
            Scope::Start(registry) => Ok(registry),
            _ => Err(Error::input("it adds an entry outside `start`")),
        }
    }

    fn given(&self) -> Result<&'a Given<'a>> {
        match self.scope {
            Scope::Create(given, _) => Ok(given),
            _ => Err(Error::input("it reads a setting outside `create`")),
        }
    }

    fn wiring(&mut self) -> Result<&mut Wiring<'spec>> {
        match &mut self.scope {
            Scope::Create(_, Source::Signals(wiring)) => Ok(wiring),
            _ => Err(Error::input(
                "it asks about the env outside an observer's or reward's `create`",
            )),
        }
    }

    fn summary(&mut self) -> Result<&mut Summary> {
        match &mut self.scope {
            Scope::Summarize(summary) => Ok(summary),
            _ => Err(Error::input("it reports a metric outside `summarize`")),
        }
    }
}

/// Runs a service. If that fails, so does the whole call.
///
/// # Safety
/// `call` came from [`Call::run`], which has not returned.
unsafe fn serve<T>(call: *mut abi::Call, body: impl FnOnce(&mut Call) -> Result<T>) -> Option<T> {
    // SAFETY: by this function's contract.
    let call = unsafe { &mut *call.cast::<Call>() };
    body(call).map_err(|error| call.fail(error)).ok()
}

/// # Safety
/// The arguments are those of an `add_` service, and zero bytes are a valid `Table`.
unsafe fn add<Table>(
    call: *mut abi::Call,
    entry: *const abi::Entry,
    table: *const Table,
    register: fn(&mut Registry, Factory, Table) -> Result<()>,
) {
    // SAFETY: by this function's contract.
    unsafe {
        serve(call, |call| {
            let factory = Factory::read(call.services, entry)?;
            let table = read_table(table).map_err(|error| factory.blame(error))?;
            register(call.registry()?, factory, table)
        });
    }
}

unsafe extern "C" fn add_env(call: *mut abi::Call, entry: *const abi::Entry, env: *const abi::Env) {
    // SAFETY: the plugin's promises.
    unsafe { add(call, entry, env, env::register) }
}

unsafe extern "C" fn add_observer(
    call: *mut abi::Call,
    entry: *const abi::Entry,
    observer: *const abi::Observer,
) {
    // SAFETY: the plugin's promises.
    unsafe { add(call, entry, observer, shaping::register_observer) }
}

unsafe extern "C" fn add_reward(
    call: *mut abi::Call,
    entry: *const abi::Entry,
    reward: *const abi::Reward,
) {
    // SAFETY: the plugin's promises.
    unsafe { add(call, entry, reward, shaping::register_reward) }
}

unsafe extern "C" fn add_wrapper(
    call: *mut abi::Call,
    entry: *const abi::Entry,
    wrapper: *const abi::Wrapper,
) {
    // SAFETY: the plugin's promises.
    unsafe { add(call, entry, wrapper, wrapper::register) }
}

unsafe extern "C" fn input(
    call: *mut abi::Call,
    low: *mut *const f32,
    high: *mut *const f32,
) -> usize {
    let find = |call: &mut Call| match call.scope {
        Scope::Create(_, Source::Observation(Space::Box { low, high })) => {
            Ok(([low.as_ptr(), high.as_ptr()], low.len()))
        }
        _ => Err(Error::input("it asks for its input outside a wrapper's `create`")),
    };
    // SAFETY: the plugin's promises.
    let (found, places) = unsafe { (serve(call, find), [low.as_mut(), high.as_mut()]) };
    let (bounds, len) = found.unwrap_or(([&0.0; 2], 0));
    for (place, bounds) in places.into_iter().zip(bounds) {
        place.into_iter().for_each(|place| *place = bounds);
    }
    len
}

unsafe extern "C" fn fail(call: *mut abi::Call, error: Status, message: Text) {
    // SAFETY: the plugin's promises.
    unsafe { serve::<()>(call, |_| Err(failure(error, &call::text(message)))) };
}

unsafe extern "C" fn reply(call: *mut abi::Call, bytes: *const c_void, len: usize) {
    if !bytes.is_null() {
        // SAFETY: the plugin's promises.
        unsafe { (*call.cast::<Call>()).reply(std::slice::from_raw_parts(bytes.cast(), len)) }
    }
}

unsafe extern "C" fn number(call: *mut abi::Call, key: Text) -> f64 {
    // SAFETY: the plugin's promises.
    let number = unsafe {
        serve(call, |call| {
            let (given, key) = (call.given()?, call::text(key));
            given.number(&key).or_else(|error| {
                call.fail(error);
                given.defaults().number(&key)
            })
        })
    };
    number.unwrap_or_default()
}

unsafe extern "C" fn text(call: *mut abi::Call, key: Text) -> Text {
    // SAFETY: the plugin's promises.
    let text = unsafe {
        serve(call, |call| {
            let (given, key) = (call.given()?, call::text(key));
            let text = given.text(&key).or_else(|error| {
                call.fail(error);
                given.defaults().text(&key)
            });
            Ok(text?.map_or(std::ptr::null(), |text| call.lend(&text)))
        })
    };
    text.unwrap_or(c"".as_ptr())
}

unsafe extern "C" fn env_spec(call: *mut abi::Call) -> Text {
    let body = |call: &mut Call| {
        let json = serde_json::to_string(call.wiring()?.spec()).map_err(Error::input)?;
        Ok(call.lend(&json))
    };
    // SAFETY: the plugin's promises.
    unsafe { serve(call, body) }.unwrap_or(c"{}".as_ptr())
}

unsafe extern "C" fn signal(call: *mut abi::Call, name: Text) -> abi::Span {
    // SAFETY: the plugin's promises.
    let signal = unsafe { serve(call, |call| call.wiring()?.signal(&call::text(name))) };
    signal.map(abi::Span::from).unwrap_or_default()
}

unsafe extern "C" fn constant(call: *mut abi::Call, name: Text, len: *mut usize) -> *const f64 {
    // SAFETY: the plugin's promises.
    let (found, len) = unsafe {
        let find = |call: &mut Call| {
            let values = call.wiring()?.constant(&call::text(name))?;
            Ok((values.as_ptr(), values.len()))
        };
        (serve(call, find), len.as_mut())
    };
    // Even a missing or empty constant gives a number to read, so a scalar needs no check.
    let (values, count) = found.filter(|(_, count)| *count > 0).unwrap_or((&0.0, 0));
    if let Some(len) = len {
        *len = count;
    }
    values
}

unsafe extern "C" fn metric(call: *mut abi::Call, name: Text, above: f64, below: f64) {
    // SAFETY: the plugin's promises.
    unsafe {
        let name = call::text(name).into_owned();
        serve(call, |call| call.summary().map(|summary| summary.ratio(name, above, below)));
    }
}

extern "C" fn log_level(_: *const abi::Host) -> i32 {
    LevelFilter::current().into_level().map_or(0, |level| abi::LEVELS.encode(level))
}

unsafe extern "C" fn log(host: *const abi::Host, level: i32, message: Text) {
    // SAFETY: `host` is the first field of leaked `Services`, and the text is the plugin's.
    let (plugin, message) = unsafe { (&(*host.cast::<Services>()).plugin, call::text(message)) };
    match abi::LEVELS.decode(level) {
        Some(Level::ERROR) => tracing::error!("plugin `{plugin}`: {message}"),
        Some(Level::WARN) => tracing::warn!("plugin `{plugin}`: {message}"),
        Some(Level::INFO) => tracing::info!("plugin `{plugin}`: {message}"),
        Some(Level::DEBUG) => tracing::debug!("plugin `{plugin}`: {message}"),
        _ => tracing::trace!("plugin `{plugin}`: {message}"),
    }
}
