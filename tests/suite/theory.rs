use lqflow::simd::{Level, Real};
use lqflow::theory::{DefectShape, Plaquettes, Rung, Theory};

use crate::naive::Naive;
use crate::support::{assert_close, hot, levels, theories};

const RUNG: Rung = Rung { beta: 6.0, defect_beta: 1.5 };

fn check_action<T: Real>(theory: &Theory, level: Level, tolerance: f64) {
    let mut links = hot::<T>(theory.size, level, 1);
    let (plaquettes, field) = (Plaquettes::new(links.lattice(), theory), Naive::of(&links));
    let expected = field.action(theory, RUNG);
    assert_close(plaquettes.traces(&links).action(RUNG), expected, tolerance);
    if theory.defect_size > 0 {
        let whole = Plaquettes::new(links.lattice(), &Theory::periodic(theory.size));
        assert_close(plaquettes.traces(&links).spatial, whole.traces(&links).spatial, tolerance);
        assert_eq!(plaquettes.counts().spatial, whole.counts().spatial);
    }
    for other in [Rung::uniform(6.0), Rung::uniform(5.0)] {
        assert_close(
            plaquettes.action_changes(&links, RUNG, other)[0],
            field.action(theory, other) - expected,
            tolerance,
        );
    }
    field.gauge_transformed(2).copy_to(&mut links);
    assert_close(plaquettes.traces(&links).action(RUNG), expected, tolerance);
}

#[test]
fn the_action_is_the_plain_sum_and_gauge_invariant_on_every_fold() {
    for theory in
        [[4, 4, 4, 4], [4, 6, 8, 4], [6, 4, 10, 6], [16, 4, 6, 6]].into_iter().flat_map(theories)
    {
        for level in levels() {
            check_action::<f64>(&theory, level, 1e-9);
            check_action::<f32>(&theory, level, 1e-3);
        }
    }
}

/// That ball is the faces of one hypercube.
#[test]
fn a_slab_of_two_has_36_plaquettes_and_a_ball_24() {
    let links = hot::<f64>([6; 4], Level::detect(), 1);
    for (defect_shape, count) in [(DefectShape::Slab, 36.0), (DefectShape::Ball, 24.0)] {
        let theory = Theory { defect_size: 2, defect_shape, ..Theory::periodic([6; 4]) };
        let counts = *Plaquettes::new(links.lattice(), &theory).counts();
        assert_eq!((counts.bulk, counts.defect), (6.0 * 1296.0 - count, count));
    }
}
