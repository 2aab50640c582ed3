//! Whether paired differences are more than noise.
//!
//! If two variants are equally good, each case's difference is as likely to have had the other sign. The
//! sign-flip permutation test counts the assignments of signs that give as large a mean. It assumes no normal
//! distribution, so it holds for few cases and for scores of only 0 and 1. Flipping a subset's signs lowers the
//! mean exactly if that subset's mean is positive, so the test counts subsets. The quantiles of their means are the
//! matching confidence interval.

/// Up to this many cases every subset is used, and beyond it as many are drawn at random.
const EXACT_CASES: usize = 14;
/// Sums of the same scores in another order differ by less than this.
pub(super) const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub mean: f64,
    /// Two-sided.
    pub p_value: f64,
    /// `None` if there are too few cases for any difference to count.
    pub interval: Option<[f64; 2]>,
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The interval leaves out 0 exactly if the p-value is at most `alpha`. The same input gives the same result.
pub(super) fn estimate(differences: &[f64], alpha: f64) -> Estimate {
    let (assignments, mut random) =
        (1_usize << differences.len().min(EXACT_CASES), fastrand::Rng::with_seed(0));
    let subset_mean = |number: usize| {
        let is_exact = differences.len() <= EXACT_CASES;
        let chosen = differences
            .iter()
            .enumerate()
            .filter(|(index, _)| if is_exact { number >> index & 1 == 1 } else { random.bool() });
        // An empty subset changes nothing, and so speaks for no difference.
        mean(chosen.map(|(_, difference)| *difference)).filter(|mean| mean.abs() > ROUNDING).unwrap_or(0.0)
    };
    let mut means = Vec::from_iter((1..assignments).map(subset_mean));
    means.sort_by(f64::total_cmp);
    let (at_most_zero, at_least_zero) =
        (means.partition_point(|it| *it <= 0.0), means.len() - means.partition_point(|it| *it < 0.0));
    let rank = (alpha / 2.0 * assignments as f64) as usize;
    Estimate {
        mean: mean(differences.iter().copied()).unwrap_or(0.0),
        p_value: (2.0 * (1 + at_most_zero.min(at_least_zero)) as f64 / assignments as f64).min(1.0),
        interval: (rank > 0).then(|| [means[rank - 1], means[means.len() - rank]]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are the differences in height, in eighths of an inch, of Darwin's pairs of plants. Fisher counted 863
    /// of the 32,768 assignments that give as large a sum.
    #[test]
    fn fishers_example_gets_his_p_value() {
        let heights = [49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48].map(f64::from);
        let p_value = estimate(&heights, 0.05).p_value;
        assert!((p_value - 2.0 * 863.0 / 32_768.0).abs() < 0.006, "{p_value}");
    }

    #[test]
    fn scores_of_0_and_1_get_the_exact_sign_test() {
        let p_value = |wins, losses, ties| {
            estimate(&[vec![1.0; wins], vec![-1.0; losses], vec![0.0; ties]].concat(), 0.05).p_value
        };
        assert_eq!(
            [p_value(5, 0, 0), p_value(6, 0, 4), p_value(0, 6, 0), p_value(0, 0, 9)],
            [2.0 / 32.0, 2.0 / 64.0, 2.0 / 64.0, 1.0]
        );
        assert_eq!(p_value(9, 1, 2), 2.0 * 11.0 / 1024.0);
        assert!(estimate(&[1.0; 5], 0.05).interval.is_none());
    }

    #[test]
    fn noise_is_seldom_called_a_difference_and_the_interval_agrees_with_the_test() {
        let (mut random, mut alarms, mut found) = (fastrand::Rng::with_seed(25), 0, 0);
        for trial in 0..400 {
            let (cases, gain) = (random.usize(8..12), if trial < 300 { 0.0 } else { 0.6 });
            let differences = Vec::from_iter((0..cases).map(|_| random.f64() - random.f64() + gain));
            let Estimate { p_value, interval, .. } = estimate(&differences, 0.05);
            let [low, high] = interval.unwrap();
            assert_eq!(p_value <= 0.05, low > 0.0 || high < 0.0, "{differences:?}");
            *(if gain == 0.0 { &mut alarms } else { &mut found }) += usize::from(p_value <= 0.05);
        }
        assert!((5..=24).contains(&alarms) && found >= 85, "{alarms} of 300, and {found} of 100");
    }
}
