//! The group SU(3), its Lie algebra and complex 3x3 matrices, over any [`Number`].
//!
//! The algebra has the basis `T_a = i lambda_a / sqrt(2)`, orthonormal under `Re tr(A^dagger B)`.
//!
//! [`Number`]: crate::simd::Number

mod algebra;
mod complex;
mod factor;
mod group;
mod matrix;
mod operator;

pub use algebra::Algebra;
pub use complex::Complex;
pub use factor::{Factor, add_to_row, scaled_row};
pub use group::{Su2, Su3};
pub use matrix::Matrix;
pub use operator::Operator;
