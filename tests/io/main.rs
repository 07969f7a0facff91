//! Tests of the readers and writers.

#[path = "../common/mod.rs"]
mod common;

#[test]
fn uai_with_evidence() {
    let model = partita::io::read_model("tests/cases/messy.uai").unwrap();
    let cases = partita::io::read_evidence("tests/cases/messy.uai.evid", &model).unwrap();
    let law = common::Enumeration::of(&model.given(cases[0].observations.clone()).unwrap());
    assert!((law.ln_z / std::f64::consts::LN_10 - 1.5397032389).abs() < 1e-6);
}
