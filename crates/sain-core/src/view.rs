use serde::{Deserialize, Serialize};

/// How two signals are compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignalView {
    /// Dynamic time warping, unless the learner picks a view from its training data.
    #[default]
    Auto,
}

/// How two images are compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageView {
    /// A grey descriptor that tolerates small shifts.
    #[default]
    Grey,
}

/// How two texts are compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TextView {
    /// The cosine of TF-IDF vectors.
    #[default]
    TfIdf,
}
