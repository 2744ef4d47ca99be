//! The host's services, made safe.

use std::ffi::CStr;

use rlgrid_core::{EnvSpec, Error, Result, Space, Summary, require};
use serde_json::{Map, Value, json};

use crate::abi::{self, Status, Text, c_string};

/// The call in progress.
#[derive(Clone, Copy)]
pub(super) struct Caller(*mut abi::Call);

impl Caller {
    /// # Safety
    /// `call` is the host's live call, and the result is not used after it returns.
    #[inline]
    pub unsafe fn new(call: *mut abi::Call) -> Self {
        Self(call)
    }

    pub fn raw(self) -> *mut abi::Call {
        self.0
    }

    pub fn host(self) -> &'static abi::Host {
        // SAFETY: the call is live, and its host is valid for ever.
        unsafe { &*(*self.0).host }
    }

    pub fn wrapping_host(self) -> Result<&'static abi::WrappingHost> {
        let has_wrappers = self.host().size >= size_of::<abi::WrappingHost>();
        require!(has_wrappers, "it adds a wrapper, which needs a later rlg");
        // SAFETY: the call is live, and its host is that long and valid for ever.
        Ok(unsafe { &*(*self.0).host.cast() })
    }

    /// The space of a wrapper's input.
    pub fn input(self) -> Result<Space> {
        let (service, [mut low, mut high]) = (self.wrapping_host()?.input, [std::ptr::null(); 2]);
        // SAFETY: the call is live, and the host gives that many bounds, which last as long.
        let [low, high] = unsafe {
            let len = service(self.0, &mut low, &mut high);
            [low, high].map(|bounds| std::slice::from_raw_parts(bounds, len).to_vec())
        };
        Ok(Space::Box { low, high })
    }

    #[cold]
    pub fn fail(self, error: &Error) -> Status {
        let status = abi::ERRORS.encode(error.kind());
        // SAFETY: the call is live, and the text outlives the service.
        unsafe { (self.host().fail)(self.0, status, c_string(&error.to_string()).as_ptr()) };
        status
    }

    /// Replies, and gives the status that says whether there was anything to reply with.
    pub fn reply(self, bytes: Option<&[u8]>) -> Status {
        let Some(bytes) = bytes else { return abi::NOTHING };
        // SAFETY: the call is live, and the bytes outlive the service.
        unsafe { (self.host().reply)(self.0, bytes.as_ptr().cast(), bytes.len()) };
        abi::OK
    }

    pub fn settings(self) -> Result<Value> {
        // SAFETY: the call is live, and the host's text lasts as long.
        let json = unsafe { bytes((self.host().text)(self.0, c"".as_ptr())) };
        serde_json::from_slice(json).map_err(|error| Error::input(error).context("the settings"))
    }

    pub fn env_spec(self) -> Result<EnvSpec> {
        // SAFETY: the call is live, and the host's text lasts as long.
        let json = unsafe { bytes((self.host().env_spec)(self.0)) };
        read_spec(json).map_err(|error| Error::input(error).context("the env's description"))
    }

    pub fn want_signal(self, name: &str) {
        // SAFETY: the call is live, and the text outlives the service.
        unsafe { (self.host().signal)(self.0, c_string(name).as_ptr()) };
    }

    /// Metrics go apart from the rest, since JSON has no infinity.
    pub fn report(self, mut summary: Summary) -> Result<Status> {
        for (name, measure) in summary.metrics.drain(..) {
            let (above, below) = measure.parts();
            // SAFETY: the call is live, and the text outlives the service.
            unsafe { (self.host().metric)(self.0, c_string(&name).as_ptr(), above, below) };
        }
        Ok(self.reply(Some(&serde_json::to_vec(&summary).map_err(Error::input)?)))
    }
}

/// A later host may know kinds of plot, metric and so on that this plugin does not. What holds one
/// is left at its default, since an observer or a reward can do without all but the signals and
/// the actions.
fn read_spec(json: &[u8]) -> serde_json::Result<EnvSpec> {
    serde_json::from_slice(json).or_else(|_| {
        let mut fields: Map<String, Value> = serde_json::from_slice(json)?;
        fields.retain(|key, value| {
            matches!(key.as_str(), "schema" | "actions")
                || serde_json::from_value::<EnvSpec>(json!({ key: value })).is_ok()
        });
        serde_json::from_value(fields.into())
    })
}

/// # Safety
/// `text` is null, or ends in a zero and lasts for `'a`.
unsafe fn bytes<'a>(text: Text) -> &'a [u8] {
    // SAFETY: by this function's contract.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_from_a_later_host_is_read_as_far_as_it_can_be() {
        let mut later = json!({
            "actions": { "discrete": 3 },
            "schema": { "signals": [{ "name": "level", "colour": "red" }] },
            "metrics": [{ "name": "cost", "pool": "median" }],
            "plots": [{ "name": "a", "figure": { "hologram": {} } }],
            "test_episodes": 7,
            "curriculum": true,
        });
        let spec = read_spec(later.to_string().as_bytes()).unwrap();
        assert_eq!((spec.actions.mask_len(), spec.schema.width(), spec.test_episodes), (3, 1, 7));
        later["actions"] = json!({ "permutation": 3 });
        assert!(read_spec(later.to_string().as_bytes()).is_err());
    }
}
