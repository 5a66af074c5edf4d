use std::f64::consts::{PI, TAU};

use lqflow::lattice::{Links, coordinates};
use lqflow::observe::{Stepping, Topology, WilsonFlow};
use lqflow::simd::{Level, Real};
use lqflow::theory::{Plaquettes, Rung, Theory};
use num_complex::Complex64 as C;

use crate::naive::{self, Naive};
use crate::support::{assert_close, hot, theories, warm};

fn flowed<T: Real>(
    links: &Links<T>,
    theory: &Theory,
    stepping: Stepping,
    time: f64,
) -> (Naive, Topology) {
    let mut flow =
        WilsonFlow::new(&Plaquettes::new(links.lattice(), theory), theory.boundary, stepping);
    let mut result = None;
    flow.run(links, &[time], |links, topology| result = Some((Naive::of(links), topology)))
        .unwrap();
    result.unwrap()
}

/// Constant fluxes along `diag(1, -1, 0)`: `n` quanta through xy and `m` through zt have `Q = 2 n m`.
#[test]
fn constant_fluxes_have_their_charge_and_do_not_flow() {
    let size = [6, 8, 4, 10];
    let (magnetic, electric) = (TAU / 48.0, 2.0 * TAU / 40.0);
    let phase = |x: [usize; 4], mu: usize| {
        let (first, flux) = if mu < 2 { (0, magnetic) } else { (2, electric) };
        match mu - first {
            1 => flux * x[first] as f64,
            _ if x[first] + 1 == size[first] => -flux * (size[first] * x[first + 1]) as f64,
            _ => 0.0,
        }
    };
    let link = |angle: f64| naive::diagonal([angle, -angle, 0.0].map(C::cis));
    let field = Naive {
        size,
        links: coordinates(size).map(|x| std::array::from_fn(|mu| link(phase(x, mu)))).collect(),
    };
    let mut links = hot::<f64>(size, Level::detect(), 1);
    field.gauge_transformed(1).copy_to(&mut links);
    for time in [0.0, 0.3] {
        let (_, Topology { energy, q }) =
            flowed(&links, &Theory::periodic(size), Stepping::Adaptive, time);
        assert_close(q, 1920.0 * magnetic.sin() * electric.sin() / (2.0 * PI * PI), 1e-9);
        assert_close(q, 4.0, 0.1);
        assert_close(energy, 2.0 * (magnetic.sin().powi(2) + electric.sin().powi(2)), 1e-11);
    }
}

#[test]
fn the_flow_is_gauge_covariant() {
    for theory in &theories([4, 6, 4, 6])[..2] {
        let (mut links, _) = warm::<f64>(theory, Rung::uniform(5.8));
        let (field, before) = flowed(&links, theory, Stepping::Adaptive, 0.5);
        Naive::of(&links).gauge_transformed(3).copy_to(&mut links);
        let (transformed, after) = flowed(&links, theory, Stepping::Adaptive, 0.5);
        assert!(field.gauge_transformed(3).distance(&transformed) < 1e-10);
        assert_close(after.energy, before.energy, 1e-11);
        assert_close(after.q, before.q, 1e-11);
    }
}

#[test]
fn the_flow_starts_along_the_gradient_of_the_action() {
    for theory in &theories([4; 4])[..2] {
        let (links, _) = warm::<f64>(theory, Rung::uniform(5.8));
        let (before, (after, _)) =
            (Naive::of(&links), flowed(&links, theory, Stepping::Fixed(1e-6), 1e-6));
        for (x, mu) in coordinates(theory.size).flat_map(|x| (0..4).map(move |mu| (x, mu))) {
            let on_border = *theory != Theory::periodic(theory.size) && mu < 3 && x[3] % 3 == 0;
            let gradient = naive::project(&before.loops(
                theory,
                Rung::uniform(if on_border { 6.0 } else { 3.0 }),
                x,
                mu,
            ));
            let change =
                naive::project(&naive::mul(after.link(x, mu), &naive::dagger(before.link(x, mu))));
            (0..8).for_each(|a| assert_close(change[a] / 1e-6, -gradient[a], 1e-4));
        }
    }
}

#[test]
fn fixed_steps_converge_at_third_order_and_adaptive_ones_are_accurate() {
    let theory = Theory::periodic([6; 4]);
    let (links, _) = warm::<f64>(&theory, Rung::uniform(5.7));
    let at = |stepping| flowed(&links, &theory, stepping, 1.0);
    let (field, exact) = at(Stepping::Fixed(0.004));
    let [coarse, fine] = [0.04, 0.02].map(|step| at(Stepping::Fixed(step)).0.distance(&field));
    assert_close((coarse / fine).log2(), 3.0, 0.2);

    let mut single = hot::<f32>(theory.size, Level::detect(), 1);
    Naive::of(&links).copy_to(&mut single);
    for adaptive in [at(Stepping::Adaptive).1, flowed(&single, &theory, Stepping::Adaptive, 1.0).1]
    {
        assert_close(adaptive.q, exact.q, 1e-3);
        assert_close(adaptive.energy / exact.energy, 1.0, 1e-4);
    }
}

#[test]
fn time_grids_end_exactly_and_lie_on_whole_steps() {
    assert_eq!(Stepping::Adaptive.grid(0.6), [0.0, 0.25, 0.5, 0.6]);
    assert_eq!(Stepping::Fixed(0.02).grid(0.52), [0.0, 0.26, 0.52]);
    assert_eq!(Stepping::Fixed(0.1).every_step(0.3), [0.0, 0.1, 0.2, 0.3]);
    assert_eq!(Stepping::Adaptive.every_step(0.0), [0.0]);
}
