//! A Beam YAML pipeline's definition.

use super::Findings;
use super::pipeline::{TOO_LARGE, UNSUPPORTED};
use crate::api::Language;
use crate::settings::{Definition, Fault, Settings};

rules! {
    YAML_DEFINITION = error("yaml-definition", "A Beam YAML definition is YAML, and has a `pipeline`.");
}

pub(super) fn check(settings: &Settings, out: &mut Findings) {
    let Some(Definition {
        field,
        has_jinja,
        outline,
        ..
    }) = &settings.definition
    else {
        return;
    };
    let is_own = settings.spec.pipeline.yaml.is_some();
    let is_template = *has_jinja
        && settings
            .entries
            .iter()
            .any(|entry| entry.name.starts_with("jinja_variable"));
    match outline {
        Err(Fault::TooLarge(limit)) => out.add(
            TOO_LARGE,
            field,
            format!("cannot be read: {limit}"),
            "make it smaller, with fewer aliases",
        ),
        _ if is_template || !is_own => {}
        Ok(true) => {}
        Ok(false) => out.add_if_certain(
            !has_jinja,
            YAML_DEFINITION,
            field,
            "has no pipeline",
            "put the transforms under a top-level `pipeline:`",
        ),
        Err(Fault::NotYaml(error)) => {
            let hint = "correct the text; it starts with `pipeline:`";
            out.add_if_certain(
                !has_jinja,
                YAML_DEFINITION,
                field,
                format!("is not a YAML mapping: {error}"),
                hint,
            );
        }
    }
    if !is_own {
        return;
    }
    for entry in settings
        .entries
        .iter()
        .filter(|entry| entry.is_named("yamlpipeline") || entry.is_named("yamlpipelinefile"))
    {
        out.add(
            YAML_DEFINITION,
            &entry.field,
            format!("gives a second pipeline beside {field}"),
            "remove it",
        );
    }
    if settings
        .spec
        .pipeline
        .language
        .is_some_and(|language| language != Language::Python)
    {
        out.add(
            UNSUPPORTED,
            "spec.pipeline.language",
            "Google's YAML template is a Python pipeline",
            "remove it",
        );
    }
}
