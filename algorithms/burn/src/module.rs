//! Custom modules by name.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rlgrid_core::random::Stream;
use rlgrid_core::{Error, Result, require};
use rlgrid_network::{Network, NetworkSpec};

use crate::network::BurnNetwork;

/// A Burn module that can stand in for an algorithm's perceptron. Name it with
/// [`register_module!`](crate::register_module).
pub trait Forward: Module + 'static {
    /// A module from `spec.inputs` to `spec.outputs`; the rest of `spec` is advice. Burn's
    /// generator is [`seeded`](crate::seeded) from the run, so its usual initialisers will do.
    fn new(spec: &NetworkSpec, device: &Device) -> Result<Self>;

    /// From `[rows, inputs]` to `[rows, outputs]`.
    fn forward(&self, inputs: Tensor<2>) -> Tensor<2>;
}

/// Lets `--set algo.module=NAME` choose a [`Forward`] type: `register_module!("gated", Gated);`.
#[macro_export]
macro_rules! register_module {
    ($name:expr, $module:ty) => {
        $crate::__private::inventory::submit! { $crate::__private::Registration::of::<$module>($name) }
    };
}

type Create = fn(&NetworkSpec, &'static str, &mut Stream) -> Result<Box<dyn Network>>;

/// What [`register_module!`](crate::register_module) submits.
pub struct Registration {
    name: &'static str,
    create: Create,
}

inventory::collect!(Registration);

impl Registration {
    /// Names a module's type.
    pub const fn of<M: Forward>(name: &'static str) -> Self {
        Self { name, create: create_checked::<M> }
    }
}

pub(crate) fn create(
    name: &str,
    spec: &NetworkSpec,
    backend: &'static str,
    stream: &mut Stream,
) -> Result<Box<dyn Network>> {
    let all = inventory::iter::<Registration>;
    let mut named = all().filter(|module| module.name == name);
    let module = named.next().ok_or_else(|| {
        Error::unknown("module", name, all().map(|module| module.name)).context("`algo.module`")
    })?;
    require!(named.next().is_none(), "two modules are registered as `{name}`");
    (module.create)(spec, backend, stream)
        .map_err(|error| error.context(format!("module `{name}`")))
}

fn create_checked<M: Forward>(
    spec: &NetworkSpec,
    backend: &'static str,
    stream: &mut Stream,
) -> Result<Box<dyn Network>> {
    let device = &crate::device(backend)?;
    let module = crate::seeded(device, stream, |device| M::new(spec, device))?;
    let probe = Tensor::zeros([2, spec.inputs], &device.clone().without_autodiff());
    let shape = module.valid().forward(probe).dims();
    require!(
        shape == [2, spec.outputs],
        "2 rows gave the shape {shape:?}, not [2, {}]",
        spec.outputs
    );
    Ok(Box::new(BurnNetwork::new(spec, backend, device, module, M::forward)))
}
