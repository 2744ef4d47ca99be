//! Burn's devices by name, and its random generator made repeatable.

use std::sync::{Mutex, PoisonError};

use burn::module::Module;
use burn::tensor::Device;
use rlgrid_algorithms::network::Backend;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Error, Result};

use crate::{network, parameters};

type Open = fn() -> Result<Device>;

macro_rules! backends {
    ($($name:literal => $open:expr),+) => {
        const BUILT_IN: &[(&str, Open)] = &[$(#[cfg(feature = $name)] ($name, $open)),+];
        $(
            #[cfg(feature = $name)]
            inventory::submit! {
                Backend::new($name, |spec, stream| network::create(spec, &device($name)?, stream))
            }
        )+
    };
}

backends!("flex" => || Ok(Device::flex()), "ndarray" => ndarray, "wgpu" => wgpu);

#[cfg(feature = "ndarray")]
#[expect(deprecated, reason = "Burn prefers flex, but still ships ndarray")]
fn ndarray() -> Result<Device> {
    Ok(Device::ndarray())
}

/// `Device::wgpu` would succeed without an adapter and panic at the first operation. This way
/// reports it, but works only once in a process.
#[cfg(feature = "wgpu")]
fn wgpu() -> Result<Device> {
    static DEVICE: std::sync::LazyLock<Result<Device>> = std::sync::LazyLock::new(|| {
        Device::wgpu_options().init().map_err(|cause| {
            Error::input(format!(
                "the backend `wgpu` found no usable graphics adapter ({cause}); install a Vulkan, \
                 Metal or DirectX 12 driver, or use `--backend fused`"
            ))
        })
    });
    DEVICE.clone()
}

/// The device, with autodiff, for a backend's name such as [`Setup::backend`](rlgrid_core::Setup).
///
/// The default backend, `fused`, has no autodiff, so here it stands for the first of `flex`,
/// `ndarray` and `wgpu` that is built in.
pub fn device(backend: &str) -> Result<Device> {
    match BUILT_IN.iter().find(|(name, _)| *name == backend || backend == "fused") {
        Some((_, open)) => Ok(open()?.autodiff()),
        None => {
            Backend::find(backend)?;
            Err(Error::input(format!("the backend `{backend}` is not one of Burn's")))
        }
    }
}

/// Builds a module whose first weights depend only on `stream` and the backend.
///
/// Burn draws weights at first use from one generator per process, so runs on several threads
/// would take each other's numbers. This seeds that generator and draws them all under a lock.
pub fn seeded<M: Module>(
    device: &Device,
    stream: &mut Stream,
    build: impl FnOnce(&Device) -> Result<M>,
) -> Result<M> {
    static GENERATOR: Mutex<()> = Mutex::new(());
    let _turn = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
    device.seed(stream.random());
    let module = build(device)?;
    parameters::of(&module);
    Ok(module)
}
