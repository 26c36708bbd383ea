//! How well scores order classes, and lists of candidates. Among equal scores, the earlier comes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The lengths of the top that are reported.
pub const TOPS: [usize; 3] = [1, 3, 5];
pub const DEPTHS: [usize; 4] = [1, 3, 5, 10];

/// Means over the queries, for each of [`DEPTHS`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    pub queries: usize,
    /// With a gain of 2^grade − 1 and a discount of 1 / log₂(rank + 1). A query with nothing relevant scores 0.
    pub ndcg: [f64; 4],
    /// As the LETOR script has it: the first two ranks are not discounted, and a list that is too short scores 0.
    pub letor_ndcg: [f64; 4],
    /// The share of the top whose grade is above 0.
    pub precision: [f64; 4],
}

/// How many classes come before this one.
pub fn get_position(scores: &[i32], class: usize) -> usize {
    let key = scores.get(class).map(|&score| (score, Reverse(class)));
    scores.iter().enumerate().filter(|&(other, &score)| Some((score, Reverse(other))) > key).count()
}

/// Each query's candidates, as their score and their grade.
#[derive(Clone, Debug, Default)]
pub struct Lists(pub BTreeMap<u32, Vec<(i32, usize)>>);

impl Lists {
    pub fn ranking(&self) -> Option<Ranking> {
        let grades = |list: &Vec<(i32, usize)>| {
            let mut list = list.clone();
            list.sort_by_key(|&(score, _)| Reverse(score));
            list.into_iter().map(|(_, grade)| grade).collect()
        };
        let lists: Vec<Vec<usize>> = self.0.values().map(grades).collect();
        let mean = |of: &dyn Fn(&[usize], usize) -> f64| {
            DEPTHS.map(|depth| {
                lists.iter().map(|list| of(list, depth)).sum::<f64>() / lists.len() as f64
            })
        };
        (!lists.is_empty()).then(|| Ranking {
            queries: lists.len(),
            ndcg: mean(&|list, depth| ndcg(list, depth, |rank| (rank + 1.0).log2())),
            letor_ndcg: mean(&|list, depth| {
                if list.len() < depth {
                    0.0
                } else {
                    ndcg(list, depth, |rank| rank.log2().max(1.0))
                }
            }),
            precision: mean(&|list, depth| {
                list.iter().take(depth).filter(|&&grade| grade > 0).count() as f64 / depth as f64
            }),
        })
    }
}

fn ndcg(grades: &[usize], depth: usize, discount: fn(f64) -> f64) -> f64 {
    let gain = |grades: &[usize]| {
        (1..)
            .zip(grades)
            .take(depth)
            .map(|(rank, &grade)| (2f64.powi(grade as i32) - 1.0) / discount(rank.into()))
            .sum::<f64>()
    };
    let mut ideal = grades.to_vec();
    ideal.sort_by_key(|&grade| Reverse(grade));
    if ideal[0] == 0 { 0.0 } else { gain(grades) / gain(&ideal) }
}
