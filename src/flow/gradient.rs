//! The path gradient of the reverse Kullback-Leibler divergence.
//!
//! With `q` the density of the flowed field `U' = f(U)`, the gradient is the mean of
//! `d(ln q + S_to)/dU' . dU'/dtheta`. It leaves out `d ln q / dtheta` at fixed `U'`, whose mean is
//! zero, so its noise vanishes as the flow becomes exact. The *score* `d ln q / dU'` is carried
//! forward through the layers from `-dS_from/dU`, and the residual is then pulled back.
//!
//! Adjoints add to neighbouring links, so one field is the work of one thread.

use super::frozen::{Frozen, Terms, fill};
use super::generator::Generator;
use super::jacobian::{log_det_adjoint, pull_back, push_forward};
use super::layer::Layer;
use super::{Flow, Scratch};
use crate::lattice::{
    Field, LaneSum, LaneTable, Links, RowSums, Site, SiteKernel, Sum, View, Writer,
};
use crate::simd::{Kernel, Lanes, Real};
use crate::su3::{Algebra, Matrix, Su3};
use crate::theory::Couplings;

/// The fields that a gradient needs.
pub struct Tape<T> {
    /// The active links before each layer.
    inputs: Vec<Links<T>>,
    smeared: Scratch<T>,
    /// The derivatives with respect to those fields. `V_0` is the frozen links themselves, so the
    /// first is the score on the way forward, and the residual on the way back.
    smeared_bar: Scratch<T>,
    /// The sum of staples of each pass.
    sums: Scratch<T>,
    /// That first one on the active links, while the adjoint of the smearing spoils it there.
    active_bar: Field<T, 18>,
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
            active_bar: Field::zeros(&self.lattice),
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
        tape.smeared_bar.0[0].clear();
        add_staples(links, from, 1.0, &mut tape.smeared_bar.0[0]);
        for index in 0..self.layers.len() {
            log_det = log_det + tape.cross((&self.layers, index), links, None);
        }
        add_staples(links, to, -1.0, &mut tape.smeared_bar.0[0]);

        let (mut gradient, mut unwound) = (vec![0.0; self.units.len()], links.clone());
        for (index, wires) in self.wiring.layers.iter().enumerate().rev() {
            let mut weights_bar = self.layers[index].weights.zeros();
            tape.cross((&self.layers, index), &mut unwound, Some(&mut weights_bar));
            self.cells.for_each(&weights_bar, |&cell, column, term| {
                if let Some(number) = wires.parameter(cell, column) {
                    gradient[number] += term;
                }
            });
        }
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
    /// Takes `links` and their derivative across the layer with `index`: with `weights_bar`
    /// backward, and otherwise forward, returning `ln det J`.
    fn cross(
        &mut self,
        (layers, index): (&[Layer<T>], usize),
        links: &mut Links<T>,
        weights_bar: Option<&mut LaneTable<T>>,
    ) -> Sum {
        let (layer, forward) = (&layers[index], weights_bar.is_none());
        let previous = layers.get(if forward { index.wrapping_sub(1) } else { index + 1 });
        // The way back starts with the fields that the way there ended with.
        if forward || previous.is_some() {
            layer.smear((links, previous), &mut self.smeared, &mut self.sums.0);
        }
        self.smeared_bar.0[1..=2 * layer.shape.smearing].iter_mut().for_each(Field::clear);
        let level = links.lattice().level();
        T::dispatch(level, Crossing { tape: self, layer, index, links, forward, weights_bar })
    }
}

struct Crossing<'a, T> {
    tape: &'a mut Tape<T>,
    layer: &'a Layer<T>,
    index: usize,
    links: &'a mut Links<T>,
    forward: bool,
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
        if self.layer.shape.smearing > 0 {
            self.frozen_links::<V>();
        }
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
        let (links, inputs) = (self.links.writer(), self.tape.inputs[self.index].writer());
        let active_bar = self.tape.active_bar.writer();
        let mut log_det = LaneSum::default();
        for site in lattice.walk(&layer.blocks) {
            let (site, active) = (&site, layer.active::<V>(&site));
            let weights_bar = &mut row_sums(&mut self.weights_bar, site);
            let (terms, bar) = (&mut Terms::empty(), &mut Terms::empty());
            let frozen =
                Frozen::new(&layer.shape, layer.weights.row(site), (&smeared, site), terms);
            fill(&mut bar.features, frozen.count(), Matrix::zero());
            let present = Su3::<V>::from_reals(&links.get(site, mu));
            let before =
                if self.forward { present } else { Su3::from_reals(&inputs.get(site, mu)) };
            let generator = Generator::new(&frozen, &before);
            let g = &generator.value;
            let given = Matrix::from_reals(&smeared_bar[0].get(site, mu));
            let given = Algebra::project(&given.mul_adjoint(&present.matrix()));
            let (moved, wanted) = if self.forward {
                // ln q' = ln q - ln det J. Frozen links get -d ln det J, and -score' . dU'.
                let d_bar = &mut generator.derivative();
                let (term, g_bar) = log_det_adjoint(g, d_bar);
                log_det.add(V::select(active, term, V::zero()));
                generator.adjoint((&g_bar, Some(d_bar)), bar, weights_bar);
                let [g_bar, score] =
                    push_forward(g, d_bar, &(given - generator.link_derivative(bar)));
                generator.adjoint((&g_bar, None), bar, weights_bar);
                bar.negate();
                inputs.set(site, mu, &before.to_reals());
                (Su3::select(active, &g.rotate(&before), &before), score)
            } else {
                let [g_bar, at_fixed_g] = pull_back(g, &given);
                generator.adjoint((&g_bar, None), bar, weights_bar);
                (before, at_fixed_g + generator.link_derivative(bar))
            };
            links.set(site, mu, &moved.to_reals());
            let link_bar = wanted.matrix().mul(&moved.matrix()).to_reals();
            smeared_bar[0].set(site, mu, &link_bar);
            if layer.shape.smearing > 0 {
                active_bar.set(site, mu, &link_bar);
            }
            frozen.adjoint(bar, (&smeared, site), &mut smeared_bar, weights_bar);
        }
        log_det.total()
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
        let (active_bar, links_bar) = (self.tape.active_bar.view(), smeared_bar[0].writer());
        for site in lattice.walk(&layer.blocks) {
            let (mu, active) = (layer.shape.mu, layer.active::<V>(&site));
            let (kept, mut bar) = (active_bar.get::<V>(&site, mu), links_bar.get::<V>(&site, mu));
            for k in 0..18 {
                bar[k] = V::select(active, kept[k], bar[k]);
            }
            links_bar.set(&site, mu, &bar);
        }
    }
}
