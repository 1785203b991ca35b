//! The type that kubectl gives an unquoted scalar. It follows YAML 1.1, where `off` is false and `007` is 7.

use serde_json::{Value, json};

use crate::text::regex;

pub fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => json!(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => json!(false),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            number(&text.replace('_', "")).unwrap_or_else(|| json!(text))
        }
        _ => json!(text),
    }
}

fn number(text: &str) -> Option<Value> {
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    if let (Ok(whole), false) = (
        i64::from_str_radix(&format!("{sign}{digits}"), radix),
        digits.starts_with(['+', '-']),
    ) {
        return Some(json!(whole));
    }
    // JSON has neither, so kubectl refuses them; any number that no field takes does the same here.
    if regex!(r"^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$").is_match(text) {
        return Some(json!(f64::MAX));
    }
    let is_float = regex!(r"^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$").is_match(text);
    let float: f64 = text.parse().ok().filter(|float: &f64| is_float && float.is_finite())?;
    // On its way to the server 2.0 becomes 2.
    Some(if float.fract() == 0.0 && float.abs() < 1e15 {
        json!(float as i64)
    } else {
        json!(float)
    })
}
