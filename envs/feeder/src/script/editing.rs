//! The commands that create objects and set their properties.

use super::Interpreter;
use super::commands::argument;
use super::fields::{Field, Fields, find_abbreviated};
use super::value::Value;
use crate::elements::{CLASSES, Edit, Element, Source};
use crate::error::{Error, Result, bail, ensure, excerpt};
use crate::limits;

fn find_class(name: &str) -> Result<usize> {
    let found = CLASSES.iter().position(|class| class.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| Error::unknown("class", name, CLASSES.iter().map(|class| class.name)))
}

/// Bytes that are not text all read as one character, which could make two names the same.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(name.len() <= limits::NAME, "a name may have {} characters", limits::NAME);
    ensure!(
        !name.contains(char::REPLACEMENT_CHARACTER),
        "the name `{}` is not UTF-8; save the file as UTF-8",
        excerpt(name)
    );
    Ok(())
}

impl Interpreter {
    /// The class and the name in `class.name`. The class defaults to the active object's.
    fn split_target(&self, target: &str) -> Result<(usize, String)> {
        let (class, name) = match (target.split_once('.'), self.active) {
            (Some((class, name)), _) => (find_class(class)?, name),
            (None, Some(active)) => (self.script.library.objects[active].class, target),
            (None, None) => bail!("expected class.name, found `{}`", excerpt(target)),
        };
        ensure!(!name.is_empty(), "`{}` lacks a name", excerpt(target));
        check_name(name)?;
        Ok((class, name.to_lowercase()))
    }

    pub(super) fn position(&self, target: &str) -> Option<usize> {
        let (class, name) = self.split_target(target).ok()?;
        self.script.library.position(CLASSES[class].name, &name)
    }

    pub(super) fn find(&self, target: &str) -> Result<usize> {
        let (class, name) = self.split_target(target)?;
        self.script.library.find(CLASSES[class].name, &name)
    }

    pub(super) fn create(&mut self, mut fields: Fields) -> Result<()> {
        let target = argument(&mut fields, "class.name")?.text();
        let is_circuit = target.get(..8).is_some_and(|s| s.eq_ignore_ascii_case("circuit."));
        ensure!(is_circuit || target.contains('.'), "expected class.name after `New`");
        let (class, name) =
            self.split_target(if is_circuit { "vsource.source" } else { target })?;
        let library = &mut self.script.library;
        let is_element = CLASSES[class].is_wired || CLASSES[class].is_control;
        let may_repeat = self.script.allows_duplicates && is_element && !is_circuit;
        if let Some(index) = library.position(CLASSES[class].name, &name).filter(|_| !may_repeat) {
            let first = &library.objects[index].origin;
            ensure!(!is_circuit, "a circuit was begun at {first}; put `Clear` before another");
            if CLASSES[class].is_wired {
                let message = format!("{} was defined at {first}", library.objects[index]);
                self.warn(format!("{message}; this line edits it"));
            }
            self.active = Some(index);
        } else {
            let most = limits::OBJECTS;
            ensure!(library.objects.len() < most, "a feeder may have {most} objects");
            let index = library.add(class, name, self.location.clone(), &self.script.study);
            if is_circuit {
                library.objects[index].buses = vec![Source::DEFAULT_BUS.into()];
            }
            self.active = Some(index);
        }
        self.edit_active(fields)
    }

    /// `class.name.property=value`, where the class or both it and the name may be left off.
    pub(super) fn assign(&mut self, target: &str, value: Value, rest: Fields) -> Result<()> {
        let property = match target.rsplit_once('.') {
            Some((object, property)) => {
                self.active = Some(self.find(object)?);
                property
            }
            None => target,
        };
        self.edit_active(std::iter::once(Field { name: Some(property), value }).chain(rest))
    }

