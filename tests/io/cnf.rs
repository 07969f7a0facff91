use std::fmt::Write;

use num_bigint::BigUint;
use partita::Seed;
use partita::model::Table;
use rand::RngExt;

use crate::common::Enumeration;
use crate::{assert_close, assert_fault, case, read, z};

#[test]
fn random_formulas_have_the_weights_that_their_text_says() {
    for seed in 0..300 {
        let mut rng = Seed::from(seed).rng(0);
        let (variables, count) = (rng.random_range(1..=6), rng.random_range(0..6));
        let mut text = format!("p cnf {variables} {count}\n");
        let mut constraints = Vec::new();
        for _ in 0..count {
            let length = rng.random_range(0..5);
            let literals: Vec<i32> =
                (0..length).map(|_| rng.random_range(1..=variables) * if rng.random() { 1 } else { -1 }).collect();
            let xor = rng.random_bool(0.3);
            text += if xor { ["x", "x "][rng.random_range(0..2)] } else { "" };
            for literal in &literals {
                write!(text, "{literal}{}", [" ", "\t", "\r\n", "\nc 1 0\n"][rng.random_range(0..4)]).unwrap();
            }
            text += ["0 ", "0\n"][rng.random_range(0..2)];
            constraints.push((xor, literals));
        }
        let weights: [f64; 2] = [rng.random(), rng.random()];
        write!(text, "\nc p weight -1 {} 0\nc p weight 1 {:e} 0", weights[0], weights[1]).unwrap();

        let model = read(&text).unwrap().model;
        let law = Enumeration::of(&model);
        for state in (0..1 << variables).map(|index| law.state(index)) {
            let holds = constraints.iter().all(|(xor, literals)| {
                let true_ones =
                    literals.iter().filter(|&&l| (state[l.unsigned_abs() as usize - 1] == 1) == (l > 0)).count();
                if *xor { true_ones % 2 == 1 } else { true_ones > 0 }
            });
            assert_close(model.ln_weight(&state), (f64::from(holds) * weights[usize::from(state[0])]).ln());
        }
    }
}

#[test]
fn long_constraints_are_not_expanded() {
    let literals: String = (1..=5000).map(|variable| format!("-{variable} ")).collect();
    let model = read(format!("p cnf 5000 2\n{literals}0\nx{literals}0\n")).unwrap().model;
    assert_eq!(model.factor(0).table, Table::Clause(&[1; 5000]));
    assert_eq!(model.factor(1).table, Table::Parity { odd: true });
}

#[test]
fn projections_are_united_in_every_spelling() {
    let shown = |text: &str| read(text).unwrap().model.shown().collect::<Vec<_>>();
    assert_eq!(shown(&case("projected_show.cnf")), [0, 1, 2, 6]);
    assert_eq!(shown(&case("projected_ind.cnf")), [0, 1, 2]);
    assert_eq!(shown("p pcnf 3 0 2\nvp 3 1 0\n"), [0, 2]);
    assert_eq!(shown("p cnf 2 0\nc p show 0\n"), [0; 0]);
    assert_eq!(shown("c ind is short for independent\np cnf 2 0\n"), [0, 1]);
}

#[test]
fn each_dialect_of_weights_is_read() {
    for (text, expected) in [
        ("p cnf 2 1\nc p weight 1 1/4 0\nc p weight -1 2 0\n1 2 0", 2.5),
        ("p wcnf 2 1\nw 1 0.25 0\nw -2 3\n1 2 0", 2.0),
        ("p cnf 2 1\nw 1 0.3\nw 2 -1\n1 2 0", 1.3),
        ("c weights 1 2 3 4\nc weights come in pairs\np cnf 2 1\n1 2 0", 13.0),
        ("c MUST MULTIPLY BY 1/8 0\np cnf 2 0", 0.5),
        ("p cnf 2 0\nc MUST MULTIPLY BY 0", 0.0),
    ] {
        assert_close(z(&read(text).unwrap().model), expected);
    }
}

#[test]
fn whole_multipliers_and_unit_weights_keep_the_count_exact() {
    let huge = BigUint::from(2u8).pow(3000);
    for multiplier in ["2**3000".to_owned(), "2^3000".to_owned(), format!("{huge}/1 0")] {
        let text = format!("p cnf 1 0\nc p weight 1 1 0\nc p weight -1 1.0 0\nc MUST MULTIPLY BY {multiplier}");
        let model = read(text).unwrap().model;
        assert_eq!((model.whole_scale(), model.factor_count()), (Some(&huge), 0));
    }
}

#[test]
fn doubtful_files_carry_a_warning() {
    let warnings = |text: &str| read(text).unwrap().warnings.join("\n");
    assert_eq!(warnings("p cnf 2 1\np cnf 2 1\n1 0\nx 1 2 0"), "");
    assert!(warnings("p cnf 2 1\n1 0 2 0").contains("declares 1 clauses, but the file has 2"));
    assert!(warnings("c t mc\np cnf 2 0\nc p show 1 0").contains("a projection"));
    let hidden = "p cnf 2 0\nc p show 1 0\nc p weight 2 0 0\nc p weight -2 0 0";
    assert!(warnings(hidden).contains("outside the projection"));
    assert_eq!(read(hidden).unwrap().model.factor_count(), 0);
}

#[test]
fn variables_keep_their_numbers_as_labels() {
    let labels = read("p cnf 3 0").unwrap().labels;
    assert_eq!((labels.variable(0).as_ref(), labels.find_variable("3")), ("1", Ok(2)));
    assert_eq!(labels.find_state(0, "TRUE"), Ok(1));
    assert!(labels.find_variable("0").unwrap_err().to_string().contains("from 1 to 3"));
}

#[test]
fn faults_name_their_line_and_cause() {
    for (text, line, words) in [
        ("c only a comment\n", 1, "header"),
        ("p cnf 2 3\n1 0\n2 0\n", 3, "cut short"),
        ("p cnf 2 1\n1 2", 2, "closing 0"),
        ("p cnf 2 1\n1\nx 2 0", 3, "closing 0"),
        ("p cnf 2 0\nx", 2, "XOR"),
        ("p cnf 2 1\n1 two 0", 2, "\"two\""),
        ("p cnf 2 1\n99999999999999999999999 0", 2, "literal"),
        ("p cnf 2 0\np cnf 3 0", 2, "differs"),
        ("p cnf 4000000000 0", 1, "limit"),
        ("c p show 5 0\np cnf 2 0", 1, "literal 5"),
        ("p cnf 1 0\nc p weight 1 0.3 0", 2, "-1 has none"),
        ("p cnf 1 0\nc p weight 1 -0.3 0", 2, "negative weights"),
        ("p cnf 1 0\nc p weight 1 0.3 + 2i 0", 2, "one real number"),
        ("p cnf 1 0\nc p weight 1 1 0\nc p weight 1 2 0", 3, "another weight"),
        ("p wcnf 1 0\nw 1 1e-999", 2, "differ by over"),
        ("p cnf 2 0\nw 1 0.3", 2, "variable 2 has no"),
        ("p cnf 1 0\nw 1 3", 2, "probability"),
        ("c weights 1 2 3\np cnf 2 0", 1, "found 3 weights"),
        ("p wcnf 2 1 9\n9 1 2 0", 1, "MaxSAT"),
        ("p wcnf 2 1\n1 1 2 0", 2, "MaxSAT"),
        ("p cnf 1 0\nc MUST MULTIPLY BY 2**4000000000", 2, "multiplier"),
    ] {
        assert_fault(read(text), line, words);
    }
}
