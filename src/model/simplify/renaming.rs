//! Each variable as a constant, or as a one-to-one function of a *root* with only live states.

use crate::model::{Lists, Model, State, Support};

const FIXED: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Renaming {
    pub old_domains: Vec<State>,
    roots: Vec<u32>,
    /// For each variable, its old state under each new state of its root.
    old_states: Lists,
}

impl Renaming {
    pub fn new(model: &Model, support: &Support<'_>) -> Self {
        let variables = model.variable_count();
        let mut live = Lists::default();
        (0..variables).for_each(|variable| live.push(support.live_states(variable).map(u32::from)));
        let root_alone = |variable: usize| if support.live_count(variable) == 1 { FIXED } else { variable as u32 };
        let mut renaming = Self {
            old_domains: model.domains().to_vec(),
            roots: (0..variables).map(root_alone).collect(),
            old_states: live,
        };
        if model.projection().is_none() && model.has_hard_factors() {
            renaming.identify(model, support);
        }
        renaming
    }

    /// The variable that stands for `variable`, unless it is fixed.
    #[inline]
    pub fn root(&self, variable: usize) -> Option<usize> {
        (self.roots[variable] != FIXED).then(|| self.roots[variable] as usize)
    }

    #[inline]
    pub fn old_states(&self, variable: usize) -> &[u32] {
        self.old_states.get(variable)
    }

    /// The number of new states.
    #[inline]
    pub fn states(&self, variable: usize) -> usize {
        self.old_states(variable).len()
    }

    #[inline]
    pub fn is_unchanged(&self, variable: usize) -> bool {
        self.roots[variable] as usize == variable && self.states(variable) == usize::from(self.old_domains[variable])
    }

    /// Gives every variable its old states, in columns of `draws` where the roots hold new ones.
    pub fn restore(&self, states: &mut [State], draws: usize) {
        let is_root = |&variable: &usize| self.root(variable) == Some(variable);
        let changed = (0..self.roots.len()).filter(|&variable| !self.is_unchanged(variable));
        for variable in changed.clone().filter(|variable| !is_root(variable)).chain(changed.filter(is_root)) {
            match self.root(variable) {
                Some(root) => states.copy_within(root * draws..(root + 1) * draws, variable * draws),
                None => states[variable * draws..][..draws].fill(0),
            }
            let old_states = self.old_states(variable);
            states[variable * draws..][..draws]
                .iter_mut()
                .for_each(|state| *state = old_states[usize::from(*state)] as State);
        }
    }

    /// Gives one root to variables that hard factors pair off state by state.
    fn identify(&mut self, model: &Model, support: &Support<'_>) {
        let mut maps: Vec<Option<Vec<u32>>> = vec![None; self.roots.len()];
        let mut examined = vec![false; model.factor_count()];
        let mut pending = Vec::new();
        for root in 0..self.roots.len() {
            pending.extend((self.root(root) == Some(root)).then_some(root));
            while let Some(variable) = pending.pop() {
                for &factor in support.hard_factors(variable) {
                    if std::mem::replace(&mut examined[factor as usize], true) {
                        continue;
                    }
                    let states = maps[variable].as_deref().unwrap_or(self.old_states(variable));
                    if let Some((other, map)) = self.partner(model, factor as usize, (variable, states), root) {
                        (self.roots[other], maps[other]) = (root as u32, Some(map));
                        pending.push(other);
                    }
                }
            }
        }
        let mut old_states = Lists::default();
        for (variable, map) in maps.iter().enumerate() {
            old_states.push(map.as_deref().unwrap_or(self.old_states(variable)).iter().copied());
        }
        self.old_states = old_states;
    }

    /// The other open variable of a factor, with its one possible state under each of `states`.
    fn partner(
        &self,
        model: &Model,
        factor: usize,
        (variable, states): (usize, &[u32]),
        root: usize,
    ) -> Option<(usize, Vec<u32>)> {
        let factor = model.factor(factor);
        let mut open = factor
            .scope
            .iter()
            .map(|&other| other as usize)
            .filter(|&other| other != variable && self.root(other).is_some());
        let other = open.next().filter(|&other| other > root && self.root(other) == Some(other))?;
        if open.next().is_some() || self.states(other) != states.len() {
            return None;
        }
        // Every live state has a partner, so if each has only one, no two share theirs.
        let only_partner = |&state: &u32| {
            let mut partners = self.old_states(other).iter().copied().filter(|&partner| {
                let state_at = |position: usize| match factor.scope[position] as usize {
                    at if at == variable => state,
                    at if at == other => partner,
                    fixed => self.old_states(fixed)[0],
                };
                factor.weight_with(|position| state_at(position) as State) > 0.0
            });
            partners.next().filter(|_| partners.next().is_none())
        };
        Some((other, states.iter().map(only_partner).collect::<Option<_>>()?))
    }
}
