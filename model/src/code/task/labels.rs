//! Which labels are true. The outputs are a code's, and a decoder finds the category.

use sharpbit_runtime::decode::{MAX_PAIR_LABELS, MAX_TABLE_OUTPUTS};

use super::Definition;
use crate::code::{Code, Coding, Count, Decoder, Search, tables};
use crate::metrics::Metrics;
use crate::{Result, bail};

/// Past 2 to this power of entries, a table outgrows a small chip's flash.
const MAX_TABLE_BITS: usize = 12;

pub struct Labels;

impl Definition for Labels {
    fn get_name(&self) -> &'static str {
        "labels"
    }

    fn get_summary(&self) -> &'static str {
        "Which labels are true"
    }

    fn describe(&self, coding: &Coding) -> String {
        match (coding.decoder, &coding.count, coding.prior.len()) {
            _ if coding.raw_outputs.is_some() => {
                "Its scores are the outputs of the model that was imported.".to_owned()
            }
            (_, Some(count), _) => format!("It answers {} to {} labels.", count.least, count.most),
            (Decoder::Listed, _, len) => {
                format!("It answers only the {len} categories of its prior.")
            }
            (.., 0) => "It is exact over all categories.".to_owned(),
            (.., len) => format!("It is exact over all categories, with a prior for {len}."),
        }
    }

    fn has_code(&self) -> bool {
        true
    }

    fn create_search(
        &self,
        Coding { code, decoder, count, .. }: &Coding,
    ) -> Result<Option<Search>> {
        Ok(Some(match (decoder, code.repeats().filter(|_| count.is_none())) {
            (Decoder::Listed, _) => return Ok(None),
            (_, Some(1)) => Search::Signs,
            (_, Some(_)) => Search::Votes { hard: *decoder == Decoder::Table },
            (Decoder::Table, _) => create_table_search(code)?,
            (Decoder::Soft, _) => create_soft_search(code, count.as_ref())?,
        }))
    }

    fn list_metrics(&self, _: &Coding, metrics: Metrics) -> Vec<(&'static str, f64)> {
        let by_label = [
            ("mean wrong labels", metrics.mean_wrong_labels),
            ("micro F1", metrics.micro_f1),
            ("macro F1", metrics.macro_f1),
        ];
        metrics.list_accuracies("every label right").chain(by_label).collect()
    }
}

/// By the smaller of the two tables.
fn create_table_search(code: &Code) -> Result<Search> {
    let (labels, outputs) = (code.labels, code.outputs());
    let codewords = (labels <= MAX_TABLE_BITS && outputs <= MAX_TABLE_OUTPUTS)
        .then(|| outputs.div_ceil(32) << labels);
    let syndromes = (code.is_systematic() && outputs - labels <= MAX_TABLE_BITS)
        .then(|| labels + ((1 + labels.div_ceil(32)) << (outputs - labels)));
    match (codewords, syndromes) {
        (Some(codewords), _) if syndromes.is_none_or(|syndromes| codewords <= syndromes) => {
            Ok(Search::Table { codewords: tables::codewords(code) })
        }
        (_, Some(_)) => Ok(Search::Syndrome { table: tables::syndromes(code) }),
        _ => bail!(
            Options,
            "table decoding takes at most {MAX_TABLE_BITS} labels and {MAX_TABLE_OUTPUTS} outputs, or the labels and {MAX_TABLE_BITS} checks, and there \
                 are {labels} labels and {outputs} outputs. Use `decoder = \"soft\"`"
        ),
    }
}

fn create_soft_search(code: &Code, count: Option<&Count>) -> Result<Search> {
    let labels = code.labels;
    Ok(match (count, code.branches()) {
        (None, Some(branches)) => Search::Tree { branches },
        _ if labels > MAX_PAIR_LABELS && !code.is_identity() => {
            bail!(
                Options,
                "this soft decoding takes at most {MAX_PAIR_LABELS} labels, and there are {labels}. Use another code or decoder"
            );
        }
        (Some(count), _) => Search::Count { most: count.most, table: tables::counted(code, count) },
        _ if code.subsets.iter().any(|subset| subset.len() > 2) => {
            Search::Walk { flips: tables::flips(code) }
        }
        _ => Search::Pairs {
            pairs: code
                .subsets
                .iter()
                .map(|subset| [subset[0], subset[subset.len() - 1]])
                .collect(),
        },
    })
}
