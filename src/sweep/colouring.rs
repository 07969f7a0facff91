//! Splitting the variables into classes that share no factor.

use crate::Model;
use crate::model::Lists;

/// Greedy colour classes of the variables that `is_free` accepts, each in ascending order.
///
/// `incidence` lists each variable's factors. Taking the variables in index order gives a lattice
/// in row order its checkerboard.
pub(crate) fn colour_classes(model: &Model, incidence: &Lists, is_free: impl Fn(usize) -> bool) -> Lists {
    const UNCOLOURED: u32 = u32::MAX;
    // Past this arity, reading the scope once for each of its variables would take too long.
    const LONG_SCOPE: usize = 64;
    let mut colours = vec![UNCOLOURED; model.variable_count()];
    // The last variable that found each colour taken.
    let mut taken_for: Vec<u32> = Vec::new();
    let mut next_in_long_scope: hashbrown::HashMap<u32, usize> = hashbrown::HashMap::new();
    for variable in (0..model.variable_count()).filter(|&variable| is_free(variable)) {
        let is_long = |factor: &&u32| model.scope(**factor as usize).len() > LONG_SCOPE;
        let mut least = 0;
        for factor in incidence.get(variable) {
            if is_long(&factor) {
                least = least.max(next_in_long_scope.get(factor).copied().unwrap_or(0));
                continue;
            }
            for &neighbour in model.scope(*factor as usize) {
                if let Some(taken) = taken_for.get_mut(colours[neighbour as usize] as usize) {
                    *taken = variable as u32;
                }
            }
        }
        let colour = (least..taken_for.len()).find(|&colour| taken_for[colour] != variable as u32);
        let colour = colour.unwrap_or_else(|| {
            taken_for.push(UNCOLOURED);
            taken_for.len() - 1
        });
        colours[variable] = colour as u32;
        next_in_long_scope.extend(incidence.get(variable).iter().filter(is_long).map(|&factor| (factor, colour + 1)));
    }
    Lists::grouped(taken_for.len(), || colours.iter().copied().zip(0..).filter(|&(colour, _)| colour != UNCOLOURED))
}
