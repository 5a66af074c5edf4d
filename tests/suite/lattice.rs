use std::f64::consts::TAU;
use std::sync::Mutex;

use lqflow::lattice::{Address, Field, Lattice, LinkRandom, Purpose, Site, SiteKernel, Sum};
use lqflow::simd::{Lanes, Level, Real, ln, unit_circle};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use crate::support::{assert_close, hot, levels, random};

/// For every link: draw 3, the logarithm of its first number, and the circle at its second.
struct Draw(LinkRandom, Mutex<Vec<[f64; 19]>>);

impl<T: Real> SiteKernel<T> for Draw {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in 0..4 {
            let mut values = [V::zero(); 19];
            values[..16].copy_from_slice(&self.0.uniforms(site, mu, 3));
            values[16] = ln(values[0]);
            (values[17], values[18]) = unit_circle(values[1]);
            let lane = |lane: usize| values.map(|value| value.to_array()[lane].to_f64());
            self.1.lock().unwrap().extend((0..V::COUNT).map(lane));
        }
        []
    }
}

fn check_draws<T: Real>(level: Level, epsilon: f64) {
    let address = Address {
        seed: 5 << 32 | 9,
        purpose: Purpose::Train,
        chain: 2,
        step: 7 << 32 | 1,
        stage: 4,
        sweep: 6,
    };
    let lattice = Lattice::<T>::local([4, 6, 4, 10], level);
    let draw = Draw(LinkRandom::new(&lattice, address), Mutex::default());
    lattice.visit(lattice.blocks(), &draw);
    let mut found = draw.1.into_inner().unwrap();

    let parts = size_of::<T>() / 4;
    let from_stream = |link: u64| {
        let mut generator = address.generator();
        generator.set_stream(link / 4 + ((link % 4) << 32));
        generator.set_word_pos(3 * 16 * parts as u128);
        let words: Vec<u64> = (0..16 * parts).map(|_| generator.next_u32().into()).collect();
        let bits = |k: usize| {
            if parts == 1 { words[k] >> 9 } else { (words[16 + k] << 32 | words[k]) >> 12 }
        };
        std::array::from_fn(|k| (bits(k) as f64 + 0.5) * epsilon)
    };
    let mut expected: Vec<[f64; 16]> = (0..4 * 960).map(from_stream).collect();
    found.sort_by(|a, b| a.partial_cmp(b).unwrap());
    expected.sort_by(|a, b| a.partial_cmp(b).unwrap());
    assert!(found.iter().map(|link| &link[..16]).eq(expected.iter().map(|link| &link[..])));
    for link in found {
        assert_close(link[16] / link[0].ln(), 1.0, 4.0 * epsilon);
        assert_close(link[17], (TAU * (link[1] - 0.5)).cos(), 8.0 * epsilon);
        assert_close(link[18], (TAU * (link[1] - 0.5)).sin(), 8.0 * epsilon);
    }
}

#[test]
fn lanes_draw_the_numbers_of_rand_chacha_and_transform_them_accurately() {
    for level in levels() {
        check_draws::<f64>(level, f64::EPSILON);
        check_draws::<f32>(level, f32::EPSILON.into());
    }
}

#[test]
fn sums_do_not_depend_on_order_and_do_not_hide_bad_terms() {
    let total = |terms: &[f64]| {
        let mut sum = Sum::default();
        terms.iter().for_each(|&term| sum.add_term(term));
        sum.value()
    };
    let mut random = random(1);
    let mut terms: Vec<f64> =
        (0..10_000).map(|k| random.random_range(-1.0..1.0) * 10f64.powi(k % 9 - 4)).collect();
    let first = total(&terms);
    assert_close(first, terms.iter().sum(), 1e-8);
    terms.shuffle(&mut random);
    assert_eq!(total(&terms), first);
    assert!([f64::NAN, f64::INFINITY, -1e9].iter().all(|&bad| total(&[1.0, bad]).is_nan()));
}

struct Constant(f64);

impl SiteKernel<f64, 1> for Constant {
    #[inline(always)]
    fn visit<V: Lanes<Real = f64>>(&self, _: &Site) -> [V; 1] {
        [V::splat(self.0)]
    }
}

#[test]
fn the_site_loop_sums_to_rounding_and_does_not_hide_bad_terms() {
    let lattice = Lattice::local([4; 4], Level::detect());
    let mean = |term| lattice.total(lattice.blocks(), &Constant(term))[0] / 256.0;
    for term in [0.1, -3e-9, 7e-5, -131_071.3] {
        assert_close(mean(term), term, 1e-14);
    }
    assert!([f64::NAN, f64::INFINITY, -1e9].iter().all(|&bad| mean(bad).is_nan()));
}

#[test]
fn the_hash_of_a_field_ignores_the_layout_and_sees_one_bit() {
    let mut links = hot::<f64>([4, 4, 6, 8], levels()[0], 1);
    let mut narrow = Field::<f64, 12>::zeros(&Lattice::local([4, 4, 6, 8], levels()[2]));
    let mut values = links.to_natural();
    narrow.fill_natural(&values);
    assert_eq!(links.hash_term(0), narrow.hash_term(0));
    assert_ne!(links.hash_term(0), links.hash_term(1));
    values[1234] = values[1234].next_up();
    links.fill_natural(&values);
    assert_ne!(links.hash_term(0), narrow.hash_term(0));
}

#[test]
fn links_that_are_nan_or_have_left_su3_are_counted() {
    let mut links = hot::<f32>([4, 4, 6, 8], levels()[0], 1);
    assert_eq!(links.count_broken(), 0);
    let mut values = links.to_natural();
    (values[17], values[5000]) = (f32::NAN, values[5000] + 0.01);
    links.fill_natural(&values);
    assert_eq!(links.count_broken(), 2);
}
