//! Reads and writes actions in the form of Grid2Op's `as_serializable_dict`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rlgrid_core::{Error, Result, require};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::config::Renames;
use super::{MAX_LARGE_MIB, read_json, read_object};
use crate::grid::{Grid, Kind};
use crate::orders::Orders;
use crate::rules::{ActionClass, OrderKind, Rules};
use crate::warnings::Watch;
use crate::world::Extras;

/// Finds an element's place in `topo_vect` from its id.
type Position = fn(&Grid, usize) -> usize;

/// The file of `env.action_list`.
pub(crate) fn read_list(
    path: &Path,
    grid: &Grid,
    rules: &Rules,
    extras: &Extras,
) -> Result<Vec<Orders>> {
    let entries = match read_json(path, MAX_LARGE_MIB)? {
        Value::Array(entries) if !entries.is_empty() => entries,
        _ => return Err(Error::reading(path, "it must hold a JSON list of actions, such as [{}]")),
    };
    let renames = Renames::default();
    let reader = Reader::new(grid, rules.action_class, &extras.watch, &renames);
    let read = |entry: &Value| {
        let entry = entry.as_object().ok_or_else(|| Error::input("it must be an object"))?;
        let orders = reader.orders(entry)?;
        match &extras.no_dispatch {
            Some(cause) if orders.moves_power() => Err(Error::input(format!(
                "redispatch, storage and curtailment cannot be played, as {cause}"
            ))),
            _ => Ok(orders),
        }
    };
    let place = |nth| format!("{}, action {nth}", path.display());
    entries.iter().enumerate().map(|(nth, e)| read(e).map_err(|e| e.context(place(nth)))).collect()
}

/// An entry of such a list, with elements by id. Grid2Op's `action_space` takes it too.
pub(crate) fn write_action(grid: &Grid, orders: &Orders) -> Value {
    let mut entry = json!({});
    let push = |list: &mut Value, item: Value| match list.as_array_mut() {
        Some(list) => list.push(item),
        None => *list = json!([item]),
    };
    let element = |position: usize| {
        let key = match grid.elements[position].kind {
            Kind::Origin => "lines_or_id",
            Kind::Extremity => "lines_ex_id",
            Kind::Generator => "generators_id",
            Kind::Load => "loads_id",
            Kind::Storage => "storages_id",
        };
        (key, grid.elements[position].id)
    };
    for &(position, busbar) in &orders.busbars {
        let (key, id) = element(position);
        push(&mut entry["set_bus"][key], json!([id, busbar]));
    }
    for (key, id) in orders.swaps.iter().copied().map(element) {
        push(&mut entry["change_bus"][key], json!(id));
    }
    for &(line, close) in &orders.lines {
        push(&mut entry["set_line_status"], json!([line, if close { 1 } else { -1 }]));
    }
    for (key, list) in [
        ("change_line_status", json!(orders.toggles)),
        ("redispatch", json!(orders.redispatch)),
        ("set_storage", json!(orders.storage)),
        ("curtail", json!(orders.curtail)),
        ("raise_alarm", json!(orders.alarms)),
        ("raise_alert", json!(orders.alerts)),
    ] {
        if list != json!([]) {
            entry[key] = list;
        }
    }
    entry
}

/// A chronic's `init_state.json`.
pub(super) fn read_initial_state(path: &Path, grid: &Grid, renames: &Renames) -> Result<Orders> {
    let (entry, watch) = (read_object(path)?, Watch::default());
    let read = || {
        let other =
            entry.keys().find(|key| !["set_bus", "set_line_status"].contains(&key.as_str()));
        if let Some(key) = other {
            return Err(Error::input(format!("`{key}` in an initial state is not modelled")));
        }
        let orders = Reader::new(grid, ActionClass::PLAYABLE, &watch, renames).orders(&entry)?;
        require!(
            !orders.is_ambiguous(grid, ActionClass::PLAYABLE),
            "it both opens and closes a line"
        );
        Ok(orders)
    };
    read().map_err(|error| error.context(path.display()))
}

/// Things of one kind, which go by name or by id.
pub(crate) struct Names<'a> {
    kind: &'static str,
    count: usize,
    ids: HashMap<String, usize>,
    known: &'a [String],
}

impl<'a> Names<'a> {
    pub fn new(kind: &'static str, known: &'a [String]) -> Self {
        Self { kind, count: known.len(), ids: known.iter().cloned().zip(0..).collect(), known }
    }

    fn numbered(kind: &'static str, count: usize) -> Self {
        Self { kind, count, ids: HashMap::new(), known: &[] }
    }

