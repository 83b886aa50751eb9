//! Many durations in little room, from which a percentile can be read to within 5%.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Anything quicker counts as this.
const FLOOR_MS: f64 = 4.0;
const BUCKETS_TO_DOUBLE: f64 = 8.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Histogram(Vec<u32>);

impl Histogram {
    pub fn add(&mut self, ms: u32) {
        let bucket = ((f64::from(ms) / FLOOR_MS).log2() * BUCKETS_TO_DOUBLE).round() as usize;
        self.0.resize(self.0.len().max(bucket + 1), 0);
        self.0[bucket] += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }

    /// The milliseconds that this share of the durations do not exceed. `None` if there are none.
    pub fn percentile(&self, share: f64) -> Option<u64> {
        let (wanted, mut seen) = (((self.count() as f64 * share).ceil() as u64).max(1), 0);
        let bucket = self.0.iter().position(|count| {
            seen += u64::from(*count);
            seen >= wanted
        })?;
        Some((FLOOR_MS * (bucket as f64 / BUCKETS_TO_DOUBLE).exp2()).round() as u64)
    }
}

impl AddAssign<&Self> for Histogram {
    fn add_assign(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, count)| *sum = sum.saturating_add(*count));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_of_two_halves_is_within_five_percent_of_the_whole() {
        let (mut odd, mut even) = (Histogram::default(), Histogram::default());
        assert_eq!(odd.percentile(0.5), None);
        (0..=100_000).for_each(|ms| if ms % 2 == 1 { odd.add(ms) } else { even.add(ms) });

        odd += &even;

        for percent in 1..=100 {
            let found = odd.percentile(f64::from(percent) / 100.0).unwrap() as f64;
            assert!((found / f64::from(percent * 1000) - 1.0).abs() < 0.05, "{percent}: {found}");
        }
    }
}
