//! From the options to a design and its inputs, with a refusal for each way to overstate a claim.

use std::path::{Path, PathBuf};

use sharpbit_data::read::possible;
use sharpbit_data::seen::TrainingHashes;
use sharpbit_data::{Data, Dataset, Generator, Grouping};
use sharpbit_model::{Error, Model, Result, bail, ensure, error, hints};
use sharpbit_runtime::LabelSet;
use sharpbit_trainer::checkpoint;

use super::classifier::Classifier;
use super::design::Design;
use super::design_options::{DesignOptions, Method};
use super::inputs::Inputs;
use super::selection::{Selection, TrialInputs};
use super::{AuditConfig, AuditRequest, ScopeSource};

#[derive(Clone, Default, clap::Args)]
pub struct Terms {
    #[command(flatten)]
    pub design_options: DesignOptions,
    /// The combinations that can occur, one a line, or a table with a column for each label [default: those in training]
    #[arg(long, value_name = "FILE")]
    pub possible: Option<PathBuf>,
    /// Limit the claim to the very machines or speakers in this column of the file, which is then no group
    #[arg(long, value_name = "COLUMN")]
    pub within: Option<String>,
    /// Vouch that a model with no checkpoint was trained on none of the file's rows or groups
    #[arg(long)]
    pub assume_unseen: bool,
    /// Vouch that the file's rows are independent, though they are in order or the training data had groups
    #[arg(long)]
    pub assume_independent: bool,
}

/// What is known of the training data.
#[derive(Default)]
pub struct Training {
    /// For the audited model and for any baseline.
    pub seen: Vec<TrainingHashes>,
    pub categories: Option<Vec<LabelSet>>,
}

pub fn check_auditable(model: &Model) -> Result<()> {
    ensure!(
        !model.coding.task.is_ranking(),
        Options,
        "an audit counts right answers, and a ranking model gives an order. Score it with `sharpbit eval`"
    );
    Ok(())
}

pub fn read_baseline(path: &Path, model: &Model) -> Result<Model> {
    let baseline = Model::read(path)?;
    let named = |model: &Model| !model.columns.features.is_empty();
    ensure!(
        (baseline.input.layout, &baseline.label_names, baseline.coding.task, baseline.coding.k)
            == (model.input.layout, &model.label_names, model.coding.task, model.coding.k)
            && (baseline.columns.features == model.columns.features
                || !named(&baseline)
                || !named(model)),
        File(path),
        "its inputs, labels or task are not those of the audited model. Compare models that were trained on the same columns"
    );
    Ok(baseline)
}