    pub(super) fn edit_active<'a>(
        &mut self,
        fields: impl Iterator<Item = Field<'a>>,
    ) -> Result<()> {
        let Some(index) = self.active else { bail!("there is no element to continue") };
        self.edit(index, fields)
    }

    pub(super) fn batch_edit(&mut self, mut fields: Fields) -> Result<()> {
        let target = argument(&mut fields, "class.pattern")?.text();
        let Some((class, pattern)) = target.split_once('.') else {
            bail!("expected class.pattern")
        };
        ensure!(pattern.len() <= limits::NAME, "a pattern may have {} characters", limits::NAME);
        let pattern = regex_lite::RegexBuilder::new(pattern)
            .case_insensitive(true)
            .size_limit(1 << 16)
            .build()
            .map_err(|cause| Error::new(format!("bad pattern `{}`: {cause}", excerpt(pattern))))?;
        let fields: Vec<_> = fields.collect();
        self.edit_matching(class, |name| pattern.is_match(name), &fields)
    }

    pub(super) fn set_on_all(&mut self, class: &str, property: &str, value: Value) -> Result<()> {
        self.edit_matching(class, |_| true, &[Field { name: Some(property), value }])
    }

    fn edit_matching(
        &mut self,
        class: &str,
        matches: impl Fn(&str) -> bool,
        fields: &[Field],
    ) -> Result<()> {
        let class = find_class(class)?;
        let objects = self.script.library.objects.len();
        let work: usize = fields.iter().map(|field| 1 + field.value.text().len() / 8).sum();
        self.charge(objects.saturating_mul(1 + work))?;
        for index in 0..objects {
            let object = &self.script.library.objects[index];
            if object.class == class {
                // As in OpenDSS, the last of the class is left as the one that `~` continues.
                self.active = Some(index);
                if matches(&object.name) {
                    self.edit(index, fields.iter().copied())?;
                }
            }
        }
        Ok(())
    }

    fn edit<'a>(&mut self, index: usize, fields: impl Iterator<Item = Field<'a>>) -> Result<()> {
        self.apply(index, fields).map_err(|error| error.about(&self.script.library.objects[index]))
    }

    fn apply<'a>(&mut self, index: usize, fields: impl Iterator<Item = Field<'a>>) -> Result<()> {
        let class = self.script.library.objects[index].class;
        let mut next = 0;
        let mut fields = fields.peekable();
        while let Some(Field { name, value }) = fields.next() {
            if value.text().is_empty() {
                if fields.peek().is_some() {
                    self.warn("an empty value ends the line, as in OpenDSS: the rest is not read");
                }
                break;
            }
            let properties = &self.properties[class];
            let position = match name {
                Some(name) => find_abbreviated(name, properties),
                None => Some(next).filter(|&next| next < properties.len()),
            };
            let property = match (position, name) {
                (Some(position), _) => properties[position],
                (None, _) if CLASSES[class].is_lenient => {
                    next = properties.len();
                    continue;
                }
                (None, Some(name)) => {
                    return Err(Error::unknown("property", name, properties.iter().copied()));
                }
                (None, None) => bail!("`{}` belongs to no property", excerpt(value.text())),
            };
            next = position.map_or(next, |position| position + 1);
            self.set(index, property, value).map_err(|error| error.about(property))?;
        }
        self.with_element(index, |element, edit| element.end_edit(edit))?;
        self.charge(0)
    }

    fn with_element(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut dyn Element, &mut Edit) -> Result<()>,
    ) -> Result<()> {
        let (study, location) = (&self.script.study, &self.location);
        let (files, work) = (&mut self.files, &mut self.work);
        self.script.library.with_object(index, |element, buses, library| {
            change(element, &mut Edit { buses, library, files, study, location, work })
        })
    }

    fn set(&mut self, index: usize, property: &str, value: Value) -> Result<()> {
        let library = &mut self.script.library;
        match property {
            "enabled" => library.objects[index].is_enabled = value.yes()?,
            "like" => {
                let class = CLASSES[library.objects[index].class].name;
                let original = library.find(class, &value.name())?;
                let copy = library.objects[original].element.duplicate();
                library.objects[index].element = copy;
                self.with_element(index, |element, edit| element.become_copy(edit.study))?;
                for (property, default) in not_copied(class) {
                    self.set(index, property, Value::bare(default))?;
                }
            }
            _ => self.with_element(index, |element, edit| element.set(property, value, edit))?,
        }
        Ok(())
    }
}

/// Properties that OpenDSS's `like` leaves at their defaults.
fn not_copied(class: &str) -> &'static [(&'static str, &'static str)] {
    match class {
        "transformer" | "autotrans" => &[("%imag", "0"), ("leadlag", "lag")],
        "xfmrcode" => &[("%imag", "0")],
        "linecode" => &[("units", "none")],
        "pvsystem" => &[("wattpriority", "no"), ("pfpriority", "no"), ("%pmpp", "100")],
        "storage" => &[("wattpriority", "no"), ("pfpriority", "no"), ("%kwrated", "100")],
        "regcontrol" => &[("vlimit", "0")],
        "capcontrol" => &[
            ("delay", "15"),
            ("delayoff", "15"),
            ("deadtime", "300"),
            ("vmin", "115"),
            ("vmax", "126"),
        ],
        "fuse" => &[("delay", "0")],
        _ => &[],
    }
}
