//! The commands that launch a job, wherever a script came from.

mod gcloud;
mod program;
mod rest;
mod wrappers;

pub use rest::draft_of_request;

use super::shell::{Command, Reader, Script, Unresolved, Word};
use super::{Draft, Imported, Input, Level};
use crate::text::{cut, regex};

/// For one command. A spec may not have more options either.
const MOST_WORDS: usize = crate::api::MOST_ITEMS;

pub fn seems_to_launch(text: &str) -> bool {
    regex!(r#"(?i-u)(flex-template|dataflow[\s"',\\-]+(jobs|yaml))[\s"',\\-]+run\b|-runner[=\s"']+dataflow|templates:launch"#).is_match(text)
}

pub fn read(input: Input, scripts: &[Script], out: &mut Imported) -> Result<(), String> {
    let (mut shell, mut configured, drafts_before) =
        (Reader::new(input), gcloud::Configured::default(), out.drafts.len());
    let file = &input.source.name;
    for script in scripts {
        let commands = match shell.commands(script) {
            Ok(commands) => commands,
            Err(error) if scripts.len() == 1 && !input.source.is_incidental => return Err(error),
            Err(error) if seems_to_launch(&script.text) => {
                out.notes
                    .push((Level::Error, format!("{file}:{}: {error}", script.offset + 1)));
                continue;
            }
            Err(_) => continue,
        };
        for command in commands
            .iter()
            .filter(|command| !["echo", "printf", "cat"].contains(&command.texts()[0]))
        {
            if command.words.len() + command.environment.len() > MOST_WORDS {
                return Err(format!(
                    "line {} has more words than the limit of {MOST_WORDS}",
                    command.line
                ));
            }
            let draft = gcloud::read(command, &mut configured, &|path| read_pipeline(input, path));
            match draft
                .or_else(|| rest::read(command, input))
                .or_else(|| program::read(command))
            {
                Some(draft) if builds_template(&draft) => {
                    out.notes.push((
                        Level::Note,
                        format!(
                            "{file}:{}: this builds a template and launches nothing, so it is left out",
                            command.line
                        ),
                    ));
                }
                Some(mut draft) => {
                    draft.origin = format!("{file}:{}", command.line);
                    draft.settle(&unresolved(&draft, command, script));
                    out.add(draft)?;
                }
                None if seems_to_launch(&written_text(command)) => {
                    let advice = match command.words.iter().any(|word| rest::is_launch_url(&word.text)) {
                        true => {
                            "this looks like a launch, but its body is not JSON, or is in a file that is not beside the script"
                        }
                        false => {
                            "this looks like a launch, but is wrapped in a way that import does not follow; import the inner command"
                        }
                    };
                    out.notes
                        .push((Level::Error, format!("{file}:{}: {advice}", command.line)));
                }
                None => {}
            }
        }
    }
    for name in shell
        .unread_files
        .iter()
        .filter(|_| out.drafts.len() > drafts_before)
        .take(10)
    {
        let advice = "so a variable that it sets keeps the script's own value. Pass it with --env-file";
        out.notes.push((
            Level::Warning,
            format!("{file}: {} is sourced, but was not read, {advice}", cut(name, 120)),
        ));
    }
    Ok(())
}

fn builds_template(draft: &Draft) -> bool {
    let has_location = ["template_location", "templateLocation"]
        .iter()
        .any(|name| draft.spec["parameters"].get(name).is_some());
    has_location && draft.spec["pipeline"].get("program").is_some()
}

/// Only what is a Beam pipeline, so that a script cannot have any other file copied into a manifest.
fn read_pipeline(input: Input, path: &str) -> Option<String> {
    (input.read_file)(input.source, path).filter(|text| regex!("(?m)^pipeline:").is_match(text))
}

/// Without the commands whose output it uses, which have been looked at already.
fn written_text(command: &Command) -> String {
    let own = |word: &Word| {
        word.unresolved
            .iter()
            .take(20)
            .fold(word.text.clone(), |text, part| text.replace(&part.text, ""))
    };
    command
        .words
        .iter()
        .chain(&command.here_document)
        .map(own)
        .collect::<Vec<_>>()
        .join(" ")
}

fn unresolved(draft: &Draft, command: &Command, script: &Script) -> Vec<Unresolved> {
    let environment = command
        .environment
        .iter()
        .map(|(_, value)| value)
        .filter(|_| draft.spec["pipeline"].get("program").is_some());
    let words = command.words.iter().chain(environment).chain(&command.here_document);
    let all = words.flat_map(|word| &word.unresolved).take(MOST_WORDS).cloned();
    // An HTTP client's other words, such as its token, are no part of the job. Nor is where gcloud is installed.
    let is_request = command.words.iter().any(|word| rest::is_launch_url(&word.text));
    let is_in_spec = draft.text_finder();
    let of_words =
        all.filter(|it| !(is_request || regex!(r"(?i-u)^\$\{?gcloud").is_match(&it.text)) || is_in_spec(&it.text));
    let placeholders = script.placeholders.iter().take(MOST_WORDS).map(|name| Unresolved {
        text: format!("${{{name}}}"),
        variable: name.clone(),
    });
    of_words.chain(placeholders.filter(|it| is_in_spec(&it.text))).collect()
}