    fn renamed(mut self, renames: &HashMap<String, String>) -> Self {
        let aliases =
            renames.iter().filter_map(|(old, new)| Some((old.clone(), *self.ids.get(new)?)));
        let aliases: Vec<_> = aliases.collect();
        self.ids.extend(aliases);
        self
    }

    pub fn id(&self, given: &Value) -> Result<usize> {
        let Self { kind, count, .. } = *self;
        match given {
            Value::String(name) => {
                self.ids.get(name).copied().ok_or_else(|| Error::unknown(kind, name, self.known))
            }
            _ => given.as_u64().map(|id| id as usize).filter(|&id| id < count).ok_or_else(|| {
                Error::input(format!("{:.60} is no {kind}; there are {count}", given.to_string()))
            }),
        }
    }

    /// From a list of them, or from a flag for each.
    pub fn ids(&self, given: &Value) -> Result<Vec<usize>> {
        let items = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        if items.len() == self.count && items.iter().all(Value::is_boolean) {
            return Ok((0..self.count).filter(|&id| items[id] == true).collect());
        }
        let ids: Vec<usize> = items.iter().map(|item| self.id(item)).collect::<Result<_>>()?;
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        require!(sorted.is_sorted_by(|a, b| a < b), "a {} is named twice", self.kind);
        Ok(ids)
    }

    /// From pairs, from an object by name, or from a value for each.
    fn pairs<'v>(&self, given: &'v Value) -> Result<Vec<(usize, &'v Value)>> {
        let malformed =
            || Error::input(format!("it must list pairs of a {} and a value", self.kind));
        let pair = |item: &'v Value| match item.as_array().map(Vec::as_slice) {
            Some([element, value]) => Ok((self.id(element)?, value)),
            _ => Err(malformed()),
        };
        match given {
            Value::Object(named) => named
                .iter()
                .map(|(name, value)| Ok((self.id(&name.as_str().into())?, value)))
                .collect(),
            Value::Array(all) if all.len() == self.count && all.iter().all(Value::is_number) => {
                Ok(all.iter().enumerate().collect())
            }
            Value::Array(items) => items.iter().map(pair).collect(),
            _ => Err(malformed()),
        }
    }

    /// The pairs whose number is not `neutral`. Of two for one element, the later holds.
    fn amounts(&self, given: &Value, neutral: f64) -> Result<Vec<(usize, f64)>> {
        let mut amounts = BTreeMap::new();
        for (id, value) in self.pairs(given)? {
            let amount = value.as_f64();
            let wrong = || Error::input(format!("{:.60} is not a number", value.to_string()));
            amounts.insert(id, amount.ok_or_else(wrong)?);
        }
        Ok(amounts.into_iter().filter(|(_, amount)| (amount - neutral).abs() >= 1e-7).collect())
    }
}

struct Reader<'a> {
    grid: &'a Grid,
    class: ActionClass,
    watch: &'a Watch,
    lines: Names<'a>,
    generators: Names<'a>,
    loads: Names<'a>,
    storage: Names<'a>,
    substations: Names<'a>,
    positions: Names<'a>,
}

impl<'a> Reader<'a> {
    fn new(grid: &'a Grid, class: ActionClass, watch: &'a Watch, renames: &Renames) -> Self {
        let mut substations = Names::numbered("substation", grid.substations.len());
        substations.ids.extend((0..substations.count).map(|at| (format!("sub_{at}"), at)));
        Self {
            grid,
            class,
            watch,
            lines: Names::new("line", &grid.line_names).renamed(&renames.lines),
            generators: Names::new("generator", &grid.generator_names).renamed(&renames.prods),
            loads: Names::new("load", &grid.load_names).renamed(&renames.loads),
            storage: Names::new("storage unit", &grid.storage_names),
            substations,
            positions: Names::numbered("position", grid.elements.len()),
        }
    }

    fn orders(&self, entry: &Map<String, Value>) -> Result<Orders> {
        let mut orders = Orders::default();
        for (key, given) in entry.iter().filter(|(_, given)| !given.is_null()) {
            self.read(key, given, &mut orders)
                .map_err(|error| error.context(format!("`{key}`")))?;
        }
        Ok(orders)
    }

