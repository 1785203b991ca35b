//! Parameters against what their template declares.

use regex::Regex;

use super::Findings;
use crate::settings::{BEAM_OPTIONS, Meaning, Route, Settings};
use crate::text::{child_path, cut, did_you_mean, quoted};
use crate::wire::{ParameterMetadata, TemplateMetadata};

rules! {
    MISSING = error("parameter-missing", "Every required parameter is given. One with a default, or shown only for some choices, only warns.");
    UNDECLARED = error("parameter-undeclared", "Every parameter is one that the template declares, or a pipeline option.");
    PATTERN = error("parameter-pattern", "A value matches its parameter's pattern. A partial match, or a pattern that will not compile, only warns.");
    CHOICE = error("parameter-enum", "A value is one of its parameter's choices.");
}

/// A template's metadata, with its patterns compiled once.
pub struct KnownTemplate {
    /// The template it describes; `None` for every template.
    path: Option<String>,
    name: String,
    parameters: Vec<(ParameterMetadata, Vec<Option<Pattern>>)>,
}

struct Pattern {
    anywhere: Regex,
    whole: Regex,
}

impl KnownTemplate {
    pub fn new(path: Option<String>, metadata: TemplateMetadata) -> Self {
        let compile = |text: &String| {
            Some(Pattern {
                anywhere: Regex::new(text).ok()?,
                whole: Regex::new(&format!("^(?:{text})$")).ok()?,
            })
        };
        let parameters = metadata.parameters.into_iter().map(|parameter| {
            let patterns = parameter.regexes.iter().map(compile).collect();
            (parameter, patterns)
        });
        Self {
            path,
            name: metadata.name,
            parameters: parameters.collect(),
        }
    }

    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }
}

pub(super) fn check(settings: &Settings, templates: &[KnownTemplate], out: &mut Findings) {
    let Some((path, _)) = settings.template() else { return };
    let general = || {
        templates
            .iter()
            .find(|template| template.path.is_none() && settings.spec.pipeline.yaml.is_none())
    };
    let Some(template) = templates
        .iter()
        .find(|template| template.path() == Some(&path))
        .or_else(general)
    else {
        return;
    };
    let given = || {
        settings
            .entries
            .iter()
            .filter(|entry| matches!(entry.route, Route::Parameter | Route::ParameterSource))
    };
    let declared = || template.parameters.iter().map(|(parameter, _)| parameter.name.as_str());

    for entry in given().filter(|entry| !declared().any(|name| name == entry.name)) {
        if !matches!(entry.meaning, Meaning::Setting(_) | Meaning::List(_))
            && !BEAM_OPTIONS.contains(&entry.name.as_str())
        {
            let hint = did_you_mean(&entry.name, declared())
                .unwrap_or_else(|| "remove it, or add it to the template's metadata".to_owned());
            out.add(
                UNDECLARED,
                &entry.field,
                format!(
                    "the template {} declares no parameter {}",
                    quoted(&template.name),
                    entry.name
                ),
                hint,
            );
        }
    }
    for (parameter, patterns) in &template.parameters {
        let field = child_path("spec.parameters", &parameter.name);
        match settings.spec.parameters.get(&parameter.name) {
            Some(value) if value.is_empty() && parameter.is_optional => {}
            Some(value) => check_value(parameter, patterns, value, &field, out),
            None if parameter.is_optional || given().any(|entry| entry.name == parameter.name) => {}
            None => check_missing(settings, parameter, field, out),
        }
    }
}

fn check_missing(settings: &Settings, parameter: &ParameterMetadata, field: String, out: &mut Findings) {
    let parent = settings.spec.parameters.get(&parameter.parent_name);
    if parent.is_some_and(|value| !parameter.parent_trigger_values.contains(value)) {
        return;
    }
    let is_certain =
        parameter.parent_name.is_empty() && parameter.default_value.as_ref().is_none_or(|value| value == "");
    let hint = format!("add it. {}", cut(parameter.help_text.trim_end_matches('.'), 300));
    out.add_if_certain(
        is_certain,
        MISSING,
        field,
        format!("the template requires the parameter {}", parameter.name),
        hint,
    );
}

/// The value is not repeated in a message, as it may be a password.
fn check_value(
    parameter: &ParameterMetadata,
    patterns: &[Option<Pattern>],
    value: &str,
    field: &str,
    out: &mut Findings,
) {
    let choices: Vec<&str> = parameter
        .enum_options
        .iter()
        .map(|option| option.value.as_str())
        .collect();
    if !choices.is_empty() && !choices.contains(&value) {
        let hint = did_you_mean(value, choices.iter().copied()).unwrap_or_else(|| "use one of those".to_owned());
        return out.add(CHOICE, field, format!("is not one of {}", choices.join(", ")), hint);
    }
    let compiled = || patterns.iter().flatten();
    if patterns.is_empty() || compiled().any(|pattern| pattern.whole.is_match(value)) {
        return;
    }
    // Google documents neither the dialect nor whether the whole value has to match.
    let (is_certain, verdict) = if compiled().count() < patterns.len() {
        (false, "cannot be checked against")
    } else if compiled().any(|pattern| pattern.anywhere.is_match(value)) {
        (false, "matches only in part")
    } else {
        (true, "does not match")
    };
    let shown = parameter.regexes.join(" or ").replace('\n', "\\n").replace('\r', "\\r");
    let hint = format!(
        "correct the value. {}",
        cut(parameter.help_text.trim_end_matches('.'), 300)
    );
    out.add_if_certain(
        is_certain,
        PATTERN,
        field,
        format!("{verdict} the template's pattern {shown}"),
        hint,
    );
}
