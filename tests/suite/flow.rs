use lqflow::flow::{Architecture, Direction, Flow, Model, Patch};
use lqflow::lattice::{Lattice, Links, coordinates, natural_index};
use lqflow::simd::{Level, Real};
use lqflow::stats::Observable;
use lqflow::theory::{Plaquettes, Rung, Theory};
use rand::RngExt;

use crate::naive::{self, Naive};
use crate::support::{architecture, assert_agrees, assert_close, hot, random, random_model, warm};

const RUNGS: [Rung; 2] =
    [Rung { beta: 6.0, defect_beta: 1.0 }, Rung { beta: 6.0, defect_beta: 4.0 }];
const SMALL_PATCH: Option<Patch> = Some(Patch { extent: 4, defect_size: 2 });

/// Each kind of layer, on a lattice whose fold mixes the mask's classes and on a patch.
fn architectures() -> [(Architecture, [usize; 4]); 5] {
    [
        (architecture(None, None), [4, 4, 6, 6]),
        (architecture(Some(1), None), [6, 4, 6, 4]),
        (Architecture { mask: 4, ..architecture(Some(2), None) }, [4; 4]),
        (Architecture { passes: 2, ..architecture(None, SMALL_PATCH) }, [4; 4]),
        (architecture(Some(2), Some(Patch { extent: 6, defect_size: 1 })), [6; 4]),
    ]
}

/// The image of `links` and the logarithm of the Jacobian.
fn mapped<T: Real>(model: &Model, links: &Links<T>, direction: Direction) -> (Links<T>, f64) {
    let flow = Flow::new(links.lattice(), &model.wiring, RUNGS, &model.parameters[0]);
    let mut image = links.clone();
    let log_det = flow.apply(&mut image, direction, &mut flow.scratch()).unwrap();
    (image, log_det)
}

#[test]
fn training_starts_from_the_identity() {
    for (architecture, size) in architectures() {
        let links = hot::<f64>(size, Level::detect(), 1);
        let (image, log_det) =
            mapped(&random_model(architecture, &RUNGS, 0.0..1e-300), &links, Direction::Forward);
        assert!(Naive::of(&image).distance(&Naive::of(&links)) < 1e-14 && log_det == 0.0);
    }
}

#[test]
fn flows_are_gauge_equivariant() {
    for (architecture, size) in architectures() {
        let model = random_model(architecture, &RUNGS, -0.3..0.3);
        let (mut links, _) = warm::<f64>(&Theory::periodic(size), Rung::uniform(5.8));
        let (image, log_det) = mapped(&model, &links, Direction::Forward);
        assert!(Naive::of(&image).distance(&Naive::of(&links)) > 0.05);
        Naive::of(&links).gauge_transformed(1).copy_to(&mut links);
        let (transformed, transformed_log_det) = mapped(&model, &links, Direction::Forward);
        assert!(Naive::of(&image).gauge_transformed(1).distance(&Naive::of(&transformed)) < 1e-11);
        assert_close(transformed_log_det, log_det, 1e-9);
    }
}

fn check_inverse<T: Real>(model: &Model, links: &Links<T>, tolerance: f64) {
    let (image, forward) = mapped(model, links, Direction::Forward);
    let (back, backward) = mapped(model, &image, Direction::Backward);
    let distance = Naive::of(&back).distance(&Naive::of(links));
    assert!(distance < tolerance, "{distance}");
    assert_close(forward + backward, 0.0, 100.0 * tolerance);
}

#[test]
fn flows_are_invertible_for_any_field_and_any_parameters() {
    for (architecture, size) in architectures() {
        let (thermal, _) = warm::<f64>(&Theory::periodic(size), Rung::uniform(6.0));
        let moderate = random_model(architecture, &RUNGS, -0.3..0.3);
        check_inverse(&moderate, &hot::<f32>(size, Level::detect(), 1), 1e-4);
        for links in [Links::cold(thermal.lattice()), hot(size, Level::detect(), 1), thermal] {
            check_inverse(&moderate, &links, 1e-12);
            // Saturated layers amplify rounding, each by up to the inverse of their margin.
            check_inverse(&random_model(architecture, &RUNGS, -100.0..100.0), &links, 1e-6);
        }
    }
}

