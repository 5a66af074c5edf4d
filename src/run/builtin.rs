//! The inputs and models that are built into the program.

/// The files of `input/`, by name.
pub const EXAMPLES: [(&str, &str); 12] = [
    ("quick", include_str!("../../input/quick.toml")),
    ("chain", include_str!("../../input/chain.toml")),
    ("unfreeze", include_str!("../../input/unfreeze.toml")),
    ("fine", include_str!("../../input/fine.toml")),
    ("ptbc", include_str!("../../input/ptbc.toml")),
    ("drrex", include_str!("../../input/drrex.toml")),
    ("trex", include_str!("../../input/trex.toml")),
    ("direct", include_str!("../../input/direct.toml")),
    ("nemcmc", include_str!("../../input/nemcmc.toml")),
    ("snf", include_str!("../../input/snf.toml")),
    ("snf-defect", include_str!("../../input/snf-defect.toml")),
    ("pressure", include_str!("../../input/pressure.toml")),
];

/// The files of `input/models/`, by name.
pub(super) const MODELS: [(&str, &[u8]); 3] = [
    ("drrex", include_bytes!("../../input/models/drrex.h5")),
    ("trex", include_bytes!("../../input/models/trex.h5")),
    ("direct", include_bytes!("../../input/models/direct.h5")),
];
