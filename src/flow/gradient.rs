//! The path gradient of the reverse Kullback-Leibler divergence.
//!
//! With `q` the density of the flowed field `U' = f(U)`, the gradient is the mean of
//! `d(ln q + S_to)/dU' . dU'/dtheta`. It leaves out `d ln q / dtheta` at fixed `U'`, whose mean is
//! zero, so its noise vanishes as the flow becomes exact. The *score* `d ln q / dU'` is carried
//! forward through the layers from `-dS_from/dU`, and the residual is then pulled back.
//!
//! Adjoints add to neighbouring links, so one field is the work of one thread.

use super::frozen::{Frozen, Terms};
use super::generator::Generator;
use super::jacobian::Exponential;
use super::layer::{Layer, image};
use super::{Direction, Flow, Scratch};
use crate::lattice::{Field, LaneTable, Links, RowSums, Site, SiteKernel, Sum, View, Writer};
use crate::simd::{Kernel, Lanes, Real};
use crate::su3::{Algebra, Matrix, Su3};
use crate::theory::Couplings;

/// The fields that a gradient needs.
pub struct Tape<T> {
    /// The field before each layer.
    inputs: Vec<Links<T>>,
    smeared: Scratch<T>,
    smeared_bar: Scratch<T>,
    /// The sum of staples of each pass.
    sums: Scratch<T>,
    /// The score on the way forward, and the residual on the way back.
    links_bar: Field<T, 18>,
}

impl<T: Real> Flow<T> {
    /// Allocates a tape.
    ///
    /// # Panics
    /// If the lattice is split among ranks.
    pub fn tape(&self) -> Tape<T> {
        assert_eq!(self.lattice.comm().size(), 1, "gradients are taken on whole lattices");
        Tape {
            inputs: self.layers.iter().map(|_| Field::zeros(&self.lattice)).collect(),
            smeared: self.scratch(),
            smeared_bar: self.scratch(),
            sums: self.scratch(),
            links_bar: Field::zeros(&self.lattice),
        }
    }

    /// Maps `links`, a sample of the theory `from`, forward. Returns `ln det J` and this sample's
    /// term of the gradient of the divergence from the theory `to`.
    pub fn path_gradient(
        &self,
        links: &mut Links<T>,
        [from, to]: [&Couplings<T>; 2],
        tape: &mut Tape<T>,
    ) -> (f64, Vec<f64>) {
        let mut log_det = Sum::default();
        tape.links_bar.clear();
        add_staples(links, from, 1.0, &mut tape.links_bar);
        for (index, layer) in self.layers.iter().enumerate() {
            tape.inputs[index].copy_from(links);
            log_det = log_det + tape.cross(layer, links, None);
        }
        add_staples(links, to, -1.0, &mut tape.links_bar);

        let mut gradient = vec![0.0; self.units.len()];
        let mut inputs = std::mem::take(&mut tape.inputs);
        for ((layer, wires), input) in
            self.layers.iter().zip(&self.wiring.layers).zip(&mut inputs).rev()
        {
            let mut weights_bar = layer.weights.zeros();
            tape.cross(layer, input, Some(&mut weights_bar));
            self.cells.for_each(&weights_bar, |&cell, column, term| {
                if let Some(number) = wires.parameter(cell, column) {
                    gradient[number] += term;
                }
            });
        }
        tape.inputs = inputs;
        gradient.iter_mut().zip(&self.units).for_each(|(term, unit)| *term *= unit);
        (log_det.value(), gradient)
    }
}

/// Adds `sign` times the derivative of `-S` to `links_bar`.
fn add_staples<T: Real>(
    links: &Links<T>,
    couplings: &Couplings<T>,
    sign: f64,
    links_bar: &mut Field<T, 18>,
) {
    struct AddStaples<'a, T>(View<'a, T, 12>, &'a Couplings<T>, f64, Writer<'a, T, 18>);

    impl<T: Real> SiteKernel<T> for AddStaples<'_, T> {
        #[inline(always)]
        fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
            let Self(links, couplings, sign, links_bar) = self;
            for mu in 0..4 {
                let staples = couplings.staples::<V>(&links.star(site, mu));
                links_bar.add(site, mu, &staples.scale(V::splat(*sign)).to_reals());
            }
            []
        }
    }

    let lattice = links.lattice();
    lattice.visit(lattice.blocks(), &AddStaples(links.view(), couplings, sign, links_bar.writer()));
}

impl<T: Real> Tape<T> {
    /// Takes `links_bar` across a layer whose input is `links`: with `weights_bar` backward, and
    /// otherwise forward, moving the links too and returning `ln det J`.
    fn cross(
        &mut self,
        layer: &Layer<T>,
        links: &mut Links<T>,
        weights_bar: Option<&mut LaneTable<T>>,
    ) -> Sum {
        layer.smear(links, &mut self.smeared, &mut self.sums.0);
        self.smeared_bar.0[..=2 * layer.shape.smearing].iter_mut().for_each(Field::clear);
        let direction =
            if weights_bar.is_some() { Direction::Backward } else { Direction::Forward };
        let level = links.lattice().level();
        T::dispatch(level, Crossing { tape: self, layer, links, direction, weights_bar })
    }
}

