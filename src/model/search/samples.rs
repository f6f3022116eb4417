//! Repeated measurements of one number, and the statistics that tell a real difference from noise.

use serde::{Deserialize, Serialize};

/// Fewer samples than this say nothing about their noise.
pub const ENOUGH_FOR_NOISE: usize = 3;

/// The limit of `samples`.
pub const MOST_SAMPLES: usize = 100;

/// Makes the median absolute deviation of Gaussian noise equal to its standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// An outlier lies this many deviations from the median, and also this share of the median.
const OUTLIER_DEVIATIONS: f64 = 6.0;
const OUTLIER_SHARE: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let (low, high) = (*sorted.get(sorted.len().checked_sub(1)? / 2)?, sorted[sorted.len() / 2]);
        // Halfway between 0.1 and 0.2 should read as 0.15.
        Some(if low == high { low } else { rounded(low.midpoint(high), 15) })
    }

    /// The standard deviation as the median absolute deviation estimates it, which one wild sample cannot move.
    pub fn spread(&self) -> f64 {
        let median = self.median().unwrap_or_default();
        let distances = Self(self.0.iter().map(|sample| (sample - median).abs()).collect());
        MAD_TO_DEVIATION * distances.median().unwrap_or_default()
    }

    /// The standard deviation, without outliers: one run on a cold cache must not hide every gain.
    pub fn deviation(&self) -> Option<f64> {
        let median = self.median().filter(|_| self.count() >= ENOUGH_FOR_NOISE)?;
        let distance = |sample: &f64| (sample - median).abs();
        let limit = (OUTLIER_DEVIATIONS * self.spread()).max(OUTLIER_SHARE * median.abs());
        let mut usual = self.0.clone();
        usual.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let outliers = usual.iter().filter(|sample| distance(sample) > limit).count();
        // Where more than a third are that far out, it is how the number behaves.
        if outliers <= usual.len() / 3 {
            usual.truncate(usual.len() - outliers);
        }
        let count = usual.len() as f64;
        // Measured from the median, equal samples give exactly zero.
        let mean = usual.iter().map(|sample| sample - median).sum::<f64>() / count;
        let squares: f64 = usual.iter().map(|sample| (sample - median - mean).powi(2)).sum();
        Some((squares / (count - 1.0)).sqrt())
    }

    /// The standard error of the difference between the two, as in Welch's test.
    /// A side with too few samples is taken to be as noisy as the other.
    pub fn standard_error(&self, other: &Self) -> f64 {
        let (own, others) = (self.deviation(), other.deviation());
        let variance = |deviation: Option<f64>, of: &Self| deviation.unwrap_or(0.0).powi(2) / of.count() as f64;
        (variance(own.or(others), self) + variance(others.or(own), other)).sqrt()
    }

    pub fn joined<'s>(batches: impl IntoIterator<Item = &'s Self>) -> Self {
        Self(batches.into_iter().flat_map(|batch| batch.0.iter().copied()).collect())
    }

    pub fn are_all_equal(&self) -> bool {
        self.0.windows(2).all(|pair| pair[0] == pair[1])
    }
}

/// `value` to this many significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::Samples;

    #[test]
    fn one_wild_sample_moves_neither_the_median_nor_the_deviation() {
        let samples = Samples(vec![99.0, 300.0, 100.0, 101.0, 100.0]);

        assert_eq!(samples.median(), Some(100.0));
        assert!(samples.deviation().unwrap() < 1.0);
    }

    #[test]
    fn a_number_that_moves_in_whole_steps_is_still_noisy() {
        assert!(Samples(vec![10.0, 10.0, 10.0, 11.0, 11.0]).deviation().unwrap() > 0.5);
        assert!(Samples(vec![1.0, 1.0, 1.0, 2.0, 2.0]).deviation().unwrap() > 0.5);
        assert_eq!(Samples(vec![0.1; 3]).deviation(), Some(0.0));
        assert_eq!(Samples(vec![0.1, 0.2]).median(), Some(0.15));
    }
}
