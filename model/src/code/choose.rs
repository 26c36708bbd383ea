//! Choosing k of D things with a probability in proportion to `exp(Σ scores)`.
//!
//! The normaliser Z_k is a coefficient of `Π (1 + exp(s)·x)`. Adding one constant to all scores changes no
//! probability, and one is chosen that makes k the mean count. That coefficient is then among the largest,
//! so it keeps its precision whatever the scores. The product is taken up a tree and cut off above k,
//! in O(Dk), or in O(D log² D) where factors are long enough for the FFT to be faster.

use std::cell::RefCell;

use realfft::RealFftPlanner;

/// With a shorter factor, multiplying directly is faster.
const MIN_FOR_FFT: usize = 96;

/// `ln Z_k`, and the chance that each thing is among the chosen. `k` is at most their number.
pub fn choose(scores: &[f32], k: usize) -> (f64, Vec<f32>) {
    if k == 0 || k == scores.len() {
        let all = k > 0;
        return (
            scores.iter().filter(|_| all).map(|&score| f64::from(score)).sum(),
            vec![all.into(); scores.len()],
        );
    }
    let shift = tilt(scores, k);
    let probability = |logit: f64| 1.0 / (1.0 + (-logit).exp());
    let logits = || scores.iter().map(|&score| f64::from(score) + shift);
    // Each node has the distribution of its count, if things were chosen independently.
    let mut tree: Vec<Vec<Vec<f64>>> =
        vec![logits().map(|logit| vec![probability(-logit), probability(logit)]).collect()];
    while let Some(level) = tree.last().filter(|level| level.len() > 1) {
        let join = |two: &[Vec<f64>]| {
            two.get(1).map_or_else(|| two[0].clone(), |right| product(&two[0], right, k + 1))
        };
        tree.push(level.chunks(2).map(join).collect());
    }
    let of_k = tree[tree.len() - 1][0][k];

    // Going down, each node has the chance that all others make up k, for each count of its own.
    let mut rests = vec![(0..=k).map(|count| f64::from(count == k)).collect::<Vec<_>>()];
    for level in tree.iter().rev().skip(1) {
        let rest = |node: usize| {
            let (above, len) = (&rests[node / 2], level[node].len());
            let Some(sibling) = level.get(node ^ 1) else { return above.clone() };
            let backwards: Vec<f64> = above.iter().rev().copied().collect();
            product(&backwards, sibling, above.len()).into_iter().rev().take(len).collect()
        };
        rests = (0..level.len()).map(rest).collect();
    }
    let softplus = |logit: f64| logit.max(0.0) + (-logit.abs()).exp().ln_1p();
    let probabilities = tree[0]
        .iter()
        .zip(rests)
        .map(|(leaf, rest)| (leaf[1] * rest[1] / of_k).clamp(0.0, 1.0) as f32);
    (of_k.ln() + logits().map(softplus).sum::<f64>() - shift * k as f64, probabilities.collect())
}

/// A shift with which independent choices would number about `k`.
fn tilt(scores: &[f32], k: usize) -> f64 {
    let (floor, limit) = scores
        .iter()
        .fold((f32::MAX, f32::MIN), |(floor, limit), &score| (floor.min(score), limit.max(score)));
    let (mut low, mut high) = (f64::from(-limit) - 20.0, f64::from(-floor) + 20.0);
    for _ in 0..60 {
        let shift = low.midpoint(high);
        match scores
            .iter()
            .map(|&score| super::posterior::sigmoid(score + shift as f32))
            .sum::<f32>()
            - k as f32
        {
            ..-0.5 => low = shift,
            0.5.. => high = shift,
            _ => break,
        }
    }
    low.midpoint(high)
}

/// The first `most` coefficients of the product of two polynomials.
fn product(a: &[f64], b: &[f64], max: usize) -> Vec<f64> {
    let whole = a.len() + b.len() - 1;
    if a.len().min(b.len()) < MIN_FOR_FFT {
        let mut sums = vec![0.0; whole.min(max)];
        for (index, b) in b.iter().enumerate().take(max) {
            sums[index..].iter_mut().zip(a).for_each(|(sum, a)| *sum += a * b);
        }
        return sums;
    }
    thread_local!(static PLANNER: RefCell<RealFftPlanner<f64>> = RefCell::default());
    let len = whole.next_power_of_two();
    let (forward, inverse) = PLANNER
        .with_borrow_mut(|planner| (planner.plan_fft_forward(len), planner.plan_fft_inverse(len)));
    let [mut spectrum, other] = [a, b].map(|factor| {
        let (mut padded, mut spectrum) = (factor.to_vec(), forward.make_output_vec());
        padded.resize(len, 0.0);
        forward.process(&mut padded, &mut spectrum).expect("the lengths are the plan's");
        spectrum
    });
    spectrum.iter_mut().zip(other).for_each(|(a, b)| *a *= b / len as f64);
    let mut sums = inverse.make_output_vec();
    // Its one complaint is of scores that are not numbers, and they show in the loss.
    let _ = inverse.process(&mut spectrum, &mut sums);
    sums.truncate(whole.min(max));
    sums
}
