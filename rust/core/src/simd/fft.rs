//! Power spectra of [`LANES`] frames at once, one frame per lane.

use std::f64::consts::TAU;
use std::ops::{Add, Sub};

use super::dispatch::{InstructionSet, Kernel};
use super::vector::{LANES, Row, Vector};

/// Fills `frames[i][lane]` with `samples[lane * hop + i]`. Its length is a multiple of [`LANES`].
#[inline(always)]
pub fn gather_frames<V: Vector>(samples: &[f32], hop: usize, frames: &mut [Row]) {
    for (block, rows) in frames.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut matrix = [V::zero(); LANES];
        for (lane, vector) in matrix.iter_mut().enumerate() {
            *vector = V::from_slice(&samples[lane * hop + block * LANES..]);
        }
        V::transpose(&mut matrix);
        for (row, vector) in rows.iter_mut().zip(&matrix) {
            *row = vector.to_row();
        }
    }
}

/// Transposes the first [`LANES`] rows.
#[inline(always)]
pub fn transpose_rows<V: Vector>(rows: &[Row]) -> [V; LANES] {
    let mut matrix = [V::zero(); LANES];
    for (vector, row) in matrix.iter_mut().zip(&rows[..LANES]) {
        *vector = V::load(row);
    }
    V::transpose(&mut matrix);
    matrix
}

#[derive(Clone, Copy)]
struct Complex<V>(V, V);

impl<V: Vector> Complex<V> {
    #[inline(always)]
    fn load(rows: &[Row; 2]) -> Self {
        Self(V::load(&rows[0]), V::load(&rows[1]))
    }

    #[inline(always)]
    fn to_rows(self) -> [Row; 2] {
        [self.0.to_row(), self.1.to_row()]
    }

    #[inline(always)]
    fn rotate(self, [cos, sin]: [f32; 2]) -> Self {
        Self(self.0 * cos - self.1 * sin, self.0 * sin + self.1 * cos)
    }

    /// `self − i·other` and `self + i·other`.
    #[inline(always)]
    fn butterfly(self, other: Self) -> (Self, Self) {
        (
            Self(self.0 + other.1, self.1 - other.0),
            Self(self.0 - other.1, self.1 + other.0),
        )
    }

    #[inline(always)]
    fn norm_squared(self) -> Row {
        (self.0 * self.0 + self.1 * self.1).to_row()
    }
}

impl<V: Vector> Add for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<V: Vector> Sub for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

#[inline(always)]
fn dft4<V: Vector>(x: [Complex<V>; 4]) -> [Complex<V>; 4] {
    let (even, odd) = (x[0] + x[2], x[1] + x[3]);
    let (first, third) = (x[0] - x[2]).butterfly(x[1] - x[3]);
    [even + odd, first, even - odd, third]
}

#[inline(always)]
fn dft8<V: Vector>(x: [Complex<V>; 8]) -> [Complex<V>; 8] {
    const HALF: f32 = std::f32::consts::FRAC_1_SQRT_2;
    let even = dft4([x[0], x[2], x[4], x[6]]);
    let odd = dft4([x[1], x[3], x[5], x[7]]);
    let one = Complex((odd[1].0 + odd[1].1) * HALF, (odd[1].1 - odd[1].0) * HALF);
    let three = Complex((odd[3].0 + odd[3].1) * HALF, (odd[3].1 - odd[3].0) * HALF);
    let (y2, y6) = even[2].butterfly(odd[2]);
    let (y3, y7) = even[3].butterfly(three);
    [
        even[0] + odd[0],
        even[1] + one,
        y2,
        y3,
        even[0] - odd[0],
        even[1] - one,
        y6,
        y7,
    ]
}

/// The real and imaginary parts of one complex value per lane.
type ComplexRow = [Row; 2];
/// The cosine and sine of an angle.
type Twiddle = [f32; 2];

/// The plan of a windowed real FFT, computed as a complex FFT of half the size.
pub struct BatchFft {
    /// Pre-scaled by ½ for the final real-FFT split.
    window: Vec<[f32; 2]>,
    /// `exp(−2πik / size)`.
    twiddles: Vec<Twiddle>,
}

impl BatchFft {
    /// Plans for frames as long as `window`, padded with zeros to `size`.
    ///
    /// # Panics
    /// Unless `size` is 512, 1024 or 2048, and the window's length is even and at most `size`.
    pub fn new(window: &[f32], size: usize) -> Self {
        assert!(matches!(size, 512 | 1024 | 2048));
        assert!(window.len() <= size && window.len().is_multiple_of(2));
        let angles = (0..size).map(|k| -TAU * k as f64 / size as f64);
        Self {
            window: window
                .as_chunks()
                .0
                .iter()
                .map(|pair| pair.map(|w| w / 2.0))
                .collect(),
            twiddles: angles
                .map(|angle| [angle.cos() as f32, angle.sin() as f32])
                .collect(),
        }
    }

    /// Writes the `size / 2 + 1` squared magnitudes, unscaled. `scratch` holds at least `size` rows.
    pub fn compute_power(&self, frames: &[Row], scratch: &mut [Row], power: &mut [Row]) {
        InstructionSet::detect().run(FftKernel(self, frames, scratch, power));
    }

