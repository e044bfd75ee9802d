//! Arithmetic on one number from each of 32 rows at once. Lanes never mix and nothing is fused, so a
//! row's result is the same in any batch and on any instruction set.

use fearless_simd::{Simd, f64x8, prelude::*};

/// The rows that pass through a network together: enough to hide the latency of a chain of additions.
pub(crate) const BLOCK: usize = 32;

/// One number for each row of a block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Lanes([[f64; 8]; 4]);

impl Lanes {
    pub(crate) fn get(&self, row: usize) -> f64 {
        self.0.as_flattened()[row]
    }

    pub(crate) fn set(&mut self, row: usize, value: f64) {
        self.0.as_flattened_mut()[row] = value;
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S) -> Wide<S> {
        let [a, b, c, d] = &self.0;
        Wide([
            f64x8::load_array_ref(simd, a),
            f64x8::load_array_ref(simd, b),
            f64x8::load_array_ref(simd, c),
            f64x8::load_array_ref(simd, d),
        ])
    }
}

/// A sum over rows, kept in eight parts until its total is needed.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct PartialSum([f64; 8]);

impl PartialSum {
    #[inline(always)]
    pub(crate) fn add<S: Simd>(&mut self, simd: S, Wide([a, b, c, d]): Wide<S>) {
        (f64x8::load_array_ref(simd, &self.0) + ((a + b) + (c + d))).store_array(&mut self.0);
    }

    /// The total, leaving 0.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> f64 {
        let [a, b, c, d, e, f, g, h] = std::mem::take(&mut self.0);
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }
}

/// [`Lanes`] in registers.
#[derive(Clone, Copy)]
pub(crate) struct Wide<S: Simd>([f64x8<S>; 4]);

macro_rules! lanewise {
    ($($method:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $method(self, Self([e, f, g, h]): Self) -> Self {
            let Self([a, b, c, d]) = self;
            Self([a.$method(e), b.$method(f), c.$method(g), d.$method(h)])
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<S: Simd> std::ops::$name for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, Self([e, f, g, h]): Self) -> Self {
                let Self([a, b, c, d]) = self;
                Self([a.$method(e), b.$method(f), c.$method(g), d.$method(h)])
            }
        }

        impl<S: Simd> std::ops::$name<f64> for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, number: f64) -> Self {
                self.$method(self.filled(number))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Wide<S> {
    lanewise!(min, max);

    #[inline(always)]
    pub(crate) fn splat(simd: S, number: f64) -> Self {
        Self([f64x8::splat(simd, number); 4])
    }

    #[inline(always)]
    pub(crate) fn filled(self, number: f64) -> Self {
        Self::splat(self.0[0].simd, number)
    }

    #[inline(always)]
    pub(crate) fn store(self) -> Lanes {
        let Self([a, b, c, d]) = self;
        Lanes([a.to_array(), b.to_array(), c.to_array(), d.to_array()])
    }

    /// The exponential to 11 digits, of the value clamped to ±40, where a sigmoid has long saturated.
    /// The system's own would not vectorise, and takes most of a gradient's time.
    #[inline(always)]
    pub(crate) fn exp(self) -> Self {
        const HALVINGS: u32 = 8;
        const FACTORIALS: [f64; 9] = [362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
        let small = self.max(self.filled(-40.0)).min(self.filled(40.0)) * (1.0 / f64::from(1 << HALVINGS));
        let mut series = self.filled(0.0);
        for inverse in const { inverses(FACTORIALS) } {
            series = (series + inverse) * small;
        }
        let mut power = series + 1.0;
        for _ in 0..HALVINGS {
            power = power * power;
        }
        power
    }
}

const fn inverses<const N: usize>(mut numbers: [f64; N]) -> [f64; N] {
    let mut position = 0;
    while position < N {
        numbers[position] = 1.0 / numbers[position];
        position += 1;
    }
    numbers
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn the_exponential_matches_the_system_s() {
        for step in -400..=400 {
            let x = f64::from(step) / 10.0;
            let ours = dispatch!(Level::new(), simd => Wide::splat(simd, x).exp().store().get(31));
            approx::assert_relative_eq!(ours, x.exp(), max_relative = 1e-11);
        }
    }
}
