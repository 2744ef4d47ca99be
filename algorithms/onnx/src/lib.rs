//! Writes ONNX models, one operation at a time. This is the inside of `rlg export`, and has no API
//! of its own.

mod builder;
mod proto;
mod wrappers;

use prost::Message;

#[doc(hidden)]
pub use builder::Builder;
#[doc(hidden)]
pub use proto::{BOOL, FLOAT, INT64};
#[doc(hidden)]
pub use wrappers::with_wrappers;

/// A model of [`Builder`]'s, with `starts` added to each row of its discrete output.
#[doc(hidden)]
pub fn with_starts(model: &[u8], starts: &[i64]) -> Option<Vec<u8>> {
    Some(Builder::with_starts(proto::Model::decode(model).ok()?.graph, starts)?.encode())
}

/// Whether these bytes are an ONNX model, from any producer.
#[doc(hidden)]
pub fn is_model(bytes: &[u8]) -> bool {
    proto::Outline::decode(bytes).is_ok_and(|model| {
        model.ir_version > 0 && !model.graph.is_empty() && !model.opset_import.is_empty()
    })
}
