//! Diagnostics of one observable, from its value at each draw of each chain.

/// The split R-hat of equally long chains: near 1 if their halves agree, and infinite if each half
/// is constant but they differ.
///
/// `None` if a chain has fewer than four values, a value is not finite, or all values are equal.
/// Longer chains are cut to the length of the shortest.
pub fn split_r_hat(chains: &[impl AsRef<[f64]>]) -> Option<f64> {
    let halves = Halves::of(chains)?;
    Some(super::r_hat(halves.within, halves.between, halves.length as f64))
}

/// The integrated autocorrelation time 1 + 2 Σ ρ, in draws.
///
/// The sum is cut by Geyer's initial monotone sequence, and disagreement between chains counts as
/// correlation. The time is reliable once each chain is some fifty times longer. The cost is the
/// number of values times the lags that are summed. `None` as for [`split_r_hat`].
///
/// ```
/// use partita::diagnostics::autocorrelation_time;
///
/// let slow: Vec<f64> = (0..1000).map(|step| f64::from(step / 20 % 2)).collect();
/// assert!(autocorrelation_time(&[slow]).unwrap() > 5.0);
/// ```
pub fn autocorrelation_time(chains: &[impl AsRef<[f64]>]) -> Option<f64> {
    Some(Halves::of(chains)?.autocorrelation_time())
}

/// The number of independent draws that would estimate the mean as well as these chains do.
/// `None` as for [`split_r_hat`].
pub fn effective_sample_size(chains: &[impl AsRef<[f64]>]) -> Option<f64> {
    let halves = Halves::of(chains)?;
    Some((halves.centred.len() * halves.length) as f64 / halves.autocorrelation_time())
}

struct Halves {
    /// Each half chain, less its mean.
    centred: Vec<Vec<f64>>,
    length: usize,
    within: f64,
    between: f64,
}

impl Halves {
    fn of(chains: &[impl AsRef<[f64]>]) -> Option<Self> {
        let length = chains.iter().map(|chain| chain.as_ref().len()).min().filter(|&shortest| shortest >= 4)? / 2;
        // Measured from the first value, a constant series is exactly zero.
        let origin = chains[0].as_ref()[0];
        let halves = chains.iter().flat_map(|chain| chain.as_ref()[..2 * length].chunks(length));
        let mut centred: Vec<Vec<f64>> = halves.map(|half| half.iter().map(|value| value - origin).collect()).collect();
        let mut means: Vec<f64> = centred.iter_mut().map(|half| subtract_mean(half)).collect();
        subtract_mean(&mut means);
        let within = centred.iter().map(|half| dot(half, half)).sum::<f64>() / (centred.len() * (length - 1)) as f64;
        let between = length as f64 * dot(&means, &means) / (means.len() - 1) as f64;
        (within + between).is_normal().then_some(Self { centred, length, within, between })
    }

    fn autocorrelation_time(&self) -> f64 {
        let (count, length) = (self.centred.len() as f64, self.length as f64);
        let variance = (self.within * (length - 1.0) + self.between) / length;
        let correlation = |lag: usize| {
            let covariance = self.centred.iter().map(|half| dot(half, &half[lag..])).sum::<f64>() / (count * length);
            if lag == 0 { 1.0 } else { 1.0 - (self.within - covariance) / variance }
        };
        let pairs = (0..self.length / 2).map(|pair| correlation(2 * pair) + correlation(2 * pair + 1));
        let monotone = pairs.take_while(|&pair| pair > 0.0).scan(f64::INFINITY, |least, pair| {
            *least = pair.min(*least);
            Some(*least)
        });
        // An alternating series could otherwise claim any precision.
        (2.0 * monotone.sum::<f64>() - 1.0).max(1.0 / (count * length).log10().max(1.0))
    }
}

fn subtract_mean(values: &mut [f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    mean
}

/// Over the shorter of the two. Separate running sums let it vectorise.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<16>(), b[..len].as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
