//! Many rows of evidence, against each row solved alone.

use partita::{Control, Error, Model, Seed, Stop};
use rand::RngExt;

use crate::common;
use crate::{EXACT, assert_close, assert_same, ln_z, models, seed};

type Row = Vec<(usize, usize)>;

fn random_rows(model: &Model, count: usize) -> Vec<Row> {
    let mut rng = Seed::from(5).rng(0);
    let mut row = |share: f64| {
        let free = (0..model.variable_count()).filter(|&variable| model.observed(variable).is_none());
        let observed: Vec<usize> = free.filter(|_| rng.random_bool(share)).collect();
        observed.into_iter().map(|variable| (variable, rng.random_range(0..model.states(variable)))).collect()
    };
    (0..count).map(|at| row([0.0, 0.1, 0.5, 1.0][at % 4])).collect()
}

fn assert_rows_agree(model: &Model, count: usize, control: &Control) {
    let (rows, roomy) = (random_rows(model, count), Control::default());
    let alone = |row: usize| model.given(rows[row].iter().copied()).unwrap();
    let mut solver = EXACT.rows(model, seed()).unwrap();
    let mut visited = Vec::new();
    let run = solver.marginals(&rows, control, |row, answer| {
        match (answer, EXACT.marginals(&alone(row), seed(), &roomy)) {
            (Ok(found), Ok(expected)) => assert_same(&found, &expected.value),
            (Err(Error::Infeasible), Err(Error::Infeasible)) => {}
            other => panic!("{other:?}"),
        }
        visited.push(row);
        Ok(())
    });
    assert_eq!((run.unwrap().value, visited), (count, (0..count).collect()));
    let run = solver.ln_z(&rows, control, |row, answer| {
        let (found, expected) = (answer?, ln_z(&alone(row), &roomy));
        assert_close(found.estimate, expected.estimate);
        assert_eq!(found.count, expected.count);
        Ok(())
    });
    assert_eq!(run.unwrap().value, count);
}

#[test]
fn rows_agree_with_single_runs() {
    let control = Control::default();
    for seed in 0..100 {
        assert_rows_agree(&common::random_model(seed, true), 12, &control);
    }
    for seed in 0..10 {
        assert_rows_agree(&models::paired(seed), 20, &control);
        assert_rows_agree(&models::formula(seed, 9), 20, &control);
        assert_rows_agree(&models::tangle(seed, 1 << 11, (if seed < 5 { 1.0 } else { 300.0 }, 0.1)), 20, &control);
    }
    assert_rows_agree(&models::network(1, 30, 2), 300, &control);
}

#[test]
fn rows_agree_where_some_are_cheaper_alone_and_where_memory_is_tight() {
    assert_rows_agree(&models::glass(14, 14, 2, 1.0), 12, &Control::default());
    assert_rows_agree(&models::glass(6, 6, 2, 1.0), 12, &Control::default().with_memory_limit(3000));
}

#[test]
fn a_bad_or_too_wide_row_is_flagged_and_the_rest_go_on() {
    let outcomes = |model: &Model, rows: &[Row]| {
        let mut outcomes = Vec::new();
        let note = |_, answer| {
            outcomes.push(match answer {
                Ok(_) => "answered",
                Err(Error::Model(_)) => "malformed",
                Err(Error::Unsupported { .. }) => "too wide",
                Err(_) => "other",
            });
            Ok(())
        };
        EXACT.rows(model, seed()).unwrap().marginals(rows, &Control::default(), note).unwrap();
        outcomes
    };
    let rows = [vec![(9, 0)], vec![], vec![(0, 2)], vec![(0, 0), (0, 1)], vec![(1, 1)]];
    assert_eq!(
        outcomes(&common::path(4, common::ASYMMETRIC), &rows),
        ["malformed", "answered", "malformed", "malformed", "answered"]
    );
    let most: Row = (10..300).map(|variable| (variable, 0)).collect();
    let rows = [most.clone(), vec![], most.clone(), most];
    assert_eq!(outcomes(&models::network(1, 300, 6), &rows), ["answered", "too wide", "answered", "answered"]);
}

#[test]
fn a_limit_ends_the_rows_and_says_how_many_were_answered() {
    let model = models::network(1, 30, 2);
    let (rows, mut visited) = (random_rows(&model, 20_000), 0);
    let control = Control::default().with_work_limit(1000);
    let run = common::on_threads(1, || {
        EXACT.rows(&model, seed()).unwrap().ln_z(&rows, &control, |_, answer| answer.map(|_| visited += 1)).unwrap()
    });
    assert_eq!((run.stop, run.value), (Stop::WorkLimit, visited));
    assert!(visited < 20_000);
}
