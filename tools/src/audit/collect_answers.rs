//! Collecting an audit's answers: from a device, from the host's model, or from a file of predictions.

use std::time::Duration;

use sharpbit_data::{Data, Subset};
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::{Error, Model, Result, error};
use sharpbit_runtime::LabelSet;
use sharpbit_trainer::evaluation;

use super::findings::{Audit, Link, bound_categories};
use super::log::{InferenceRecord, Log};
use super::schedule::{
    InputId, {self},
};
use super::{Answers, AuditConfig};
use crate::link::{Answer, Device, LinkError, Retry, Signature};
use crate::profile::layer_names;

/// An input on which the device itself fails this often counts as wrong. If the link does, the audit stops.
const MAX_FAILURES: usize = 4;
/// How many logged inputs a resumed audit sends again, since a device on a port cannot say that its firmware changed.
pub const RECHECK_COUNT: usize = 64;

pub enum Event<'a> {
    /// Firmware with a callback has said what it takes and answers.
    Identified(&'a Signature),
    /// `is_foreign` unless it was read for a sharpbit model.
    DataRead {
        data: &'a Data,
        is_foreign: bool,
    },
    /// The default log cannot be written.
    NotResumable(&'a Error),
    Started {
        inference_count: u64,
        resumed_count: usize,
    },
    Answered,
    Waiting,
    /// The device no longer gives the logged answers, which are discarded.
    Restarted,
}

impl AuditConfig<'_> {
    fn collect_host_answers(&self, model: &Model) -> Result<Answers> {
        if let Some(selection) = self.inputs.get_selection().filter(|_| model.has_state()) {
            let part = Subset::File(selection.file, (0..selection.file.len() as u32).collect());
            let labels = Vec::from_iter(evaluation::answers(model, &part, |answer| answer.labels));
            return self.collect_answers(|input_id, _, _| {
                Ok(InferenceRecord::untimed(
                    self.inputs.get_index(input_id).map(|index| labels[index]),
                ))
            });
        }
        let host = Evaluator::new(model);
        self.collect_answers(|_, raw, _| {
            Ok(InferenceRecord::untimed(Some(host.answer(&host.scores(raw)).0)))
        })
    }

    /// Runs the design. `answer` is given an input, and the one that will follow it.
    fn collect_answers(
        &self,
        mut answer: impl FnMut(InputId, &[u8], Option<&[u8]>) -> Result<InferenceRecord>,
    ) -> Result<Answers> {
        let mut record = Vec::new();
        let shares = schedule::run(&self.design, |input_ids| {
            let raws: Vec<Vec<u8>> =
                input_ids.iter().map(|&input_id| self.inputs.raw(input_id)).collect();
            let one = |(index, &input_id): (usize, &InputId)| {
                let answered =
                    answer(input_id, &raws[index], raws.get(index + 1).map(Vec::as_slice))?;
                let right = self.is_right(input_id, &answered);
                record.push((input_id, answered));
                Ok(right)
            };
            input_ids.iter().enumerate().map(one).collect::<Result<_>>()
        })?;
        Ok(Answers { shares, record, all_rows: Vec::new() })
    }

    fn iter_all_rows(&self) -> impl Iterator<Item = InputId> {
        let count = self.inputs.get_selection().map_or(0, |selection| selection.all_rows.len());
        (0..count as u64).map(|input| InputId { trial: self.inputs.categories.len(), input })
    }
}

/// The lower bound from the unpacked model's answers, with no device.
pub fn claim_on_host(config: &AuditConfig) -> Result<f64> {
    let model =
        config.classifier.model().ok_or_else(|| error!(Options, "the host has no model to run"))?;
    Ok(bound_categories(config, &config.collect_host_answers(model)?))
}

/// Scores answers that were given earlier, one for each row of the audited file.
pub fn score_predictions(config: &AuditConfig, predicted: &[Option<LabelSet>]) -> Result<Audit> {
    let get_answer = |input_id: InputId| predicted[config.inputs.row(input_id)? as usize];
    let answers = Answers {
        all_rows: config.iter_all_rows().map(get_answer).collect(),
        ..config
            .collect_answers(|input_id, _, _| Ok(InferenceRecord::untimed(get_answer(input_id))))?
    };
    Audit::new(config, &answers, None, Link::default(), None)
}

pub(super) struct DeviceSession<'a, 'port, F> {
    pub device: &'a mut Device<'port>,
    pub config: &'a AuditConfig<'a>,
    host: Option<Evaluator<'a>>,
    pub log: &'a mut Log,
    pub on_event: F,
}

impl<F: FnMut(Event)> DeviceSession<'_, '_, F> {
    fn describe_answer(&self, answer: &Answer, raw: &[u8]) -> InferenceRecord {
        self.create_record(
            answer,
            self.host.as_ref().is_none_or(|host| answer.agrees_with(host, raw)),
        )
    }

    pub(super) fn create_record(&self, answer: &Answer, agrees: bool) -> InferenceRecord {
        InferenceRecord {
            labels: Some(answer.labels.iter().collect()),
            log_odds: self.host.as_ref().map(|_| answer.log_odds),
            ticks: answer.ticks,
            agrees,
        }
    }

