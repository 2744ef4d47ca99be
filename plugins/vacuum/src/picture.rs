//! Draws an episode as SVG.

use crate::game::Game;
use crate::grid::{CLEAN, Cell, DIRTY, Floor, SIDE};

pub fn draw(game: &Game) -> String {
    let Game { floor, score, step, charges, battery, .. } = game;
    let (dirty, clean) = (outline(floor, DIRTY), outline(floor, CLEAN));
    let trail: String =
        game.trail.iter().map(|cell| format!("{},{} ", cell.x(), cell.z())).collect();
    let charger = |centre: &Cell| format!("M{} {}m-1.5 -1.5h3v3h-3z", centre.x(), centre.z());
    let chargers: String = game.chargers.iter().map(charger).collect();
    let robots: String = game.robots.iter().map(|&robot| disc(robot, "#d55e00")).collect();
    let player = disc(game.player, "#0072b2");
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="690" viewBox="0 0 128 138">
<rect width="128" height="138" fill="#fff"/>
<rect width="128" height="128" fill="#3d4451"/>
<g shape-rendering="crispEdges"><path d="{dirty}" fill="#d9c9a8"/><path d="{clean}" fill="#fff"/></g>
<g transform="translate(.5 .5)">
<path d="{chargers}" fill="#009e73"/>
<polyline points="{trail}" fill="none" stroke="#0072b2" stroke-width=".3" stroke-linejoin="round"/>
{robots}{player}
</g>
<g font-family="sans-serif" font-size="3">
<text x="1" y="132.3">Step {step}: {score} cells cleaned, {charges} charges, battery {battery}</text>
<text x="1" y="136.6" fill="#0072b2">player and its route</text>
<text x="36" y="136.6" fill="#009e73">chargers</text>
<text x="54" y="136.6" fill="#d55e00">other robots</text>
</g>
</svg>
"##
    )
}

/// A path that covers the cells with this code, a run at a time.
fn outline(floor: &Floor, code: u8) -> String {
    let mut path = String::new();
    for z in 0..SIDE {
        let mut x = 0;
        for run in floor.row(Cell::at(0, z), SIDE as usize).chunk_by(u8::eq) {
            if run[0] == code {
                path += &format!("M{x} {z}h{0}v1h-{0}z", run.len());
            }
            x += run.len();
        }
    }
    path
}

fn disc(cell: Cell, colour: &str) -> String {
    let (x, z) = (cell.x(), cell.z());
    format!(
        r##"<circle cx="{x}" cy="{z}" r="1.3" fill="{colour}" stroke="#fff" stroke-width=".3"/>"##
    )
}
