//! Finds envs, observers, wrappers, rewards and algorithms by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::settings::{self, Catalog, Settings};
use crate::{
    AlgorithmConfig, Choice, Env, Error, Observer, Result, Reward, Space, Wiring, Wrapper,
    passthrough, require,
};

/// The plugin that an entry came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Origin {
    /// The plugin's own name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// The SHA-256 of its library file, in hexadecimal.
    pub sha256: String,
}

impl Origin {
    /// Identifies a plugin.
    pub fn new(name: String, version: String, sha256: String) -> Self {
        Self { name, version, sha256 }
    }
}

/// A named factory with its settings. `F` is the factory; see [`EnvEntry`] and its siblings.
pub struct Entry<F: ?Sized> {
    /// What the command line calls it.
    pub name: String,
    /// One line for `rlg list`.
    pub description: String,
    /// The settings that it takes.
    #[doc(hidden)]
    pub catalog: Catalog,
    /// Its plugin, or `None` if it is linked in.
    #[doc(hidden)]
    pub origin: Option<Origin>,
    factory: Arc<F>,
}

/// A registered env.
pub type EnvEntry = Entry<dyn Fn(&Value) -> Result<Box<dyn Env>> + Send + Sync>;
/// A registered observer.
pub type ObserverEntry =
    Entry<dyn Fn(&Value, &mut Wiring) -> Result<Box<dyn Observer>> + Send + Sync>;
/// A registered reward.
pub type RewardEntry = Entry<dyn Fn(&Value, &mut Wiring) -> Result<Box<dyn Reward>> + Send + Sync>;
/// A registered wrapper.
pub type WrapperEntry = Entry<dyn Fn(&Value, &Space) -> Result<Box<dyn Wrapper>> + Send + Sync>;
/// A registered algorithm.
pub type AlgorithmEntry = Entry<dyn Fn(&Value) -> Result<Box<dyn AlgorithmConfig>> + Send + Sync>;

impl<F: ?Sized> Entry<F> {
    /// An entry whose factory takes resolved settings as JSON, as a plugin's does.
    #[doc(hidden)]
    pub fn untyped(name: &str, description: &str, catalog: Catalog, factory: Arc<F>) -> Self {
        let (name, description) = (name.to_owned(), description.to_owned());
        Self { name, description, catalog, origin: None, factory }
    }

    fn typed<S: Settings>(name: &str, description: &str, factory: Arc<F>) -> Self {
        Self::untyped(name, description, Catalog::of(&S::default()), factory)
    }

    /// Replaces the defaults, so that several entries can share one settings type.
    #[must_use]
    pub fn defaults(self, defaults: &impl Settings) -> Self {
        Self { catalog: Catalog::of(defaults), ..self }
    }
}

impl<F: ?Sized> Clone for Entry<F> {
    fn clone(&self) -> Self {
        let factory = Arc::clone(&self.factory);
        let entry = Self::untyped(&self.name, &self.description, self.catalog.clone(), factory);
        Self { origin: self.origin.clone(), ..entry }
    }
}

impl EnvEntry {
    /// An env that `build` makes from its settings.
    pub fn env<S: Settings, E: Env + 'static>(
        name: &str,
        description: &str,
        build: impl Fn(S) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        let factory = move |values: &Value| -> Result<Box<dyn Env>> {
            Ok(Box::new(build(settings::parse(Self::SECTION, values)?)?))
        };
        Self::typed::<S>(name, description, Arc::new(factory))
    }

    /// Builds the env, with `overrides` laid over the defaults.
    pub fn build(&self, overrides: &Value) -> Result<Box<dyn Env>> {
        (self.factory)(&self.catalog.resolve(Self::SECTION, overrides)?)
    }
}

impl ObserverEntry {
    /// An observer that `build` makes from its settings and wires to an env.
    pub fn observer<S: Settings, O: Observer + 'static>(
        name: &str,
        description: &str,
        build: impl Fn(S, &mut Wiring) -> Result<O> + Send + Sync + 'static,
    ) -> Self {
        let factory = move |values: &Value, wiring: &mut Wiring| -> Result<Box<dyn Observer>> {
            Ok(Box::new(build(settings::parse(Self::SECTION, values)?, wiring)?))
        };
        Self::typed::<S>(name, description, Arc::new(factory))
    }

    /// Builds the observer, with `overrides` laid over the defaults.
    pub fn build(&self, overrides: &Value, wiring: &mut Wiring) -> Result<Box<dyn Observer>> {
        (self.factory)(&self.catalog.resolve(Self::SECTION, overrides)?, wiring)
    }
}

