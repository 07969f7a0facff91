//! The automatic choice of a method.

use partita::auto::{self, Auto};
use partita::model::{families, random_regular};
use partita::{Control, Error, Guarantee, Law, Model, Sampler};

use crate::common::{self, Enumeration};
use crate::{assert_close, seed};

/// Too wide for exact inference. By symmetry every marginal is one half.
fn expander(beta: f64) -> Model {
    families::ising(&random_regular(400, 8, seed()).unwrap(), beta).unwrap()
}

#[test]
fn exact_inference_is_used_where_it_fits() {
    let model = common::path(6, common::ASYMMETRIC);
    let law = Enumeration::of(&model);
    let (ln_z, marginals) = (auto::ln_z(&model).unwrap(), auto::marginals(&model, 1).unwrap());
    assert_close(ln_z.value.estimate, law.ln_z);
    assert_close(marginals.value.of(2)[0], law.marginal(2)[0]);
    let draws = auto::draws(&model, 20_000, 1).unwrap();
    assert!(law.p_value(draws.value.iter()) > common::FALSE_ALARM);
    assert_eq!([ln_z.method, marginals.method, draws.method], ["exact"; 3]);
    assert_eq!(marginals.value.guarantee(), Guarantee::Exact);
}

#[test]
fn a_wide_model_goes_to_chains_and_is_labelled_so() {
    let model = expander(0.05);
    let marginals = auto::marginals(&model, 1).unwrap();
    assert_eq!((marginals.method, marginals.value.guarantee()), ("glauber", Guarantee::Heuristic));
    assert!(marginals.reason.contains("too wide") && marginals.diagnostics.unwrap().looks_mixed());
    // Seven standard errors.
    assert!(marginals.value.iter().all(|(_, probabilities)| (probabilities[0] - 0.5).abs() < 0.028));

    assert_eq!(Auto::default().sampler(&model, 10, seed(), &Control::default()).unwrap().value.law(), Law::Asymptotic);
    let draws = auto::draws(&model, 10, 1).unwrap();
    assert_eq!((draws.method, draws.value.len(), draws.diagnostics.is_some()), ("glauber", 10, true));
    assert!(matches!(auto::ln_z(&model), Err(Error::Unsupported { cause, .. }) if cause.contains("too wide")));
}

#[test]
fn chains_that_have_not_mixed_give_no_marginals() {
    let control = Control::default().with_work_limit(100_000_000);
    let error = Auto::default().marginals(&expander(0.5), seed(), &control).unwrap_err();
    assert!(matches!(&error, Error::Unsupported { cause, .. } if cause.contains("NOT mixed")), "{error}");
}

#[test]
fn errors_that_no_method_would_avoid_are_passed_on() {
    let impossible = common::path(2, common::EXCLUSION).given([(0, 1), (1, 1)]).unwrap();
    assert_eq!(auto::ln_z(&impossible).unwrap().value.estimate, f64::NEG_INFINITY);
    assert!(matches!(auto::marginals(&impossible, 1), Err(Error::Infeasible)));
    let projected = common::path(3, common::ASYMMETRIC).projected([0]).unwrap();
    assert!(
        matches!(auto::draws(&projected, 1, 1), Err(Error::Unsupported { cause, .. }) if cause.contains("projection"))
    );
}
