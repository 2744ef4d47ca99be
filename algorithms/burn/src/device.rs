//! Burn's devices by name, and its random generator made repeatable.

use std::sync::{Mutex, OnceLock, PoisonError};

use burn::module::Module;
use burn::tensor::Device;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Error, Result};
use rlgrid_network::Backend;

use crate::{network, parameters};

type Open = fn() -> Result<Device>;

/// The name of the adapter that `wgpu` has opened.
static ADAPTER: OnceLock<String> = OnceLock::new();

macro_rules! backends {
    ($($name:literal => $open:expr),+) => {
        const BUILT_IN: &[(&str, Open)] = &[$(#[cfg(feature = $name)] ($name, $open)),+];
        $(
            #[cfg(feature = $name)]
            inventory::submit! {
                Backend::new($name, |spec, stream| network::create(spec, $name, stream))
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
        let (device, setup) = Device::wgpu_options().init_with_setup().map_err(|cause| {
            Error::input(format!(
                "the backend `wgpu` found no usable graphics adapter ({cause}); install a Vulkan, \
                 Metal or DirectX 12 driver, or use `--backend fused`"
            ))
        })?;
        let info = setup.adapter.get_info();
        let name = ADAPTER
            .get_or_init(|| format!("{} ({:?}, {:?})", info.name, info.device_type, info.backend));
        tracing::info!("wgpu runs on {name}; CUBECL_WGPU_DEFAULT_DEVICE chooses another adapter");
        Ok(device)
    });
    DEVICE.clone()
}

fn find(backend: &str) -> Result<(&'static str, Open)> {
    match BUILT_IN.iter().find(|(name, _)| *name == backend || backend == "fused") {
        Some(found) => Ok(*found),
        None => {
            Backend::find(backend)?;
            Err(Error::input(format!("the backend `{backend}` is not one of Burn's")))
        }
    }
}

/// The backend that [`device`] really opens for this name, which is what an algorithm written on
/// Burn gives as its [`backend`](rlgrid_core::AlgorithmConfig::backend).
pub fn backend(requested: &str) -> Result<String> {
    find(requested).map(|(name, _)| name.to_owned())
}

/// The device, with autodiff, for a backend's name such as [`Setup::backend`](rlgrid_core::Setup).
///
/// The default backend, `fused`, has no autodiff, so here it stands for the first of `flex`,
/// `ndarray` and `wgpu` that is built in.
pub fn device(backend: &str) -> Result<Device> {
    let (_, open) = find(backend)?;
    Ok(open()?.autodiff())
}

/// The graphics adapter behind a [`device`] that has been opened, with its kind and its API; `None`
/// for a backend that runs on the processor.
pub fn adapter(backend: &str) -> Option<String> {
    ADAPTER.get().filter(|_| find(backend).is_ok_and(|(name, _)| name == "wgpu")).cloned()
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