impl RewardEntry {
    /// A reward that `build` makes from its settings and wires to an env.
    pub fn reward<S: Settings, R: Reward + 'static>(
        name: &str,
        description: &str,
        build: impl Fn(S, &mut Wiring) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let factory = move |values: &Value, wiring: &mut Wiring| -> Result<Box<dyn Reward>> {
            Ok(Box::new(build(settings::parse(Self::SECTION, values)?, wiring)?))
        };
        Self::typed::<S>(name, description, Arc::new(factory))
    }

    /// Builds the reward, with `overrides` laid over the defaults.
    pub fn build(&self, overrides: &Value, wiring: &mut Wiring) -> Result<Box<dyn Reward>> {
        (self.factory)(&self.catalog.resolve(Self::SECTION, overrides)?, wiring)
    }
}

impl WrapperEntry {
    /// A wrapper that `build` makes from its settings and the space of its input.
    pub fn wrapper<S: Settings, W: Wrapper + 'static>(
        name: &str,
        description: &str,
        build: impl Fn(S, &Space) -> Result<W> + Send + Sync + 'static,
    ) -> Self {
        let factory = move |values: &Value, input: &Space| -> Result<Box<dyn Wrapper>> {
            Ok(Box::new(build(settings::parse(Self::SECTION, values)?, input)?))
        };
        Self::typed::<S>(name, description, Arc::new(factory))
    }

    /// Builds the wrapper, with `overrides` laid over the defaults.
    pub fn build(&self, overrides: &Value, input: &Space) -> Result<Box<dyn Wrapper>> {
        (self.factory)(&self.catalog.resolve(Self::SECTION, overrides)?, input)
    }
}

impl AlgorithmEntry {
    /// The algorithm that `C` configures, under its `typetag` name.
    pub fn algorithm<C: AlgorithmConfig + Settings>(description: &str) -> Self {
        let name = C::default().typetag_name();
        let defaults = Catalog::of(&C::default()).defaults;
        let parse = move |values: &Value| {
            serde_path_to_error::deserialize::<_, Box<dyn AlgorithmConfig>>(json!({ name: values }))
        };
        let factory = move |values: &Value| {
            parse(values).map_err(|error| {
                // A flattened struct hides which of its settings is at fault, so each is tried alone.
                let alone = values.as_object().into_iter().flatten().find_map(|(key, value)| {
                    let mut one = defaults.clone();
                    settings::merge(&mut one, &json!({ key: value }));
                    Some((settings::join(Self::SECTION, key), parse(&one).err()?))
                });
                let (key, error) =
                    alone.filter(|(_, error)| error.path().iter().count() < 2).unwrap_or_else(
                        || (error.path().to_string().replacen(name, Self::SECTION, 1), error),
                    );
                settings::explain(&key, &error.inner().to_string())
            })
        };
        Self::typed::<C>(name, description, Arc::new(factory))
    }

    /// The algorithm's configuration, with `overrides` laid over the defaults.
    pub fn build(&self, overrides: &Value) -> Result<Box<dyn AlgorithmConfig>> {
        (self.factory)(&self.catalog.resolve(Self::SECTION, overrides)?)
    }
}

/// One of the kinds of [`Entry`].
pub trait Kind: shelf::Shelved {
    /// What messages call it.
    const NOUN: &str;
    /// The prefix of its settings.
    const SECTION: &str;
}

mod shelf {
    use super::{BTreeMap, Registry};

    pub trait Shelved: Sized {
        fn shelf(registry: &Registry) -> &BTreeMap<String, Self>;
        fn shelf_mut(registry: &mut Registry) -> &mut BTreeMap<String, Self>;
    }
}

macro_rules! kind {
    ($entry:ty, $field:ident, $noun:literal, $section:literal) => {
        impl Kind for $entry {
            const NOUN: &str = $noun;
            const SECTION: &str = $section;
        }

        impl shelf::Shelved for $entry {
            fn shelf(registry: &Registry) -> &BTreeMap<String, Self> {
                &registry.$field
            }

            fn shelf_mut(registry: &mut Registry) -> &mut BTreeMap<String, Self> {
                &mut registry.$field
            }
        }
    };
}

kind!(EnvEntry, envs, "env", "env");
kind!(ObserverEntry, observers, "observer", "obs");
kind!(RewardEntry, rewards, "reward", "reward");
kind!(WrapperEntry, wrappers, "wrapper", "wrappers");
kind!(AlgorithmEntry, algorithms, "algorithm", "algo");

