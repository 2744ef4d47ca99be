//! Forwards `tracing` events to the host. The plugin has its own copy of `tracing`, which the
//! host's subscriber never hears.

use std::fmt::{self, Write};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};

use crate::abi::{self, c_string};

pub(super) fn forward_to(host: &'static abi::Host) {
    // A plugin that has installed a subscriber of its own keeps it.
    let _ = tracing::subscriber::set_global_default(Forwarder(std::ptr::from_ref(host)));
}

struct Forwarder(*const abi::Host);

// SAFETY: the host is valid for ever, and its two log services work on any thread.
unsafe impl Send for Forwarder {}
// SAFETY: as for `Send`.
unsafe impl Sync for Forwarder {}

impl Subscriber for Forwarder {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        // SAFETY: the host is valid for ever.
        let most_verbose = unsafe { ((*self.0).log_level)(self.0) };
        metadata.is_event() && abi::LEVELS.encode(*metadata.level()) <= most_verbose
    }

    fn event(&self, event: &Event) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?} "),
                name => write!(line, "{name}={value:?} "),
            };
        });
        let level = abi::LEVELS.encode(*event.metadata().level());
        // SAFETY: the host is valid for ever, and the text outlives the service.
        unsafe { ((*self.0).log)(self.0, level, c_string(line.trim_end()).as_ptr()) }
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
