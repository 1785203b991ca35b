//! What is run, and whether that kind of pipeline can carry the settings.

use serde::de::IgnoredAny;
use std::collections::BTreeMap;

use super::Findings;
use crate::api::{AdoptionPolicy, Language, PipelineKind, Program, YamlPipeline};
use crate::settings::table::*;
use crate::settings::{Channel, Given, Origin, Rest, Settings, Target};
use crate::text::{child_path, quoted, regex};

rules! {
    UNSUPPORTED = error("unsupported-setting", "The kind of pipeline, and its SDK, has a way to send each setting.");
    LANGUAGE_REQUIRED = guard("language-required", "A template with a setting that has no REST field names its language.");
    CLASSIC_OPTION = warning("classic-option", "A classic template may ignore a setting that has no REST field.");
    TEMPLATE_KIND = error("template-kind", "A Flex Template is not given as a classic one, or the other way round.");
    TEMPLATE_LATEST = warning("template-latest", "A template path is pinned to a version, not to `latest`.");
    REQUEST_SIZE = error("request-too-large", "A template launch is under Dataflow's limit of 1 MB, and a program's argument under 128 KiB.");
    YAML_DEFINITION = error("yaml-definition", "A Beam YAML definition is YAML, and has a `pipeline`.");
    PROGRAMS_DISABLED = guard("programs-disabled", "A program needs an operator that runs with `--enable-programs`.");
    PROGRAM_POD = error("program-pod", "A program's resources, ServiceAccount and variable names make a valid pod.");
    PROGRAM_COMMAND = error("program-command", "A program's command is a list of words, and a shell's script in it passes on `\"$@\"`.");
    ADOPTION_ID = error("adoption-id", "`adoption.jobID` comes with `adoption.policy: Required`.");
    INLINE_SECRET = warning("inline-secret", "A password or token comes from a Secret, not from the manifest.");
}

pub const PROGRAM_IMAGE_FIELD: &str = "spec.pipeline.program.image";

pub(super) fn check(settings: &Settings, programs_disabled: bool, out: &mut Findings) {
    for given in settings.to_render().filter(|given| given.setting.path.is_some()) {
        check_carried(settings, given, out);
    }
    match settings.spec.pipeline.kind() {
        Some(PipelineKind::Program(program)) => check_program(settings, program, programs_disabled, out),
        Some(PipelineKind::Yaml(yaml)) => check_yaml(settings, yaml, out),
        _ => {}
    }
    check_template_path(settings, out);
    check_size(settings, out);
    let adoption = &settings.spec.behaviour.adoption;
    if !adoption.job_id.is_empty() && adoption.policy != AdoptionPolicy::Required {
        let message = "is ignored without policy Required, so a new job would be launched";
        out.add(
            ADOPTION_ID,
            "spec.adoption.jobID",
            message,
            "set spec.adoption.policy: Required, or remove the id",
        );
    }
    for (name, _) in settings
        .spec
        .parameters
        .iter()
        .filter(|(name, value)| looks_secret(name, value))
    {
        let message = "looks like a secret, and anyone who can read this object or its repository can see it";
        out.add(
            INLINE_SECRET,
            child_path("spec.parameters", name),
            message,
            "move it to spec.parametersFrom",
        );
    }
}

/// Whether a parameter seems to hold a secret itself, rather than say where one is.
pub fn looks_secret(name: &str, value: &str) -> bool {
    let is_reference = value.is_empty() || value.starts_with("projects/") || value.starts_with("gs://");
    let named_so = regex!(r"(?i-u)(password|passwd|secret|token|api_?key)$").is_match(name);
    (named_so && !is_reference)
        || regex!(r"(?i-u)[;?&](password|pwd)=[a-z0-9]|://[-\w.]+:[!-.0-?A-~]+@").is_match(value)
}

