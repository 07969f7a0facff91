//! The few cells that a small conditional depends on, as one index into a table.

/// An index: the sum of its inputs' states times their strides.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blanket {
    /// Equal for two items only if their tables and strides are equal.
    pub signature: Vec<u64>,
    /// Cells and ascending strides. Inputs that share a stride are binary, and only their sum matters.
    pub inputs: Vec<(u32, u32)>,
    /// One more than the largest index.
    pub entries: usize,
}

/// States for the cells of a blanket.
pub(crate) struct Assignment<'b> {
    inputs: &'b [(u32, u32)],
    states: Vec<u32>,
}

impl Assignment<'_> {
    #[inline]
    pub fn get(&self, cell: u32) -> usize {
        self.states[self.inputs.iter().position(|input| input.0 == cell).expect("a cell of the blanket")] as usize
    }
}

impl Blanket {
    pub fn clear(&mut self) {
        self.signature.clear();
        self.inputs.clear();
        self.entries = 1;
    }

    /// Adds an input as the index's next digit.
    pub fn push_digit(&mut self, cell: u32, states: usize) {
        self.inputs.push((cell, self.entries as u32));
        self.entries = self.entries.saturating_mul(states);
    }

    /// Visits an assignment with each index, in order.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&Assignment<'_>)) {
        let digits: Vec<_> = self.inputs.chunk_by(|a, b| a.1 == b.1).collect();
        let next_strides = digits.iter().skip(1).map(|digit| digit[0].1).chain([self.entries as u32]);
        // Each digit's number of inputs, and the greatest state of each.
        let digits: Vec<(usize, u32)> = digits
            .iter()
            .zip(next_strides)
            .map(|(digit, next)| (digit.len(), (next / digit[0].1 - 1) / digit.len() as u32))
            .collect();
        let mut assignment = Assignment { inputs: &self.inputs, states: vec![0; self.inputs.len()] };
        for _ in 0..self.entries {
            visit(&assignment);
            let mut rest = &mut assignment.states[..];
            for &(inputs, greatest) in &digits {
                let digit = rest.split_off_mut(..inputs).expect("a state for each input");
                if let Some(state) = digit.iter_mut().find(|state| **state < greatest) {
                    *state += 1;
                    break;
                }
                digit.fill(0);
            }
        }
    }
}
