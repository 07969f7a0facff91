use std::fmt::Write;

use partita::{Model, Seed};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::{assert_close, assert_fault, assert_same_weights, case, read, z};

const TWO: &str = "network n {}
variable A { type discrete [2] { no, yes }; }
variable B { type discrete [2] { no, yes }; }
probability (A) { table 0.25, 0.75; }
";

/// A random network, and its text with each table in one of the three ways to write it.
fn random_network(seed: u64) -> (Model, String) {
    let mut rng = Seed::from(seed).rng(0);
    let domains: Vec<usize> = (0..4).map(|_| rng.random_range(1..=3)).collect();
    let (mut builder, mut text, mut blocks) = (Model::builder(), "network n {}\n".to_owned(), Vec::new());
    for (child, &states) in domains.iter().enumerate() {
        builder.variable(states).unwrap();
        let names: Vec<String> = (0..states).map(|state| format!("s{state}")).collect();
        writeln!(text, "variable v{child} {{ type discrete [ {states} ] {{ {} }}; }}", names.join(", ")).unwrap();

        let mut parents: Vec<usize> = (0..child).filter(|_| rng.random()).collect();
        parents.shuffle(&mut rng);
        let mut rows = vec![(String::new(), Vec::new())];
        for &parent in &parents {
            let extend =
                |(key, _): &(String, _)| (0..domains[parent]).map(|s| (format!("{key} s{s}"), Vec::new())).collect();
            rows = rows.iter().flat_map::<Vec<_>, _>(extend).collect();
        }
        for (_, row) in &mut rows {
            let weights: Vec<f64> = (0..states).map(|_| rng.random()).collect();
            row.extend(weights.iter().map(|weight| weight / weights.iter().sum::<f64>()));
        }
        let table: Vec<f64> = rows.iter().flat_map(|(_, row)| row.clone()).collect();
        builder.factor(&[&parents[..], &[child]].concat(), &table).unwrap();

        let list = |values: Vec<f64>| values.iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
        let body = if rng.random() {
            format!("table {};", list((0..states).flat_map(|state| rows.iter().map(move |row| row.1[state])).collect()))
        } else {
            rows.shuffle(&mut rng);
            let default = rng.random_range(0..2 * rows.len());
            let key = |index, key| if index == default { "default".to_owned() } else { format!("({key})") };
            rows.into_iter()
                .enumerate()
                .map(|(index, row)| format!("{} {};\n", key(index, row.0), list(row.1)))
                .collect()
        };
        let parents: String = parents.iter().map(|parent| format!(" v{parent}")).collect();
        blocks.push(format!("probability ( v{child} |{parents} ) {{ {body} }}\n"));
    }
    blocks.shuffle(&mut rng);
    (builder.build(), text + &blocks.concat())
}

#[test]
fn random_networks_are_read_however_their_tables_are_written() {
    for seed in 0..200 {
        let (model, text) = random_network(seed);
        assert_same_weights(&read(text).unwrap().model, &model);
    }
}

#[test]
fn names_keep_their_spaces_and_symbols() {
    let model = read(case("quoted_names.bif")).unwrap().model;
    assert!(model.is_bayesian());
    assert_eq!(model.find_state(model.find_variable("flow rate").unwrap(), ">=20"), Ok(2));
}

#[test]
fn rounded_rows_are_rescaled() {
    assert_close(z(&read(case("rounded_rows.bif")).unwrap().model), 1.0);
}

#[test]
fn free_text_and_upper_case_change_nothing() {
    let clean = format!("{TWO}probability (B | A) {{ table 0.1 0.2 0.9 0.8; }}");
    let chatty = format!(
        "A network of one variable and its probability\n{}",
        clean.replace("}\n", "}\nthis variable is next\n")
    );
    for text in [chatty, clean.to_uppercase(), clean.replace('\n', " // remark\r\n")] {
        assert_same_weights(&read(text).unwrap().model, &read(&clean).unwrap().model);
    }
}

#[test]
fn faults_name_their_line_and_cause() {
    for (rest, line, words) in [
        ("", 3, "\"B\" has no probability block"),
        ("probability (B | A) {\n(no) 0.5 0.5;\n}", 5, "no probabilities for (yes)"),
        ("probability (B | A) {\n(no) 0.5 0.5;\n(no) 0.5 0.5; }", 7, "already has this row"),
        ("probability (B | A) {\n(no) 0.5; }", 6, "needs 2 probabilities here, but has 1"),
        ("probability (B | A) {\n(no, no) 0.5 0.5; }", 6, "has 1 parents"),
        ("probability (B | A) {\ntable 0.1 0.9 0.3 0.7; }", 6, "runs slowest"),
        ("probability (B | C) { }", 5, "\"C\" is not declared"),
        ("probability (B | B) { }", 5, "twice"),
        ("probability (B) { table -0.5 1.5; }", 5, "\"-0.5\""),
        ("probability (B) {\ntable 0.5 0.5", 6, "the file ends"),
        ("probability (A) { table 0.5 0.5; }", 5, "on line 4"),
        ("probabilty (B) { table 0.5 0.5; }", 5, "a block"),
        ("variable A { type discrete [1] { x }; }", 5, "used twice"),
        ("variable C { type discrete [3] { x, y }; }", 5, "declares 3 states, but lists 2"),
        ("variable C { type continuous; }", 5, "discrete"),
    ] {
        assert_fault(read(format!("{TWO}{rest}")), line, words);
    }
    let cycle = TWO.replace("(A) { table", "(A | B) { default") + "probability (B | A) { default 0.5 0.5; }";
    assert!(read(cycle).unwrap_err().to_string().contains("its own ancestor"));
}

#[test]
fn a_default_row_cannot_stand_for_gigabytes() {
    let variables: String = (0..27).map(|v| format!("variable v{v} {{ type discrete [2] {{ a b }}; }}")).collect();
    let scope: String = (0..27).map(|v| format!("v{v} ")).collect();
    assert_fault(read(format!("{variables}\nprobability ({scope}) {{ default 0.5 0.5; }}")), 2, "limit");
}
