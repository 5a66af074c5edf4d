use std::f64::consts::{PI, TAU};

use lqflow::lattice::{Links, coordinates};
use lqflow::observe::{Measurement, Meter, Stepping, Topology, WilsonFlow, bulk};
use lqflow::simd::{Level, Real};
use lqflow::theory::{Boundary, Plaquettes, Rung, Theory};
use num_complex::Complex64 as C;

use crate::naive::{self, Naive};
use crate::support::{assert_close, hot, theories, warm};

fn flowed<T: Real>(
    links: &Links<T>,
    theory: &Theory,
    stepping: Stepping,
    time: f64,
) -> (Naive, Topology) {
    let flow =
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
        let (_, Topology { energy, q, .. }) =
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

/// The trace of the path from `x` with so many steps along each axis, over 3.
fn path_trace(field: &Naive, mut x: [usize; 4], path: &[(usize, isize)]) -> C {
    let mut product = naive::diagonal([C::ONE; 3]);
    for &(mu, length) in path {
        for _ in 0..length.abs() {
            let next = field.shift(x, mu, length.signum());
            product = naive::mul(
                &product,
                &if length > 0 { *field.link(x, mu) } else { naive::dagger(field.link(next, mu)) },
            );
            x = next;
        }
    }
    naive::trace(&product) / 3.0
}

#[test]
fn loops_are_the_products_along_their_paths() {
    for theory in &theories([4, 6, 4, 10])[..2] {
        let (links, plaquettes) = warm::<f64>(theory, Rung::uniform(6.5));
        let (field, open) = (Naive::of(&links), theory.boundary == Boundary::Open);
        let measurement = Measurement {
            times: vec![0.0],
            wilson_loops: 3,
            slices: true,
            ..Measurement::default()
        };
        let sample =
            Meter::new(&measurement, &plaquettes, theory.boundary).read(&links, true).unwrap();
        let mean =
            |times: std::ops::Range<usize>, planes: [(usize, usize); 3], [r, t]: [isize; 2]| {
                let corners = coordinates(theory.size).filter(|x| times.contains(&x[3]));
                let traces = corners.flat_map(|x| {
                    planes.map(|(mu, nu)| {
                        path_trace(&field, x, &[(mu, r), (nu, t), (mu, -r), (nu, -t)]).re
                    })
                });
                traces.sum::<f64>() / (3 * 96 * times.len()) as f64
            };
        let (temporal, spatial) = ([(0, 3), (1, 3), (2, 3)], [(0, 1), (0, 2), (1, 2)]);
        for (t, r) in (1..=3).flat_map(|t| (1..=3).map(move |r| (t, r))) {
            let times = bulk(10, theory.boundary);
            let expected = mean(
                times.start..times.end - if open { t } else { 0 },
                temporal,
                [r as isize, t as isize],
            );
            assert_close(sample.wilson_loops.as_ref().unwrap()[t - 1][r - 1], expected, 1e-12);
        }
        assert_close(
            sample.temporal_plaquette,
            mean(0..10 - usize::from(open), temporal, [1, 1]),
            1e-12,
        );
        assert_close(
            (sample.spatial_plaquette + sample.temporal_plaquette) / 2.0,
            sample.plaquette,
            1e-12,
        );
        let at_start = &sample.flow[0].topology;
        assert_close(at_start.plaquette, sample.plaquette, 1e-12);
        let deficit = 2.0 - mean(4..5, spatial, [1, 1]) - mean(3..5, temporal, [1, 1]);
        assert_close(at_start.slices.as_ref().unwrap().plaquette_energy[4], 18.0 * deficit, 1e-10);

        let polyakov =
            coordinates([4, 6, 4, 1]).map(|x| path_trace(&field, x, &[(3, 10)])).sum::<C>() / 96.0;
        assert_eq!(sample.polyakov.is_none(), open);
        assert!(sample.polyakov.is_none_or(|[re, im]| (C::new(re, im) - polyakov).norm() < 1e-12));
    }
}