impl<'a> AuditConfig<'a> {
    /// `models` are the audited one and any baseline, with their paths. Their checkpoints say what they were trained on.
    pub fn for_models(
        request: &AuditRequest,
        models: &[(&Path, &'a Model)],
        data: &'a Data,
        data_name: &str,
    ) -> Result<Self> {
        let (model_path, model) = models[0];
        check_auditable(model)?;
        let (mut training, mut is_vouched) = (Training::default(), false);
        // An imported model has no checkpoint, and the report says what that leaves unchecked.
        for &(path, model) in models.iter().filter(|(_, model)| model.training.is_some()) {
            let checkpoint_path = checkpoint::path_for(path);
            match checkpoint::read(&checkpoint_path, model) {
                Ok(checkpoint) => {
                    training.seen.push(checkpoint.seen);
                    if path == model_path {
                        training.categories = checkpoint.categories;
                    }
                }
                // A generator keeps its test images apart by itself.
                Err(_) if data.source().is_none() && !checkpoint_path.exists() => {}
                Err(_) if request.terms.assume_unseen => is_vouched = true,
                Err(error) => bail!(
                    UnsoundAudit,
                    [AssumeUnseen],
                    "rows that were trained on are recognised by the model's checkpoint, which cannot be read ({error}). Put it beside the model, or vouch that they are not in the data"
                ),
            }
        }
        let mut config = Self::new(request, Classifier::Own(model), &training, data, data_name)?;
        config.baseline = models.get(1).map(|&(_, baseline)| baseline);
        config.model_path = Some(model_path.to_owned());
        config.assumptions.extend(is_vouched.then(|| {
            "The auditor vouches that training used none of these inputs. That was not checked."
                .to_owned()
        }));
        Ok(config)
    }

    /// Draws the inputs from `data`, or fails if a claim from them could be overstated.
    pub fn new(
        request: &AuditRequest,
        classifier: Classifier<'a>,
        training: &Training,
        data: &'a Data,
        data_name: &str,
    ) -> Result<Self> {
        let terms = &request.terms;
        let (scope_source, design, inputs) = terms
            .draw_inputs(classifier, training, data, request.seed)
            .map_err(name_data(data_name))?;
        let distinct_design = inputs
            .get_selection()
            .filter(|selection| selection.count_repeats() > 0)
            .map(|selection| {
                terms.design_census(classifier, selection, |trial| trial.distinct_count)
            });
        let has_no_groups = data.file().is_some_and(|file| file.columns.group.is_none());
        let vouched = "The auditor vouches that the rows are independent. That was not checked.";
        let config = Self {
            classifier,
            design,
            distinct_design: distinct_design.transpose()?,
            inputs,
            tested: request.tested.clone(),
            scope_source,
            within: terms.within.clone(),
            checks_order: has_no_groups && !terms.assume_independent,
            assumptions: Vec::from_iter(
                (has_no_groups && terms.assume_independent).then(|| vouched.to_owned()),
            ),
            model_path: None,
            data_name: data_name.to_owned(),
            baseline: None,
            timeout: request.timeout,
        };
        request.gate.check(&config).map(|()| config)
    }
}

/// Puts the data's name on an error, unless that is about another file.
pub(super) fn name_data(data_name: &str) -> impl FnOnce(Error) -> Error {
    move |error| if error.path.is_some() { error } else { error.context(data_name) }
}

impl Terms {
    fn draw_inputs<'a>(
        &self,
        classifier: Classifier,
        training: &Training,
        data: &'a Data,
        seed: u64,
    ) -> Result<(ScopeSource, Design, Inputs<'a>)> {
        let names = classifier.label_names();
        let (scope_source, scope) = match (&self.possible, &training.categories, data) {
            (Some(path), ..) => (ScopeSource::Declared, Some(possible::read(path, names)?)),
            _ if classifier.top_k().is_some() => {
                let classes = (0..names.len()).map(|class| LabelSet::from_iter([class]));
                (ScopeSource::All, Some(classes.collect()))
            }
            (_, Some(categories), Data::File(_)) => {
                (ScopeSource::Training, Some(categories.clone()))
            }
            _ => (ScopeSource::All, None),
        };
        let within_values = data.source().map_or_default(|file| file.summary.within_values.len());
        if let Some(column) = &self.within {
            ensure!(
                within_values > 0,
                Options,
                [Within],
                "it has no column {column:?}. Name another"
            );
        }
        let (design, inputs) = match data {
            Data::Scenes(generator) => {
                self.draw_scenes(classifier, training, generator, scope, seed)?
            }
            Data::File(file) => {
                self.check_file(classifier, file)?;
                let selection = Selection::new(
                    file,
                    self.assume_independent,
                    classifier.model().is_some_and(Model::has_state),
                    scope.as_deref(),
                    &training.seen,
                    self.design_options.budget,
                    seed,
                );
                if selection.trials.iter().all(|trial| trial.distinct_count == 0) {
                    let group = file.columns.group.as_ref();
                    let error = error!(
                        UnsoundAudit,
                        "no input is left to audit: {} were trained or validated on, or their group was. Use new recordings, with new group names{}",
                        selection.left_out.seen,
                        group.map_or("", |_| ", or limit the claim to these very groups")
                    );
                    return Err(error
                        .with_hints(group.into_iter().flat_map(|column| hints![Within = column])));
                }
                let design =
                    self.design_census(classifier, &selection, |trial| trial.indices.len())?;
                (design, Inputs::file(selection, scope, seed))
            }
        };
        Ok((scope_source, design, inputs))
    }

    fn draw_scenes<'a>(
        &self,
        classifier: Classifier,
        training: &Training,
        generator: &'a Generator,
        scope: Option<Vec<LabelSet>>,
        seed: u64,
    ) -> Result<(Design, Inputs<'a>)> {
        ensure!(
            !training.seen.iter().any(|seen| seen.has_pool(generator)),
            UnsoundAudit,
            "the model was trained or validated on these test images or clips, or on their groups. Audit it on others, or train it without them"
        );
        let (made, is_mixed) = (generator.scope(), matches!(generator, Generator::Mixer(_)));
        if let Some(&category) = scope
            .iter()
            .flatten()
            .find(|category| is_mixed && made.binary_search(category).is_err())
        {
            bail!(
                Options,
                [Possible],
                "these clips cannot be mixed into {:?}. Add clips of it, or leave it out of the possible categories",
                classifier.names(category)
            );
        }
        let (design_options, scope) = (self.design_options, scope.unwrap_or(made));
        if design_options.method == Some(Method::Census) {
            let counts = vec![design_options.census_instances(scope.len() as u64)?; scope.len()];
            let design = Design::census(design_options, classifier.accuracy(), &counts)?;
            Ok((design, Inputs::scenes(generator, scope, None, seed)))
        } else {
            let design = Design::sampled(design_options, classifier.accuracy())?;
            let inputs = Inputs::scenes(generator, scope, Some(design.rules.len()), seed);
            Ok((design, inputs))
        }
    }

    fn check_file(&self, classifier: Classifier, file: &Dataset) -> Result<()> {
        ensure!(
            self.design_options.method.is_none_or(|method| method == Method::Census)
                && self.design_options.instances.is_none(),
            Options,
            [Method, Instances],
            "that method needs fresh inputs of any category, from a generator. A file has only its rows, so leave out `method` and `instances` for a census"
        );
        if self.assume_independent || file.columns.group.is_some() {
            return Ok(());
        }
        let is_within = |column: &String| {
            self.within.as_ref().is_some_and(|name| name.to_lowercase() == column.to_lowercase())
        };
        if let Some(column) = classifier.model().and_then(|model| model.columns.group.as_ref())
            && !is_within(column)
            && (file.grouping != Grouping::Groups || !file.clips.is_empty())
        {
            bail!(
                UnsoundAudit,
                [Group, AssumeIndependent],
                "the training data had groups by {column:?}, and this file has none, so its rows may be near copies. Add that column, name another as the group, or vouch for the rows"
            );
        }
        Ok(())
    }

    fn design_census(
        &self,
        classifier: Classifier,
        selection: &Selection,
        count_inputs: fn(&TrialInputs) -> usize,
    ) -> Result<Design> {
        let counts =
            Vec::from_iter(selection.trials.iter().map(|trial| count_inputs(trial) as u64));
        let (inside, outside) =
            counts.split_at(selection.trials.partition_point(|trial| trial.is_in_scope));
        Ok(Design::census(self.design_options, classifier.accuracy(), inside)?
            .with_uncounted(outside))
    }
}
