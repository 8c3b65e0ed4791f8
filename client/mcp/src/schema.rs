//! A method's schema, cut down to what every host understands: no references, unions or nulls.

use devrag_proto::Method;
use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// With only the params named in `params`.
pub fn compact<M: Method>(params: &str) -> JsonObject {
    let generator = SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator();
    narrowed(&generator.into_root_schema_for::<M>().to_value(), params)
}

fn narrowed(whole: &Value, params: &str) -> JsonObject {
    let names: Vec<_> = params.split_whitespace().collect();
    let properties: JsonObject =
        names.iter().map(|name| (name.to_string(), plain(&whole["properties"][name]))).collect();
    let is_required = |name: &&str| whole["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
    let required: Vec<_> = names.into_iter().filter(is_required).collect();
    let members = [("type", json!("object")), ("properties", json!(properties)), ("required", json!(required))];
    members.into_iter().filter(|(_, value)| *value != json!([])).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn plain(schema: &Value) -> Value {
    let first = |value: &Value| value.as_array().map_or(value, |all| &all[0]).clone();
    // An optional value is its type or null, in that order.
    let inner = schema.get("anyOf").map_or_else(|| schema.clone(), first);
    let mut plain = json!({"type": first(&inner["type"])});
    if let Some(variants) = inner["enum"].as_array() {
        plain["enum"] = variants.iter().filter(|variant| !variant.is_null()).cloned().collect();
    }
    for part in ["items", "additionalProperties"].into_iter().filter(|part| inner[part].is_object()) {
        plain[part] = self::plain(&inner[part]);
    }
    if let Some(description) = schema.get("description") {
        plain["description"] = description.clone();
    }
    plain
}
