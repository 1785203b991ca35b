//! A template's description of its parameters. Google's files use camelCase and snake_case, even in one object.

use serde::Deserialize;
use serde_json::Value;

use crate::text::plain;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TemplateMetadata {
    pub name: String,
    pub parameters: Vec<ParameterMetadata>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ParameterMetadata {
    pub name: String,
    #[serde(alias = "help_text")]
    pub help_text: String,
    #[serde(alias = "is_optional")]
    pub is_optional: bool,
    pub regexes: Vec<String>,
    #[serde(alias = "enum_options")]
    pub enum_options: Vec<EnumOption>,
    #[serde(alias = "default_value")]
    pub default_value: Option<Value>,
    #[serde(alias = "parent_name")]
    pub parent_name: String,
    #[serde(alias = "parent_trigger_values")]
    pub parent_trigger_values: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct EnumOption {
    pub value: String,
}

impl TemplateMetadata {
    /// Reads bare metadata, or a Flex Template's spec file, which may hold none.
    pub fn from_document(document: &Value) -> Result<Option<Self>, serde_json::Error> {
        let has_any = |names: &[&str]| names.iter().any(|name| document.get(name).is_some());
        let metadata = match document.get("metadata").filter(|metadata| !metadata.is_null()) {
            Some(metadata) if !has_any(&["kind"]) => metadata,
            None if has_any(&["image", "sdkInfo", "sdk_info"]) => return Ok(None),
            None if has_any(&["name", "parameters"]) => document,
            _ => {
                return Err(serde::de::Error::custom(
                    "it has neither a name and parameters, nor an image",
                ));
            }
        };
        Self::deserialize(as_protobuf_reads(metadata, "")).map(Some)
    }
}

/// Google reads these files as protobuf JSON, where null is unset and a scalar may be quoted or not.
fn as_protobuf_reads(value: &Value, key: &str) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), as_protobuf_reads(value, key)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| as_protobuf_reads(item, key)).collect(),
        _ if ["isOptional", "is_optional"].contains(&key) => plain(value)
            .to_lowercase()
            .parse()
            .map_or_else(|_| value.clone(), Value::Bool),
        _ => Value::String(plain(value)),
    }
}
