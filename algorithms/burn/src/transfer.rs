//! All traffic between the host and a device. An upload is only queued, but a read waits for
//! everything before it, so reads are what a GPU's speed depends on.

use std::cell::Cell;

use burn::tensor::{Device, Tensor, TensorData};

thread_local! {
    static COUNTS: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
}

/// How many uploads and how many reads this thread has made since it last asked.
pub fn take_transfers() -> [u64; 2] {
    COUNTS.take()
}

pub(crate) fn upload<const D: usize>(
    values: &[f32],
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    COUNTS.set([COUNTS.get()[0] + 1, COUNTS.get()[1]]);
    Tensor::from_data(TensorData::new(values.to_vec(), shape), device)
}

pub(crate) fn read<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    COUNTS.set([COUNTS.get()[0], COUNTS.get()[1] + 1]);
    tensor.into_data().iter().collect()
}