fn check_carried(settings: &Settings, given: &Given, out: &mut Findings) {
    let field = &given.field;
    if !settings.can_carry(given.setting) {
        let carrier = match (settings.target, settings.language) {
            (Target::Direct(_), _) => "the Direct runner".to_owned(),
            (Target::Classic, _) if given.setting.classic == Rest::Unsupported => "a classic template".to_owned(),
            (_, Some(language)) => format!("the {language:?} SDK"),
            (_, None) => "a template".to_owned(),
        };
        if given.is_on() {
            out.add(
                UNSUPPORTED,
                field,
                format!("{carrier} has no way to take this setting"),
                "remove it",
            );
        }
    } else if given.setting.channel == Channel::Flag
        && settings.target.rest(given.setting) == Some(Rest::PipelineOption)
    {
        if settings.language.is_none() && given.value != false {
            let message = "has no REST field, so it is sent as a pipeline option, which each SDK spells differently";
            out.add(
                LANGUAGE_REQUIRED,
                field,
                message,
                "set spec.pipeline.language to Java, Python or Go",
            );
        }
        if settings.target == Target::Classic && given.origin == Origin::Field {
            let message = "has no field in a classic launch, and Google does not say that the template honours it";
            out.add(
                CLASSIC_OPTION,
                field,
                message,
                "check the launched job, or set it when the template is built",
            );
        }
    }
}

fn check_template_path(settings: &Settings, out: &mut Findings) {
    let Some((path, field)) = settings.template() else {
        return;
    };
    let is_googles = regex!("^gs://dataflow-templates(-[a-z]+-[a-z]+[0-9]+)?/").is_match(&path);
    match (settings.target, path.contains("/flex/")) {
        (Target::Classic, true) => {
            let message = "is in a /flex/ folder, so it is a Flex Template, but it is given as a classic template";
            out.add(TEMPLATE_KIND, field, message, "use spec.pipeline.flexTemplate");
        }
        (Target::Flex, false) if is_googles => {
            let message = "is one of Google's classic templates, but it is given as a Flex Template";
            out.add(
                TEMPLATE_KIND,
                field,
                message,
                "use spec.pipeline.classicTemplate, or the path under /flex/",
            );
        }
        _ => {}
    }
    let is_chosen = settings
        .spec
        .pipeline
        .yaml
        .as_ref()
        .is_none_or(|yaml| yaml.template_path.is_some());
    if is_chosen && path.contains("/latest/") {
        let message = "holds /latest/, so any restart or update can pick up other code";
        out.add(TEMPLATE_LATEST, field, message, "pin a dated version");
    }
}

