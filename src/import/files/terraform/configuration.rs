//! `.tf` files, as far as literals, locals, variable defaults and `--var` settle their values.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hcl::eval::{Context, Evaluate, FuncArgs, FuncDef, ParamType};
use hcl::{Block, Body, Expression, ObjectKey};
use serde_json::{Value, json};

use super::{CLASSIC, FLEX, Resource};
use crate::import::shell::Unresolved;
use crate::import::{Imported, Input, Level};
use crate::manifest::Source;
use crate::text::{cut, plain, regex, value_at};

/// The parser recurses and has no limits, so these count whatever could add a level, quoted or not.
const MOST_OPENERS: usize = 2500;
const MOST_OPERATORS: usize = 8000;
const MOST_BYTES: usize = 512 << 10;
/// For one value, since a local can double at each line.
const VALUE_BYTES: usize = 16 << 10;
const MOST_ROUNDS: usize = 8;
/// Read even if only a file beside them is given.
const USUAL_FILES: &[&str] = &[
    "main.tf",
    "variables.tf",
    "locals.tf",
    "provider.tf",
    "providers.tf",
    "terraform.tfvars",
    "terraform.tfvars.json",
];
const META_ARGUMENTS: &[&str] = &["provider", "depends_on", "count", "for_each"];
const USE_STATE: &str =
    "Import the state instead, which has every value: terraform show -json | dataflow-operator import -";

fn parse(text: &str) -> Result<Body, String> {
    let count = |letters: &[u8]| text.bytes().filter(|byte| letters.contains(byte)).count();
    if text.len() > MOST_BYTES || count(b"([{!?") > MOST_OPENERS || count(b"-+*/%&|<>=") > MOST_OPERATORS {
        let size = MOST_BYTES >> 10;
        return Err(format!(
            "larger than the limit of {size} KiB, {MOST_OPENERS} brackets or {MOST_OPERATORS} operators. {USE_STATE}"
        ));
    }
    hcl::parse(text).map_err(|error| match error {
        // Its own text repeats the line, which may hold a secret.
        hcl::Error::Parse(error) => format!("line {} is not HCL: {}", error.location().line(), error.message()),
        other => other.to_string(),
    })
}

fn body_of_json(text: &str) -> Option<Body> {
    let values: BTreeMap<String, hcl::Value> = serde_json::from_str(text).ok()?;
    Some(
        values
            .into_iter()
            .map(|(name, value)| hcl::Attribute::new(name, value))
            .collect(),
    )
}

fn blocks<'a>(body: &'a Body, kind: &'a str) -> impl Iterator<Item = &'a Block> {
    body.blocks().filter(move |block| block.identifier() == kind)
}

fn label(block: &Block, index: usize) -> &str {
    block.labels().get(index).map_or("", |label| label.as_str())
}

fn argument<'a>(body: &'a Body, name: &str) -> Option<&'a Expression> {
    body.attributes()
        .find(|attribute| attribute.key() == name)
        .map(|attribute| attribute.expr())
}

pub fn read(input: Input, all: &[Source], out: &mut Imported) -> Result<(), String> {
    let source = input.source;
    if !source.text.contains("google_dataflow_") {
        return Ok(());
    }
    let own = parse(&source.text)?;
    let folder = Path::new(&source.name).parent();
    let mut texts: BTreeMap<&str, String> = BTreeMap::new();
    for other in all.iter().filter(|other| {
        Path::new(&other.name).parent() == folder && regex!(r"\.(tf|tofu|auto\.tfvars(\.json)?)$").is_match(&other.name)
    }) {
        texts.insert(other.name.rsplit('/').next().unwrap_or_default(), other.text.clone());
    }
    texts.extend(
        USUAL_FILES
            .iter()
            .filter(|_| source.name != "<stdin>")
            .filter_map(|name| Some((*name, input.file_beside(name)?))),
    );
    // In the order in which Terraform reads their values, of which the last counts.
    let mut files: Vec<_> = texts
        .into_iter()
        .filter(|(_, text)| *text != source.text)
        .take(100)
        .collect();
    files.sort_by_key(|(name, _)| name.contains(".auto."));
    let body_of = |(name, text): &(&str, String)| {
        if name.ends_with(".json") {
            body_of_json(text)
        } else {
            parse(text).ok()
        }
    };
    let bodies: Vec<Body> = files.iter().filter_map(body_of).chain([own.clone()]).collect();
    let scope = Scope::new(&bodies, input);

    for block in blocks(&own, "resource").filter(|block| [CLASSIC, FLEX].contains(&label(block, 0))) {
        let is_its_line = |line: &str| {
            line.contains(&format!("{}\"", label(block, 0))) && line.contains(&format!("\"{}\"", label(block, 1)))
        };
        let line = source.text.lines().position(is_its_line).unwrap_or_default() + 1;
        let mut resource = Resource {
            address: format!("{}.{}", label(block, 0), label(block, 1)),
            origin: format!("{}:{line}", source.name),
            is_flex: label(block, 0) == FLEX,
            ..Resource::default()
        };
        scope.add_arguments(&mut resource, block.body());
        scope.add_from_provider(&mut resource, &bodies);
        resource.add_to(input, out)?;
    }
    Ok(())
}

