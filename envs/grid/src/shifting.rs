//! Moving replicas between sites that serve the same model.

use std::cmp::Reverse;

use rlgrid_feeder::envelope;

use crate::datacenter::GPUS_PER_SERVER;
use crate::system::{Model, System};

/// What a site does in one tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shift {
    Send,
    Hold,
    Take,
}

impl Shift {
    /// In the order of an action's choices.
    pub const ALL: [Self; 3] = [Self::Send, Self::Hold, Self::Take];
}

/// One of a site's models, and the same model at another site.
pub(crate) type Route = [usize; 2];

/// The routes from a site, with the models that have the most GPUs per replica first.
pub(crate) fn routes(models: &[Model], site: usize) -> Vec<Route> {
    let own = (0..models.len()).filter(|&at| models[at].site == site);
    let pairs = own.flat_map(|own| (0..models.len()).map(move |other| [own, other]));
    let is_route = |&[own, other]: &Route| own != other && models[own].name == models[other].name;
    let mut routes: Vec<Route> = pairs.filter(is_route).collect();
    routes.sort_by_key(|route| Reverse(models[route[0]].gpus_per_replica));
    routes
}

/// OpenG2G's rule: a site shifts once its own bus is outside the band and its batch sizes can do
/// no more.
pub(crate) fn rule(
    system: &System,
    site: usize,
    local_voltages: &[f64],
    levels: &[usize],
) -> Shift {
    let [least, greatest] = site_envelope(system, site, local_voltages);
    let [low, high] = system.settings.voltage_limits;
    let all_at = |end: usize| levels[system.sites[site].models.clone()].iter().all(|&l| l == end);
    if least < low && all_at(0) {
        Shift::Send
    } else if greatest > high && all_at(system.top_level()) {
        Shift::Take
    } else {
        Shift::Hold
    }
}

fn site_envelope(system: &System, site: usize, local_voltages: &[f64]) -> [f64; 2] {
    envelope(local_voltages[system.sites[site].sensed.clone()].iter().copied())
}

/// Where the replicas are. Both slices run over the system's models.
pub(crate) struct Ledger<'a> {
    pub system: &'a System,
    /// What the ramps give each.
    pub scheduled: &'a [u32],
    /// What each has taken, less what it has sent.
    pub shifted: &'a mut [i64],
}

impl Ledger<'_> {
    /// Carries out each site's shift, and returns the number of replicas that moved.
    pub fn apply(&mut self, shifts: &[Shift], local_voltages: &[f64]) -> f64 {
        let mut moved = 0;
        // A ramp may take away replicas that were sent, or need the servers of those taken.
        while let Some(route) = self.overdrawn() {
            moved += self.transfer(route, 1);
        }
        for (site, &shift) in shifts.iter().enumerate() {
            if let Some(route) = self.best_route(site, shift, local_voltages) {
                moved += self.transfer(route, self.step(route[0]));
            }
        }
        moved as f64
    }

    fn transfer(&mut self, [from, to]: Route, replicas: i64) -> i64 {
        self.shifted[from] -= replicas;
        self.shifted[to] += replicas;
        replicas
    }

    fn replicas(&self, model: usize) -> i64 {
        i64::from(self.scheduled[model]) + self.shifted[model]
    }

    /// A server's worth of replicas, or one.
    fn step(&self, model: usize) -> i64 {
        (GPUS_PER_SERVER / self.system.models[model].gpus_per_replica).max(1).into()
    }

    /// Whether a model's site could hold this many `more` of its replicas.
    fn has_room(&self, model: usize, more: i64) -> bool {
        let (models, site) =
            (&self.system.models, &self.system.sites[self.system.models[model].site]);
        let needed = site.models.clone().map(|at| {
            let replicas = self.replicas(at) + if at == model { more } else { 0 };
            models[at].servers_for(replicas.max(0) as u32)
        });
        needed.sum::<u64>() <= u64::from(site.servers + site.spare_servers)
    }

    /// The way home of a replica that cannot stay where it was shifted to.
    fn overdrawn(&self) -> Option<Route> {
        let mut routes = self.system.sites.iter().flat_map(|site| &site.routes).copied();
        routes.find(|&[guest, home]| {
            (self.shifted[guest] > 0 && self.shifted[home] < 0)
                && (self.replicas(home) < 0 || !self.has_room(guest, 0))
        })
    }

    /// Replicas go to the site whose least voltage is highest, and come from the one whose greatest
    /// is lowest, among those that can take part.
    fn best_route(&self, site: usize, shift: Shift, local_voltages: &[f64]) -> Option<Route> {
        let candidates = self.system.sites[site].routes.iter().filter_map(|&[own, other]| {
            let partner =
                || site_envelope(self.system, self.system.models[other].site, local_voltages);
            match shift {
                Shift::Send => Some(([own, other], -partner()[0])),
                Shift::Hold => None,
                Shift::Take => Some(([other, own], partner()[1])),
            }
        });
        let is_open = |&([from, to], _): &(Route, f64)| {
            self.replicas(from) >= self.step(from) && self.has_room(to, self.step(from))
        };
        candidates.filter(is_open).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(route, _)| route)
    }
}
