//! What a network is trained for: its coding and its loss.

use std::ops::Range;

use sharpbit_data::Rows;
use sharpbit_model::code::loss::Loss;
use sharpbit_model::code::posterior::Posterior;
use sharpbit_model::code::prior::{
    MAX_LISTED, {self},
};
use sharpbit_model::code::{Coding, Count, Counts, Decoder, Decoding};
use sharpbit_model::{Result, bail};
use sharpbit_runtime::reference::SCORE_UNIT;

use crate::config::{
    Config, CountKind, {self},
};

pub struct Objective {
    /// The one to decode with. Training has the true counts, so a flatter prior here balances categories.
    pub coding: Coding,
    counts: Counts,
    /// The share of inputs for which each of the code's outputs is 1, kept off 0 and 1.
    rates: Vec<f32>,
    balanced: bool,
    /// For the decoder's loss.
    posterior: Option<Posterior>,
}

impl Objective {
    pub fn new(config: &Config, label_names: &[String], counts: Counts) -> Result<Self> {
        let (task, decoder, code) =
            (config.task, config.decoder, config.code(label_names, &counts)?);

        let outside = |least: usize, most: usize| {
            counts
                .iter()
                .filter(|(category, _)| !(least..=most).contains(&category.iter().count()))
                .map(|(_, count)| count)
                .sum::<usize>()
        };
        if let wrong @ 1.. = outside(1, 1)
            && task.get_label_kind().is_some()
        {
            bail!(
                Options,
                [Task = "labels"],
                "this task needs one class or grade for each input, and {wrong} have none or several. Correct them, or choose another task"
            );
        }
        if decoder == Decoder::Listed && counts.len() > MAX_LISTED {
            bail!(
                Options,
                "the data has {} categories, and a list takes at most {MAX_LISTED}. Use `decoder = \"soft\"`",
                counts.len()
            );
        }
        let mut count = config.count(code.labels);
        if let Some(Count { least, most, .. }) = count {
            if let wrong @ 1.. = outside(least, most) {
                bail!(
                    Options,
                    "{wrong} inputs do not have from {least} to {most} labels. Correct them, or the rule"
                );
            }
            if config.count.is_some_and(|count| count.kind == CountKind::Prior)
                && most <= code.labels
            {
                count = Some(Count::fixed(least, most, &counts));
            }
        }
        let power = config
            .prior
            .or((decoder == Decoder::Listed).then_some(1.0))
            .filter(|_| task.has_code());
        let with = |power: Option<f64>| {
            power
                .map(|power| prior::prior(code.labels, &counts, decoder, power))
                .unwrap_or_default()
        };
        let coding = Coding {
            task,
            k: config.get_k(),
            decoder,
            prior: with(power),
            count,
            ..Coding::of(code.clone())
        };
        Decoding::new(&coding)?;

        let is_joint = config.training.loss == config::Loss::Decoder
            && task.has_code()
            && coding.count.is_none();
        let posterior =
            is_joint.then(|| Posterior::new(&code, decoder, &with(power.and(Some(1.0)))));
        if posterior.as_ref().is_some_and(Option::is_none) {
            bail!(
                Options,
                "the decoder's loss cannot sum over so many categories of this code. Use `loss = \"outputs\"`"
            );
        }
        let (mut ones, total) =
            (vec![1.0; code.outputs()], counts.values().sum::<usize>() as f32 + 2.0);
        for (&category, &count) in &counts {
            ones.iter_mut()
                .zip(code.codeword(category))
                .for_each(|(ones, bit)| *ones += f32::from(bit) * count as f32);
        }
        let rates = ones.iter().map(|ones| ones / total).collect();
        let objective = Self {
            coding,
            counts,
            rates,
            balanced: config.training.frequency_weighted,
            posterior: posterior.flatten(),
        };
        if !objective.is_separable()
            && (objective.balanced || config.shares(code.outputs()).len() > 1)
        {
            bail!(
                Options,
                "several members, and `frequency-weighted`, need a loss on each output alone. Use `loss = \"outputs\"` for labels, with no count"
            );
        }
        Ok(objective)
    }

    fn is_separable(&self) -> bool {
        self.posterior.is_none() && self.coding.count.is_none() && self.coding.task.has_code()
    }

    /// The logits that suit an input of which nothing is known.
    pub(super) fn base_logits(&self) -> Vec<f32> {
        let logit = |(rate, subset): (&f32, &Vec<u8>)| match self.is_separable() {
            // The labels' rates, or the list, already say how often each parity is odd.
            false if subset.len() > 1 || self.coding.decoder == Decoder::Listed => 0.0,
            true if self.balanced => 0.0,
            _ => (rate / (1.0 - rate)).ln(),
        };
        let head = self.coding.count.iter().filter(|count| count.prior.is_empty());
        let head = head.flat_map(|count| Count::fixed(count.least, count.most, &self.counts).prior);
        self.rates
            .iter()
            .zip(&self.coding.code.subsets)
            .map(logit)
            .chain(head.map(|score| score as f32 / SCORE_UNIT as f32))
            .collect()
    }

    /// The loss of a batch for each member, which gives these outputs. Only a loss on each output has several.
    pub(super) fn loss(&self, batches: &[Rows], shares: &[Range<usize>]) -> Loss<'_> {
        let (code, rows) = (&self.coding.code, &batches[0]);
        let lists = if self.coding.task.is_ranking() { rows.lists().collect() } else { Vec::new() };
        let mut loss =
            match (self.coding.create_loss(&rows.true_label_sets, &lists), &self.posterior) {
                (Some(loss), _) => loss,
                (_, Some(posterior)) => {
                    Loss::decoder(posterior, &rows.true_label_sets, Some(&self.counts))
                }
                _ => {
                    let true_label_sets = batches.iter().zip(shares).flat_map(|(rows, share)| {
                        rows.true_label_sets.iter().map(move |&true_labels| (true_labels, share))
                    });
                    let bits = true_label_sets.flat_map(|(true_labels, share)| {
                        code.codeword(true_labels)
                            .zip(&self.rates)
                            .skip(share.start)
                            .take(share.len())
                    });
                    let weighed = |(bit, &rate): (bool, &f32)| match (self.balanced, bit) {
                        (false, _) => (bit, 1.0),
                        (true, true) => (bit, 0.5 / rate),
                        (true, false) => (bit, 0.5 / (1.0 - rate)),
                    };
                    Loss::outputs(batches.len() * rows.true_label_sets.len(), bits.map(weighed))
                }
            };
        // Fresh scenes can be of a category that a list lacks.
        loss.constants
            .iter_mut()
            .filter(|constant| constant.is_infinite())
            .for_each(|constant| *constant = 0.0);
        loss
    }
}
