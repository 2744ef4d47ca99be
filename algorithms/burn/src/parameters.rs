//! A module's float tensors by path, such as `layers.0.weight`.
//!
//! Burn's own records key them by random ids, which differ in a resumed process.

use std::collections::BTreeMap;

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor};
use rlgrid_core::{Archive, Error, Result};

use crate::transfer;

/// A tensor of any rank, flattened and outside the autodiff graph.
#[derive(Clone, Debug)]
pub(crate) struct Flat {
    pub shape: Vec<usize>,
    pub values: Tensor<1>,
}

impl Flat {
    fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        let shape = tensor.dims().to_vec();
        let values = tensor.without_autodiff().reshape([shape.iter().product::<usize>()]);
        Self { shape, values }
    }

    pub fn with(&self, values: Tensor<1>) -> Self {
        Self { shape: self.shape.clone(), values }
    }
}

pub(crate) type Named = BTreeMap<String, Flat>;

/// The weights of a module: every float tensor in it, running statistics included.
pub fn weights(module: &impl Module) -> Archive {
    archive_of(&of(module))
}

/// The module with these [`weights`], which must match it in names and shapes.
pub fn with_weights<M: Module>(module: M, weights: &Archive) -> Result<M> {
    let values = read(&of(&module), weights)?;
    Ok(replaced(module, values))
}

/// The `target` with each weight moved `share` of the way to that of `source`; 1 copies exactly.
///
/// # Panics
/// If the two differ in shape.
pub fn blended<M: Module>(target: M, source: &M, share: f32) -> M {
    let mut values = of(source);
    if share != 1.0 {
        for (name, old) in of(&target) {
            let new = values.get_mut(&name).expect("the modules differ in shape");
            new.values = (new.values.clone() - old.values.clone()) * share + old.values;
        }
    }
    replaced(target, values)
}

pub(crate) fn of(module: &impl Module) -> Named {
    // Running statistics are kept per thread until `valid` merges them.
    collect(&module.valid(), None)
}

/// The gradients of those of a module's parameters that the loss reached.
pub(crate) fn gradients_of(module: &impl Module, gradients: &Gradients) -> Named {
    collect(module, Some(gradients))
}

pub(crate) fn zeros_like(tensors: &Named) -> Named {
    tensors.iter().map(|(name, flat)| (name.clone(), flat.with(flat.values.zeros_like()))).collect()
}

pub(crate) fn archive_of(tensors: &Named) -> Archive {
    let mut archive = Archive::new();
    if tensors.is_empty() {
        return archive;
    }
    let all =
        transfer::read(Tensor::cat(tensors.values().map(|flat| flat.values.clone()).collect(), 0));
    let mut rest = &all[..];
    for (name, flat) in tensors {
        let own;
        (own, rest) = rest.split_at(flat.shape.iter().product());
        archive.put_f32(name, &flat.shape, own);
    }
    archive
}

/// The tensors in an archive that has exactly the names and shapes of `like`.
pub(crate) fn read(like: &Named, archive: &Archive) -> Result<Named> {
    if let Some((name, _)) = archive.entries().find(|(name, _)| !like.contains_key(*name)) {
        return Err(Error::input(format!("the saved `{name}` has no place in this network")));
    }
    let read = |(name, flat): (&String, &Flat)| {
        let values = archive.f32(name, &flat.shape)?;
        Ok((
            name.clone(),
            flat.with(transfer::upload(values, [values.len()], &flat.values.device())),
        ))
    };
    like.iter().map(read).collect()
}

/// The module with the named tensors as new leaves, so that no graph outlives an update.
pub(crate) fn replaced<M: Module>(module: M, values: Named) -> M {
    module.map(&mut Walk { path: Vec::new(), tensors: values, gradients: None })
}

fn collect(module: &impl Module, gradients: Option<&Gradients>) -> Named {
    let mut walk = Walk { path: Vec::new(), tensors: Named::new(), gradients };
    module.visit(&mut walk);
    walk.tensors
}

/// Fills `tensors` as a visitor, and empties it as a mapper.
struct Walk<'a> {
    path: Vec<String>,
    tensors: Named,
    gradients: Option<&'a Gradients>,
}

impl ModuleVisitor for Walk<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
        let tensor = match self.gradients {
            None => Some(parameter.val()),
            Some(gradients) if parameter.is_require_grad() => parameter.grad(gradients),
            Some(_) => None,
        };
        self.tensors.extend(tensor.map(|tensor| (self.path.join("."), Flat::of(tensor))));
    }
}

impl ModuleMapper for Walk<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let Some(flat) = self.tensors.remove(&self.path.join(".")) else { return parameter };
        parameter.map(|old| {
            let new = flat.values.reshape(old.dims());
            if old.is_autodiff() {
                new.autodiff().set_require_grad(old.is_require_grad())
            } else {
                new
            }
        })
    }
}
