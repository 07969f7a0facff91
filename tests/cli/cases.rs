//! The files of `tests/cases`, held against their `answers.tsv`.

use crate::{Desk, assert_near, number};

struct Row {
    arguments: String,
    log10_z: &'static str,
    marginal: &'static str,
    count: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    include_str!("../cases/answers.tsv").lines().skip(1).map(|line| {
        let cells: Vec<&str> = line.split('\t').collect();
        let evidence = if cells[1] == "-" { String::new() } else { format!(" --evidence cases/{}", cells[1]) };
        let arguments = format!("cases/{}{evidence} --json --seed 1", cells[0]);
        Row { arguments, log10_z: cells[2], marginal: cells[4], count: cells[5] }
    })
}

#[test]
fn every_count_is_right() {
    let desk = Desk::new();
    for row in rows().filter(|row| row.log10_z != "error") {
        for method in ["auto", "exact"] {
            let result = desk.run(&format!("count {} --method {method}", row.arguments)).json();
            assert_eq!(result["guarantee"], "exact", "{}", row.arguments);
            assert_near(number(&result["log10_z"]), row.log10_z.parse().unwrap(), 1e-6);
            assert!(row.count == "-" || result["count"] == row.count, "{result}");
        }
    }
}

#[test]
fn every_marginal_is_right() {
    let desk = Desk::new();
    for row in rows().filter(|row| row.marginal != "-") {
        let [variable, state, probability] = row.marginal.split(':').collect::<Vec<_>>()[..] else { panic!() };
        for method in ["auto", "exact"] {
            let result = desk.run(&format!("marginals {} --method {method}", row.arguments)).json();
            let found = result.pointer(&format!("/marginals/{variable}/{state}")).unwrap();
            assert_eq!(result["guarantee"], "exact");
            assert_near(number(found), probability.parse().unwrap(), 1e-6);
        }
    }
}

#[test]
fn impossible_models_have_no_marginals_and_no_draws() {
    let desk = Desk::new();
    for row in rows().filter(|row| row.log10_z == "-inf") {
        for question in ["marginals", "marginals --method glauber", "sample -o x.npy", "sample --method glauber", "mpe"]
        {
            desk.run(&format!("{question} {}", row.arguments)).fails(3, &["no feasible state"]);
        }
    }
    assert!(desk.files().is_empty());
}

#[test]
fn every_error_names_what_its_note_asks_for() {
    let expected: [&[&str]; 8] = [
        &["bad_truncated.uai, line 12", "factor 1", "6 entries expected, 4 found"],
        &["bad_negative.uai, line 8", "-0.25", "factor 0"],
        &["bad_nan.uai, line 8", "\"nan\"", "factor 0"],
        &["bad_scope_index.uai, line 6", "variable 3", "0..2"],
        &["order_bayes.bad_state.evid, line 1", "variable 1", "state 3", "3 states"],
        &["bad_huge_table.uai, line 5", "8000000000 entries", "limit"],
        &["bad_literal.cnf, line 3", "literal 9", "4 variables"],
        &["bad_state_name.bif, line 14", "brigth", "Light"],
    ];
    let (desk, bad) = (Desk::new(), rows().filter(|row| row.log10_z == "error").collect::<Vec<_>>());
    assert_eq!(bad.len(), expected.len());
    for (row, words) in bad.iter().zip(expected) {
        desk.run(&format!("count {}", row.arguments)).fails(1, words);
    }
}
