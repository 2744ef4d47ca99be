//! Several numbers handled as one, which the compiler turns into vector instructions.
//!
//! Nothing here fuses a multiplication with an addition, so every processor gives the same bits.

use std::hint::select_unpredictable;
use std::ops::{Add, Div, Mul, Sub};

use crate::matrix::Complex;

pub const LANES: usize = 4;
pub const SINGLES: usize = 8;

macro_rules! lanes {
    ($name:ident, $number:ty, $count:expr, [$($lane:literal),*]) => {
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(align(32))]
        pub struct $name(pub [$number; $count]);

        impl $name {
            #[inline(always)]
            pub fn splat(value: $number) -> Self {
                Self([value; $count])
            }

            #[inline(always)]
            pub fn from_fn(lane: impl Fn(usize) -> $number) -> Self {
                Self([$(lane($lane)),*])
            }

            #[inline(always)]
            pub fn sqrt(self) -> Self {
                Self::from_fn(|k| self.0[k].sqrt())
            }

            /// `then` where `self` is above `limit`, and elsewhere `otherwise`.
            #[inline(always)]
            pub fn above(self, limit: Self, then: Self, otherwise: Self) -> Self {
                Self::from_fn(|k| {
                    select_unpredictable(self.0[k] > limit.0[k], then.0[k], otherwise.0[k])
                })
            }
        }

        lanewise!($name: Add add, Sub sub, Mul mul, Div div);
    };
}

macro_rules! lanewise {
    ($name:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|k| self.0[k].$method(other.0[k]))
            }
        }
    )*};
}

lanes!(Lanes, f64, LANES, [0, 1, 2, 3]);
lanes!(Singles, f32, SINGLES, [0, 1, 2, 3, 4, 5, 6, 7]);

impl Lanes {
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.above(other, self, other)
    }
}

impl Singles {
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_fn(|k| self.0[k].abs())
    }
}

/// Four complex numbers.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Phasors {
    pub re: Lanes,
    pub im: Lanes,
}

impl Phasors {
    #[inline(always)]
    pub fn splat(value: Complex) -> Self {
        Self { re: Lanes::splat(value.re), im: Lanes::splat(value.im) }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Complex {
        Complex::new(self.re.0[lane], self.im.0[lane])
    }

    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, value: Complex) {
        (self.re.0[lane], self.im.0[lane]) = (value.re, value.im);
    }

    #[inline(always)]
    pub fn norm_sqr(self) -> Lanes {
        self.re * self.re + self.im * self.im
    }
}

impl Add for Phasors {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Phasors {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Phasors {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}

/// The place of one number in a slice of [`Phasors`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(u32);

impl Slot {
    /// Nodes fill three lanes of a group at most. In the fourth, voltage stays zero and current
    /// is never read, so ground needs no special case.
    pub const GROUND: Self = Self(LANES as u32 - 1);

    pub fn new(group: usize, lane: usize) -> Self {
        Self((group * LANES + lane) as u32)
    }

    /// The slot of the `index`-th number, when every lane is used.
    pub fn nth(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline(always)]
    pub fn group(self) -> usize {
        self.0 as usize / LANES
    }

    #[inline(always)]
    pub fn lane(self) -> usize {
        self.0 as usize % LANES
    }

    #[inline(always)]
    pub fn get(self, values: &[Phasors]) -> Complex {
        values[self.group()].lane(self.lane())
    }

    #[inline(always)]
    pub fn set(self, values: &mut [Phasors], value: Complex) {
        values[self.group()].set_lane(self.lane(), value);
    }

    #[inline(always)]
    pub fn add(self, values: &mut [Phasors], value: Complex) {
        self.set(values, self.get(values) + value);
    }
}
