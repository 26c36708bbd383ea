//! Schema inference: the one step that gives each column of a frame its role, and records the reason.
//!
//! Options and the model claim their columns first. Then [`labels`] are parsed, and [`features`] inspects the rest.

pub mod clock;
mod features;
pub mod groups;
pub mod hints;
pub mod label_text;
pub mod labels;
mod leakage;
mod lists;
pub mod profile;
pub mod sample_rate;

use std::collections::HashSet;

use features::{Inspection, Kind};
use groups::{Identifier, select_group};
use hints::{GroupLevel, Hint, get_hint};
use labels::Labels;
use profile::Profile;
use sharpbit_model::columns::Feature;
use sharpbit_model::{Result, error, hints};

use super::frame::names::{fold, list_some, split_words};
use super::frame::{Frame, cell};
use super::request::{LabelKind, Request};
use crate::summary::{ExclusionReason, Role};
use crate::{Dataset, Grouping};

/// A table with this many flags or counts, and few other columns, has a column for each word of a text.
const MIN_VOCABULARY_SIZE: usize = 50;

/// What the rows of a frame are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Each is an input.
    Rows,
    /// They are the steps of a continuous log, with their labels.
    Steps,
    /// They are the samples of recordings, whose labels are elsewhere.
    Samples,
    /// Each stands for an input that is elsewhere, so no column is a feature.
    References,
    /// Likewise, and the labels are elsewhere too.
    Annotations,
}

impl Usage {
    fn has_features(self) -> bool {
        !matches!(self, Self::References | Self::Annotations)
    }
}

/// A column, and the value that it is compared with if it is nominal.
pub type FeatureSource = (usize, Option<String>);

