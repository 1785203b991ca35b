//! An entry, to and from JSON.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<T> {
    /// From 1.
    pub number: u64,
    /// By the writer's clock.
    pub time: Timestamp,
    pub body: T,
}

/// No two results are the same, because each has a nonce.
pub(super) fn encode(number: u64, body: &impl Serialize) -> Result<Vec<u8>, String> {
    let Value::Object(fields) = serde_json::to_value(body).map_err(|error| error.to_string())? else {
        return Err("its body is not a JSON object".to_owned());
    };
    let mut entry = json!({"format": FORMAT, "number": number, "time": Timestamp::now(), "nonce": super::random_id()});
    for (name, value) in fields {
        if entry.get(&name).is_some() {
            return Err(format!("its body has the reserved field {name}"));
        }
        entry[name] = value;
    }
    Ok(entry.to_string().into_bytes())
}

/// `number` is the one in the entry's name.
pub(super) fn decode<T: DeserializeOwned>(number: u64, json: &[u8]) -> Result<Entry<T>, String> {
    let mut fields: Map<String, Value> = serde_json::from_slice(json).map_err(damaged)?;
    match take(&mut fields, "format")? {
        FORMAT => {}
        other => {
            return Err(format!(
                "it has format {other}, and this release reads format {FORMAT}. Upgrade to the release that wrote it"
            ));
        }
    }
    let stated: u64 = take(&mut fields, "number")?;
    if stated != number {
        return Err(format!("it has the name of entry {number}, but is entry {stated}"));
    }
    let time = take(&mut fields, "time")?;
    take::<String>(&mut fields, "nonce")?;
    let body = serde_json::from_value(Value::Object(fields)).map_err(damaged)?;
    Ok(Entry { number, time, body })
}

fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, name: &str) -> Result<T, String> {
    let value = fields.shift_remove(name).unwrap_or_default();
    serde_json::from_value(value).map_err(|_| format!("it is damaged: {name} is missing or wrong"))
}

fn damaged(error: serde_json::Error) -> String {
    format!("it is damaged: {}", crate::text::cut(&error.to_string(), 300))
}
