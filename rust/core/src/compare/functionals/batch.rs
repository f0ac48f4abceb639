//! A batch of contours of unequal length, with the statistics that most functionals need.

use crate::simd::{LANES, Row, Vector, Wide};

/// Copies each lane's first `lengths` values to `rows`, padded with zeros.
///
/// With `skip_zeros`, zeros are removed and `lengths` is updated.
#[inline(always)]
pub fn copy_prefixes(
    source: &[Row],
    lengths: &mut [usize; LANES],
    skip_zeros: bool,
    rows: &mut Vec<Row>,
) {
    let max_length = lengths.iter().copied().max().unwrap_or(0);
    rows.clear();
    rows.extend_from_slice(&source[..max_length]);
    for (lane, length) in lengths
        .iter_mut()
        .enumerate()
        .filter(|(_, length)| **length > 0)
    {
        if skip_zeros {
            let mut retained_count = 0;
            for row in &source[..*length] {
                rows[retained_count][lane] = row[lane];
                retained_count += usize::from(row[lane] != 0.0);
            }
            *length = retained_count;
        }
        for row in &mut rows[*length..] {
            row[lane] = 0.0;
        }
    }
}

/// One contour per lane. Results for a lane of length 0 are unspecified.
pub struct ContourBatch<'a, V> {
    /// Zero past the end of each contour.
    pub rows: &'a [Row],
    pub length: V,
    pub min: V,
    pub max: V,
    pub mean: V,
}

impl<'a, V: Vector> ContourBatch<'a, V> {
    #[inline(always)]
    pub fn new(rows: &'a [Row], lengths: [usize; LANES]) -> Self {
        let length = V::load(&lengths.map(|length| length as f32));
        let (mut min, mut max) = (V::load(&rows[0]), V::load(&rows[0]));
        let mut sum = V::Wide::splat(0.0);
        for (index, x) in IndexedRows::<V>::new(rows) {
            let is_inside = index.lt(length);
            min.set_where(is_inside, min.simd_min(x));
            max.set_where(is_inside, max.simd_max(x));
            sum = sum + x.widen();
        }
        let mut mean = Row::ZERO;
        for (lane, sum) in sum.to_array().iter().enumerate() {
            mean[lane] = (sum / lengths[lane] as f64) as f32;
        }
        Self {
            rows,
            length,
            min,
            max,
            mean: V::load(&mean),
        }
    }

    #[inline(always)]
    pub fn iter_rows(&self) -> IndexedRows<'a, V> {
        IndexedRows::new(self.rows)
    }

    #[inline(always)]
    pub fn range(&self) -> V {
        self.max - self.min
    }

    /// Returns the minimum plus `fraction` of the range.
    #[inline(always)]
    pub fn get_level(&self, fraction: f32) -> V {
        self.range() * fraction + self.min
    }

    /// Returns `x` minus the mean, and 0 past the end of the contour.
    #[inline(always)]
    pub fn get_deviation(&self, index: V, x: V) -> V::Wide {
        V::select(index.lt(self.length), x, self.mean).widen() - self.mean.widen()
    }
}

/// Yields each row's index and values.
pub struct IndexedRows<'a, V> {
    rows: std::slice::Iter<'a, Row>,
    index: V,
}

impl<'a, V: Vector> IndexedRows<'a, V> {
    #[inline(always)]
    fn new(rows: &'a [Row]) -> Self {
        Self {
            rows: rows.iter(),
            index: V::splat(-1.0),
        }
    }
}

impl<V: Vector> Iterator for IndexedRows<'_, V> {
    type Item = (V, V);

    #[inline(always)]
    fn next(&mut self) -> Option<(V, V)> {
        let row = self.rows.next()?;
        self.index = self.index + 1.0;
        Some((self.index, V::load(row)))
    }
}
