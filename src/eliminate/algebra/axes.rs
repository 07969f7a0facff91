//! A contraction as nested loops: one axis for each variable, with its stride in each table.

/// The first operand, in [`Axis::strides`].
pub(super) const A: usize = 0;
/// The second operand.
pub(super) const B: usize = 1;
/// The result.
pub(super) const OUT: usize = 2;

/// A position in each of the three tables.
pub(super) type Offsets = [usize; 3];

/// One loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub variable: u32,
    pub size: usize,
    /// The step in each table; 0 where the table lacks the variable.
    pub strides: Offsets,
}

impl Axis {
    #[inline]
    pub(super) fn is_in(&self, table: usize) -> bool {
        self.strides[table] != 0
    }
}

/// Sets `axes` to the variables of three tables that have more than one state.
pub(crate) fn fill_axes(axes: &mut Vec<Axis>, domains: &[u32], scopes: [&[u32]; 3]) {
    axes.clear();
    for (table, scope) in scopes.into_iter().enumerate() {
        let (mut stride, earlier) = (1, axes.len());
        for &variable in scope.iter().rev() {
            let size = domains[variable as usize] as usize;
            if size > 1 {
                let at = axes[..earlier].iter().position(|axis| axis.variable == variable).unwrap_or_else(|| {
                    axes.push(Axis { variable, size, strides: [0; 3] });
                    axes.len() - 1
                });
                axes[at].strides[table] = stride;
                stride *= size;
            }
        }
    }
}

/// The number of points that the axes span.
pub(super) fn volume<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> usize {
    axes.into_iter().fold(1, |points, axis| points.saturating_mul(axis.size))
}

/// The number of entries of one table.
pub(super) fn table_len(axes: &[Axis], table: usize) -> usize {
    volume(axes.iter().filter(|axis| axis.is_in(table)))
}

/// The offsets of every point, the first axis running fastest.
pub(super) fn all_offsets(axes: &[Axis]) -> Vec<Offsets> {
    let mut offsets = Vec::with_capacity(volume(axes));
    offsets.push([0; 3]);
    for axis in axes {
        let known = offsets.len();
        for at in 0..known * (axis.size - 1) {
            offsets.push(add(offsets[at], axis.strides));
        }
    }
    offsets
}

/// The offsets of one point, numbered with the first axis running fastest.
pub(super) fn offsets_at(axes: &[Axis], mut point: usize) -> Offsets {
    axes.iter().fold([0; 3], |offsets, axis| {
        let state = point % axis.size;
        point /= axis.size;
        add(offsets, axis.strides.map(|stride| stride * state))
    })
}

#[inline(always)]
pub(super) fn add(x: Offsets, y: Offsets) -> Offsets {
    [x[0] + y[0], x[1] + y[1], x[2] + y[2]]
}

/// How many leading axes it takes to span `points`; all of them, if they span fewer.
pub(super) fn spanning(axes: &[Axis], points: usize) -> usize {
    let (mut taken, mut spanned) = (0, 1);
    while taken < axes.len() && spanned < points {
        spanned *= axes[taken].size;
        taken += 1;
    }
    taken
}

/// Makes one loop of neighbours that run on from each other in every table.
pub(super) fn fuse(axes: &mut Vec<Axis>) {
    axes.dedup_by(|outer, inner| {
        let runs_on = outer.strides == inner.strides.map(|stride| stride * inner.size);
        if runs_on {
            inner.size *= outer.size;
        }
        runs_on
    });
}
