//! Results as JSON.

use serde::Serialize;
use serde_json::Value;

/// Indented JSON, in which what was not measured is absent rather than `null`.
pub fn to_json(results: &impl Serialize) -> String {
    let mut value = serde_json::to_value(results).expect("plain data");
    drop_nulls(&mut value);
    format!("{value:#}\n")
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(entries) => {
            entries.retain(|_, entry| !entry.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        _ => (),
    }
}
