//! The options that can settle a failure. Each interface spells them in its own way, as the command does with flags.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub option: OptionName,
    /// A value that suits the case at hand.
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionName {
    AllowUpload,
    Alpha,
    Answer,
    AssumeIndependent,
    AssumeUnseen,
    Baud,
    Budget,
    Calibrate,
    Categories,
    Channel,
    Config,
    Device,
    Emulate,
    Encoding,
    Eps1,
    Eps2,
    Features,
    Files,
    Firmware,
    FloatAbi,
    Gain,
    Group,
    Hop,
    Ignore,
    Input,
    Instances,
    K,
    Keep,
    Labels,
    Log,
    MaxCycles,
    MaxLatency,
    MaxMacs,
    Member,
    Method,
    Mix,
    Output,
    /// The names of an imported model's outputs.
    OutputLabels,
    Port,
    Possible,
    Predicted,
    Probe,
    Rate,
    Size,
    Split,
    Task,
    Threshold,
    Valid,
    Window,
    Within,
}

/// Creates an array of [`Hint`]s from the names of options, each with any value: `hints![Group, Task = "labels"]`.
#[macro_export]
macro_rules! hints {
    ($($option:ident $(= $value:expr)?),* $(,)?) => {
        [$($crate::Hint {
            option: $crate::OptionName::$option,
            value: None $(.or(Some($value.to_string())))?,
        }),*]
    };
}
