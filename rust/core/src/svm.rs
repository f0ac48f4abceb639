//! One-versus-one C-SVC on a precomputed Gram matrix.
//!
//! Sequential minimal optimisation with second-order working-set selection (Fan, Chen and Lin 2005).

/// The largest violation of the optimality conditions at convergence; libsvm's default.
const TOLERANCE: f64 = 1e-3;
/// Replaces a non-positive curvature, which duplicate clips produce.
const MIN_CURVATURE: f64 = 1e-12;
const MAX_ITERATIONS_PER_CLIP: usize = 1000;

/// Invalid arguments to [`solve_duals`].
#[derive(Debug, thiserror::Error)]
pub enum SvmError {
    /// The per-clip arrays differ in length.
    #[error("rows, labels and upper_bounds have lengths {0:?}; expected equal lengths")]
    Lengths([usize; 3]),
    /// A training row is outside the Gram matrix.
    #[error("rows contains {0}; expected an index below {1}")]
    Row(usize, usize),
    /// A class below the highest label has no clip.
    #[error("labels has no clip of class {0}; expected every class from 0 to the highest")]
    MissingClass(usize),
}

/// A row-major square matrix of dot products.
#[derive(Clone, Copy)]
pub struct GramMatrix<'a> {
    /// `size * size` values.
    pub values: &'a [f32],
    /// The number of rows and of columns.
    pub size: usize,
}

/// One hyperplane for each pair of classes, in the order (0, 1), (0, 2), … (1, 2), …
pub struct DualSolution {
    /// `(pairs, size)`: α·y, positive for the first class of the pair.
    pub coefficients: Vec<f32>,
    /// The intercept of each pair.
    pub biases: Vec<f64>,
}

/// Trains on `rows` of `gram`, given each row's label and the upper bound of its α.
///
/// # Errors
/// [`SvmError`] if the arguments are inconsistent.
pub fn solve_duals(
    gram: GramMatrix,
    rows: &[usize],
    labels: &[usize],
    upper_bounds: &[f64],
) -> Result<DualSolution, SvmError> {
    let lengths = [rows.len(), labels.len(), upper_bounds.len()];
    if lengths != [rows.len(); 3] {
        return Err(SvmError::Lengths(lengths));
    }
    if let Some(&row) = rows.iter().find(|&&row| row >= gram.size) {
        return Err(SvmError::Row(row, gram.size));
    }
    let mut classes: Vec<Vec<usize>> = Vec::new();
    for class in 0..=labels.iter().copied().max().unwrap_or(0) {
        classes.push((0..rows.len()).filter(|&i| labels[i] == class).collect());
        if classes[class].is_empty() {
            return Err(SvmError::MissingClass(class));
        }
    }
    let (mut coefficients, mut biases, mut submatrix) = (Vec::new(), Vec::new(), Vec::new());
    for (class, positives) in classes.iter().enumerate() {
        for negatives in &classes[class + 1..] {
            let clips = || positives.iter().chain(negatives);
            let pair_rows: Vec<usize> = clips().map(|&clip| rows[clip]).collect();
            submatrix.clear();
            for &row in &pair_rows {
                let values = &gram.values[row * gram.size..][..gram.size];
                submatrix.extend(pair_rows.iter().map(|&column| values[column]));
            }
            let bounds: Vec<f64> = clips().map(|&clip| upper_bounds[clip]).collect();
            let (solution, bias) = solve_binary_dual(&submatrix, &bounds, positives.len());
            let offset = coefficients.len();
            coefficients.resize(offset + gram.size, 0.0);
            for (&row, value) in pair_rows.iter().zip(solution) {
                coefficients[offset + row] += value as f32;
            }
            biases.push(bias);
        }
    }
    Ok(DualSolution {
        coefficients,
        biases,
    })
}

/// Returns α·y and the intercept. The first `positive_count` clips have y = +1.
fn solve_binary_dual(gram: &[f32], bounds: &[f64], positive_count: usize) -> (Vec<f64>, f64) {
    let size = bounds.len();
    let get_row = |clip: usize| &gram[clip * size..][..size];
    let diagonal: Vec<f64> = (0..size).map(|i| get_row(i)[i].into()).collect();
    let get_target = |clip: usize| if clip < positive_count { 1.0 } else { -1.0 };
    // The target minus the margin without its intercept: the gradient of the dual objective.
    let mut residuals: Vec<f64> = (0..size).map(get_target).collect();
    let signed_bounds = || bounds.iter().zip(&residuals).map(|(bound, y)| bound * y);
    let lower: Vec<f64> = signed_bounds().map(|bound| bound.min(0.0)).collect();
    let upper: Vec<f64> = signed_bounds().map(|bound| bound.max(0.0)).collect();
    let mut solution = vec![0.0; size];
    let (mut max_residual, mut min_residual) = (0.0, 0.0);

    for _ in 0..MAX_ITERATIONS_PER_CLIP * size {
        let mut first = 0;
        (max_residual, min_residual) = (f64::NEG_INFINITY, f64::INFINITY);
        for clip in 0..size {
            if residuals[clip] > max_residual && solution[clip] < upper[clip] {
                (first, max_residual) = (clip, residuals[clip]);
            }
        }
        let first_row = get_row(first);
        let (mut second, mut best_gain, mut step) = (None, 0.0, 0.0);
        for clip in (0..size).filter(|&clip| solution[clip] > lower[clip]) {
            min_residual = min_residual.min(residuals[clip]);
            let slope = (max_residual - residuals[clip]).max(0.0);
            let curvature = diagonal[first] + diagonal[clip] - 2.0 * f64::from(first_row[clip]);
            let curvature = curvature.max(MIN_CURVATURE);
            if slope * slope > best_gain * curvature {
                step = slope / curvature;
                (second, best_gain) = (Some(clip), slope * step);
            }
        }
        let Some(second) = second.filter(|_| max_residual - min_residual >= TOLERANCE) else {
            break;
        };
        let headroom = (
            upper[first] - solution[first],
            solution[second] - lower[second],
        );
        step = step.min(headroom.0).min(headroom.1);
        // Subtracting from the bound lands on it exactly when the step uses all the headroom.
        solution[first] = upper[first] - (headroom.0 - step);
        solution[second] = lower[second] + (headroom.1 - step);
        for ((residual, &a), &b) in residuals.iter_mut().zip(first_row).zip(get_row(second)) {
            *residual -= step * (f64::from(a) - f64::from(b));
        }
    }

    let is_free = |&clip: &usize| lower[clip] < solution[clip] && solution[clip] < upper[clip];
    let free: Vec<usize> = (0..size).filter(is_free).collect();
    let bias = if free.is_empty() {
        f64::midpoint(max_residual, min_residual)
    } else {
        free.iter().map(|&clip| residuals[clip]).sum::<f64>() / free.len() as f64
    };
    (solution, bias)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hyperplane_bisects_the_support_vectors() {
        let points = [5.0, 3.0, 1.0, -4.0];
        let values = points.map(|a| points.map(|b| a * b));
        let gram = GramMatrix {
            values: values.as_flattened(),
            size: 4,
        };
        let solution = solve_duals(gram, &[0, 1, 2, 3], &[0, 0, 1, 1], &[10.0; 4]).unwrap();
        let expected = [0.0, 0.5, -0.5, 0.0];
        for (actual, expected) in solution.coefficients.iter().zip(expected) {
            assert!((actual - expected).abs() < 1e-3);
        }
        assert!((solution.biases[0] + 2.0).abs() < 1e-2);
    }
}