fn check_yaml(settings: &Settings, yaml: &YamlPipeline, out: &mut Findings) {
    let field = "spec.pipeline.yaml.definition";
    // The template runs Jinja over the text first, so text with Jinja in it need not be YAML yet.
    let is_final = !yaml.definition.contains("{%") && !yaml.definition.contains("{{");
    match serde_saphyr::from_str::<BTreeMap<String, Option<IgnoredAny>>>(&yaml.definition) {
        Ok(top) if top.get("pipeline").is_some_and(Option::is_some) => {}
        Ok(_) => out.add_if_certain(
            is_final,
            YAML_DEFINITION,
            field,
            "has no pipeline",
            "put the transforms under a top-level `pipeline:`",
        ),
        Err(error) => {
            let message = format!("is not a YAML mapping: {}", error.without_snippet());
            out.add_if_certain(
                is_final,
                YAML_DEFINITION,
                field,
                message,
                "correct the text; it starts with `pipeline:`",
            );
        }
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

fn check_program(settings: &Settings, program: &Program, programs_disabled: bool, out: &mut Findings) {
    let root = "spec.pipeline.program";
    if programs_disabled {
        let hint = "start it with --enable-programs (the chart value enablePrograms: true)";
        out.add(PROGRAMS_DISABLED, root, "this operator does not run programs", hint);
    }
    if program.is_direct() {
        let options = &settings.spec.options;
        let lists = [
            ("labels", options.labels.is_empty()),
            ("serviceOptions", options.service_options.is_empty()),
        ];
        let adopts = (
            "adoption",
            settings.spec.behaviour.adoption.policy == AdoptionPolicy::Never,
        );
        for (name, _) in lists.into_iter().chain([adopts]).filter(|(_, is_unset)| !is_unset) {
            out.add(
                UNSUPPORTED,
                format!("spec.{name}"),
                "the Direct runner has no Dataflow job for this",
                "remove it",
            );
        }
    }
    check_command(&program.command, out);
    let mut accounts = program.service_account_name.iter();
    if let Some(name) = accounts.find(|name| !regex!("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$").is_match(name)) {
        let hint = "name a Kubernetes ServiceAccount; the workers' Google account is spec.serviceAccountEmail";
        out.add(
            PROGRAM_POD,
            format!("{root}.serviceAccountName"),
            format!("{} is not a Kubernetes name", quoted(name)),
            hint,
        );
    }
    for (index, _) in program
        .env
        .iter()
        .enumerate()
        .filter(|(_, var)| var.name.starts_with("DFO_"))
    {
        out.add(
            PROGRAM_POD,
            format!("{root}.env[{index}].name"),
            "DFO_ variables are the operator's",
            "rename it",
        );
    }
    let amounts = program
        .resources
        .iter()
        .flat_map(|resources| [("requests", &resources.requests), ("limits", &resources.limits)]);
    for (list, amounts) in amounts {
        for (name, amount) in amounts {
            let amount = crate::text::plain(&serde_json::json!(amount));
            if !regex!(r"^[0-9]+(\.[0-9]+)?([numkMGTPE]|[KMGTPE]i|[eE][0-9]+)?$").is_match(&amount) {
                let field = child_path(&format!("{root}.resources.{list}"), name);
                out.add(
                    PROGRAM_POD,
                    field,
                    format!("{} is not a quantity", quoted(&amount)),
                    "write it like 500m or 2Gi",
                );
            }
        }
    }
    if settings.is_on(&SNAPSHOT) && settings.engine() == Some(false) {
        out.add(
            UNSUPPORTED,
            settings.field(&SNAPSHOT),
            "a snapshot restores only on Streaming Engine",
            "set spec.streaming.engine: true",
        );
    }
}

fn check_command(command: &[String], out: &mut Findings) {
    let field = "spec.pipeline.program.command";
    match command {
        [first, ..] if first.contains(' ') => out.add(
            PROGRAM_COMMAND,
            field,
            "has spaces in the program's name",
            "write each word as an item of its own",
        ),
        [shell, option, script, rest @ ..]
            if regex!("(^|/)(ba|da|z)?sh$").is_match(shell)
                && regex!("^-[a-z]*c$").is_match(option)
                && (rest.is_empty() || !script.contains(['@', '*'])) =>
        {
            let hint = r#"write it like [sh, -c, 'python main.py "$@"', sh]"#;
            out.add(
                PROGRAM_COMMAND,
                field,
                "is a shell script that does not pass on all its arguments, so flags would not reach Beam",
                hint,
            );
        }
        _ => {}
    }
}

fn check_size(settings: &Settings, out: &mut Findings) {
    let sizes = settings
        .spec
        .parameters
        .iter()
        .map(|(name, value)| name.len() + value.len());
    let definition = settings
        .spec
        .pipeline
        .yaml
        .as_ref()
        .map_or(0, |yaml| yaml.definition.len());
    let (size, limit) = match settings.target.is_template() {
        true => (sizes.sum::<usize>() + definition, 1_000_000),
        false => (sizes.max().unwrap_or(0), 131_000),
    };
    if size > limit {
        let message = format!("{size} bytes are more than a launch can carry ({limit})");
        out.add(
            REQUEST_SIZE,
            "spec.parameters",
            message,
            "put large values in Cloud Storage, and pass their path",
        );
    }
}
