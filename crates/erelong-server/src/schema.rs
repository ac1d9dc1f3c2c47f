//! JSON Schemas of the API's types, as OpenAPI and MCP publish them.

use erelong_core::json::schema::NULLS_COUNT;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

/// What every published schema is made with.
pub fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.meta_schema = None)
        .with_transform(RecursiveTransform(leave_out_nulls))
        .with_transform(RecursiveTransform(unlink))
}

/// The schema of `T`, with no reference to another.
pub fn standalone<T: JsonSchema>() -> Map<String, Value> {
    let generator = settings().with(|settings| settings.inline_subschemas = true).into_generator();
    let Value::Object(mut schema) = generator.into_root_schema_for::<T>().to_value() else {
        unreachable!("a root schema is an object")
    };
    schema.remove("title");
    schema
}

/// The fields of an object's schema, each with its own.
pub fn fields(schema: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

/// An optional field is left out, not `null`, unless it or its object says that `null` has a meaning.
fn leave_out_nulls(object: &mut Schema) {
    let nulls_count = object.remove(NULLS_COUNT).is_some();
    let fields = object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for field in fields.filter_map(|(_, field)| field.as_object_mut()) {
        field.retain(|keyword, value| keyword != "default" || !value.is_null());
        if nulls_count || field.contains_key(NULLS_COUNT) {
            continue;
        }
        for (keyword, choices) in field.iter_mut() {
            if let ("type" | "anyOf" | "enum", Value::Array(choices)) = (keyword.as_str(), choices) {
                choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
            }
        }
        if let Some(Value::Array(kinds)) = field.get("type")
            && let [kind] = &kinds[..]
        {
            field.insert("type".into(), kind.clone());
        }
        if let Some(Value::Array(choices)) = field.get("anyOf")
            && let [Value::Object(only)] = &choices[..]
        {
            let only = only.clone();
            field.remove("anyOf");
            only.into_iter().for_each(|(keyword, value)| _ = field.entry(keyword).or_insert(value));
        }
    }
}

/// Descriptions come from the types' documentation, whose links lead nowhere outside Rust.
fn unlink(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("[`", "`").replace("`]", "`").replace('\n', " ");
    }
}