fn log_abs_det(mut matrix: Vec<Vec<f64>>) -> f64 {
    let mut sum = 0.0;
    for column in 0..matrix.len() {
        let pivot = (0..matrix.len())
            .max_by(|&a, &b| matrix[a][column].abs().total_cmp(&matrix[b][column].abs()));
        let pivot = matrix.swap_remove(pivot.unwrap());
        sum += pivot[column].abs().ln();
        for row in &mut matrix {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
    }
    sum
}

/// The whole 768 x 768 Jacobian of the 96 links that a flow on the smallest patch can move.
#[test]
fn the_log_det_is_that_of_the_jacobian_by_finite_differences() {
    for (smearing, mask) in [(None, 2), (Some(2), 4)] {
        let model = random_model(
            Architecture { mask, ..architecture(smearing, SMALL_PATCH) },
            &RUNGS,
            -0.5..1.5,
        );
        let (mut links, _) = warm::<f64>(&Theory::periodic([4; 4]), Rung::uniform(4.0));
        let flow = Flow::new(links.lattice(), &model.wiring, RUNGS, &model.parameters[0]);
        let (field, mut scratch) = (Naive::of(&links), flow.scratch());
        let log_det = flow.apply(&mut links, Direction::Forward, &mut scratch).unwrap();
        let image = Naive::of(&links);
        let all = coordinates([4; 4]).flat_map(|x| (0..4).map(move |mu| (x, mu)));
        let moved: Vec<_> = all
            .filter(|&(x, mu)| naive::distance(field.link(x, mu), image.link(x, mu)) > 0.0)
            .collect();
        assert_eq!(moved.len(), 96);

        let mut response = |(x, mu): ([usize; 4], usize), a: usize, step: f64| {
            let mut nudged = field.clone();
            let rotation = naive::exp(&naive::add(&naive::ZERO, step, &naive::generator(a)));
            nudged.links[natural_index([4; 4], x)][mu] = naive::mul(&rotation, field.link(x, mu));
            nudged.copy_to(&mut links);
            flow.apply(&mut links, Direction::Forward, &mut scratch).unwrap();
            let result = Naive::of(&links);
            let change = |&(y, nu): &_| {
                naive::project(&naive::mul(result.link(y, nu), &naive::dagger(image.link(y, nu))))
            };
            moved.iter().flat_map(change).collect::<Vec<f64>>()
        };
        let row = |(link, a)| {
            response(link, a, 1e-5)
                .iter()
                .zip(response(link, a, -1e-5))
                .map(|(up, down)| (up - down) / 2e-5)
                .collect()
        };
        let jacobian =
            moved.iter().flat_map(|&link| (0..8).map(move |a| (link, a))).map(row).collect();
        assert!(log_det.abs() > 1.0, "{log_det}");
        assert_close(log_det, log_abs_det(jacobian), 1e-6);
    }
}

#[test]
fn the_jacobian_averages_to_one_over_the_haar_measure() {
    let model = random_model(architecture(Some(1), None), &RUNGS, -0.004..0.012);
    let flow = Flow::new(
        &Lattice::<f32>::local([4; 4], Level::detect()),
        &model.wiring,
        RUNGS,
        &model.parameters[0],
    );
    let mut scratch = flow.scratch();
    let sample = |seed| {
        flow.apply(&mut hot([4; 4], Level::detect(), seed), Direction::Forward, &mut scratch)
            .unwrap()
    };
    let log_dets: Vec<f64> = (0..2000).map(sample).collect();
    assert_agrees(&Observable::mean(vec![log_dets.iter().map(|x| x.exp()).collect()]), 1.0, 0.03);
    assert!(Observable::mean(vec![log_dets]).variance().value > 0.05);
}

/// The path gradient differentiates `ln q + S_to` at the flowed field, with `q` held fixed.
#[test]
fn path_gradients_agree_with_finite_differences() {
    for (architecture, size) in architectures() {
        let model = random_model(architecture, &RUNGS, -0.3..0.3);
        let (links, whole) =
            warm::<f64>(&Theory { defect_size: 1, ..Theory::periodic(size) }, RUNGS[0]);
        let outer = Theory {
            defect_size: architecture.patch.map_or(0, |patch| patch.defect_size),
            ..Theory::periodic([8; 4])
        };
        let of_patch = architecture.patch.map(|patch| {
            Plaquettes::with_kinds(links.lattice(), |x, mu, nu| patch.kind(&outer, x, mu, nu))
        });
        let plaquettes = of_patch.as_ref().unwrap_or(&whole);
        let flow = Flow::new(links.lattice(), &model.wiring, RUNGS, &model.parameters[0]);
        let couplings = RUNGS.map(|rung| plaquettes.couplings(rung));
        let (log_det, gradient) =
            flow.path_gradient(&mut links.clone(), couplings.each_ref(), &mut flow.tape());
        assert_close(log_det, mapped(&model, &links, Direction::Forward).1, 1e-10);

        let mut random = random(2);
        for _ in 0..2 {
            let direction: Vec<f64> =
                gradient.iter().map(|_| random.random_range(-1.0..1.0)).collect();
            let loss = |step: f64| {
                let mut nudged = model.clone();
                nudged.parameters[0]
                    .iter_mut()
                    .zip(&direction)
                    .for_each(|(parameter, d)| *parameter += step * d);
                let (image, _) = mapped(&nudged, &links, Direction::Forward);
                let (origin, log_det) = mapped(&model, &image, Direction::Backward);
                plaquettes.traces(&image).action(RUNGS[1])
                    - plaquettes.traces(&origin).action(RUNGS[0])
                    + log_det
            };
            let slope: f64 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
            let length = gradient.iter().map(|g| g * g).sum::<f64>().sqrt();
            assert_close(slope, (loss(1e-5) - loss(-1e-5)) / 2e-5, 1e-6 * length);
        }
    }
}
