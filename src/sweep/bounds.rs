//! Bounding chains for binary pairwise models: a sweep over sets of states, on the same kernels.
//!
//! A cell holds 0 for the set {0}, 1 for {0, 1} and 2 for {1}. In that order an update is again the
//! inverse of a distribution function, with the chances of state 0 at the greatest and at the least
//! log odds that the neighbours' sets allow as its thresholds.

use super::conditional::{Link, chance_of_zero};
use super::reduced::Coupling;
use super::sites::logistic_operands;
use super::{Assembler, Blanket, Colouring, Conditionals, Operation, Placement, Program, Reduced, Role, Rule, View};
use crate::{Control, Result, State};

/// The cell of a variable whose state is not known.
pub(crate) const UNKNOWN: u8 = 1;

struct Bounds(Conditionals);

impl Bounds {
    fn thresholds(&self, site: usize, read: impl Fn(u32) -> usize) -> [f64; 2] {
        let (bias, links) = self.0.linked(site);
        let (mut greatest, mut least) = (bias, bias);
        for &Link { cell, weight } in links {
            match read(cell) {
                0 => {}
                1 if weight > 0.0 => greatest += weight,
                1 => least += weight,
                _ => (greatest, least) = (greatest + weight, least + weight),
            }
        }
        [greatest, least].map(chance_of_zero)
    }
}

impl Rule for Bounds {
    fn decide(&self, site: usize, view: View<'_>, uniform: f64, _: &mut Vec<f64>) -> State {
        self.thresholds(site, |cell| view.get(cell))
            .into_iter()
            .map(|threshold| State::from(uniform >= threshold))
            .sum()
    }
}

/// One sweep of the bounding chain, or `None` if the model is not of the kind that it can bound.
pub(crate) fn compile_bounds(reduced: &Reduced<'_>, control: &Control) -> Result<Option<(Placement, Program)>> {
    if !reduced.free_variables().all(|variable| reduced.coupling(variable) == Coupling::Linear) {
        return Ok(None);
    }
    let Colouring { layout, sections, placement } = Colouring::new(reduced, 1)?;
    let mut assembler = Assembler::new(&layout, placement.width);
    let mut bounds = Bounds(Conditionals::new(reduced));
    let mut blankets = vec![Blanket::default(); super::LANES];
    for section in &sections {
        assembler.begin_stage(section, 0);
        for variables in section.items_by_block() {
            let (first, len) = (bounds.0.len(), variables.len());
            variables.iter().for_each(|&variable| bounds.0.push(reduced, &placement.cell_of, variable, Role::HeatBath));
            // A site that neighbours can force both ways would have to add infinities of both signs.
            let total = |site| bounds.0.linked(site).1.iter().map(|link| link.weight).sum::<f64>();
            if (first..first + len).any(|site| total(site).is_nan()) {
                return Ok(None);
            }
            let blankets = &mut blankets[..len];
            let small = (first..).zip(&mut *blankets).all(|(site, blanket)| describe(bounds.0.linked(site), blanket));
            if !assembler.suits_vectors(len) {
                assembler.end_block(Operation::General, first, len, 2 * bounds.0.site_work(first + len - 1));
            } else if small && blankets.iter().all(|blanket| blanket.signature == blankets[0].signature) {
                assembler
                    .lookup_block(blankets, |sets, out| out.extend(bounds.thresholds(first, |cell| sets.get(cell))));
                bounds.0.truncate(first);
            } else {
                let slack = logistic_operands(&mut assembler, &bounds.0, first);
                assembler.end_block(Operation::Bounds { slack }, first, len, 0);
            }
            assembler.check(bounds.0.bytes(), control)?;
        }
    }
    Ok(Some((placement, assembler.finish(vec![Box::new(bounds)]))))
}

/// False if the neighbours' sets do not fit a one-byte index.
fn describe((bias, links): (f64, &[Link]), blanket: &mut Blanket) -> bool {
    const MOST_LINKS: usize = 5;
    blanket.clear();
    blanket.signature.push(bias.to_bits());
    for link in links.iter().take(MOST_LINKS) {
        blanket.signature.push(link.weight.to_bits());
        blanket.push_digit(link.cell, 3);
    }
    links.len() <= MOST_LINKS
}
