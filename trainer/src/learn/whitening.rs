//! Decorrelating features for training. Gradient descent is slow along a direction in which they hardly vary,
//! such as the small difference of two large readings. The map is linear, so the first layer absorbs it.

use nalgebra::{DMatrix, DVector};
use sharpbit_data::Rows;
use sharpbit_model::geometry::Finish;
use sharpbit_model::graph::operators::{Dense, Input};
use sharpbit_model::graph::{Operator, Weights};
use sharpbit_model::network::{FloatModel, Folded, Graph, Parameters};
use sharpbit_model::{Result, bail};
use sharpbit_runtime::reference::layers::Shape;

/// The map's time grows with the cube of this.
pub const MAX_WHITENED_FEATURES: usize = 512;
/// In squared steps of an activation. It keeps the map from amplifying the rounding to bytes, whose variance is 1/12.
const VARIANCE_FLOOR: f32 = 0.5;

/// `whitened = matrix · features + offset`
pub struct Whitening {
    matrix: DMatrix<f32>,
    offset: DVector<f32>,
}

impl Whitening {
    /// Returns the symmetric map that gives the scaled features of `sample` no mean and unit covariance.
    pub fn fit(scaled: &FloatModel, graph: &Graph, sample: &Rows) -> Result<Self> {
        let shape = scaled.input.shape();
        let is_dense = matches!(graph.nodes[1].operator, Operator::Dense(_) | Operator::Scores(_));
        if !is_dense || !scaled.parameters.is_empty() || shape.values() > MAX_WHITENED_FEATURES {
            bail!(
                Options,
                "`whiten` needs a dense first layer, no `transfer`, and at most {MAX_WHITENED_FEATURES} features. Remove it"
            );
        }
        let values = scaled.input.floats(&sample.raw, scaled.input_step);
        let mut features = DMatrix::from_vec(shape.values(), sample.len(), values).cast::<f64>();
        let mean = features.column_mean();
        features.column_iter_mut().for_each(|mut column| column -= &mean);
        let mut eigen = (&features * features.transpose() / sample.len() as f64).symmetric_eigen();
        let floor = f64::from(VARIANCE_FLOOR * scaled.input_step.powi(2));
        eigen.eigenvalues.apply(|variance| *variance = (variance.max(0.0) + floor).sqrt().recip());
        let matrix = eigen.recompose();
        Ok(Self { offset: -(&matrix * mean).cast(), matrix: matrix.cast() })
    }

    /// Returns the map as a network of one layer on the input of `scaled`.
    pub fn to_network(&self, scaled: &FloatModel) -> Folded {
        let (mut graph, shape) = (Graph::default(), scaled.input.shape());
        graph.push(Input, &[], shape, Finish::default());
        graph.push(
            Dense { weights: Weights::default() },
            &[0],
            Shape::flat(shape.values()),
            Finish::default(),
        );
        let layer = Parameters {
            weight: self.matrix.as_slice().to_vec(),
            bias: self.offset.as_slice().to_vec(),
            ..Parameters::default()
        };
        FloatModel { graph, parameters: vec![Parameters::default(), layer], ..scaled.clone() }
            .fold()
    }

    /// Changes a dense layer on whitened features into the same function of the features themselves.
    pub fn fold_into(&self, layer: &mut Parameters) {
        let weights =
            DMatrix::from_column_slice(layer.bias.len(), self.offset.len(), &layer.weight);
        // Batch norm's mean is subtracted from the sums, and its bias is added after the gain.
        let (constants, sign) =
            if layer.gain.is_empty() { (&mut layer.bias, 1.0) } else { (&mut layer.mean, -1.0) };
        constants
            .iter_mut()
            .zip(&(&weights * &self.offset))
            .for_each(|(constant, term)| *constant += sign * term);
        layer.weight = (weights * &self.matrix).as_slice().to_vec();
    }
}
