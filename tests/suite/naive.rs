//! A slow, plain implementation of the theory that shares no code with the library.

use std::array::from_fn;
use std::f64::consts::TAU;

use lqflow::lattice::{Coord, Links, Size, coordinates, natural_index};
use lqflow::simd::Real;
use lqflow::theory::{Boundary, DefectShape, Rung, Theory};
use num_complex::Complex64 as C;
use rand::RngExt;

pub type Matrix = [[C; 3]; 3];

pub fn mul(a: &Matrix, b: &Matrix) -> Matrix {
    from_fn(|i| from_fn(|j| (0..3).map(|k| a[i][k] * b[k][j]).sum()))
}

pub fn dagger(a: &Matrix) -> Matrix {
    from_fn(|i| from_fn(|j| a[j][i].conj()))
}

/// `a + factor * b`.
pub fn add(a: &Matrix, factor: impl Into<C> + Copy, b: &Matrix) -> Matrix {
    from_fn(|i| from_fn(|j| a[i][j] + factor.into() * b[i][j]))
}

pub fn diagonal(entries: [C; 3]) -> Matrix {
    from_fn(|i| from_fn(|j| if i == j { entries[i] } else { C::ZERO }))
}

pub const ZERO: Matrix = [[C::ZERO; 3]; 3];

pub fn trace(a: &Matrix) -> C {
    a[0][0] + a[1][1] + a[2][2]
}

pub fn distance(a: &Matrix, b: &Matrix) -> f64 {
    add(a, -1.0, b).as_flattened().iter().map(|entry| entry.norm_sqr()).sum::<f64>().sqrt()
}

pub fn exp(x: &Matrix) -> Matrix {
    let one = diagonal([C::ONE; 3]);
    (1..60).rev().fold(one, |sum, n| add(&one, 1.0 / f64::from(n), &mul(x, &sum)))
}

/// `i lambda_a / sqrt(2)`, from the Gell-Mann matrices.
pub fn generator(a: usize) -> Matrix {
    let mut lambda = ZERO;
    match a {
        2 => lambda = diagonal([1.0, -1.0, 0.0].map(C::from)),
        7 => lambda = diagonal([1.0, 1.0, -2.0].map(|x| C::from(x / 3f64.sqrt()))),
        _ => {
            let (i, j) = [(0, 1), (0, 1), (0, 0), (0, 2), (0, 2), (1, 2), (1, 2)][a];
            lambda[i][j] = if [0, 3, 5].contains(&a) { C::ONE } else { -C::I };
            lambda[j][i] = lambda[i][j].conj();
        }
    }
    add(&ZERO, C::I / 2f64.sqrt(), &lambda)
}

pub fn from_coordinates(x: [f64; 8]) -> Matrix {
    (0..8).fold(ZERO, |sum, a| add(&sum, x[a], &generator(a)))
}

/// The coordinates of the traceless anti-Hermitian part.
pub fn project(m: &Matrix) -> [f64; 8] {
    from_fn(|a| -trace(&mul(&generator(a), m)).re)
}

pub fn random_element(random: &mut impl RngExt) -> Matrix {
    exp(&from_coordinates(from_fn(|_| random.random_range(-2.0..2.0))))
}

/// `ln z` and `u = d ln z / d beta` for `z` the Haar integral of `exp(beta Re tr U / 3)`, by Weyl's
/// formula. The trapezoidal rule converges exponentially on the torus.
pub fn one_plaquette(beta: f64) -> (f64, f64) {
    let (mut norm, mut z, mut first) = (0.0, 0.0, 0.0);
    for k in 0..64 * 64 {
        let (a, b) = (TAU * f64::from(k / 64) / 64.0, TAU * f64::from(k % 64) / 64.0);
        let measure = (((a - b) / 2.0).sin() * (a + b / 2.0).sin() * (b + a / 2.0).sin()).powi(2);
        let plaquette = (a.cos() + b.cos() + (a + b).cos()) / 3.0;
        norm += measure;
        z += measure * (beta * plaquette).exp();
        first += measure * (beta * plaquette).exp() * plaquette;
    }
    ((z / norm).ln(), first / z)
}

/// `ln Z` per site, to the order of the cube. The rest is negligible up to beta = 1.
pub fn strong_coupling_ln_z(beta: f64) -> f64 {
    let (ln_z, u) = one_plaquette(beta);
    6.0 * ln_z + 72.0 * u.powi(6)
}

pub fn strong_coupling_plaquette(beta: f64) -> f64 {
    (strong_coupling_ln_z(beta + 1e-4) - strong_coupling_ln_z(beta - 1e-4)) / 12e-4
}

#[derive(Clone)]
pub struct Naive {
    pub size: Size,
    pub links: Vec<[Matrix; 4]>,
}

