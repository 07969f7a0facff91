//! The methods that rest on certified local inference.

use crate::Desk;

#[test]
fn listed_variables_get_bounds_in_every_form() {
    let desk = Desk::new();
    desk.run("generate hardcore --grid 12x12 --lambda 1 -o grid.uai");
    let exact = desk.run("marginals grid.uai --method exact --given 5=1 --variables 78,3 --json").json();
    let local = desk.run("marginals grid.uai --method local --given 5=1 --variables 78 --variables 3,78 --json").json();
    assert_eq!((&local["guarantee"], &local["variables"]), (&"certified".into(), &serde_json::json!(["3", "78"])));
    assert_eq!(exact["variables"], local["variables"]);
    for row in 0..2 {
        let [lower, upper] = ["lower", "upper"].map(|end| local[end][row][1].as_f64().unwrap());
        assert!((lower..=upper).contains(&exact["marginals"][row][1].as_f64().unwrap()) && upper - lower <= 0.002);
    }

    let relative = desk.run("marginals grid.uai --method local --variables 78 --relative --epsilon 1e-4 --json").json();
    assert!(relative["upper"][0][1].as_f64().unwrap() <= 1.0001 * relative["lower"][0][1].as_f64().unwrap());
    assert!(desk.run("marginals grid.uai --method local --variables 78").stdout.contains(" [0.22"));
    let table = desk.run("marginals grid.uai --method local --variables 78 -o -").stdout;
    assert!(table.starts_with("variable,state,probability,lower,upper\n78,0,") && table.lines().count() == 3);
    desk.write("cases.csv", "5\n0\n1\n");
    let rows = desk.run("marginals grid.uai --method local --variables 78 --evidence cases.csv -o -").stdout;
    assert!(rows.starts_with("line,guarantee,log10_z,78=0,78=1,78=0 lower,78=0 upper,78=1 lower,78=1 upper\n"));
    assert!(rows.lines().all(|row| row.split(',').count() == 9));

    desk.run("marginals grid.uai --method local --variables 144").fails(1, &["144"]);
    desk.run("marginals grid.uai --variables 1 -o one.MAR").fails(2, &["--variables"]);
}

#[test]
fn counts_and_draws_state_their_guarantees() {
    let desk = Desk::new();
    desk.run("generate hardcore --grid 4x4 --lambda 1 -o grid.uai");
    for (method, guarantee) in
        [("jvv --epsilon 0.01", "certified"), ("self-reduction --delta 1e-6 --seed 1", "probable")]
    {
        let count = desk.run(&format!("count grid.uai --json --method {method}")).json();
        let [lower, upper] = ["lower", "upper"].map(|end| count[end].as_f64().unwrap());
        assert!(count["guarantee"] == guarantee && (lower..=upper).contains(&1234f64.log10()) && upper - lower < 0.1);
    }
    for method in ["jvv", "jvv-local"] {
        let draws = desk.run(&format!("sample grid.uai -n 5 --json --method {method}")).json();
        assert_eq!(draws["guarantee"], "exact");
        assert_eq!(draws["locality"]["attempts"].as_u64() >= Some(5), method == "jvv-local");
    }
    let regime = &desk.run("info grid.uai --json").json()["regime"];
    assert_eq!((&regime["hardcore"]["threshold"], &regime["hardcore"]["holds"]), (&1.6875.into(), &true.into()));
    assert_eq!((&regime["dobrushin"]["holds"], &regime["resampling"]["holds"]), (&false.into(), &false.into()));
}
