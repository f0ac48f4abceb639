//! Macros that build a vector type from an array of registers and the names of their intrinsics.

/// An array of `$value` for each listed register `$i`.
macro_rules! map_registers {
    ($i:ident in [$($register:literal)*] => $value:expr) => {
        unsafe { [$({ let $i: usize = $register; $value }),*] }
    };
}

macro_rules! impl_operators {
    ($vector:ident $registers:tt: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(map_registers!(i in $registers => $intrinsic(self.0[i], other.0[i])))
            }
        }
    )*};
}

/// Gives a vector type the arithmetic operators with an `f32` on the right.
macro_rules! impl_scalar_operators {
    ($vector:ty) => {
        impl_scalar_operators!($vector: Add add, Sub sub, Mul mul, Div div);
    };
    ($vector:ty: $($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator<f32> for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                std::ops::$operator::$method(self, <Self as Real>::splat(other))
            }
        }
    )*};
}

macro_rules! impl_real {
    ($vector:ident $registers:tt: $min:ident $max:ident $add:ident $sub:ident $left:ident
     $right:ident $to_float:ident $to_integer:ident $splat_integer:ident) => {
        impl Real for $vector {
            #[inline(always)]
            fn splat(value: f32) -> Self {
                Self(cast([value; LANES]))
            }

            #[inline(always)]
            fn simd_min(self, other: Self) -> Self {
                Self(map_registers!(i in $registers => $min(self.0[i], other.0[i])))
            }

            #[inline(always)]
            fn simd_max(self, other: Self) -> Self {
                Self(map_registers!(i in $registers => $max(self.0[i], other.0[i])))
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                let power = map_registers!(i in $registers =>
                    $right::<23>($sub(cast(self.0[i]), $splat_integer(SQRT_HALF_BITS))));
                let mantissa = map_registers!(i in $registers => $sub(cast(self.0[i]), $left::<23>(power[i])));
                (Self(cast(mantissa)), Self(map_registers!(i in $registers => $to_float(power[i]))))
            }

            #[inline(always)]
            fn ldexp(self, power: Self) -> Self {
                Self(cast(map_registers!(i in $registers =>
                    $add(cast(self.0[i]), $left::<23>($to_integer(power.0[i]))))))
            }
        }
    };
}

macro_rules! impl_wide {
    ($vector:ident $registers:tt: $and_not:ident, |$low:ident, $high:ident| $evens:expr) => {
        impl Wide for $vector {
            #[inline(always)]
            fn splat(value: f64) -> Self {
                Self(cast([value; LANES]))
            }

            #[inline(always)]
            fn from_slice(values: &[f64]) -> Self {
                Self(cast(*values.first_chunk::<LANES>().expect("values has at least LANES elements")))
            }

            #[inline(always)]
            fn to_array(self) -> [f64; LANES] {
                cast(self.0)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                Self(map_registers!(i in $registers => $and_not(Self::splat(-0.0).0[i], self.0[i])))
            }

            #[inline(always)]
            fn from_even_elements(values: &[f64]) -> Self {
                let both = [Self::from_slice(values).0, Self::from_slice(&values[LANES..]).0];
                let both = both.as_flattened();
                Self(map_registers!(i in $registers => {
                    let ($low, $high) = (both[2 * i], both[2 * i + 1]);
                    $evens
                }))
            }
        }
    };
}

/// The part of [`Vector`] that differs only in the names of its intrinsics.
macro_rules! elementwise_methods {
    ($register:ty, $registers:tt: $and_not:ident $sqrt:ident $to_float:ident $to_integer:ident) => {
        const REGISTER_COUNT: usize = size_of::<Self>() / size_of::<$register>();

        #[inline(always)]
        fn load_register(row: &Row, register: usize) -> Self {
            let part: [f32; LANES / Self::REGISTER_COUNT] = row.as_chunks().0[register];
            Self([cast(part); _])
        }

        #[inline(always)]
        fn store_register(self, row: &mut Row, register: usize) {
            row.as_chunks_mut::<{ LANES / Self::REGISTER_COUNT }>().0[register] = cast(self.0[0]);
        }

        #[inline(always)]
        fn load(row: &[f32; LANES]) -> Self {
            Self(cast(*row))
        }

        #[inline(always)]
        fn to_row(self) -> Row {
            Row(cast(self.0))
        }

        #[inline(always)]
        fn abs(self) -> Self {
            Self(map_registers!(i in $registers => $and_not(Self::splat(-0.0).0[i], self.0[i])))
        }

        #[inline(always)]
        fn sqrt(self) -> Self {
            Self(map_registers!(i in $registers => $sqrt(self.0[i])))
        }

        #[inline(always)]
        fn trunc(self) -> Self {
            Self(map_registers!(i in $registers => $to_float($to_integer(self.0[i]))))
        }
    };
}
