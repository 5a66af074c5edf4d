use lqflow::lattice::{Address, Lattice, LinkSet, Links, Sweep, coordinates};
use lqflow::simd::{Level, Real};
use lqflow::stats::Observable;
use lqflow::theory::{Couplings, Plaquettes, Rung, Theory};
use lqflow::update::{Update, antithetic, heatbath, overrelax};

use crate::naive::{self, Naive};
use crate::support::{address, assert_agrees, assert_close, hot, levels, theories, warm};

fn check_overrelaxation<T: Real>(theory: &Theory, tolerance: f64) {
    let rung = Rung { beta: 5.8, defect_beta: 0.0 };
    let (mut links, plaquettes) = warm::<T>(theory, rung);
    let before = Naive::of(&links);
    overrelax(&mut links, &plaquettes.couplings(rung), Sweep::default());
    let after = Naive::of(&links);
    assert_close(after.action(theory, rung), before.action(theory, rung), tolerance);
    let moves = before
        .links
        .iter()
        .flatten()
        .zip(after.links.iter().flatten())
        .map(|(a, b)| naive::distance(a, b));
    assert!(moves.sum::<f64>() / (4 * before.links.len()) as f64 > 0.5);
}

#[test]
fn overrelaxation_keeps_the_action_and_moves_the_links() {
    // Two colours, and three.
    for theory in [[4, 4, 8, 4], [6, 6, 4, 10]].into_iter().flat_map(theories) {
        check_overrelaxation::<f64>(&theory, 1e-8);
        check_overrelaxation::<f32>(&theory, 0.02);
    }
}

#[test]
fn a_sweep_of_some_links_is_undone_by_its_reverse_alone() {
    let stack = Lattice::<f64>::stack([6; 4], Level::detect());
    let couplings =
        Plaquettes::new(&stack, &Theory::periodic([6; 4])).couplings(Rung::uniform(6.0));
    let mut start = Links::cold(&stack);
    (0..3).for_each(|step| Update::default().apply(&mut start, &couplings, address(step)));
    let chosen = |x: [usize; 4], mu: usize| x[0] + x[1] + mu < 6;
    let (set, before) = (LinkSet::new(&stack, chosen), Naive::of(&start));
    let forward = Sweep { only: Some(&set), ..Sweep::default() };
    overrelax(&mut start, &couplings, forward);
    let after = Naive::of(&start);
    for (x, mu) in coordinates([6; 4]).flat_map(|x| (0..4).map(move |mu| (x, mu))) {
        assert_eq!(after.link(x, mu) != before.link(x, mu), chosen(x, mu));
    }
    for reversed in [false, true] {
        let mut links = start.clone();
        overrelax(&mut links, &couplings, Sweep { reversed, ..forward });
        assert_eq!(Naive::of(&links).distance(&before) < 1e-7, reversed);
    }
}

fn check_strong_coupling<T: Real>(beta: f64) {
    let mut links = hot::<T>([8; 4], Level::detect(), 1);
    let plaquettes = Plaquettes::new(links.lattice(), &Theory::periodic([8; 4]));
    let couplings = plaquettes.couplings(Rung::uniform(beta));
    let sample = |step| {
        Update { heatbath: 1, overrelax: 1 }.apply(&mut links, &couplings, address(step));
        plaquettes.mean(&links)
    };
    let samples = (0..205).map(sample).collect::<Vec<_>>().split_off(5);
    assert_agrees(&Observable::mean(vec![samples]), naive::strong_coupling_plaquette(beta), 1.6e-4);
}

#[test]
fn the_plaquette_is_exact_at_strong_coupling() {
    for beta in [0.0, 0.5, 1.0] {
        check_strong_coupling::<f64>(beta);
        check_strong_coupling::<f32>(beta);
    }
}