/// What expressions can refer to.
struct Scope<'a> {
    /// By the first name of a reference, such as `var`.
    values: Value,
    locals: BTreeMap<String, &'a Expression>,
    /// References such as `var.password`. Their values are never known here, so they cannot be printed.
    sensitive: BTreeSet<String>,
}

impl<'a> Scope<'a> {
    fn new(bodies: &'a [Body], input: Input) -> Self {
        let all = |kind| bodies.iter().flat_map(move |body| blocks(body, kind));
        let locals = all("locals").flat_map(|block| block.body().attributes());
        let mut scope = Self {
            values: json!({}),
            locals: locals
                .map(|local| (format!("local.{}", local.key()), local.expr()))
                .collect(),
            sensitive: BTreeSet::new(),
        };
        for variable in all("variable") {
            let (name, path) = (label(variable, 0), format!("var.{}", label(variable, 0)));
            // Only a .tfvars file has arguments at its top.
            let value = bodies
                .iter()
                .rev()
                .find_map(|body| argument(body, name))
                .or(argument(variable.body(), "default"));
            if argument(variable.body(), "sensitive").is_some_and(|mark| !written(mark).contains("false")) {
                scope.sensitive.insert(path);
            } else if let Some(value) = value.and_then(|value| scope.evaluate(value)) {
                scope.set(&path, value);
            }
        }
        for (name, value) in input.variables {
            let path = if name.contains('.') {
                name.clone()
            } else {
                format!("var.{name}")
            };
            if !scope.sensitive.contains(&path) {
                scope.set(
                    &path,
                    serde_json::from_str(value)
                        .ok()
                        .filter(|json: &Value| !json.is_number())
                        .unwrap_or(json!(value)),
                );
            }
        }
        for _ in 0..MOST_ROUNDS {
            for (path, expression) in scope.locals.clone() {
                if let Some(value) = value_at(&scope.values, &path)
                    .is_none()
                    .then(|| scope.evaluate(expression))
                    .flatten()
                {
                    scope.set(&path, value);
                }
            }
        }
        scope
    }

