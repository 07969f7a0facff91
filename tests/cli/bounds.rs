//! `bp`, `mini-bucket`, `importance` and `wish`.

use crate::{Desk, assert_near, number};

#[test]
fn each_method_brackets_the_exact_answer_under_its_own_label() {
    let desk = Desk::new();
    desk.run("generate ising --grid 4 --beta 0.3 -o m.uai").text();
    let truth = number(&desk.run("count m.uai --method exact --json").json()["log10_z"]);
    for (options, guarantee, has_delta, tolerance) in [
        ("bp --damping 0.2", "heuristic", false, 0.05),
        ("mini-bucket", "certified", false, 1e-3),
        ("importance", "certified", false, 0.02),
        ("wish", "probable", true, 0.3),
        ("wish --mode chain --optimiser branch-and-bound", "probable", true, 0.6),
        ("wish --epsilon 0.3 --delta 0.01", "probable", true, 0.12),
        ("wish --mode lower-bound", "heuristic", true, 0.2),
        ("wish --ldpc 3", "heuristic", true, 0.5),
    ] {
        let result = desk.run(&format!("count m.uai --seed 1 --json --method {options}")).json();
        assert!(result["guarantee"] == guarantee && result.get("delta").is_some() == has_delta, "{result}");
        assert!((number(&result["lower"])..=number(&result["upper"])).contains(&truth), "{result}");
        assert_near(number(&result["log10_z"]), truth, tolerance);
    }
    assert_near(number(&desk.run("marginals m.uai --method bp --json").json()["marginals"][5][0]), 0.5, 1e-6);
}

#[test]
fn bad_settings_and_projections_are_refused() {
    let desk = Desk::new();
    desk.run("count cases/disconnected.uai --method wish --ldpc 4").fails(2, &["odd"]);
    desk.run("count cases/disconnected.uai --method bp --damping 1").fails(2, &["--damping", "below 1"]);
    for method in ["bp", "mini-bucket", "importance", "wish"] {
        desk.run(&format!("count cases/projected_show.cnf --method {method}")).fails(3, &["projected"]);
    }
}
