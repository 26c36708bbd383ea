//! A streaming model's answers. Each drawn input follows all before it in its sequence, from a reset state.

use std::collections::{BTreeMap, HashMap};

use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::{Model, Result};

use super::collect_answers::{DeviceSession, Event, RECHECK_COUNT};
use super::log::InferenceRecord;
use super::schedule::InputId;
use super::selection::Selection;

impl<F: FnMut(Event)> DeviceSession<'_, '_, F> {
    /// Returns a record for each drawn input. It agrees with the host only if the steps that led to it did too.
    pub(super) fn answer_sequences(
        &mut self,
        model: &Model,
        selection: &Selection,
    ) -> Result<BTreeMap<InputId, InferenceRecord>> {
        let (mut input_ids, mut records) = (HashMap::new(), BTreeMap::new());
        for (trial, inputs) in selection.trials.iter().enumerate() {
            input_ids.extend(
                inputs
                    .indices
                    .iter()
                    .zip(0..)
                    .map(|(&index, input)| (index as usize, InputId { trial, input })),
            );
        }
        let (host, mut rechecked_count) = (Evaluator::new(model), 0);
        for sequence in selection.file.list_sequences() {
            let inputs = Vec::from_iter(sequence.iter().map(|&index| selection.file.input(index)));
            let drawn = Vec::from_iter(
                sequence
                    .iter()
                    .enumerate()
                    .filter_map(|(step, index)| Some((step, *input_ids.get(index)?))),
            );
            let is_logged = drawn.iter().all(|&(_, input_id)| self.log.earlier(input_id).is_some());
            let (mut state, mut step_count) = (host.create_state(), 0);
            for (last_step, input_id) in drawn {
                let logged = self.log.earlier(input_id).cloned();
                let record = match logged {
                    Some(record) if is_logged && rechecked_count >= RECHECK_COUNT => record,
                    _ => {
                        let mut record = InferenceRecord::untimed(None);
                        for step in step_count..=last_step {
                            let answer =
                                self.device.infer_step(&inputs[..=step], self.config.timeout)?;
                            record = self.create_record(
                                &answer,
                                record.agrees
                                    & answer.agrees_on_step(&host, inputs[step], &mut state),
                            );
                        }
                        match logged {
                            None => self.log.answer(input_id, &record)?,
                            Some(logged)
                                if (InferenceRecord { ticks: record.ticks, ..logged.clone() })
                                    == record =>
                            {
                                rechecked_count += 1
                            }
                            Some(_) => {
                                (self.on_event)(Event::Restarted);
                                self.log.restart()?;
                                return self.answer_sequences(model, selection);
                            }
                        }
                        record
                    }
                };
                step_count = last_step + 1;
                (self.on_event)(Event::Answered);
                records.insert(input_id, record);
            }
        }
        Ok(records)
    }
}
