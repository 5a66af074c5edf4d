use std::array::from_fn;

use lqflow::su3::{Algebra, Matrix, Operator, Su3};
use num_complex::Complex64 as C;
use rand::RngExt;

use crate::naive;
use crate::support::{assert_close, random};

fn plain(matrix: Matrix<f64>) -> naive::Matrix {
    matrix.0.map(|row| row.map(|entry| C::new(entry.re, entry.im)))
}

fn elements() -> impl Iterator<Item = [Algebra<f64>; 2]> {
    let mut random = random(1);
    (0..100).map(move |_| from_fn(|_| Algebra(from_fn(|_| random.random_range(-0.85..0.85)))))
}

#[test]
fn the_exponential_is_its_taylor_series() {
    // Small elements take a shorter series.
    for x in elements().flat_map(|[x, _]| [1.0, 0.18, 0.0].map(|factor| x.scale(factor))) {
        let expected = naive::exp(&naive::from_coordinates(x.0));
        assert!(naive::distance(&plain(x.rotate(&Su3::identity()).matrix()), &expected) < 5e-15);
    }
}

#[test]
fn structure_constants_are_those_of_the_gell_mann_matrices() {
    for [x, y] in elements() {
        let (a, b) = (naive::from_coordinates(x.0), naive::from_coordinates(y.0));
        let (ab, ba) = (naive::mul(&a, &b), naive::mul(&b, &a));
        let [mut commutator, mut anticommutator] = [Operator::diagonal(0.0); 2];
        commutator.add_commutator(1.0, &x);
        anticommutator.add_anticommutator(1.0, &x);
        let symmetric = naive::add(&naive::ZERO, -C::I / 2.0, &naive::add(&ab, 1.0, &ba));
        for (operator, expected) in
            [(commutator, naive::add(&ab, -1.0, &ba)), (anticommutator, symmetric)]
        {
            let pairs = operator.apply(&y).0.into_iter().zip(naive::project(&expected));
            pairs.for_each(|(found, expected)| assert_close(found, expected, 1e-14));
        }
    }
}
