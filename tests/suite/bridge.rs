use std::path::Path;
use std::sync::Arc;

use lqflow::bridge::{Direction, Map};
use lqflow::comm::Comm;
use lqflow::error::Result;
use lqflow::flow::{Flow, Patch};
use lqflow::lattice::{Lattice, Links};
use lqflow::run::{Additions, Custom, Input, Machine, run};
use lqflow::simd::Level;
use lqflow::stats::Observable;
use lqflow::theory::{DefectShape, Plaquettes, Rung, Theory};
use lqflow::update::Update;

use crate::naive::Naive;
use crate::support::{
    self, address, architecture, assert_agrees, assert_close, carry, random_model, warm,
};

/// The patch wraps around the lattice's corner, and may fill a direction.
#[test]
fn the_work_on_a_patch_is_that_of_the_whole_lattice() {
    let rungs = [0.0, 3.0].map(|defect_beta| Rung { beta: 6.0, defect_beta });
    let slabs = [(4, 2), (6, 1), (6, 3), (6, 4)].map(|sizes| (sizes, DefectShape::Slab));
    let balls = [(6, 3), (6, 4)].map(|sizes| (sizes, DefectShape::Ball));
    for ((extent, defect_size), defect_shape) in slabs.into_iter().chain(balls) {
        let (patch, theory) = (
            Patch { extent, defect_size },
            Theory { defect_size, defect_shape, ..Theory::periodic([6, 8, 6, 10]) },
        );
        let model = random_model(architecture(Some(1), Some(patch)), &rungs, -0.3..0.3);
        let (mut links, plaquettes) = warm::<f64>(&theory, rungs[0]);
        let before = Naive::of(&links);

        let mut part = Links::zeros(&Lattice::local(patch.size(), Level::detect()));
        let corner = patch.corner(theory.size);
        part.fill(|x| {
            let site = std::array::from_fn(|d| (corner[d] + x[d]) % theory.size[d]);
            links.get(links.lattice().locate(site).unwrap())
        });
        let flow = Flow::new(part.lattice(), &model.wiring, rungs, &model.parameters[0]);
        let log_det = flow.apply(&mut part, Direction::Forward, &mut flow.scratch()).unwrap();

        let mut bridges = support::bridges((&theory, &rungs), &plaquettes, Some(&model), None);
        let work = carry(&mut bridges, &mut links, Direction::Forward, 0).work;
        let after = Naive::of(&links);
        assert!(after.distance(&before) > 0.05);
        assert_close(
            work,
            after.action(&theory, rungs[1]) - before.action(&theory, rungs[0]) - log_det,
            1e-7,
        );
        assert_close(carry(&mut bridges, &mut links, Direction::Backward, 0).work, -work, 1e-9);
        assert!(Naive::of(&links).distance(&before) < 1e-12);
    }
}

/// An evolution has hundreds of small steps, so an offset in the work of each would add up. If
/// rounding shifted the lengths of the links by 1e-9 on average, it would be 5e-4 here.
#[test]
fn rounding_in_single_precision_leaves_no_offset_in_the_work() {
    let theory = Theory::periodic([8; 4]);
    let (mut links, plaquettes) = warm::<f32>(&theory, Rung::uniform(6.0));
    let (mut exact, whole) = warm::<f64>(&theory, Rung::uniform(6.0));
    for step in [0.05, 0.002, 0.0003] {
        let rungs = [6.0, 6.0 + step].map(Rung::uniform);
        let model = random_model(architecture(None, None), &rungs, 0.5..1.0);
        let mut bridges = support::bridges((&theory, &rungs), &plaquettes, Some(&model), None);
        let mut exact_bridges = support::bridges((&theory, &rungs), &whole, Some(&model), None);
        for direction in [Direction::Forward, Direction::Backward] {
            let offset = |round: u64| {
                Update::default().apply(
                    &mut links,
                    &plaquettes.couplings(rungs[0]),
                    address(round),
                );
                exact.fill_natural(
                    &links.to_natural().into_iter().map(f64::from).collect::<Vec<_>>(),
                );
                carry(&mut bridges, &mut links.clone(), direction, 0).work
                    - carry(&mut exact_bridges, &mut exact, direction, 0).work
            };
            assert_agrees(&Observable::mean(vec![(0..60).map(offset).collect()]), 0.0, 2e-4);
        }
    }
}

/// Links that lead out of a patch would wrap around in its own lattice, and must not be read.
#[test]
fn the_work_on_a_patch_is_gauge_invariant() {
    let rungs = [1.0, 6.0].map(|defect_beta| Rung { beta: 6.0, defect_beta });
    let theory = Theory { defect_size: 2, ..Theory::periodic([6; 4]) };
    let model = random_model(
        architecture(Some(3), Some(Patch { extent: 4, defect_size: 2 })),
        &rungs,
        -0.3..0.3,
    );
    let (mut links, plaquettes) = warm::<f64>(&theory, rungs[0]);
    let mut bridges = support::bridges((&theory, &rungs), &plaquettes, Some(&model), None);
    let work = carry(&mut bridges, &mut links.clone(), Direction::Forward, 0).work;
    Naive::of(&links).gauge_transformed(1).copy_to(&mut links);
    assert_close(carry(&mut bridges, &mut links, Direction::Forward, 0).work, work, 1e-9);
}

/// It would move the rim of the patch, whose outer plaquettes the work leaves out.
#[test]
fn a_map_of_the_whole_lattice_is_refused_on_a_patch() {
    struct Identity;
    impl Map<f64> for Identity {
        fn apply(
            &mut self,
            _: &mut Links<f64>,
            _: &Plaquettes<f64>,
            _: [Rung; 2],
            _: Direction,
        ) -> Result<Vec<f64>> {
            Ok(vec![0.0])
        }
    }
    let text = "lattice = { size = 4, beta = 5, defect_size = 1 }";
    let input = Input::parse(text, Path::new("."), &[]).unwrap();
    let double = Custom { observers: Vec::new(), map: Some(Box::new(|| Box::new(Identity))) };
    let machine = Machine::new(Arc::new(Comm::solo()), usize::MAX);
    let refusal = run(&input, &machine, &Additions { double, ..Additions::default() }).unwrap_err();
    assert!(refusal.to_string().contains("bridge.patch"), "{refusal}");
}