impl Naive {
    pub fn of<T: Real>(links: &Links<T>) -> Self {
        let matrix = |reals: &[T]| {
            let entry = |i: usize, j: usize| {
                C::new(reals[6 * i + j % 3 * 2].to_f64(), reals[6 * i + j % 3 * 2 + 1].to_f64())
            };
            let third = |j: usize| {
                (entry(0, j + 1) * entry(1, j + 2) - entry(0, j + 2) * entry(1, j + 1)).conj()
            };
            [from_fn(|j| entry(0, j)), from_fn(|j| entry(1, j)), from_fn(third)]
        };
        let values = links.to_natural();
        let sites = values.chunks(48).map(|site| from_fn(|mu| matrix(&site[12 * mu..])));
        Self { size: links.lattice().size(), links: sites.collect() }
    }

    pub fn copy_to<T: Real>(&self, links: &mut Links<T>) {
        let real = |m: &Matrix, k: usize| {
            T::from_f64([m[k / 6][k / 2 % 3].re, m[k / 6][k / 2 % 3].im][k % 2])
        };
        links.fill(|x| from_fn(|mu| from_fn(|k| real(self.link(x, mu), k))));
    }

    pub fn link(&self, x: Coord, mu: usize) -> &Matrix {
        &self.links[natural_index(self.size, x)][mu]
    }

    pub fn shift(&self, mut x: Coord, mu: usize, by: isize) -> Coord {
        x[mu] = (x[mu] + self.size[mu]).wrapping_add_signed(by) % self.size[mu];
        x
    }

    pub fn distance(&self, other: &Self) -> f64 {
        let pairs = self.links.iter().flatten().zip(other.links.iter().flatten());
        pairs
            .map(|(a, b)| distance(a, b))
            .fold(0.0, |worst, next| if next > worst || next.is_nan() { next } else { worst })
    }

    /// The same field in the random gauge number `seed`.
    pub fn gauge_transformed(&self, seed: u64) -> Self {
        let mut random = crate::support::random(seed);
        let omega: Vec<Matrix> = self.links.iter().map(|_| random_element(&mut random)).collect();
        let at = |x: Coord| &omega[natural_index(self.size, x)];
        let link = |x, mu| mul(&mul(at(x), self.link(x, mu)), &dagger(at(self.shift(x, mu, 1))));
        Self {
            size: self.size,
            links: coordinates(self.size).map(|x| from_fn(|mu| link(x, mu))).collect(),
        }
    }

    fn coupling(&self, theory: &Theory, rung: Rung, x: Coord, mu: usize, nu: usize) -> f64 {
        let sides = [(x, mu), (self.shift(x, mu, 1), nu), (self.shift(x, nu, 1), mu), (x, nu)];
        let last = self.size[3] - 1;
        let crossing = sides.iter().filter(|(y, rho)| *rho == 3 && y[3] == last);
        let from_centre = |d: usize| {
            let centre = if d == 3 { -0.5 } else { (theory.defect_size as f64 - 1.0) / 2.0 };
            let middle = x[d] as f64 + if d == mu || d == nu { 0.5 } else { 0.0 };
            let images =
                [-1.0, 0.0, 1.0].map(|turns| middle + turns * self.size[d] as f64 - centre);
            images.map(f64::abs).into_iter().fold(f64::INFINITY, f64::min)
        };
        if theory.defect_shape == DefectShape::Ball {
            let distance = (0..4).map(|d| from_centre(d).powi(2)).sum::<f64>().sqrt();
            if distance <= theory.defect_size as f64 / 2.0 { rung.defect_beta } else { rung.beta }
        } else if theory.boundary == Boundary::Open && crossing.clone().count() > 0 {
            0.0
        } else if theory.boundary == Boundary::Open
            && mu != 3
            && nu != 3
            && [0, last].contains(&x[3])
        {
            rung.beta / 2.0
        } else if crossing.clone().any(|(y, _)| y[..3].iter().all(|&y| y < theory.defect_size)) {
            rung.defect_beta
        } else {
            rung.beta
        }
    }

    /// `sum_p (beta_p / 3) U_p` over the six plaquettes that start with the link.
    pub fn loops(&self, theory: &Theory, rung: Rung, x: Coord, mu: usize) -> Matrix {
        let (mut sum, ahead) = (ZERO, self.shift(x, mu, 1));
        for nu in (0..4).filter(|&nu| nu != mu) {
            let (above, below) = (self.shift(x, nu, 1), self.shift(x, nu, -1));
            let up =
                mul(self.link(ahead, nu), &dagger(&mul(self.link(x, nu), self.link(above, mu))));
            let down = mul(
                &dagger(&mul(self.link(below, mu), self.link(self.shift(ahead, nu, -1), nu))),
                self.link(below, nu),
            );
            sum = add(&sum, self.coupling(theory, rung, x, mu, nu) / 3.0, &up);
            sum = add(&sum, self.coupling(theory, rung, below, mu, nu) / 3.0, &down);
        }
        mul(self.link(x, mu), &sum)
    }

    pub fn all_loops<'a>(
        &'a self,
        theory: &'a Theory,
        rung: Rung,
    ) -> impl Iterator<Item = Matrix> + 'a {
        coordinates(self.size)
            .flat_map(move |x| (0..4).map(move |mu| self.loops(theory, rung, x, mu)))
    }

    pub fn action(&self, theory: &Theory, rung: Rung) -> f64 {
        -self.all_loops(theory, rung).map(|loops| trace(&loops).re).sum::<f64>() / 4.0
    }
}
