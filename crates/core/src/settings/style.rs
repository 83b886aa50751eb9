//! The `[style]` table: how the model is asked to write code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Style {
    /// A number of spaces, or tabs.
    pub indent: Option<Indent>,
    /// Around strings.
    pub quotes: Option<Quotes>,
    /// A convention's name, such as `google` or `numpy`, or `none`.
    pub docstrings: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`indent` must be a number of spaces, or \"tabs\"")]
pub enum Indent {
    Spaces(std::num::NonZeroU8),
    Tabs(Tabs),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Tabs {
    #[serde(rename = "tabs", alias = "tab")]
    Tabs,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quotes {
    Single,
    Double,
}