    /// Discards the log unless the device still gives a sample of its answers.
    fn recheck_log(&mut self) -> Result<()> {
        for (input_id, logged) in self.log.sample_answers(RECHECK_COUNT) {
            let raw = self.config.inputs.raw(input_id);
            let record = self.get_new_answer(input_id, &raw, None)?;
            if (InferenceRecord { ticks: logged.ticks, ..record }) != logged {
                (self.on_event)(Event::Restarted);
                return self.log.restart();
            }
        }
        Ok(())
    }

    fn reconnect(&mut self) -> Result<(), LinkError> {
        self.device.reconnect(Duration::from_secs(1)).or_else(|_| {
            (self.on_event)(Event::Waiting);
            self.device.reconnect(self.config.timeout)
        })
    }

    fn get_new_answer(
        &mut self,
        input_id: InputId,
        raw: &[u8],
        next: Option<&[u8]>,
    ) -> Result<InferenceRecord> {
        if self.log.stalls(input_id) < MAX_FAILURES {
            if let Some(answer) = self.device.attempt(raw, next)? {
                return Ok(self.describe_answer(&answer, raw));
            }
            self.reconnect()?;
        }
        let mut link_failure_count = 0;
        while self.log.stalls(input_id) < MAX_FAILURES {
            let is_device_at_fault = match self.device.retry(raw)? {
                Retry::Answered(answer) => return Ok(self.describe_answer(&answer, raw)),
                Retry::Refused => true,
                Retry::Unanswered { is_marked } => {
                    self.reconnect()?;
                    is_marked && self.device.has_restarted()?
                }
            };
            if is_device_at_fault {
                self.log.stalled(input_id)?;
            } else {
                link_failure_count += 1;
                (link_failure_count < MAX_FAILURES).ok_or(LinkError::Lossy)?;
            }
        }
        Ok(InferenceRecord::untimed(None))
    }

    fn get_answer(
        &mut self,
        input_id: InputId,
        raw: &[u8],
        next: Option<&[u8]>,
    ) -> Result<InferenceRecord> {
        let record = match self.log.earlier(input_id) {
            Some(record) => record.clone(),
            None => {
                let record = self.get_new_answer(input_id, raw, next)?;
                self.log.answer(input_id, &record).map(|()| record)?
            }
        };
        (self.on_event)(Event::Answered);
        Ok(record)
    }

    /// The host answers for a model that it has, which is faster. A device gets at most the budget again.
    fn answer_all_rows(&mut self) -> Result<Vec<Option<LabelSet>>> {
        let config = self.config;
        let Some(selection) = config.inputs.get_selection() else { return Ok(Vec::new()) };
        if let Some(model) = config.classifier.model() {
            let part = Subset::File(selection.file, selection.all_rows.clone());
            return Ok(evaluation::answers(model, &part, |answer| Some(answer.labels)).collect());
        }
        let get_category = |input_id| {
            Ok(self.get_answer(input_id, &config.inputs.raw(input_id), None)?.category())
        };
        config.iter_all_rows().take(selection.budget).map(get_category).collect()
    }
}

/// Scores the device's own answers.
pub fn run(
    device: &mut Device,
    config: &AuditConfig,
    log: &mut Log,
    on_event: impl FnMut(Event),
) -> Result<Audit> {
    let model = config.classifier.model();
    device.check_link(&config.inputs.raw(InputId { trial: 0, input: 0 }))?;
    let mut session =
        DeviceSession { device, config, host: model.map(Evaluator::new), log, on_event };
    let mut answers =
        match config.inputs.get_selection().zip(model.filter(|model| model.has_state())) {
            Some((selection, model)) => {
                let records = session.answer_sequences(model, selection)?;
                config.collect_answers(|input_id, _, _| Ok(records[&input_id].clone()))?
            }
            None => {
                session.recheck_log()?;
                config.collect_answers(|input_id, raw, next| {
                    session.get_answer(input_id, raw, next)
                })?
            }
        };
    answers.all_rows = session.answer_all_rows()?;

    let link = Link {
        bytes_sent: device.bytes_sent(),
        requests_resent: device.resent,
        resumed_answers: log.resumed(),
        free_bytes: device.hello().free_bytes,
        ticks_per_second: device.hello().ticks_per_second,
    };
    let locate = |((input_id, _), model): (&(InputId, InferenceRecord), &Model)| match device
        .first_difference(model, &config.inputs.raw(*input_id))
    {
        Ok(Some(node)) => format!("{node} {}", layer_names(model).nth(node).unwrap_or_default()),
        Ok(None) if model.has_state() => {
            "none: the difference does not come in a first step".to_owned()
        }
        Ok(None) => "none: the difference did not come again".to_owned(),
        Err(error) => format!("unknown: {error}"),
    };
    let first_difference =
        answers.record.iter().find(|(_, record)| !record.agrees).zip(model).map(locate);

    let baseline =
        config.baseline.map(|baseline| config.collect_host_answers(baseline)).transpose()?;
    Audit::new(config, &answers, baseline.as_ref(), link, first_difference)
}