/// Integrating by parts gives `<|grad S|^2> = <Laplacian S>` at any coupling.
fn check_schwinger_dyson<T: Real>(
    theory: &Theory,
    rung: Rung,
    sweep: fn(&mut Links<T>, &Couplings<T>, Address, Sweep<'_>),
) {
    let (mut links, plaquettes) = warm::<T>(theory, rung);
    let couplings = plaquettes.couplings(rung);
    let (mut gradients, mut laplacians) = (Vec::new(), Vec::new());
    for step in 0..400 {
        sweep(&mut links, &couplings, address(step), Sweep::default());
        let loops: Vec<_> = Naive::of(&links).all_loops(theory, rung).collect();
        gradients.push(loops.iter().flat_map(naive::project).map(|x| x * x).sum());
        laplacians.push(loops.iter().map(|loops| 8.0 / 3.0 * naive::trace(loops).re).sum());
    }
    let (gradient, laplacian) =
        (Observable::mean(vec![gradients]), Observable::mean(vec![laplacians]));
    assert_agrees(&gradient.minus(&laplacian), 0.0, 0.005 * laplacian.value);
}

#[test]
fn the_heatbath_obeys_the_schwinger_dyson_equation() {
    let [periodic, open, defect, _] = theories([4, 4, 4, 6]);
    for (theory, beta) in
        [(periodic, 1.5), (periodic, 3.0), (open, 5.8), (defect, 6.3), (periodic, 30.0)]
    {
        check_schwinger_dyson::<f64>(&theory, Rung { beta, defect_beta: 0.0 }, heatbath);
    }
    check_schwinger_dyson::<f32>(&periodic, Rung::uniform(6.0), heatbath);
}

#[test]
fn antithetic_sweeps_obey_the_schwinger_dyson_equation() {
    let [periodic, _, slab, ball] = theories([4, 4, 4, 6]);
    for (theory, beta, defect_beta) in [(periodic, 3.0, 3.0), (slab, 6.3, 0.0), (ball, 6.3, 4.0)] {
        check_schwinger_dyson::<f64>(&theory, Rung { beta, defect_beta }, antithetic);
    }
    check_schwinger_dyson::<f32>(&periodic, Rung::uniform(6.0), antithetic);
}

/// Links that share no plaquette come back unless one of their six tests fails.
#[test]
fn a_reversed_antithetic_sweep_brings_most_links_back() {
    let stack = Lattice::<f64>::stack([6; 4], Level::detect());
    let couplings =
        Plaquettes::new(&stack, &Theory::periodic([6; 4])).couplings(Rung::uniform(6.0));
    let mut start = Links::cold(&stack);
    (0..5).for_each(|step| Update::default().apply(&mut start, &couplings, address(step)));
    let chosen = |x: [usize; 4], mu: usize| mu == 0 && x.iter().sum::<usize>() % 2 == 0;
    let (set, before) = (LinkSet::new(&stack, chosen), Naive::of(&start));
    for (reversed, expected) in [(false, 0.0..0.05), (true, 0.85..0.99)] {
        let (mut links, forward) = (start.clone(), Sweep { only: Some(&set), ..Sweep::default() });
        antithetic(&mut links, &couplings, address(5), forward);
        antithetic(&mut links, &couplings, address(6), Sweep { reversed, ..forward });
        let after = Naive::of(&links);
        let back = |x: &[usize; 4]| naive::distance(after.link(*x, 0), before.link(*x, 0)) < 1e-9;
        let count = coordinates([6; 4]).filter(|&x| chosen(x, 0)).filter(back).count();
        assert!(expected.contains(&(count as f64 / 648.0)), "{count}");
    }
}

#[test]
fn levels_with_fused_multiply_add_give_the_same_links() {
    let after_a_step = |level| {
        let lattice = Lattice::<f64>::local([4, 6, 10, 8], level);
        let couplings = Plaquettes::new(&lattice, &theories(lattice.size())[2])
            .couplings(Rung { beta: 6.0, defect_beta: 0.0 });
        let mut links = Links::cold(&lattice);
        Update::default().apply(&mut links, &couplings, address(0));
        Naive::of(&links)
    };
    let [widest, middle, baseline] = levels().map(after_a_step);
    assert_eq!(widest.distance(&middle), 0.0);
    assert!(widest.distance(&baseline) < 1e-8);
}

#[test]
fn links_stay_in_su3_in_single_precision() {
    let (mut links, plaquettes) = warm::<f32>(&Theory::periodic([4; 4]), Rung::uniform(6.0));
    let couplings = plaquettes.couplings(Rung::uniform(6.0));
    (0..1000).for_each(|step| Update::default().apply(&mut links, &couplings, address(step)));
    for link in Naive::of(&links).links.iter().flatten() {
        assert!(
            naive::distance(&naive::mul(link, &naive::dagger(link)), &naive::exp(&naive::ZERO))
                < 1e-5
        );
    }
}

/// Only the exact opposite order of directions, colours and subgroups undoes the reflections.
#[test]
fn a_reversed_sweep_of_overrelaxation_is_the_inverse() {
    for size in [[4, 4, 8, 4], [6, 6, 4, 10]] {
        let (mut links, plaquettes) = warm::<f64>(&Theory::periodic(size), Rung::uniform(5.8));
        let (before, couplings) = (Naive::of(&links), plaquettes.couplings(Rung::uniform(5.8)));
        for reversed in [false, true] {
            overrelax(&mut links, &couplings, Sweep { reversed, ..Sweep::default() });
        }
        assert!(Naive::of(&links).distance(&before) < 1e-10);
    }
}