/// A column that the caller has given a role, with the reason.
pub type Claim = (usize, Role, &'static str);

#[derive(Default)]
pub struct Schema {
    pub labels: Option<Labels>,
    pub features: Vec<FeatureSource>,
    pub group: Option<Identifier>,
    /// By row, the hashes of the column that was the group in training, where a coarser one is the group here.
    pub training_groups: Option<Vec<u32>>,
    pub id: Option<usize>,
    /// The columns of times, best first.
    pub clocks: Vec<usize>,
}

struct Inference<'a> {
    frame: &'a mut Frame,
    request: Request<'a>,
    usage: Usage,
    roles: Vec<Option<(Role, &'static str)>>,
    schema: Schema,
}

/// Assigns the roles, and removes the rows that cannot be used from `frame`.
pub fn infer_schema(
    frame: &mut Frame,
    request: Request,
    usage: Usage,
    claims: &[Claim],
) -> Result<Schema> {
    frame.check_unique_names()?;
    let mut inference = Inference {
        roles: vec![None; frame.columns.len()],
        frame,
        request,
        usage,
        schema: Schema::default(),
    };
    claims.iter().for_each(|&(column, role, reason)| inference.claim(column, role, reason));
    inference.exclude_rows()?;
    if !matches!(usage, Usage::Samples | Usage::Annotations) {
        inference.assign_labels()?;
    }
    inference.assign_named_columns()?;
    inference.assign_remaining_columns()?;
    let Inference { frame, roles, schema, .. } = inference;
    for (column, (role, reason)) in frame.columns.iter().zip(roles.into_iter().flatten()) {
        frame.summary.add_column(&column.name, role, reason);
    }
    Ok(schema)
}

impl Inference<'_> {
    fn claim(&mut self, column: usize, role: Role, reason: &'static str) {
        self.roles[column].get_or_insert((role, reason));
    }

    fn iter_unclaimed(&self) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(|&column| self.roles[column].is_none())
    }

    fn exclude_rows(&mut self) -> Result<()> {
        let (frame, splits) = (&mut *self.frame, &self.request.options.splits);
        // A row of `predict` with no reading keeps its number and gets an answer, unless it only pads the file.
        let kept_end = match self.request.needs_labels() || self.usage != Usage::Rows {
            true => 0,
            false => frame.rows.iter().rposition(|row| !row.is_empty).unwrap_or(0),
        };
        frame.exclude_rows(ExclusionReason::EmptyRow, |frame, row| {
            row >= kept_end && frame.rows[row].is_empty
        });
        if frame.rows.is_empty() {
            return Err(frame.create_error("it has no rows below its header. Save it again"));
        }
        let Some(column) =
            frame.columns.iter().position(|column| get_hint(&column.name) == Some(Hint::Split))
        else {
            return Ok(());
        };
        let Some(encoded) = frame.columns[column].encode(64, normalize_split) else {
            return Ok(());
        };
        let selected = Vec::from_iter(splits.iter().map(|name| normalize_split(name)));
        if let Some(name) = selected.iter().find(|name| !encoded.texts.contains(name)) {
            return Err(frame
                .create_error(format!(
                    "it has no split {name:?}, only {}. Select from those",
                    list_some(&encoded.texts)
                ))
                .with_hints(hints![Split]));
        } else if !selected.is_empty() {
            frame.exclude_rows(ExclusionReason::OtherSplit, |_, row| {
                !selected.contains(&encoded.texts[encoded.codes[row] as usize])
            });
        } else if encoded.texts.len() > 1 {
            frame.summary.add_note(format!(
                "All the published splits are used: {}.",
                list_some(&encoded.texts)
            ));
            frame.summary.hints.extend(hints![Split]);
        }
        Ok(())
    }

    fn assign_labels(&mut self) -> Result<()> {
        let (frame, request) = (&*self.frame, self.request);
        let (mut columns, mut reason) = labels::find_label_columns(frame, request)?;
        if columns.is_empty() && request.needs_labels() && self.usage == Usage::References {
            let excluded = HashSet::<String>::from_iter(
                request.options.ignore.iter().chain(&request.options.group).map(|name| fold(name)),
            );
            let with_hint = |hint: Option<Hint>| {
                let is_match =
                    |name: &String| get_hint(name) == hint && !excluded.contains(&fold(name));
                Vec::from_iter(
                    self.iter_unclaimed().filter(|&column| is_match(&frame.columns[column].name)),
                )
            };
            let is_flag = |column: &usize| {
                frame.columns[*column].encode(32, str::to_owned).is_some_and(|encoded| {
                    encoded.texts.iter().all(|text| label_text::is_flag(text))
                })
            };
            (columns, reason) = match (with_hint(Some(Hint::Label)), with_hint(None)) {
                (ref named, _) if let [first, rest @ ..] = &named[..] => {
                    // Several such columns must be forms of one.
                    let is_one =
                        rest.iter().all(|&other| labels::are_equivalent(frame, [*first, other]));
                    (
                        Vec::from_iter(is_one.then(|| labels::prefer_names(frame, *first))),
                        "its name says so",
                    )
                }
                (_, others) if others.len() == 1 || others.iter().all(is_flag) => {
                    (others, "a manifest's other columns are its labels")
                }
                _ => (Vec::new(), reason),
            };
        }
        if HashSet::<&usize>::from_iter(&columns).len() < columns.len() {
            return Err(frame
                .create_error("a column is named twice as a label. Name each once")
                .with_hints(hints![Labels]));
        } else if columns.is_empty() && request.needs_labels() {
            return Err(labels::create_missing_labels_error(frame));
        }
        columns.iter().for_each(|&column| self.claim(column, Role::Label, reason));
        if request.needs_labels() {
            self.schema.labels = Some(labels::parse_labels(self.frame, &columns, request)?);
        }
        Ok(())
    }

    /// Assigns the columns that the options and the model name.
    fn assign_named_columns(&mut self) -> Result<()> {
        let (frame, Request { options, expected }) = (&*self.frame, self.request);
        let (names, mut claims) = (frame.index_names(), Vec::new());
        let is_ranked =
            options.label_kind == Some(LabelKind::Grades) || frame.declarations.is_indexed;
        let within = options.within.as_ref().and_then(|name| names.find(name));
        let is_ignored = |column: &usize| {
            within == Some(*column)
                || options.ignore.iter().any(|name| names.find(name) == Some(*column))
        };
        let group = match &options.group {
            Some(name) => Some((
                frame.find_columns(std::slice::from_ref(name), "the group")?[0],
                "it is named as the group",
            )),
            None if is_ranked && let Some(column) = names.find("qid").or(names.find("query")) => {
                Some((column, "it names the queries"))
            }
            None => expected
                .and_then(|model| names.find(model.columns.group.as_ref()?))
                .filter(|column| !is_ignored(column))
                .map(|column| (column, "it was the group in training")),
        };
        if let Some((column, reason)) = group {
            if self.roles[column].is_some_and(|(role, _)| role == Role::Label) {
                return Err(frame
                    .create_error(
                        "a column is named both as a label and as the group. Name each once",
                    )
                    .with_hints(hints![Labels, Group]));
            }
            frame.check_present(column, "the group")?;
            let level = if let Some(Hint::Id(level)) = get_hint(&frame.columns[column].name) {
                level
            } else {
                GroupLevel::Subject
            };
            self.schema.group = Some(Identifier::new(frame, column, level));
            claims.push((column, Role::Group, reason));
        }
        let features = expected
            .filter(|_| self.usage.has_features())
            .map_or_default(|model| &model.columns.features[..]);
        let columns = frame.find_columns(
            &Vec::from_iter(features.iter().map(|feature| feature.column.clone())),
            "a feature",
        )?;
        self.schema.features = columns
            .iter()
            .zip(features)
            .map(|(&column, feature)| (column, feature.level.clone()))
            .collect();
        claims.extend(
            columns.into_iter().map(|column| (column, Role::Feature, "the model takes it")),
        );
        claims.extend(options.ignore.iter().filter_map(|name| {
            Some((names.find(name)?, Role::Ignored, "it is named to be ignored"))
        }));
        claims.extend(
            within.map(|column| (column, Role::Identifier, "the claim is limited to its values")),
        );
        self.schema.id = expected.and_then(|model| names.find(model.columns.id.as_ref()?));
        claims.extend(
            self.schema
                .id
                .map(|column| (column, Role::Identifier, "it named the rows in training"))
                .filter(|_| !self.request.needs_labels()),
        );
        let within =
            within.and_then(|column| frame.columns[column].encode(usize::MAX, str::to_owned));
        self.frame.summary.within_values.extend(within.into_iter().flat_map(|values| values.texts));
        claims.into_iter().for_each(|(column, role, reason)| self.claim(column, role, reason));
        Ok(())
    }

    fn assign_remaining_columns(&mut self) -> Result<()> {
        let (frame, is_training) = (&*self.frame, self.request.expected.is_none());
        let kept =
            HashSet::<String>::from_iter(self.request.options.keep.iter().map(|name| fold(name)));
        let infers_features = self.usage.has_features() && self.schema.features.is_empty();
        let labels = self.schema.labels.as_ref().filter(|_| is_training);
        let (mut claims, mut candidates, mut features, mut flags, mut nominals) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut id = None;
        let profiles = Vec::from_iter(
            self.iter_unclaimed().map(|column| (column, Profile::new(frame, column))),
        );
        let count_column_count = profiles.iter().filter(|(_, profile)| profile.is_count()).count();
        let is_bag_of_words = count_column_count >= MIN_VOCABULARY_SIZE
            && 10 * count_column_count >= 9 * profiles.len();
        for (column, profile) in profiles {
            let inspection = Inspection { frame, column, profile, usage: self.usage, labels };
            // "patient" or "time" is then one word among the others, unlike "patient_id".
            let is_word = is_bag_of_words
                && profile.is_count()
                && split_words(&frame.columns[column].name).len() < 2;
            let is_kept = frame.declarations.is_indexed
                || !kept.is_empty() && kept.contains(&fold(&frame.columns[column].name));
            let kind = match inspection
                .classify_by_name()
                .filter(|_| !is_word && (!is_kept || !infers_features))
            {
                Some(kind) => kind,
                None if !infers_features => Kind::Other(
                    Role::Ignored,
                    if self.usage.has_features() {
                        "the model does not take it"
                    } else {
                        "the inputs are elsewhere"
                    },
                ),
                None if frame.columns[column].absent_from.as_ref() == frame.paths.first() => {
                    Kind::Other(Role::Ignored, "the first file lacks it")
                }
                None => inspection.classify_by_values(is_kept)?,
            };
            let (role, reason) = match kind {
                Kind::Number => {
                    features.push((column, None));
                    flags.extend((!is_kept && inspection.profile.is_binary()).then_some(column));
                    (
                        Role::Feature,
                        if inspection.profile.is_binary() {
                            "it holds yes or no"
                        } else {
                            "it holds numbers"
                        },
                    )
                }
                Kind::Nominal(levels) => {
                    features.extend(levels.into_iter().map(|level| (column, Some(level))));
                    nominals.extend((!is_kept).then_some(column));
                    (Role::Feature, "it is nominal, with a reading of 0 or 1 for each value")
                }
                // Training data cannot be split by it. In test data it means that all rows belong together.
                Kind::GroupCandidate(identifier)
                    if identifier.is_constant()
                        && is_training
                        && self.schema.labels.is_some() | (self.usage == Usage::Samples) =>
                {
                    (Role::Identifier, "it names one unit, the same in every row")
                }
                Kind::GroupCandidate(identifier) => {
                    candidates.push(identifier);
                    continue;
                }
                Kind::Other(role, reason) => {
                    id = id.or((role == Role::Identifier).then_some(column));
                    (role, reason)
                }
            };
            claims.push((column, role, reason));
        }
        if let Some(labels) = labels.filter(|labels| {
            labels.kind != Some(LabelKind::Grades) && frame.declarations.label_columns.is_empty()
        }) {
            let has_measurements =
                features.iter().filter(|source| source.1.is_none()).count() > flags.len();
            leakage::check_leakage(frame, labels, &flags, &nominals, has_measurements)?;
        }
        features.iter().try_for_each(|source| frame.check_present(source.0, "a feature"))?;

        let candidate_columns = Vec::from_iter(candidates.iter().map(|candidate| candidate.column));
        // A test file may have a coarser unit than training had. What the user or the task names stands.
        let is_group_fixed = self.request.options.group.is_some()
            || self.schema.group.is_some()
                && self.request.options.label_kind == Some(LabelKind::Grades)
            || self
                .request
                .expected
                .and_then(|model| model.columns.recorded)
                .is_some_and(|recorded| recorded.mixed.is_some());
        if !is_group_fixed {
            let remembered =
                self.schema.group.as_ref().map(|group| (group.column, group.hashes.clone()));
            self.schema.group =
                select_group(self.schema.group.take().into_iter().chain(candidates).collect());
            let is_replaced = |(column, _): &(usize, _)| {
                self.schema.group.as_ref().is_some_and(|group| group.column != *column)
            };
            self.schema.training_groups = remembered.filter(is_replaced).map(|(_, hashes)| hashes);
        }
        let group_column = self.schema.group.as_ref().map(|group| group.column);
        if let Some(column) = group_column {
            frame.check_present(column, "the group")?;
        }
        claims.extend(candidate_columns.into_iter().map(|column| {
            match group_column == Some(column) {
                true => (column, Role::Group, "it names the coarsest unit that repeats"),
                false => (column, Role::Identifier, "it names a unit within the group"),
            }
        }));
        let names_unit = |claim: &&Claim| {
            matches!(
                get_hint(&frame.columns[claim.0].name),
                Some(Hint::Clock(Some(_)) | Hint::Timestamp(Some(_)))
            )
        };
        // The device's own clock is better than the stamps of the computer that logged it.
        let is_numeric =
            |claim: &&Claim| frame.columns[claim.0].get_value(0).to_number().is_finite();
        let mut clocks = Vec::from_iter(claims.iter().filter(|claim| claim.1 == Role::Timestamp));
        clocks.sort_by_key(|claim| (!names_unit(claim), !is_numeric(claim)));
        self.schema.clocks = clocks.into_iter().map(|claim| claim.0).collect();
        if infers_features {
            (self.schema.id, self.schema.features) = (id, features);
        }
        claims.into_iter().for_each(|(column, role, reason)| self.claim(column, role, reason));
        Ok(())
    }
}