struct Crossing<'a, T> {
    tape: &'a mut Tape<T>,
    layer: &'a Layer<T>,
    links: &'a mut Links<T>,
    direction: Direction,
    weights_bar: Option<&'a mut LaneTable<T>>,
}

#[inline(always)]
fn row_sums<'a, T: Real>(table: &'a mut Option<&mut LaneTable<T>>, site: &Site) -> RowSums<'a, T> {
    table.as_mut().map_or_else(RowSums::default, |table| table.row_sums(site))
}

impl<T: Real> Kernel<T> for Crossing<'_, T> {
    type Output = Sum;

    #[inline(always)]
    fn run<V: Lanes<Real = T>>(mut self) -> Sum {
        let log_det = self.active_links::<V>();
        self.frozen_links::<V>();
        log_det
    }
}

impl<T: Real> Crossing<'_, T> {
    /// Replaces the derivative on the active links, and starts that of the smeared fields.
    #[inline(always)]
    fn active_links<V: Lanes<Real = T>>(&mut self) -> Sum {
        let (layer, mu) = (self.layer, self.layer.shape.mu);
        let lattice = self.links.lattice().clone();
        let smeared: Vec<_> = self.tape.smeared.0.iter().map(Field::view).collect();
        let mut smeared_bar: Vec<_> =
            self.tape.smeared_bar.0.iter_mut().map(Field::writer).collect();
        let (links, links_bar) = (self.links.writer(), self.tape.links_bar.writer());
        let mut log_det = Sum::default();
        for site in lattice.walk(&layer.blocks) {
            let (site, active) = (&site, layer.active::<V>(&site));
            let weights_bar = &mut row_sums(&mut self.weights_bar, site);
            let frozen = Frozen::new(&layer.shape, layer.weights.row(site), &smeared, site);
            let before = Su3::<V>::from_reals(&links.get(site, mu));
            let generator = Generator::new(&frozen, &before);
            let exponential = Exponential::new(&generator.value);
            let after = Su3::select(active, &image(&generator.value, &before), &before);

            let forward = self.direction == Direction::Forward;
            let (given_at, wanted_at) = if forward { (&before, &after) } else { (&after, &before) };
            let given = Matrix::from_reals(&links_bar.get(site, mu));
            let given = Algebra::project(&given.mul_adjoint(&given_at.matrix()));
            let mut bar = Terms::zero();
            let wanted = if forward {
                // ln q' = ln q - ln det J. Frozen links get -d ln det J, and -score' . dU'.
                let d = generator.derivative();
                let (term, inverse) = exponential.log_det(&d);
                log_det.add_lanes(V::select(active, term, V::zero()));
                let (g_bar, d_bar) = exponential.log_det_adjoint(&d, &inverse);
                generator.adjoint((&g_bar, Some(&d_bar)), &mut bar, weights_bar);
                let at_fixed_g =
                    inverse.apply_transposed(&(given - generator.link_derivative(&bar)));
                let (g_bar, score) = exponential.push_forward(&at_fixed_g);
                generator.adjoint((&g_bar, None), &mut bar, weights_bar);
                links.set(site, mu, &after.to_reals());
                score
            } else {
                let (g_bar, at_fixed_g) = exponential.pull_back(&given);
                generator.adjoint((&g_bar, None), &mut bar, weights_bar);
                at_fixed_g + generator.link_derivative(&bar)
            };
            links_bar.set(site, mu, &wanted.matrix().mul(&wanted_at.matrix()).to_reals());
            frozen.adjoint(&mut bar, (&smeared, site), &mut smeared_bar, weights_bar);
        }
        log_det
    }

    /// Takes the derivative of the smeared fields back through the smearing, to the frozen links.
    #[inline(always)]
    fn frozen_links<V: Lanes<Real = T>>(&mut self) {
        let (layer, lattice) = (self.layer, self.links.lattice());
        let (smeared, smeared_bar) = (&self.tape.smeared.0, &mut self.tape.smeared_bar.0);
        let fields: Vec<_> = smeared.iter().map(Field::view).collect();
        for number in (0..2 * layer.shape.smearing).rev() {
            let pass = layer.pass(number, &fields);
            let (earlier, later) = smeared_bar.split_at_mut(number + 1);
            let (sums, results_bar) = (self.tape.sums.0[number].view(), later[0].view());
            let fields_bar = &mut earlier.iter_mut().map(Field::writer).collect::<Vec<_>>();
            for site in lattice.walk(lattice.blocks()) {
                let weights_bar = &mut row_sums(&mut self.weights_bar, &site);
                for mu in 0..4 {
                    let sum = Matrix::<V>::from_reals(&sums.get(&site, mu));
                    let result_bar = Matrix::from_reals(&results_bar.get(&site, mu));
                    pass.adjoint((&site, mu), (&sum, &result_bar), fields_bar, weights_bar);
                }
            }
        }
        let sign = if self.direction == Direction::Forward { -1.0 } else { 1.0 };
        let (frozen_bar, links_bar) = (smeared_bar[0].view(), self.tape.links_bar.writer());
        for site in lattice.walk(lattice.blocks()) {
            for mu in 0..4 {
                let factor = layer.masks.row(&site).get::<V>(mu).times(sign);
                links_bar.add(
                    &site,
                    mu,
                    &Matrix::from_reals(&frozen_bar.get(&site, mu)).scale(factor).to_reals(),
                );
            }
        }
    }
}