    fn read(&self, key: &str, given: &Value, orders: &mut Orders) -> Result<()> {
        let kind = OrderKind::deserialize(Value::from(key));
        let kind = kind.map_err(|cause| Error::input(format!("it is not modelled ({cause})")))?;
        require!(
            self.class.allows(kind),
            "the folder's `action_class`, {}, does not allow it; `env.action_class` sets another",
            self.class.name
        );
        match kind {
            OrderKind::SetBus => orders.busbars = self.busbars(given)?,
            OrderKind::ChangeBus => orders.swaps = self.swaps(given)?,
            OrderKind::SetLineStatus => {
                for (line, status) in self.lines.amounts(given, 0.0)? {
                    require!(status.abs() == 1.0, "a line's status is 1 or -1, not {status}");
                    orders.lines.push((line, status > 0.0));
                }
            }
            OrderKind::ChangeLineStatus => orders.toggles = self.lines.ids(given)?,
            OrderKind::Redispatch => orders.redispatch = self.generators.amounts(given, 0.0)?,
            OrderKind::SetStorage => orders.storage = self.storage.amounts(given, 0.0)?,
            OrderKind::Curtail => orders.curtail = self.generators.amounts(given, -1.0)?,
            OrderKind::RaiseAlarm => {
                let zones: Vec<String> =
                    self.watch.zones.iter().map(|zone| zone.0.clone()).collect();
                orders.alarms = Names::new("zone", &zones).ids(given)?;
            }
            OrderKind::RaiseAlert => {
                let places =
                    Names::numbered("place among the attackable lines", self.watch.alertable.len());
                orders.alerts = places.ids(given)?;
            }
        }
        Ok(())
    }

    /// The elements that a key of `set_bus` or `change_bus` names, and how to find their positions.
    fn elements(&self, key: &str) -> Result<(&Names<'a>, Position)> {
        Ok(match key {
            "loads_id" => (&self.loads, |grid, id| grid.load_positions[id]),
            "generators_id" => (&self.generators, |grid, id| grid.generator_positions[id]),
            "lines_or_id" => (&self.lines, |grid, id| grid.lines[id].positions[0]),
            "lines_ex_id" => (&self.lines, |grid, id| grid.lines[id].positions[1]),
            "storages_id" => (&self.storage, |grid, id| grid.storage_positions[id]),
            "topo_vect_id" => (&self.positions, |_, position| position),
            _ => {
                let kinds =
                    ["loads", "generators", "lines_or", "lines_ex", "storages", "substations"];
                return Err(Error::unknown("key", key, kinds.map(|kind| format!("{kind}_id"))));
            }
        })
    }

    /// The parts of `set_bus` or `change_bus`. A bare list is of positions.
    fn parts(given: &Value) -> Vec<(&str, &Value)> {
        match given {
            Value::Object(parts) => parts.iter().map(|(key, part)| (key.as_str(), part)).collect(),
            _ => vec![("topo_vect_id", given)],
        }
    }

    /// Each position of the substations that `given` names, with its value.
    fn by_substation<'v>(&self, given: &'v Value) -> Result<Vec<(usize, &'v Value)>> {
        let mut found = Vec::new();
        for (at, values) in self.substations.pairs(given)? {
            let positions = self.grid.substations[at].clone();
            let values = values.as_array().filter(|values| values.len() == positions.len());
            let wrong =
                || Error::input(format!("substation {at} needs {} values", positions.len()));
            found.extend(positions.clone().zip(values.ok_or_else(wrong)?));
        }
        Ok(found)
    }

    fn busbars(&self, given: &Value) -> Result<Vec<(usize, i8)>> {
        let mut busbars = BTreeMap::new();
        for (key, part) in Self::parts(given) {
            let orders = if key == "substations_id" {
                self.by_substation(part)?
            } else {
                let (names, position) = self.elements(key)?;
                names
                    .pairs(part)?
                    .into_iter()
                    .map(|(id, to)| (position(self.grid, id), to))
                    .collect()
            };
            for (position, to) in orders {
                let busbar = to.as_f64().filter(|to| [-1.0, 0.0, 1.0, 2.0].contains(to));
                let wrong = || {
                    Error::input(format!("a busbar is 1, 2, -1 or 0, not {:.60}", to.to_string()))
                };
                busbars.insert(position, busbar.ok_or_else(wrong)? as i8);
            }
        }
        Ok(busbars.into_iter().filter(|order| order.1 != 0).collect())
    }

    fn swaps(&self, given: &Value) -> Result<Vec<usize>> {
        let mut swaps = Vec::new();
        for (key, part) in Self::parts(given) {
            if key == "substations_id" {
                for (position, flag) in self.by_substation(part)? {
                    let flag = flag.as_bool();
                    let wrong = || Error::input("a substation's values must be true or false");
                    swaps.extend(flag.ok_or_else(wrong)?.then_some(position));
                }
            } else {
                let (names, position) = self.elements(key)?;
                swaps.extend(names.ids(part)?.into_iter().map(|id| position(self.grid, id)));
            }
        }
        swaps.sort_unstable();
        require!(swaps.is_sorted_by(|a, b| a < b), "an element is named twice");
        Ok(swaps)
    }
}