fn normalize_split(name: &str) -> String {
    match cell::key(name.trim()).as_str() {
        "training" => "train".to_owned(),
        "testing" => "test".to_owned(),
        "val" | "valid" | "dev" => "validation".to_owned(),
        key => key.to_owned(),
    }
}

impl Schema {
    pub fn list_features(&self, frame: &Frame) -> Vec<Feature> {
        let to_feature = |(column, level): &FeatureSource| Feature {
            column: frame.columns[*column].name.clone(),
            level: level.clone(),
        };
        self.features.iter().map(to_feature).collect()
    }

    /// Fails if there is no feature, or if a feature's numbers are ambiguous or lose their differences in an `f32`.
    pub fn check_features(&self, frame: &Frame) -> Result<()> {
        if self.features.is_empty() {
            let others = frame.summary.columns.iter().filter(|column| column.role != Role::Label);
            let reasons = Vec::from_iter(
                others.take(8).map(|column| format!(" {:?}: {}.", column.name, column.reason)),
            );
            return Err(frame
                .create_error(format!(
                    "it has no column of features.{} Keep a column to make it a feature",
                    reasons.concat()
                ))
                .with_hints(hints![Keep]));
        }
        for (index, _) in self.features.iter().filter(|source| source.1.is_none()) {
            let column = &frame.columns[*index];
            if let Some((path, location, problem)) = &column.ambiguity {
                return Err(error!(Data, "{problem}").at(path, location.clone()));
            } else if let Some(problem) = column
                .rounding_loss
                .describe(column.iter_values().map(|value| value.to_number() as f32))
            {
                return Err(frame.create_error(format!(
                    "column {} ({:?}): {problem}",
                    index + 1,
                    column.name
                )));
            }
        }
        Ok(())
    }

    /// Moves the labels, the groups and the summary into `set`, whose inputs start at the frame's `rows`.
    pub fn describe_inputs(
        self,
        frame: &mut Frame,
        rows: impl Iterator<Item = usize> + Clone,
        set: &mut Dataset,
    ) {
        if let Some(Labels { names, categories, true_label_sets, list, kind }) = self.labels {
            set.true_label_sets = rows.clone().map(|row| true_label_sets[row]).collect();
            (set.label_names, set.categories, set.columns.list) = (names, categories, list);
            (set.graded, set.columns.has_classes) =
                (kind == Some(LabelKind::Grades), kind == Some(LabelKind::Classes));
        }
        if let Some(group) = self.group {
            set.training_groups = self
                .training_groups
                .map_or_default(|hashes| rows.clone().map(|row| hashes[row]).collect());
            set.groups = rows.map(|row| group.hashes[row]).collect();
            (set.grouping, set.columns.group) =
                (Grouping::Groups, Some(frame.columns[group.column].name.clone()));
        }
        set.summary.merge(std::mem::take(&mut frame.summary));
    }
}
