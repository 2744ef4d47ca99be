//! Turns panics into errors. One that escaped would abort the host, which cannot catch what
//! another copy of the standard library throws.

use std::any::Any;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use rlgrid_core::{Error, Result};

use super::Caller;
use crate::abi::Status;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Where this thread last panicked, which only the hook is told.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `body`, and reports an error or a panic to the host.
#[inline]
pub(super) fn guard(caller: Caller, body: impl FnOnce() -> Result<Status>) -> Status {
    catch(body).flatten().unwrap_or_else(|error| caller.fail(&error))
}

#[inline]
pub(super) fn catch<T>(body: impl FnOnce() -> T) -> Result<T> {
    CATCHING.set(true);
    // The host discards an instance that has failed, so nobody sees it half changed.
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(false);
    outcome.map_err(|payload| explain(&*payload))
}

#[cold]
fn explain(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message");
    let place = PLACE.take().map(|place| format!(" in {place}")).unwrap_or_default();
    Error::failure(format!("caught a panic{place}: {message}"))
}

/// Leaves it to the host to report a caught panic, unless `RUST_BACKTRACE` asks for more. The hook
/// belongs to this library's own standard library, so the host's panics are unaffected.
pub(super) fn quieten_caught_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let _ = PLACE.try_with(|place| place.set(panic.location().map(ToString::to_string)));
        if !CATCHING.get() || Backtrace::capture().status() == BacktraceStatus::Captured {
            print(panic);
        }
    }));
}
