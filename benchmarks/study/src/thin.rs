//! Fewer points for a long line.

/// About one for every two pixels of a wide panel.
const STRETCHES: usize = 450;

/// Keeps the ends, and the lowest and highest point of each short stretch, so that no spike is lost.
pub fn thin(mut points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    // The inside of a level run changes nothing, so a signal that seldom moves stays exact.
    let level = |at: usize| {
        points.get(at.wrapping_sub(1)..at + 2).is_some_and(|three| {
            three.len() == 3 && three.iter().all(|point| point[1] == three[0][1])
        })
    };
    points = (0..points.len()).filter(|&at| !level(at)).map(|at| points[at]).collect();
    let [first, inner @ .., last] = &points[..] else { return points };
    if inner.len() <= 2 * STRETCHES {
        return points;
    }
    let width = (last[0] - first[0]) / STRETCHES as f64;
    let stretch = |point: &[f64; 2]| ((point[0] - first[0]) / width) as i64;
    let mut kept = vec![*first];
    for points in inner.chunk_by(|a, b| stretch(a) == stretch(b)) {
        let by_height = |a: &usize, b: &usize| points[*a][1].total_cmp(&points[*b][1]);
        let lowest = (0..points.len()).min_by(by_height).unwrap_or(0);
        let highest = (0..points.len()).max_by(by_height).unwrap_or(0);
        kept.extend([lowest.min(highest), lowest.max(highest)].map(|at| points[at]));
    }
    kept.push(*last);
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::{RngExt, stream};

    use super::*;

    #[test]
    fn every_spike_survives() {
        let mut noise = stream(0, "thin", 0);
        let mut points: Vec<_> = (0..100_000).map(|x| [f64::from(x), noise.random()]).collect();
        let spikes = [(17, 9.0), (18, -9.0), (50_000, 3.0), (99_998, -2.0)];
        spikes.iter().for_each(|&(at, height)| points[at][1] = height);
        let thinned = thin(points.clone());
        assert!(thinned.len() <= 2 * STRETCHES + 2 && thinned.is_sorted_by_key(|p| p[0]));
        for at in spikes.map(|spike| spike.0).into_iter().chain([0, 99_999]) {
            assert!(thinned.contains(&points[at]));
        }
    }

    #[test]
    fn a_step_keeps_its_corners() {
        let step = (0..5000).map(|x| [f64::from(x), f64::from(x >= 1234)]).collect();
        assert_eq!(thin(step), [[0.0, 0.0], [1233.0, 0.0], [1234.0, 1.0], [4999.0, 1.0]]);
    }
}
