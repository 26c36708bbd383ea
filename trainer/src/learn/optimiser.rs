//! AdamW over a network's variables, and all that it takes to go on after an epoch.

use serde::{Deserialize, Serialize};

use super::backend::{Adam, Backend};
use super::network::Network;

/// Where some members that train together have got to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OptimizerSnapshot {
    pub epochs_done: usize,
    steps: i32,
    /// Each variable's values and moments.
    variables: Vec<(Vec<f32>, [Vec<f32>; 2])>,
}

pub struct Optimiser<B: Backend> {
    steps: i32,
    moments: Vec<B::Moments>,
}

impl<B: Backend> Optimiser<B> {
    /// Puts the network back as it was at `snapshot`, if that is past the start.
    pub fn new(backend: &B, network: &mut Network<B>, snapshot: &OptimizerSnapshot) -> Self {
        let mut saved = snapshot.variables.iter();
        let moments = |variable: &mut B::Tensor| match saved.next() {
            Some((values, moments)) => {
                *variable = backend.variable(values);
                backend.moments(variable, moments)
            }
            None => {
                let zeros = vec![0.0; backend.values(variable).len()];
                backend.moments(variable, &[zeros.clone(), zeros])
            }
        };
        Self {
            steps: snapshot.steps,
            moments: network.parameters.iter_mut().flatten().map(moments).collect(),
        }
    }

    /// Only weights decay.
    pub fn update(&mut self, backend: &mut B, network: &mut Network<B>, rate: f64, decay: f64) {
        self.steps = self.steps.saturating_add(1);
        let variables =
            network.parameters.iter_mut().flat_map(|stage| stage.iter_mut().zip([decay, 0.0, 0.0]));
        for ((variable, decay), moments) in variables.zip(&mut self.moments) {
            backend.update(variable, moments, Adam { step: self.steps, rate, decay });
        }
    }

    pub fn snapshot(
        &self,
        backend: &B,
        network: &Network<B>,
        epochs_done: usize,
    ) -> OptimizerSnapshot {
        let save = |(variable, moments)| {
            (backend.values(variable), backend.saved_moments(variable, moments))
        };
        OptimizerSnapshot {
            epochs_done,
            steps: self.steps,
            variables: network.parameters.iter().flatten().zip(&self.moments).map(save).collect(),
        }
    }
}
