//! Every operation of every instruction set, against scalar arithmetic.

use std::array::from_fn;

use super::{
    InstructionSet, Kernel, LANES, Mask, Real, Row, Vector, Wide, exp, exp_precise, ln,
    transpose_rows,
};

type Lanes = [f32; LANES];

fn assert_lanes_equal(vector: Row, get_expected: impl Fn(usize) -> f32) {
    assert_eq!(
        vector.map(f32::to_bits),
        from_fn(|lane| get_expected(lane).to_bits())
    );
}

fn pack_bits(predicate: impl Fn(usize) -> bool) -> u16 {
    (0..LANES)
        .map(|lane| u16::from(predicate(lane)) << lane)
        .sum()
}

struct OperationCheck(Lanes, Lanes);

impl Kernel for OperationCheck {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(a, b) = self;
        let (x, y) = (V::load(&a), V::load(&b));
        assert_lanes_equal(((x + y) * (x - 2.0) / 3.0).to_row(), |i| {
            (a[i] + b[i]) * (a[i] - 2.0) / 3.0
        });
        assert_lanes_equal(x.abs().sqrt().to_row(), |i| a[i].abs().sqrt());
        assert_lanes_equal(x.trunc().to_row(), |i| a[i] as i32 as f32);
        assert_lanes_equal(x.simd_min(y).to_row(), |i| a[i].simd_min(b[i]));
        assert_lanes_equal(x.simd_max(y).to_row(), |i| a[i].simd_max(b[i]));
        assert_lanes_equal(ln(x.abs() + 0.1).to_row(), |i| ln(a[i].abs() + 0.1));
        assert_lanes_equal(exp(x).to_row(), |i| exp(a[i]));
        assert_lanes_equal(x.shift_in(y).to_row(), |i| {
            if i == 0 { b[LANES - 1] } else { a[i - 1] }
        });
        assert_lanes_equal(exp_precise(x).to_row(), |i| f64::from(a[i]).exp() as f32);
        assert_eq!(x.reduce_min(), a.into_iter().fold(f32::INFINITY, f32::min));

        assert_eq!(x.lt(y).bits(), pack_bits(|i| a[i] < b[i]));
        assert_eq!(
            (x.le(y) & !x.eq(y) | x.gt(y)).bits(),
            pack_bits(|i| a[i] != b[i])
        );
        let selected = V::select(V::Mask::from_bits(0x9c35), x, y);
        assert_lanes_equal(selected.to_row(), |i| {
            if 0x9c35 >> i & 1 == 1 { a[i] } else { b[i] }
        });

        let indices: [f64; 2 * LANES] = from_fn(|i| i as f64);
        let wide = (x.widen().abs() - V::Wide::from_even_elements(&indices)) / V::Wide::splat(3.0);
        assert_eq!(
            wide.to_array(),
            from_fn(|i| (f64::from(a[i].abs()) - indices[2 * i]) / 3.0)
        );

        let matrix: [Row; LANES] = from_fn(|row| Row(from_fn(|lane| (row * LANES + lane) as f32)));
        for (row, vector) in transpose_rows::<V>(&matrix).iter().enumerate() {
            assert_lanes_equal(vector.to_row(), |lane| matrix[lane][row]);
        }
    }
}

#[test]
fn vector_operations_match_scalar_arithmetic() {
    let mut a: Lanes = from_fn(|i| 9.0 * (i as f32).sin());
    let mut b: Lanes = from_fn(|i| 9.0 * (i as f32).cos());
    (a[3], b[3], b[12]) = (0.0, -0.0, a[12]);
    for instructions in InstructionSet::list_supported() {
        instructions.run(OperationCheck(a, b));
    }
}
