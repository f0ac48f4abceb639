//! A bitonic sorting network that sorts all lanes at once.

use super::vector::{LANES, Row, Vector};

/// Rows that are sorted in registers.
const BLOCK_ROWS: usize = 16;

/// Sorts each lane in ascending order. A lane that contains NaN ends in an unspecified state.
///
/// Every comparator puts the minimum first, so rows between the length and the next power of two
/// count as infinite and are skipped.
#[inline(always)]
pub fn sort_lanes<V: Vector>(rows: &mut Vec<Row>) {
    let row_count = rows.len();
    rows.resize(
        row_count.next_multiple_of(BLOCK_ROWS),
        Row([f32::INFINITY; LANES]),
    );
    for block in rows.as_chunks_mut().0 {
        for register in 0..V::REGISTER_COUNT {
            let mut values = load_block::<V>(block, register);
            compare_mirrored::<V, 2>(&mut values);
            compare_mirrored::<V, 4>(&mut values);
            compare_strided::<V, 1>(&mut values);
            compare_mirrored::<V, 8>(&mut values);
            compare_strided::<V, 2>(&mut values);
            compare_strided::<V, 1>(&mut values);
            compare_mirrored::<V, 16>(&mut values);
            finish_block(values, block, register);
        }
    }
    let mut run_length = BLOCK_ROWS;
    while run_length < rows.len() {
        for runs in rows.chunks_mut(2 * run_length) {
            if runs.len() > run_length {
                merge_runs::<V>(runs, run_length);
            }
        }
        run_length *= 2;
    }
    rows.truncate(row_count);
}

/// Merges the first `run_length` rows with the rest; both parts are sorted.
#[inline(always)]
fn merge_runs<V: Vector>(rows: &mut [Row], run_length: usize) {
    let (low, high) = rows.split_at_mut(run_length);
    for (low, high) in low.iter_mut().rev().zip(high) {
        exchange_rows::<V>(low, high);
    }
    let mut stride = run_length / 2;
    while stride >= BLOCK_ROWS {
        for part in rows.chunks_mut(2 * stride) {
            let (low, high) = part.split_at_mut(stride.min(part.len()));
            for (low, high) in low.iter_mut().zip(high) {
                exchange_rows::<V>(low, high);
            }
        }
        stride /= 2;
    }
    for block in rows.as_chunks_mut().0 {
        for register in 0..V::REGISTER_COUNT {
            let mut values = load_block::<V>(block, register);
            compare_strided::<V, 8>(&mut values);
            finish_block(values, block, register);
        }
    }
}

#[inline(always)]
fn exchange_rows<V: Vector>(low: &mut Row, high: &mut Row) {
    let (a, b) = (V::load(low), V::load(high));
    (*low, *high) = (a.simd_min(b).to_row(), a.simd_max(b).to_row());
}

#[inline(always)]
fn exchange_values<V: Vector>(values: &mut [V; BLOCK_ROWS], low: usize, high: usize) {
    let (a, b) = (values[low], values[high]);
    (values[low], values[high]) = (a.simd_min(b), a.simd_max(b));
}

#[inline(always)]
fn load_block<V: Vector>(block: &[Row; BLOCK_ROWS], register: usize) -> [V; BLOCK_ROWS] {
    let mut values = [V::zero(); BLOCK_ROWS];
    for (value, row) in values.iter_mut().zip(block) {
        *value = V::load_register(row, register);
    }
    values
}

/// Compares each value with its mirror image, in groups of `SIZE`.
#[inline(always)]
fn compare_mirrored<V: Vector, const SIZE: usize>(values: &mut [V; BLOCK_ROWS]) {
    for pair in 0..BLOCK_ROWS / 2 {
        let low = pair + pair / (SIZE / 2) * (SIZE / 2);
        exchange_values(values, low, low ^ (SIZE - 1));
    }
}

/// Compares each value with the one `STRIDE` rows away.
#[inline(always)]
fn compare_strided<V: Vector, const STRIDE: usize>(values: &mut [V; BLOCK_ROWS]) {
    for pair in 0..BLOCK_ROWS / 2 {
        let low = pair + pair / STRIDE * STRIDE;
        exchange_values(values, low, low + STRIDE);
    }
}

/// Sorts two bitonic halves and stores them.
#[inline(always)]
fn finish_block<V: Vector>(
    mut values: [V; BLOCK_ROWS],
    block: &mut [Row; BLOCK_ROWS],
    register: usize,
) {
    compare_strided::<V, 4>(&mut values);
    compare_strided::<V, 2>(&mut values);
    compare_strided::<V, 1>(&mut values);
    for (row, value) in block.iter_mut().zip(&values) {
        value.store_register(row, register);
    }
}

#[cfg(test)]
mod tests {
    use super::super::{InstructionSet, Kernel};
    use super::*;

    struct SortKernel<'a>(&'a mut Vec<Row>);

    impl Kernel for SortKernel<'_> {
        type Output = ();

        #[inline(always)]
        fn run<V: Vector>(self) {
            sort_lanes::<V>(self.0);
        }
    }

    #[test]
    fn sort_matches_std() {
        for row_count in 0..200 {
            let get_value = |row: usize, lane: usize| ((row * row + 31 * lane * row) % 97) as f32;
            for instruction_set in InstructionSet::list_supported() {
                let make_row = |row| Row(std::array::from_fn(|lane| get_value(row, lane)));
                let mut rows = (0..row_count).map(make_row).collect();
                instruction_set.run(SortKernel(&mut rows));
                for lane in 0..LANES {
                    let mut expected: Vec<_> =
                        (0..row_count).map(|row| get_value(row, lane)).collect();
                    expected.sort_by(f32::total_cmp);
                    assert!(rows.iter().map(|row| row[lane]).eq(expected));
                }
            }
        }
    }
}