    /// `HALF` is half the size. With constant strides, every index is an immediate offset.
    #[inline(always)]
    fn transform<V: Vector, const HALF: usize>(
        &self,
        frames: &[Row],
        scratch: &mut [Row],
        power: &mut [Row],
    ) {
        let values = scratch
            .as_chunks_mut()
            .0
            .first_chunk_mut::<HALF>()
            .expect("scratch holds size rows");
        let twiddles = &self.twiddles[..2 * HALF];
        self.run_first_pass::<V, HALF>(frames.as_chunks().0, values);
        run_pass::<V, 8, 8>(values, twiddles);
        if HALF == 512 {
            run_pass::<V, 8, 64>(values, twiddles);
        } else {
            run_pass::<V, 4, 64>(values, twiddles);
        }
        if HALF == 1024 {
            run_pass::<V, 4, 256>(values, twiddles);
        }
        let power = &mut power[..=HALF];
        for k in 0..=HALF / 2 {
            let low = Complex::<V>::load(&values[k]);
            let high = Complex::<V>::load(&values[(HALF - k) % HALF]);
            let even = Complex(low.0 + high.0, low.1 - high.1);
            let odd = Complex(low.0 - high.0, low.1 + high.1).rotate(twiddles[k]);
            let (low, high) = even.butterfly(odd);
            (power[k], power[HALF - k]) = (low.norm_squared(), high.norm_squared());
        }
    }

    /// Applies the window and writes the 8-point transforms in bit-reversed order.
    #[inline(always)]
    fn run_first_pass<V: Vector, const HALF: usize>(
        &self,
        frames: &[ComplexRow],
        values: &mut [ComplexRow; HALF],
    ) {
        let frames = &frames[..self.window.len()];
        let (blocks, stride) = (values.as_chunks_mut::<8>().0, HALF / 8);
        for first in 0..stride {
            let block = &mut blocks[usize::from((first as u8).reverse_bits()) * stride / 256];
            let mut x = [Complex(V::zero(), V::zero()); 8];
            for (step, value) in x.iter_mut().enumerate() {
                let index = first + step * stride;
                if let Some(weights) = self.window.get(index) {
                    let pair = Complex::<V>::load(&frames[index]);
                    *value = Complex(pair.0 * weights[0], pair.1 * weights[1]);
                }
            }
            for (rows, value) in block.iter_mut().zip(&dft8(x)) {
                *rows = value.to_rows();
            }
        }
    }
}

/// Combines each `RADIX` transforms of length `SPAN`, which are stored in bit-reversed order.
#[inline(always)]
fn run_pass<V: Vector, const RADIX: usize, const SPAN: usize>(
    values: &mut [ComplexRow],
    twiddles: &[Twiddle],
) {
    let step = twiddles.len() / (SPAN * RADIX);
    for group in values.as_chunks_mut::<SPAN>().0.as_chunks_mut::<RADIX>().0 {
        for k in 0..SPAN {
            // A macro unrolls the loads; a loop would pass the values through memory.
            macro_rules! load_inputs {
                    ($($part:literal at $source:literal),*) => {[
                        Complex::<V>::load(&group[0][k]),
                        $(Complex::load(&group[$source % RADIX][k])
                            .rotate(twiddles[$part * k * step])),*
                    ]};
                }
            let outputs: &[_] = if RADIX == 8 {
                &dft8(load_inputs!(1 at 4, 2 at 2, 3 at 6, 4 at 1, 5 at 5, 6 at 3, 7 at 7))
            } else {
                &dft4(load_inputs!(1 at 2, 2 at 1, 3 at 3))
            };
            for (transform, value) in group.iter_mut().zip(outputs) {
                transform[k] = value.to_rows();
            }
        }
    }
}

struct FftKernel<'a>(&'a BatchFft, &'a [Row], &'a mut [Row], &'a mut [Row]);

impl Kernel for FftKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(plan, frames, scratch, power) = self;
        match plan.twiddles.len() {
            512 => plan.transform::<V, 256>(frames, scratch, power),
            1024 => plan.transform::<V, 512>(frames, scratch, power),
            _ => plan.transform::<V, 1024>(frames, scratch, power),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn power_matches_direct_dft_and_is_identical_on_every_instruction_set() {
        let create_row = |i: usize| Row(std::array::from_fn(|lane| ((i * i + lane) as f32).sin()));
        let frames: Vec<Row> = (0..2048).map(create_row).collect();
        for size in [512, 1024, 2048] {
            let window: Vec<f32> = (0..size - 18).map(|i| 1.0 + (i as f32).cos()).collect();
            let plan = BatchFft::new(&window, size);
            let [mut scratch, mut power, mut other] =
                [size, size / 2 + 1, size / 2 + 1].map(|count| vec![Row::ZERO; count]);
            plan.compute_power(&frames, &mut scratch, &mut power);
            for instruction_set in InstructionSet::list_supported() {
                instruction_set.run(FftKernel(&plan, &frames, &mut scratch, &mut other));
                assert!(other == power, "{instruction_set:?}, size {size}");
            }
            for (k, row) in power.iter().enumerate() {
                let lane = k % LANES;
                let (mut real, mut imaginary) = (0.0, 0.0);
                for (i, weight) in window.iter().enumerate() {
                    let value = f64::from(weight * frames[i][lane]);
                    let (sin, cos) = (TAU * (i * k) as f64 / size as f64).sin_cos();
                    (real, imaginary) = (real + value * cos, imaginary + value * sin);
                }
                let error = f64::from(row[lane]).sqrt() - f64::hypot(real, imaginary);
                assert!(error.abs() < 1e-4, "size {size}, bin {k}");
            }
        }
    }
}