impl<F: ?Sized> Entry<F>
where
    Self: Kind,
{
    /// `choice` with every default filled in.
    #[doc(hidden)]
    pub fn resolve(&self, choice: &Choice) -> Result<Choice> {
        let settings = self.catalog.resolve(Self::SECTION, &choice.settings());
        Ok(Choice::new(&self.name, settings.map_err(|error| error.context(self.title()))?))
    }

    /// How messages name it: its kind, its name, and its plugin if it has one.
    #[doc(hidden)]
    pub fn title(&self) -> String {
        match &self.origin {
            Some(plugin) => format!("{} `{}` of plugin `{}`", Self::NOUN, self.name, plugin.name),
            None => format!("{} `{}`", Self::NOUN, self.name),
        }
    }
}

/// Everything that can be chosen by name.
#[derive(Clone, Default)]
pub struct Registry {
    envs: BTreeMap<String, EnvEntry>,
    observers: BTreeMap<String, ObserverEntry>,
    rewards: BTreeMap<String, RewardEntry>,
    /// By the name of their env, and then their own.
    pub(crate) own_rewards: BTreeMap<(String, String), RewardEntry>,
    wrappers: BTreeMap<String, WrapperEntry>,
    algorithms: BTreeMap<String, AlgorithmEntry>,
    absences: BTreeMap<(&'static str, String), String>,
}

impl Registry {
    /// A registry with nothing in it.
    pub fn empty() -> Self {
        Self::default()
    }

    /// The pass-through defaults, and all that linked crates gave to [`register!`](crate::register).
    pub fn linked() -> Result<Self> {
        let mut registry = Self::empty();
        passthrough::register(&mut registry)?;
        inventory::iter::<Registration>().try_for_each(|linked| (linked.0)(&mut registry))?;
        Ok(registry)
    }

    /// Adds an entry, unless its name is taken or unfit for a command line and a file name.
    pub fn add<F: ?Sized>(&mut self, entry: Entry<F>) -> Result<()>
    where
        Entry<F>: Kind,
    {
        let plain = entry.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && entry.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        require!(
            plain,
            "{}: a name is letters and digits, then also `-`, `_` or `.`",
            entry.title()
        );
        let shelf = shelf::Shelved::shelf_mut(self);
        if let Some(holder) = shelf.get(&entry.name).map(Entry::<F>::title) {
            return Err(Error::input(format!("{}: the name is taken by {holder}", entry.title())));
        }
        shelf.insert(entry.name.clone(), entry);
        Ok(())
    }

    /// The entry of one kind called `name`, as in `registry.get::<EnvEntry>("cartpole")`.
    pub fn get<K: Kind>(&self, name: &str) -> Result<&K> {
        let shelf = K::shelf(self);
        shelf.get(name).ok_or_else(|| match self.absences.get(&(K::NOUN, name.to_owned())) {
            Some(why) => Error::input(format!("the {} `{name}` is not built in; {why}", K::NOUN)),
            None => Error::unknown(K::NOUN, name, shelf.keys()),
        })
    }

    /// Gives the advice that [`get`](Self::get) repeats if this build has no such entry.
    #[doc(hidden)]
    pub fn explain_absence<K: Kind>(&mut self, name: &str, advice: &str) {
        self.absences.insert((K::NOUN, name.to_owned()), advice.to_owned());
    }

    /// Every entry of one kind, in order of name.
    pub fn all<'a, K: Kind + 'a>(&'a self) -> impl Iterator<Item = &'a K> {
        K::shelf(self).values()
    }

    /// The plugin of each entry that comes from one.
    #[doc(hidden)]
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        let envs = self.all::<EnvEntry>().map(|entry| &entry.origin);
        let observers = self.all::<ObserverEntry>().map(|entry| &entry.origin);
        let rewards = self.all::<RewardEntry>().map(|entry| &entry.origin);
        let wrappers = self.all::<WrapperEntry>().map(|entry| &entry.origin);
        envs.chain(observers).chain(rewards).chain(wrappers).flatten()
    }
}

/// What [`register!`](crate::register) submits.
pub struct Registration(pub fn(&mut Registry) -> Result<()>);

inventory::collect!(Registration);

/// Has [`Registry::linked`] call a `fn(&mut Registry) -> Result<()>` in any program that links this
/// crate. A program that names nothing else from the crate keeps it with `use the_crate as _;`.
#[macro_export]
macro_rules! register {
    ($register:expr) => {
        $crate::__private::inventory::submit! { $crate::__private::Registration($register) }
    };
}
