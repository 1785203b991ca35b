//! The code blocks of a guide, which are read in order, as its reader would type them.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Captures;

use crate::import::Input;
use crate::import::shell::Script;
use crate::text::regex;

pub fn scripts(input: Input) -> Vec<Script> {
    let (text, mut scripts, mut block) = (&input.source.text, Vec::new(), None);
    let (mut line, mut counted) = (0, 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            // Some guides have their commands among the prose.
            Event::Start(Tag::Paragraph) => {
                let command =
                    regex!(r"(?m)^[ \t]*(?:export \w+=|(?:gcloud|mvn|java|python3?|curl) )(?:[^\n\\]|\\(?s:.))*");
                for found in command.find_iter(&text[range.clone()]) {
                    line += text[counted..range.start + found.start()].matches('\n').count();
                    counted = range.start + found.start();
                    scripts.push(script(input, line, found.as_str()));
                }
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                line += text[counted..range.start].matches('\n').count();
                counted = range.start;
                let (language, fence) = match &kind {
                    CodeBlockKind::Fenced(language) => (language.as_ref(), 1),
                    CodeBlockKind::Indented => ("", 0),
                };
                // Commands are often marked with the language of the pipeline, so only data is ruled out.
                let is_data = regex!("(?i-u)^(json|ya?ml|xml|sql|hcl|terraform|dockerfile)").is_match(language);
                block = (!is_data).then(|| (line + fence, String::new()));
            }
            Event::Text(part) => block.iter_mut().for_each(|(_, code)| *code += &part),
            Event::End(TagEnd::CodeBlock) => {
                scripts.extend(block.take().map(|(offset, code)| script(input, offset, &code)))
            }
            _ => {}
        }
    }
    scripts
}

fn script(input: Input, offset: usize, code: &str) -> Script {
    let code = regex!(r"(?m)^[ \t]*[$>] ").replace_all(code, "");
    let code = regex!(r#"(?m)\b([A-Z_]+)=(""|'');?$"#).replace_all(&code, "$1=<$1>");
    // What a guide tells its reader to fill in: <a name>, [NAME], {a_name} and, if the user gives it a value, a bare NAME.
    let blank = regex!(
        r"(?-u)<([A-Za-z][-\w ./]{0,60})>|\[([A-Z][-A-Z_0-9]{2,60})\]|\$\{?\w+|\{\{|\{([A-Za-z]+[_/][\w./]{1,60})\}|\b([A-Z][A-Z_0-9]{2,})\b=?"
    );
    let mut placeholders = Vec::new();
    let fill = |found: &Captures| {
        let name = match ((1..=3).find_map(|group| found.get(group)), found.get(4)) {
            (Some(name), _) => regex!(r"\W").replace_all(name.as_str(), "_").into_owned(),
            (_, Some(name)) if input.variables.contains_key(&found[0]) => name.as_str().to_owned(),
            _ => return found[0].to_owned(),
        };
        placeholders.push(name.clone());
        super::filled(input.variables.get(&name), &name)
    };
    let text = blank.replace_all(&code, fill).into_owned();
    Script {
        text,
        offset,
        is_sequel: true,
        placeholders,
        ..Script::default()
    }
}
