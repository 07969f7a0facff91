//! Totals, tables and intermediate results far outside the range of `f64`.

use std::f64::consts::LN_10;

use partita::{Control, Model};

use crate::common;
use crate::{assert_agrees_with_enumeration, assert_close, assert_same, ln_z, models, posterior};

/// A triangle whose huge and tiny weights cancel, so that every state matters.
pub fn cancelling_extremes() -> Model {
    let (up, down) = (1e300, 1e-300);
    common::model(
        &[2; 3],
        &[
            (&[0, 1], &[up, 2.0 * up, down, 3.0 * down]),
            (&[0, 2], &[down, 2.0 * down, up, up]),
            (&[1, 2], &[1.0, 2.0, 3.0, 1.0]),
        ],
    )
}

#[test]
fn one_table_may_span_the_whole_range() {
    assert_agrees_with_enumeration(&cancelling_extremes(), &Control::default());
    let subnormal = common::model(&[2, 2], &[(&[0, 1], &[5e-324, f64::MAX, 0.0, f64::MAX]), (&[1], &[1.0, 0.0])]);
    assert_agrees_with_enumeration(&subnormal, &Control::default());
}

#[test]
fn extreme_random_tables_agree_with_enumeration() {
    for seed in 0..60 {
        let spread = [60.0, 200.0, 690.0][seed as usize % 3];
        assert_agrees_with_enumeration(&models::tangle(seed, 1 << 11, (spread, 0.1)), &Control::default());
    }
}

#[test]
fn totals_may_have_thousands_of_digits() {
    for log10_weight in [-47.77, 62.43] {
        let weight = 10f64.powf(log10_weight);
        let model = common::path(101, [0.25, 0.75, 0.5, 0.5].map(|share| share * weight));
        let expected = 2f64.ln() + 100.0 * log10_weight * LN_10;
        assert_close(ln_z(&model, &Control::default()).estimate, expected);
        assert_close(posterior(&model, &Control::default()).ln_z, expected);
    }
}

/// Half the leaves favour one state of the hub by 10^3000 in all, and the other half undo that.
#[test]
fn an_entry_that_would_underflow_still_counts() {
    let scopes: Vec<[usize; 2]> = (1..=2000).map(|leaf| [0, leaf]).collect();
    let table = |leaf: usize| if leaf <= 1000 { &[0.5, 0.5, 5e-4, 5e-4] } else { &[5e-4, 5e-4, 0.25, 0.75] };
    let mut factors: Vec<(&[usize], &[f64])> = scopes.iter().map(|scope| (&scope[..], &table(scope[1])[..])).collect();
    factors.push((&[0], &[1.0, 3.0]));
    let model = common::model(&vec![2; 2001], &factors);
    assert_close(ln_z(&model, &Control::default()).estimate, 4f64.ln() - 3000.0 * LN_10);
    assert_close(posterior(&model, &Control::default()).marginals.of(0)[1], 0.75);
}

/// Moving a huge factor from one table of a variable to another changes no weight.
#[test]
fn large_tables_keep_their_smallest_entries() {
    let plain = models::glass(11, 11, 2, 1.0);
    for shift in [1e8, 1e60f64] {
        let mut builder = Model::builder();
        builder.variables(121, 2).unwrap();
        for factor in plain.factors() {
            let (from, to) = (factor.scope[0] as usize, factor.scope[1] as usize);
            let [out, into] = [if from % 11 < 10 { shift } else { 1.0 }, if to % 11 > 0 { shift } else { 1.0 }];
            let tilt = |x: u16, y: u16| match to - from {
                1 => out.powi(x.into()) / into.powi(y.into()),
                _ => 1.0,
            };
            let weights =
                [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(x, y)| factor.weight_with(|at| [x, y][at]) * tilt(x, y));
            builder.factor(&[from, to], &weights).unwrap();
        }
        for row in 0..11 {
            builder.factor(&[11 * row], &[1.0, 1.0 / shift]).unwrap();
            builder.factor(&[11 * row + 10], &[1.0, shift]).unwrap();
        }
        assert_same(&posterior(&builder.build(), &Control::default()), &posterior(&plain, &Control::default()));
    }
}
