//! A node's shapes and sizes, as the float kernels and the planner take them.

use sharpbit_runtime::reference::layers::{Shape, Window};

use crate::function::Function;

/// What follows a stage's weights in a float graph.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Finish {
    pub batch_norm: bool,
    pub relu: bool,
    /// Only a lookup has one.
    pub function: Option<Function>,
    /// What its outputs are clamped to.
    pub bounds: Option<[f32; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The shapes of its first input and of its output.
    pub input: Shape,
    pub shape: Shape,
    /// Without one, each output takes the whole input.
    pub window: Option<Window>,
    pub is_depthwise: bool,
    /// The number of weights behind each output, or 0 for a stage with none.
    pub fan_in: usize,
    /// The multiply-adds for each output.
    pub term_count: usize,
    pub finish: Finish,
}

/// The window of a layer that keeps pixels apart.
pub const POINT: Window = Window { size: [1, 1], stride: [1, 1], before: [0, 0] };

/// The window of a dense layer.
pub fn whole(input: Shape) -> Window {
    Window { size: [input.height, input.width], stride: [1, 1], before: [0, 0] }
}

impl Stage {
    /// With no weights.
    pub fn new(input: Shape, shape: Shape, window: Option<Window>) -> Self {
        Self {
            input,
            shape,
            window,
            is_depthwise: false,
            fan_in: 0,
            term_count: 0,
            finish: Finish::default(),
        }
    }

    pub fn with_weights(self, is_depthwise: bool) -> Self {
        let taps = self.window.unwrap_or(whole(self.input)).taps();
        let fan_in = if is_depthwise { taps } else { taps.saturating_mul(self.input.channels) };
        Self { is_depthwise, fan_in, term_count: fan_in, ..self }
    }

    pub fn weights(&self) -> usize {
        self.fan_in.saturating_mul(self.shape.channels)
    }

    pub fn macs(&self) -> usize {
        self.shape.values().saturating_mul(self.term_count)
    }
}
