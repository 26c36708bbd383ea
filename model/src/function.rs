//! The functions of one real value that a float graph can apply.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Identity,
    Abs,
    Elu(f32),
    Exp,
    Gelu,
    /// `slope · x + offset`, clamped to 0 to 1.
    HardSigmoid {
        slope: f32,
        offset: f32,
    },
    HardSwish,
    Log,
    LeakyRelu(f32),
    Logistic,
    Negate,
    /// With this exponent.
    Power(f32),
    Tanh,
}

impl Function {
    pub fn apply(self, x: f32) -> f32 {
        match self {
            Self::Abs => x.abs(),
            Self::Elu(alpha) if x < 0.0 => alpha * (libm::expf(x) - 1.0),
            Self::LeakyRelu(alpha) if x < 0.0 => alpha * x,
            Self::Identity | Self::Elu(_) | Self::LeakyRelu(_) => x,
            Self::Exp => libm::expf(x),
            Self::HardSigmoid { slope, offset } => (slope * x + offset).clamp(0.0, 1.0),
            Self::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
            Self::Gelu => 0.5 * x * (1.0 + libm::erff(x * std::f32::consts::FRAC_1_SQRT_2)),
            Self::Log => libm::logf(x),
            Self::Power(exponent) => libm::powf(x, exponent),
            Self::Logistic => 1.0 / (1.0 + libm::expf(-x)),
            Self::Negate => -x,
            Self::Tanh => libm::tanhf(x),
        }
    }
}
