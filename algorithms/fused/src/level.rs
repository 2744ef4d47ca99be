//! Chooses the instruction set at run time.

use rlgrid_core::{Error, Result};
use rlgrid_network::{Network, NetworkSpec};

use crate::gru::Gru;
use crate::kernels::Lanes;
use crate::mlp::Mlp;

const VARIABLE: &str = "RLG_SIMD";

/// An instruction set that the kernels are built for.
///
/// Levels round differently, so a run is repeated to the bit only on the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// x86 with AVX-512.
    Avx512,
    /// x86 with AVX2 and FMA.
    Avx2,
    /// 64-bit ARM.
    Neon,
    /// Any processor.
    Scalar,
}

impl Level {
    const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Scalar];

    /// What the environment variable `RLG_SIMD` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Scalar => "scalar",
        }
    }

    /// The levels that this processor has, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.builder().is_some())
    }

    /// The level that `RLG_SIMD` names, or else the fastest.
    pub fn chosen() -> Result<Self> {
        let name = std::env::var_os(VARIABLE).unwrap_or_default();
        let name = name.to_string_lossy();
        if name.is_empty() {
            return Ok(Self::available().next().unwrap_or(Self::Scalar));
        }
        let level = Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(&name));
        level.ok_or_else(|| {
            Error::unknown("level", &name, Self::ALL.map(Self::name)).context(VARIABLE)
        })
    }

    /// A network on this level, with weights of zero.
    pub fn network(self, spec: &NetworkSpec) -> Result<Box<dyn Network>> {
        if let Some(module) = &spec.module {
            return Err(Error::input(format!(
                "the backend `fused` has only the module `set`; the module `{module}` needs a \
                 Burn backend, such as `--backend flex`"
            )));
        }
        let build = self.builder().ok_or_else(|| {
            let available: Vec<_> = Self::available().map(Self::name).collect();
            let (name, available) = (self.name(), available.join(", "));
            Error::input(format!("{VARIABLE}: this processor lacks `{name}`; it has {available}"))
        })?;
        build(spec)
    }

    fn builder(self) -> Option<Builder> {
        fn on(simd: impl Lanes) -> Builder {
            Box::new(move |spec| match spec.recurrent {
                0 => Ok(Box::new(Mlp::new(simd, spec)?)),
                _ => Ok(Box::new(Gru::new(simd, spec)?)),
            })
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::try_new().map(on),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::try_new().map(on),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => pulp::aarch64::Neon::try_new().map(on),
            Self::Scalar => Some(on(pulp::Scalar)),
            _ => None,
        }
    }
}

type Builder = Box<dyn Fn(&NetworkSpec) -> Result<Box<dyn Network>>>;
