use std::collections::BTreeSet;

use partita::model::{Lattice, families};
use partita::wish::{BranchAndBound, Cell, Code, Decoding, Encoded, Optimiser, Request};
use partita::{Control, Seed};

use crate::common::{Enumeration, FALSE_ALARM, chi_square_p_value};
use crate::ring;

const CODES: [Code; 2] = [Code::Dense, Code::Ldpc { degree: 3 }];

fn points(cell: &Cell) -> impl Iterator<Item = u64> {
    (0..1u64 << cell.bits()).filter(|&point| cell.contains(&[point]))
}

/// The weight of the heaviest point shown, and whether the search was complete.
fn maximum(optimiser: &dyn Optimiser, cell: &Cell, effort: u64) -> (f64, bool) {
    let (control, mut best) = (Control::default(), f64::NEG_INFINITY);
    let mut request = Request::new(cell, Seed::from(3), &control);
    request.effort = effort;
    let searched = optimiser.search(&request, &mut |point, ln_weight| {
        assert!(cell.contains(point) && ln_weight > best);
        best = ln_weight;
        best + 1e-10
    });
    (best, searched.is_complete)
}

#[test]
fn the_affine_map_reaches_each_point_of_the_cell_once() {
    for (seed, code) in (0..200).zip(CODES.into_iter().cycle()) {
        let cell = Cell::random(10, seed as usize % 13, code, Seed::from(seed));
        let mut image = Vec::new();
        if let Some(generator) = cell.generator() {
            image.push(generator.offset[0]);
            generator.basis.iter().for_each(|vector| image.extend(image.clone().iter().map(|point| point ^ vector[0])));
        }
        image.sort_unstable();
        assert_eq!(image, points(&cell).collect::<Vec<_>>());
    }
    let wide = Cell::random(200, 130, Code::Dense, Seed::from(1));
    let generator = wide.generator().unwrap();
    let moved = |vector: &Vec<u64>| vector.iter().zip(&generator.offset).map(|(a, b)| a ^ b).collect::<Vec<_>>();
    assert!(generator.basis.len() == 70 && generator.basis.iter().all(|vector| wide.contains(&moved(vector))));
}

#[test]
fn two_points_fall_in_a_dense_cell_independently() {
    let mut counts = [0.0; 4];
    for cell in (0..4000).map(|seed| Cell::random(9, 2, Code::Dense, Seed::from(seed))) {
        counts[2 * usize::from(cell.contains(&[0])) + usize::from(cell.contains(&[4]))] += 1.0;
    }
    assert!(chi_square_p_value(&counts, &[9.0 / 16.0, 3.0 / 16.0, 3.0 / 16.0, 1.0 / 16.0]) > FALSE_ALARM);
}

#[test]
fn complete_searches_agree_with_enumeration() {
    let control = Control::default();
    for (seed, code) in (0..90).zip(CODES.into_iter().cycle()) {
        let model = ring(seed, 7, seed % 4 < 2);
        let encoded = Encoded::new(&model, &control).unwrap();
        let total: f64 = (0..1 << encoded.bits()).map(|point| encoded.ln_weight(&[point]).exp()).sum();
        assert!((total.ln() - Enumeration::of(&model).ln_z).abs() < 1e-9, "seed {seed}");

        let cell = Cell::random(encoded.bits(), seed as usize % 11, code, Seed::from(seed));
        let best = points(&cell).map(|point| encoded.ln_weight(&[point])).fold(f64::NEG_INFINITY, f64::max);
        let (branching, decoding) =
            (BranchAndBound::new(&encoded, &control).unwrap(), Decoding::new(&encoded, &control).unwrap());
        for optimiser in [&branching as &dyn Optimiser, &decoding] {
            assert_eq!(maximum(optimiser, &cell, u64::MAX), (best, true), "seed {seed}");
            let (mut request, mut listed) = (Request::new(&cell, Seed::from(0), &control), BTreeSet::new());
            request.floor = request.floor.max(best - 2.0);
            optimiser.search(&request, &mut |point, _| (listed.insert(point[0]), request.floor).1);
            assert_eq!(listed, points(&cell).filter(|&point| encoded.ln_weight(&[point]) >= request.floor).collect());
        }
    }
}

#[test]
fn branching_is_complete_with_split_bounds_and_across_words() {
    let model = families::potts_with(
        Lattice::torus(5, 5),
        7,
        0.5,
        |_| 1.0,
        |at, state| ((at * 7 + state * 3) % 11) as f64 / 9.0,
    );
    let encoded = Encoded::new(&model.unwrap(), &Control::default()).unwrap();
    let branching = BranchAndBound::new(&encoded, &Control::default()).unwrap();
    let listing = Decoding::new(&encoded, &Control::default()).unwrap();
    for cell in (0..4).map(|seed| Cell::random(75, 62, Code::Dense, Seed::from(seed))) {
        let (found, listed) = (maximum(&branching, &cell, u64::MAX), maximum(&listing, &cell, u64::MAX));
        assert!(found.1 && listed.1 && (found.0 - listed.0).abs() < 1e-9, "{found:?} {listed:?}");
    }
}

#[test]
fn decoding_finds_most_proven_optima_and_claims_no_proof() {
    let model = families::ising_with(Lattice::grid(6, 6), 0.44, |_| 1.0, |at| (at % 5) as f64 / 10.0 - 0.2).unwrap();
    let encoded = Encoded::new(&model, &Control::default()).unwrap();
    let branching = BranchAndBound::new(&encoded, &Control::default()).unwrap();
    let opaque = Decoding::black_box(36, |point| encoded.ln_weight(point));
    for (decoding, effort) in [(Decoding::new(&encoded, &Control::default()).unwrap(), 1_000_000), (opaque, 2_000_000)]
    {
        let hits = (0..20).map(|seed| Cell::random(36, 16, Code::Dense, Seed::from(seed))).filter(|cell| {
            let ((found, is_complete), (best, _)) =
                (maximum(&decoding, cell, effort), maximum(&branching, cell, u64::MAX));
            assert!(!is_complete && found <= best + 1e-9);
            found > best - 1e-9
        });
        assert!(hits.count() >= 15);
    }
}
