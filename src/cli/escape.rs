//! Text from users' files must not move a terminal's cursor, or start a line that a CI runner would obey.

use crate::text::regex;

pub fn one_line(text: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() {
            letter.escape_default().to_string()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(escape).collect::<String>().replace("##[", "## [")
}

/// Also escapes what JSON lets stand. Those characters can only be inside its strings, whose values stay the same.
pub fn json_text(value: &impl serde::Serialize) -> anyhow::Result<String> {
    let text = serde_json::to_string_pretty(value)?;
    let escaped = regex!("[\u{7f}-\u{9f}]").replace_all(&text, |found: &regex::Captures| {
        found[0]
            .chars()
            .map(|letter| format!("\\u{:04x}", u32::from(letter)))
            .collect::<String>()
    });
    Ok(escaped.replace("##[", "#\\u0023[") + "\n")
}

/// The pieces of a list that is printed one item at a time. Together they are its [`json_text`].
#[derive(Default)]
pub struct JsonList {
    is_open: bool,
}

impl JsonList {
    pub fn item(&mut self, item: &impl serde::Serialize) -> anyhow::Result<String> {
        let start = if std::mem::replace(&mut self.is_open, true) {
            ","
        } else {
            "["
        };
        let alone = json_text(&[item])?;
        Ok(format!("{start}{}", &alone["[".len()..alone.len() - "\n]\n".len()]))
    }

    pub fn end(self) -> String {
        if self.is_open { "\n]\n" } else { "[]\n" }.to_owned()
    }
}

/// YAML, or JSON, which is YAML too, for a value that YAML would show raw.
pub fn yaml_text(value: &serde_json::Value) -> anyhow::Result<String> {
    let text = crate::manifest::to_yaml(value)?;
    if regex!(r"(?m)^\s*::|##\[|[\p{Cc}--\n]").is_match(&text) {
        json_text(value)
    } else {
        Ok(text)
    }
}

/// One word on one line, which Bash and Zsh read back as it is.
pub fn shell_word(text: &str) -> anyhow::Result<String> {
    if regex!("^[-_a-zA-Z0-9=/:.,@+]+$").is_match(text) {
        return Ok(text.to_owned());
    } else if !text.contains(char::is_control) && !text.contains("##[") {
        return Ok(shlex::try_quote(text)?.into_owned());
    }
    let escape = |letter: char| match letter {
        '\n' => "\\n".to_owned(),
        '\\' | '\'' => format!("\\{letter}"),
        _ if letter.is_control() => letter
            .to_string()
            .bytes()
            .map(|byte| format!("\\x{byte:02x}"))
            .collect(),
        _ => letter.to_string(),
    };
    Ok(format!(
        "$'{}'",
        text.chars().map(escape).collect::<String>().replace("##[", "#\\x23[")
    ))
}
