//! The models that a study trains for each seed, all derived from one member's configuration.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Serialize;
use sharpbit_model::Result;
use sharpbit_model::code::{Counts, Decoder};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_trainer::config::{CodeKind, Config, Ensemble, Head, Loss, Members};
use sharpbit_trainer::network::build_graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    /// Code × bagging × transfer with members of one size, and successive addition
    Ablation,
    /// Each code in the multiply-adds of one member
    EqualMacs,
    /// Shorter trainings of the parity code, with the quadratic head and without
    Epochs,
}

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub name: String,
    pub part: Part,
    /// The line of a plot that it is on.
    pub line: Option<&'static str>,
    #[serde(skip)]
    pub config: Config,
}

/// Everything but the seed.
pub struct Plan<'a> {
    /// With its network and its epochs.
    pub member: Config,
    pub members: NonZeroUsize,
    pub parts: &'a [Part],
    pub input: Shape,
    pub label_names: &'a [String],
}

impl Plan<'_> {
    fn with(&self, code: CodeKind, members: NonZeroUsize, bagging: bool) -> Config {
        let mut config = Config {
            code,
            repeats: (code == CodeKind::Repetition).then_some(members),
            decoder: Decoder::Soft,
            prior: None,
            count: None,
            ensemble: Ensemble {
                members: Some(Members::Count(members)),
                bagging,
                ..self.member.ensemble
            },
            ..self.member.clone()
        };
        config.training.loss = Loss::Outputs;
        config
    }

    fn macs(&self, config: &Config) -> Result<usize> {
        let input = if config.flatten { Shape::flat(self.input.values()) } else { self.input };
        Ok(build_graph(config, input, config.code(self.label_names, &Counts::new())?.outputs())?
            .macs())
    }

    /// The widest form of `config` that has no more multiply-adds than `most`, or else the narrowest.
    fn within(&self, config: Config, most: usize) -> Config {
        let mut widths =
            (1..=100).rev().map(|hundredths| config.widened(f64::from(hundredths) / 100.0));
        widths
            .find(|config| self.macs(config).is_ok_and(|macs| macs <= most))
            .unwrap_or(config.widened(0.0))
    }

    /// The identity model comes first, since transfer takes its backbone from `pretrained`.
    pub fn runs(&self, pretrained: &Path) -> Result<Vec<Run>> {
        let one = NonZeroUsize::MIN;
        let codes = [("repetition", CodeKind::Repetition), ("parity", CodeKind::AllPairs)];
        let run = |name: String, part: Part, line, config| Run { name, part, line, config };
        let identity = self.with(CodeKind::Identity, one, false);
        let (mut runs, most) = (Vec::new(), self.macs(&identity)?);
        for (name, code) in codes {
            for (ending, bagging, transfer) in [
                ("", false, false),
                (", bagging", true, false),
                (", transfer", false, true),
                (", transfer, bagging", true, true),
            ] {
                let mut config = self.with(code, self.members, bagging);
                if transfer {
                    (config.transfer, config.network) = (Some(pretrained.to_owned()), None);
                }
                runs.push(run(
                    format!("{name}{ending}"),
                    Part::Ablation,
                    (ending == ", bagging").then_some(name),
                    config,
                ));
            }
        }
        for (name, code) in codes {
            runs.push(run(
                format!("{name}, narrow members"),
                Part::EqualMacs,
                None,
                self.within(self.with(code, self.members, false), most),
            ));
        }
        let mut joint = self.within(self.with(CodeKind::AllPairs, one, false), most);
        runs.push(run("parity, one member".to_owned(), Part::EqualMacs, None, joint.clone()));
        joint.training.loss = Loss::Decoder;
        runs.push(run(
            "parity, one member, decoder's loss".to_owned(),
            Part::EqualMacs,
            None,
            joint,
        ));

        let quadratic = Some(self.member.head)
            .filter(|head| *head != Head::default())
            .unwrap_or(Head::QUADRATIC);
        let halves = std::iter::successors(self.member.training.epochs, |epochs| {
            NonZeroUsize::new(epochs.get() / 2)
        });
        for (line, head) in [("quadratic head", quadratic), ("linear head", Head::default())] {
            for epochs in halves.clone() {
                let mut config = Config { head, ..self.with(CodeKind::AllPairs, one, false) };
                config.training.epochs = Some(epochs);
                runs.push(run(
                    format!("{line}, epochs {epochs}"),
                    Part::Epochs,
                    Some(line),
                    config,
                ));
            }
        }
        runs.retain(|run| self.parts.contains(&run.part));
        runs.insert(0, run("identity".to_owned(), Part::Ablation, None, identity));
        Ok(runs)
    }
}
