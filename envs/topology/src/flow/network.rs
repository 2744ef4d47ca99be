//! The electrical network that one `topo_vect` makes of a grid.

use num_complex::Complex64;

use super::sparse::Layout;
use crate::grid::{Grid, count_islands};
use crate::nameplate::Physics;

/// The node of a disconnected element.
pub(super) const NO_NODE: usize = usize::MAX;

/// Which of a node's two balances the solver must meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Both.
    Load,
    /// The active one, as a generator holds the voltage.
    Generator,
    /// Neither.
    Slack,
}

/// A connected line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub nodes: [usize; 2],
    pub mutual: [Complex64; 2],
    /// Its id.
    pub line: usize,
    /// Its two off-diagonal entries: in the origin's row, then in the extremity's.
    pub places: [usize; 2],
}

/// Nodes are the busbars in use, numbered in elimination order.
#[derive(Clone, Debug, Default)]
pub(super) struct Network {
    pub topology: Vec<i8>,
    /// The node of each position.
    pub node_of: Vec<usize>,
    pub roles: Vec<Role>,
    /// The diagonal of the admittance matrix.
    pub own: Vec<Complex64>,
    pub links: Vec<Link>,
    pub layout: Layout,
    /// Whether every node has a path to the slack. If not, `layout` is not made.
    pub whole: bool,
    /// The nodes of each substation.
    pub busbar_nodes: Vec<[usize; 2]>,
    /// The `busbar_nodes` for which `layout` was made.
    shaped_for: Vec<[usize; 2]>,
    roots: Vec<usize>,
}

impl Network {
    /// `topology` must connect every generator and load, and both ends of a line or neither.
    pub fn rewire(&mut self, grid: &Grid, topology: &[i8]) {
        topology.clone_into(&mut self.topology);
        let count = self.number_nodes(grid);
        refill(&mut self.roles, count, Role::Load);
        for &position in &grid.generator_positions {
            self.roles[self.node_of[position]] = Role::Generator;
        }
        self.roles[self.node_of[grid.generator_positions[grid.slack]]] = Role::Slack;
        refill(&mut self.own, count, Complex64::ZERO);
        for &(substation, admittance) in &grid.shunts {
            self.own[self.busbar_nodes[substation][0]] += admittance;
        }
        self.links.clear();
        for (id, line) in
            grid.lines.iter().enumerate().filter(|(_, line)| topology[line.positions[0]] > 0)
        {
            let nodes = [self.node_of[line.positions[0]], self.node_of[line.positions[1]]];
            self.own[nodes[0]] += line.admittance.own[0];
            self.own[nodes[1]] += line.admittance.own[1];
            self.links.push(Link {
                nodes,
                mutual: line.admittance.mutual,
                line: id,
                places: [0; 2],
            });
        }
        self.whole =
            count_islands(&mut self.roots, count, self.links.iter().map(|link| link.nodes)) == 1;
        if self.whole {
            self.shape_layout(grid);
            for link in &mut self.links {
                link.places = self.layout.places(link.nodes[0], link.nodes[1]);
            }
        }
    }

    /// Leaves room for every line between any busbars in use at its ends. One layout then serves
    /// while lines switch, and through a search of all the ways to split one substation.
    fn shape_layout(&mut self, grid: &Grid) {
        if self.shaped_for != self.busbar_nodes {
            self.shaped_for.clone_from(&self.busbar_nodes);
            let edges = grid.lines.iter().flat_map(|line| {
                let [[a, b], [c, d]] = line.substations.map(|at| self.busbar_nodes[at]);
                [[a, c], [a, d], [b, c], [b, d]]
            });
            self.layout.shape(self.roles.len(), edges.filter(|edge| !edge.contains(&NO_NODE)));
        }
    }

    fn number_nodes(&mut self, grid: &Grid) -> usize {
        const IN_USE: usize = 0;
        refill(&mut self.busbar_nodes, grid.substations.len(), [NO_NODE; 2]);
        let placed = || grid.elements.iter().zip(&self.topology);
        for (element, &busbar) in placed().filter(|(_, busbar)| **busbar > 0) {
            self.busbar_nodes[element.substation][busbar as usize - 1] = IN_USE;
        }
        for &(substation, _) in &grid.shunts {
            self.busbar_nodes[substation][0] = IN_USE;
        }
        // pandapower drops a static generator that is left alone on its busbar.
        if grid.plate.physics == Physics::Lightsim2grid {
            for unit in &grid.plate.static_generators {
                self.busbar_nodes[unit.substation][0] = IN_USE;
            }
        }
        let mut count = 0;
        for &substation in &grid.elimination_order {
            for node in self.busbar_nodes[substation].iter_mut().filter(|node| **node == IN_USE) {
                *node = count;
                count += 1;
            }
        }
        self.node_of.clear();
        self.node_of.extend(placed().map(|(element, &busbar)| match busbar {
            1.. => self.busbar_nodes[element.substation][busbar as usize - 1],
            _ => NO_NODE,
        }));
        count
    }
}

pub(super) fn refill<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
    values.clear();
    values.resize(len, value);
}
