//! The mean-field lower bound: ln Z ≥ E[ln weight] + entropy, under any product of distributions.

use super::numerics::{Total, greater, ln, normalise_logs};
use super::potentials::{Potentials, average};
use crate::Control;

/// A state less likely than this is given up, which frees the neighbours that it constrains.
const NEGLIGIBLE: f64 = 1e-12;
const SETTLED: f64 = 1e-4;

/// Raises the bound by coordinate ascent from `marginals`, and returns it with the sweeps made.
///
/// Under hard factors, start from a feasible point mass: a state then gains mass only if it is
/// compatible with all that the neighbours hold, so the bound stays finite.
pub(super) fn ascend(potentials: &Potentials, marginals: &mut [f64], sweeps: u64, control: &Control) -> (f64, u64) {
    let model = &potentials.model;
    let (mut field, mut scratch) = (Vec::new(), Vec::new());
    let (mut done, mut unchecked) = (0, 0);
    'sweeps: while done < sweeps {
        done += 1;
        let mut change = 0.0;
        for variable in 0..model.variable_count() {
            field.clear();
            field.resize(model.states(variable), 0.0);
            for factor in potentials.incidence.get(variable).iter().map(|&factor| factor as usize) {
                let (scope, table) = (model.scope(factor), potentials.ln_table(factor));
                let kept = scope.iter().position(|&other| other as usize == variable);
                let of = |at: usize| &marginals[potentials.span(scope[at] as usize)];
                let means = average(table, scope.len(), kept, of, &mut scratch);
                field.iter_mut().zip(means).for_each(|(sum, mean)| *sum += mean);
                unchecked += table.len() + 16;
            }
            if normalise_logs(&mut field).is_finite() {
                field.iter_mut().filter(|mass| **mass < NEGLIGIBLE).for_each(|mass| *mass = 0.0);
                let sum: f64 = field.iter().sum();
                for (old, new) in marginals[potentials.span(variable)].iter_mut().zip(&field) {
                    change = greater(change, (std::mem::replace(old, new / sum) - new).abs());
                }
            }
            if unchecked > 1 << 18 {
                unchecked = 0;
                if control.should_stop(0).is_some() {
                    break 'sweeps;
                }
            }
        }
        if change < SETTLED {
            break;
        }
    }
    (bound(potentials, marginals), done)
}

fn bound(potentials: &Potentials, marginals: &[f64]) -> f64 {
    let model = &potentials.model;
    let (mut total, mut scratch) = (Total::default(), Vec::new());
    total.add(model.ln_scale(), 0.0);
    for factor in 0..model.factor_count() {
        let scope = model.scope(factor);
        let of = |at: usize| &marginals[potentials.span(scope[at] as usize)];
        let mean = average(potentials.ln_table(factor), scope.len(), None, of, &mut scratch)[0];
        // Each sum rounds once for each state, and so does the normalisation of each distribution.
        let terms: usize = (0..scope.len()).map(|at| of(at).len() + 2).sum();
        total.add(mean, (2 * terms + 2) as f64 * potentials.magnitude(factor));
    }
    for marginal in (0..model.variable_count()).map(|variable| &marginals[potentials.span(variable)]) {
        let entropy: f64 = marginal.iter().filter(|mass| mass.is_normal()).map(|&mass| -mass * ln(mass)).sum();
        total.add(entropy, (2 * marginal.len() + 8) as f64 * (1.0 + entropy));
    }
    total.at_least()
}
