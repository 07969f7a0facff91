//! Formulas through the command line.

use std::process::Command;

fn count(case: &str, options: &[&str]) -> String {
    let file = format!("{}/tests/cases/{case}.cnf", env!("CARGO_MANIFEST_DIR"));
    let output = Command::new(env!("CARGO_BIN_EXE_partita")).args(["count", &file]).args(options).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_competition_lines_give_the_status_the_task_and_the_count() {
    for (case, method, expected) in [
        ("projected_show", "hashing", ["s SATISFIABLE", "c s type pmc", "c s exact arb int 14"]),
        ("empty_clause", "auto", ["s UNSATISFIABLE", "c s log10-estimate -inf", "c s exact arb int 0"]),
        ("weighted", "exact", ["s SATISFIABLE", "c s type wmc", "c s exact double prec-sci 4.68000000000e0"]),
    ] {
        let printed = count(case, &["--competition", "--method", method]);
        assert!(expected.iter().all(|expected| printed.lines().any(|line| line == *expected)), "{printed}");
    }
}
