//! The words of a program's command, also those inside the script of `sh -c`.

use crate::text::regex;

/// For shells inside shells. Each level needs more quotes than the last, so real commands have two at most.
const MOST_NESTING: usize = 6;

/// The words that one item of a command may turn into.
pub fn words_of(argument: &str) -> Vec<String> {
    let mut words = vec![argument.to_owned()];
    for _ in 0..MOST_NESTING {
        let before = words.len();
        words = words.into_iter().flat_map(split).collect();
        if words.len() == before && !words.iter().any(|word| holds_flag(word)) {
            break;
        }
    }
    words
}

fn holds_flag(text: &str) -> bool {
    regex!(r#"\s["'\\$]*-|^\w+=["']?--|\$\{\w+:?[-=+]["']?--"#).is_match(text)
}

fn split(word: String) -> Vec<String> {
    if !holds_flag(&word) {
        return vec![word];
    }
    let unquoted = |part: &str| part.replace(['"', '\''], "");
    let parts = shlex::split(&word).unwrap_or_else(|| word.split_whitespace().map(unquoted).collect());
    // A flag can be kept in a variable or its default, be written as $'--flag', or stand right before a `;`.
    let flag = regex!(r"(?s)^(?:\w+=|\$)?(--.*?)[;&|]*$|^.*?\$\{\w+:?[-=+](--[^}]*)");
    let bare = |part: String| match flag.captures(&part).and_then(|found| found.get(1).or(found.get(2))) {
        Some(flag) => flag.as_str().to_owned(),
        None => part,
    };
    parts.into_iter().map(bare).collect()
}
