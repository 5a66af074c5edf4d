//! Interpolation of a smooth curve known on a rising grid.

/// The weights, by grid point, that give the value at `x` of the cubic through the four nearest
/// points, or of a lower polynomial if there are fewer.
pub fn cubic_weights(grid: &[f64], x: f64) -> Vec<(usize, f64)> {
    let first = grid
        .partition_point(|&point| point < x)
        .saturating_sub(2)
        .min(grid.len().saturating_sub(4));
    let points = first..grid.len().min(first + 4);
    let weight = |k: usize| {
        points.clone().filter(|&j| j != k).map(|j| (x - grid[j]) / (grid[k] - grid[j])).product()
    };
    points.clone().map(|k| (k, weight(k))).collect()
}

/// The same for the slope of that cubic at the grid point `k`.
pub fn slope_weights(grid: &[f64], k: usize) -> Vec<(usize, f64)> {
    // Both points lie in the interval that ends at the grid point, so one cubic serves them.
    const NUDGE: f64 = 1e-6;
    let pairs = cubic_weights(grid, grid[k]).into_iter().zip(cubic_weights(grid, grid[k] - NUDGE));
    pairs.map(|((k, here), (_, before))| (k, (here - before) / NUDGE)).collect()
}

/// Where the curve through `values` first rises to `level`, and its slope there.
pub fn first_crossing(grid: &[f64], values: &[f64], level: f64) -> Option<(f64, f64)> {
    let above = (1..grid.len()).find(|&k| values[k - 1] < level && values[k] >= level)?;
    let curve =
        |x: f64| cubic_weights(grid, x).iter().map(|&(k, weight)| weight * values[k]).sum::<f64>();
    let (mut low, mut high) = (grid[above - 1], grid[above]);
    let nudge = 1e-4 * (high - low);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        *(if curve(middle) < level { &mut low } else { &mut high }) = middle;
    }
    Some((high, (curve(high + nudge) - curve(high - nudge)) / (2.0 * nudge)))
}
