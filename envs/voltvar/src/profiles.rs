//! Random days: a scale on each load and on the sunlight, drawn every quarter of an hour.

use std::f64::consts::PI;

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

const KNOT_SECONDS: u32 = 900;
const LOAD_NOISE: f64 = 0.05;
/// From one knot to the next.
const LOAD_CORRELATION: f64 = 0.9;
const CLOUD_CORRELATION: f64 = 0.8;

/// A stationary Gaussian AR(1) series of variance 1.
#[derive(Clone, Copy)]
struct Noise(f64);

impl Noise {
    fn new(stream: &mut Stream) -> Self {
        Self(stream.sample(StandardNormal))
    }

    #[inline]
    fn next(&mut self, correlation: f64, stream: &mut Stream) -> f64 {
        let innovation: f64 = stream.sample(StandardNormal);
        self.0 = correlation * self.0 + (1.0 - correlation * correlation).sqrt() * innovation;
        self.0
    }
}

#[derive(Clone)]
struct Customer {
    /// The rest of its load is a shop's.
    home_share: f64,
    size: f64,
    noise: Noise,
    /// At the last knot, and at the next.
    scales: [f64; 2],
}

#[derive(Clone)]
pub(crate) struct RandomDay {
    stream: Stream,
    /// Whether it supplies the course of the day too, or only varies the feeder's shapes.
    has_own_shapes: bool,
    shift_hours: f64,
    cloudiness: f64,
    clouds: Noise,
    customers: Vec<Customer>,
    sunlight: [f64; 2],
    /// The time of the next knot.
    seconds: u32,
}

impl RandomDay {
    pub fn new(mut stream: Stream, loads: usize, has_own_shapes: bool) -> Self {
        let level = stream.random_range(0.7..1.2);
        let customer = |_| Customer {
            home_share: stream.random_range(0.5..1.0),
            size: level * stream.random_range(0.8..1.2),
            noise: Noise::new(&mut stream),
            scales: [0.0; 2],
        };
        let mut day = Self {
            customers: (0..loads).map(customer).collect(),
            shift_hours: stream.random_range(-1.0..1.0),
            cloudiness: stream.random::<f64>().powi(2),
            clouds: Noise::new(&mut stream),
            sunlight: [0.0; 2],
            seconds: 0,
            has_own_shapes,
            stream,
        };
        day.draw_knot();
        day
    }

    /// The scale on the sunlight, and that on each load. Time may not go back.
    pub fn at(&mut self, seconds: u32) -> (f64, impl Iterator<Item = f64>) {
        while self.seconds < seconds {
            self.seconds += KNOT_SECONDS;
            self.draw_knot();
        }
        let early = f64::from(self.seconds - seconds) / f64::from(KNOT_SECONDS);
        let between = move |[last, next]: [f64; 2]| next + early * (last - next);
        (between(self.sunlight), self.customers.iter().map(move |own| between(own.scales)))
    }

    fn draw_knot(&mut self) {
        let [home, shop, sun] = if self.has_own_shapes { self.shapes() } else { [1.0; 3] };
        for Customer { home_share, size, noise, scales } in &mut self.customers {
            let usual = *size * (*home_share * home + (1.0 - *home_share) * shop);
            let noise = LOAD_NOISE * noise.next(LOAD_CORRELATION, &mut self.stream);
            *scales = [scales[1], usual * (1.0 + noise)];
        }
        let clouds = self.clouds.next(CLOUD_CORRELATION, &mut self.stream);
        let shade = self.cloudiness / (1.0 + libm::exp(-2.0 * clouds));
        self.sunlight = [self.sunlight[1], sun * (1.0 - shade)];
    }

    /// A home's load, a shop's and a clear sky's sun, at the next knot.
    fn shapes(&self) -> [f64; 3] {
        let hour = f64::from(self.seconds) / 3600.0;
        let peak = |centre: f64, width: f64| {
            let apart = (hour - self.shift_hours - centre).abs();
            libm::exp(-(apart.min(24.0 - apart) / width).powi(2) / 2.0)
        };
        let is_day = hour > 6.0 && hour < 18.0;
        [
            0.35 + 0.3 * peak(7.5, 1.5) + 0.65 * peak(19.0, 2.5),
            0.3 + 0.7 * peak(13.0, 4.0),
            if is_day { libm::sin(PI * (hour - 6.0) / 12.0) } else { 0.0 },
        ]
    }
}
