//! One call into a plugin, and all that the plugin hands back during it.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use rlgrid_core::{Error, ErrorKind, Registry, Result, Space, Summary, Tick, Wiring};
use rlgrid_plugin_sdk::abi::{self, Status, Text};

use crate::services::Services;
use crate::settings::Given;

/// Which services a call offers, beyond errors, the reply and the log.
pub(crate) enum Scope<'a, 'spec> {
    Plain,
    Start(&'a mut Registry),
    Create(&'a Given<'a>, Source<'a, 'spec>),
    Summarize(&'a mut Summary),
}

/// What an instance that is being created will read.
pub(crate) enum Source<'a, 'spec> {
    Nothing,
    Signals(&'a mut Wiring<'spec>),
    Observation(&'a Space),
}

/// What lies behind an `rlg_call`, of which the plugin sees only the first field.
#[repr(C)]
pub(crate) struct Call<'a, 'spec> {
    pub services: &'static Services,
    pub scope: Scope<'a, 'spec>,
    /// Boxed and made on demand, so that a tick's call costs next to nothing to set up and drop.
    output: Option<Box<Output>>,
}

#[derive(Default)]
struct Output {
    error: Option<Error>,
    reply: Vec<u8>,
    /// Text that the plugin may read until the call ends.
    lent: Vec<CString>,
}

impl<'a, 'spec> Call<'a, 'spec> {
    #[inline]
    pub fn new(services: &'static Services, scope: Scope<'a, 'spec>) -> Self {
        Self { services, scope, output: None }
    }

    /// Runs a plugin function, and gives its status unless that or a service was an error.
    #[inline]
    pub fn run(&mut self, function: impl FnOnce(*mut abi::Call) -> Status) -> Result<Status> {
        let status = function(std::ptr::from_mut(self).cast());
        if status >= 0 && self.output.is_none() { Ok(status) } else { self.conclude(status) }
    }

    #[cold]
    fn conclude(&mut self, status: Status) -> Result<Status> {
        if status < 0 {
            self.fail(failure(status, "it failed without a message"));
        }
        self.output().error.take().map_or(Ok(status), Err)
    }

    /// Runs a plugin function that replies with bytes, or says that it has nothing to give.
    pub fn ask(
        mut self,
        function: impl FnOnce(*mut abi::Call) -> Status,
    ) -> Result<Option<Vec<u8>>> {
        let status = self.run(function)?;
        Ok((status != abi::NOTHING).then(|| std::mem::take(&mut self.output().reply)))
    }

    fn output(&mut self) -> &mut Output {
        self.output.get_or_insert_default()
    }

    /// Fails the call, unless it already has.
    pub fn fail(&mut self, error: Error) {
        self.output().error.get_or_insert(error);
    }

    pub fn reply(&mut self, bytes: &[u8]) {
        self.output().reply.extend_from_slice(bytes);
    }

    pub fn lend(&mut self, text: &str) -> Text {
        let lent = &mut self.output().lent;
        lent.push(abi::c_string(text));
        lent[lent.len() - 1].as_ptr()
    }
}

pub(crate) fn failure(status: Status, message: &str) -> Error {
    Error::new(abi::ERRORS.decode(status).unwrap_or(ErrorKind::Failure), message)
}

#[inline]
pub(crate) fn tick(status: Status) -> Result<Tick> {
    let unknown = || Error::input(format!("it returned the status {status}, which is not a tick"));
    abi::TICKS.decode(status).ok_or_else(unknown)
}

/// A plugin's text; empty if it is null.
///
/// # Safety
/// `text` is null, or ends in a zero and lasts for `'a`.
pub(crate) unsafe fn text<'a>(text: Text) -> Cow<'a, str> {
    // SAFETY: by this function's contract.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}