    fn set(&mut self, path: &str, value: Value) {
        let mut place = &mut self.values;
        for key in path.split('.').take(MOST_ROUNDS) {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = value;
    }

    fn evaluate(&self, expression: &Expression) -> Option<Value> {
        let text = written(expression);
        // A loop can take any time.
        if regex!(r"[\[{~]\s*for\s").is_match(&text) {
            return None;
        }
        let mut used = Self {
            values: json!({}),
            locals: BTreeMap::new(),
            sensitive: BTreeSet::new(),
        };
        let mut bytes = 0;
        for path in references(&text) {
            if let Some(value) = value_at(&self.values, path) {
                bytes += value.to_string().len();
                used.set(path, (bytes <= VALUE_BYTES).then(|| value.clone())?);
            }
        }
        let mut context = Context::new();
        declare_functions(&mut context);
        for (name, value) in used.values.as_object()? {
            context.declare_var(hcl::Identifier::new(name.as_str()).ok()?, hcl::to_value(value).ok()?);
        }
        // The library panics on a division by zero.
        serde_json::to_value(crate::panics::expected(|| expression.evaluate(&context))?.ok()?)
            .ok()
            .filter(|value| value.to_string().len() <= VALUE_BYTES)
    }

    /// The references that keep an expression from having a value, also through locals.
    fn missing(&self, expression: &Expression) -> BTreeSet<String> {
        let (mut missing, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![written(expression)]);
        while let Some(text) = open.pop() {
            for path in
                references(&text).filter(|path| value_at(&self.values, path).is_none() && seen.insert(path.to_string()))
            {
                match self.locals.get(&path.split('.').take(2).collect::<Vec<_>>().join(".")) {
                    Some(local) => open.push(written(local)),
                    None => drop(missing.insert(path.to_owned())),
                }
            }
        }
        missing
    }

    fn is_sensitive(&self, expression: &Expression) -> bool {
        let is_secret = |path: &String| {
            path.ends_with(".secret_data")
                || self
                    .sensitive
                    .iter()
                    .any(|known| format!("{path}.").starts_with(&format!("{known}.")))
        };
        let is_marked = |expression| marks_sensitive(&written(expression));
        let through_local =
            references(&written(expression)).any(|path| self.locals.get(path).is_some_and(|local| is_marked(local)));
        is_marked(expression) || through_local || self.missing(expression).iter().any(is_secret)
    }

    /// The value, in which each part that is not known is marked.
    fn value(&self, resource: &mut Resource, expression: &Expression) -> Value {
        match (self.evaluate(expression), expression) {
            (Some(value), _) => value,
            (None, Expression::Array(items)) => items.iter().map(|item| self.value(resource, item)).collect(),
            (None, Expression::Object(fields)) => fields
                .iter()
                .map(|(key, value)| (self.key(resource, key), self.value(resource, value)))
                .collect(),
            (None, _) => {
                let text = match expression {
                    _ if marks_sensitive(&written(expression)) => "${a sensitive value}".to_owned(),
                    Expression::TemplateExpr(_) => cut(written(expression).trim_matches('"'), 120).into_owned(),
                    _ => format!("${{{}}}", cut(&written(expression), 110)),
                };
                let mut missing = self.missing(expression);
                missing.retain(|path| !self.sensitive.contains(path));
                let variables = missing
                    .iter()
                    .map(|path| path.trim_start_matches("var."))
                    .chain(missing.is_empty().then_some(""));
                resource.unresolved.extend(variables.map(|variable| Unresolved {
                    text: text.clone(),
                    variable: variable.to_owned(),
                }));
                json!(text)
            }
        }
    }

    fn key(&self, resource: &mut Resource, key: &ObjectKey) -> String {
        match key {
            ObjectKey::Expression(expression) => plain(&self.value(resource, expression)),
            name => name.to_string(),
        }
    }

    fn add_arguments(&self, resource: &mut Resource, body: &Body) {
        for attribute in body
            .attributes()
            .filter(|attribute| !META_ARGUMENTS.contains(&attribute.key()))
        {
            let mut expression = attribute.expr().clone();
            if let (Expression::Object(parameters), "parameters") = (&mut expression, attribute.key()) {
                let sensitive: Vec<ObjectKey> = parameters
                    .iter()
                    .filter(|(_, value)| self.is_sensitive(value))
                    .map(|(key, _)| key.clone())
                    .collect();
                sensitive.iter().for_each(|key| drop(parameters.remove(key)));
                resource.sensitive_parameters = sensitive.iter().map(|key| self.key(resource, key)).collect();
            }
            let value = self.value(resource, &expression);
            resource.arguments.insert(attribute.key().to_owned(), value);
        }
        if !resource.unresolved.is_empty() {
            resource.notes.push((
                Level::Todo,
                format!("not every value is in the configuration. {USE_STATE}"),
            ));
        }
        let is_single = |name| argument(body, name).is_none_or(|count| self.evaluate(count) == Some(json!(1)));
        if !is_single("count") || !is_single("for_each") {
            resource.notes.push((
                Level::Todo,
                format!("with count or for_each, this may be no job or several. {USE_STATE}"),
            ));
        }
    }

    fn add_from_provider(&self, resource: &mut Resource, bodies: &[Body]) {
        let providers = || {
            bodies
                .iter()
                .flat_map(|body| blocks(body, "provider"))
                .filter(|provider| label(provider, 0).starts_with("google"))
        };
        for (name, target) in [
            ("project", "project"),
            ("region", "region"),
            ("default_labels", "terraform_labels"),
        ] {
            let values: Vec<Option<Value>> = providers()
                .filter_map(|provider| argument(provider.body(), name))
                .map(|value| self.evaluate(value))
                .collect();
            let has_own =
                resource.arguments.contains_key(name) || (name == "region" && resource.arguments.contains_key("zone"));
            if let [Some(value), others @ ..] = values.as_slice()
                && others.iter().all(|other| other.as_ref() == Some(value))
                && !has_own
            {
                resource.arguments.insert(target.to_owned(), value.clone());
            }
        }
    }
}

fn written(expression: &Expression) -> String {
    hcl::format::to_string(expression).unwrap_or_default()
}

fn marks_sensitive(text: &str) -> bool {
    regex!(r"\bsensitive\s*\(").is_match(text)
}

/// Such as `var.region` or `google_storage_bucket.temp.url`. A resource's type has an underscore.
fn references(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"\b(var|local|data|module|each|count|path|terraform|[a-z]+_\w+)(\.[a-zA-Z_][-\w]*)+")
        .find_iter(text)
        .map(|found| found.as_str())
}

/// The few that a job's arguments commonly use.
fn declare_functions(context: &mut Context) {
    context.declare_func(
        "lower",
        FuncDef::builder()
            .param(ParamType::String)
            .build(|args| Ok(args[0].as_str().unwrap_or_default().to_lowercase().into())),
    );
    let merge = |args: FuncArgs| {
        Ok(hcl::Value::Object(
            args.iter()
                .filter_map(hcl::Value::as_object)
                .flatten()
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        ))
    };
    context.declare_func("merge", FuncDef::builder().variadic_param(ParamType::Any).build(merge));
}
