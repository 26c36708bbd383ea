//! What the training data's windows are like, so that the device can tell one that is not.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::signal::familiar::{WEIGHT_SHIFT, distance};

/// The share of new windows like the training data's that are taken for unfamiliar.
const DOUBTED: f64 = 0.02;
const FOLDS: u32 = 5;
/// Added to each variance: half a step, squared, in the traits' sixteenths.
const RIDGE: f64 = 64.0;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoveltyDetector {
    pub centre: Vec<i32>,
    /// The inverse of the covariance's Cholesky factor, by rows.
    pub whitening: Vec<i16>,
    pub limit: u32,
}

impl NoveltyDetector {
    /// It finds nothing unfamiliar.
    pub fn blank(traits: usize) -> Self {
        Self {
            centre: vec![0; traits],
            whitening: vec![0; traits * (traits + 1) / 2],
            limit: u32::MAX,
        }
    }

    /// The limit comes from each window's distance from the groups in the other folds.
    pub fn fit(windows: &[(u32, Vec<i32>)]) -> Self {
        let mut groups = Vec::from_iter(windows.iter().map(|window| window.0));
        groups.sort_unstable();
        groups.dedup();
        let fold_of = |group: u32| groups.partition_point(|&other| other < group) as u32 % FOLDS;
        let mut distances = Vec::new();
        for fold in 0..FOLDS {
            let (held, kept): (Vec<_>, Vec<_>) =
                windows.iter().partition(|window| fold_of(window.0) == fold);
            let Self { centre, whitening, .. } =
                Self::about(if kept.is_empty() { &held } else { &kept });
            distances.extend(held.iter().map(|window| distance(&window.1, &centre, &whitening)));
        }
        distances.sort_unstable();
        let index = ((1.0 - DOUBTED) * (distances.len() + 1) as f64) as usize;
        Self {
            limit: distances[index.min(distances.len() - 1)],
            ..Self::about(&Vec::from_iter(windows))
        }
    }

    fn about(windows: &[&(u32, Vec<i32>)]) -> Self {
        let (len, count) = (windows[0].1.len(), windows.len() as f64);
        let means = Vec::from_iter((0..len).map(|index| {
            windows.iter().map(|window| f64::from(window.1[index])).sum::<f64>() / count
        }));
        let covariance = |a: usize, b: usize| {
            let products = windows.iter().map(|(_, traits)| {
                (f64::from(traits[a]) - means[a]) * (f64::from(traits[b]) - means[b])
            });
            products.sum::<f64>() / count + if a == b { RIDGE } else { 0.0 }
        };
        // Gram–Schmidt: each row is its own trait, less what the rows before it explain, over what is left.
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for index in 0..len {
            let (with, mut row) = (
                Vec::from_iter((0..=index).map(|other| covariance(index, other))),
                vec![0.0; index + 1],
            );
            let mut left = with[index];
            row[index] = 1.0;
            for earlier in &rows {
                let shared: f64 =
                    earlier.iter().zip(&with).map(|(weight, with)| weight * with).sum();
                row.iter_mut()
                    .zip(earlier)
                    .for_each(|(weight, earlier)| *weight -= shared * earlier);
                left -= shared * shared;
            }
            rows.push(row.iter().map(|weight| weight / left.max(RIDGE).sqrt()).collect());
        }
        Self {
            centre: means.iter().map(|mean| mean.round() as i32).collect(),
            whitening: rows
                .concat()
                .iter()
                .map(|weight| (weight * f64::from(1 << WEIGHT_SHIFT)).round() as i16)
                .collect(),
            limit: u32::MAX,
        }
    }
}
