//! TOML values as JSON, so that plans and settings are checked by one set of types.

use serde_json::Value;

pub fn toml_to_json(value: toml_edit::Value) -> Value {
    use toml_edit::Value::{Array, Boolean, Datetime, Float, InlineTable, Integer, String};
    match value {
        String(text) => text.into_value().into(),
        Integer(number) => number.into_value().into(),
        Float(number) => number.into_value().into(),
        Boolean(flag) => flag.into_value().into(),
        Array(items) => items.into_iter().map(toml_to_json).collect(),
        InlineTable(table) => table.into_iter().map(|(name, value)| (name, toml_to_json(value))).collect(),
        Datetime(_) => Value::Null,
    }
}
