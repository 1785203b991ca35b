//! The one reader of YAML and JSON: from text to values with their positions, within a budget.

mod budget;
mod document;
mod mapping;
mod scalar;

use std::collections::HashMap;

pub use budget::{Budget, measure};
use budget::{MAPPING_COST, VALUE_COST};
pub use document::{Document, Mark, Node, Quirk};
use mapping::Entries;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use crate::text::plain;

const MOST_DEPTH: usize = 64;
/// What a document costs besides its values, so that a file of empty ones is no way round the budget.
const DOCUMENT_COST: usize = 1024;

/// Every document that is not empty. An error starts with `line:column`.
pub fn parse(text: &str, budget: &mut Budget) -> Result<Vec<Document>, String> {
    parse_and_keep(text, budget, |document| vec![document])
}

/// Like [`parse`], but holds only what `keep` makes of each document. The rest is given back to the budget.
pub fn parse_and_keep(
    text: &str,
    budget: &mut Budget,
    keep: impl Fn(Document) -> Vec<Document>,
) -> Result<Vec<Document>, String> {
    let held_before = budget.held();
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        budget,
    };
    let documents = reader.documents(keep);
    if documents.is_err() {
        budget.give_back_all_but(held_before);
    }
    documents
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Document>,
    budget: &'a mut Budget,
}

fn fault<T>(mark: &Mark, message: impl std::fmt::Display) -> Result<T, String> {
    Err(format!("{}:{}: {message}", mark.line, mark.column))
}

impl<'a> Reader<'a> {
    fn documents(&mut self, keep: impl Fn(Document) -> Vec<Document>) -> Result<Vec<Document>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::DocumentStart(..), span) => {
                    let mut held = self.budget.held();
                    self.budget
                        .spend(DOCUMENT_COST)
                        .or_else(|limit| fault(&Mark::at(span), limit))?;
                    let first = self.next()?;
                    let document = self.node(first, 0)?;
                    self.anchors.clear();
                    for kept in keep(document).into_iter().filter(|kept| !kept.value.is_null()) {
                        held += measure(&kept.value).0;
                        documents.push(kept);
                    }
                    self.budget.give_back_all_but(held);
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), String> {
        loop {
            match self.parser.next_event() {
                Some(Ok((event, span))) if event.is_node() || is_structural(&event) => return Ok((event, span)),
                Some(Ok(_)) => {}
                Some(Err(error)) => {
                    return fault(
                        &Mark::at(Span::empty(*error.marker())),
                        format!("not valid YAML: {}", error.info()),
                    );
                }
                None => return Ok((Event::StreamEnd, Span::default())),
            }
        }
    }

    fn copy(&mut self, anchor: usize, mark: &Mark, depth: usize) -> Result<Document, String> {
        let Some(original) = self.anchors.get(&anchor) else {
            return fault(mark, "an alias is inside its own anchor");
        };
        let (size, height) = measure(&original.value);
        if depth + height > MOST_DEPTH {
            return fault(mark, format!("aliases expand past the limit of {MOST_DEPTH} levels"));
        }
        self.budget.spend_on_copy(size).or_else(|limit| fault(mark, limit))?;
        Ok(original.clone())
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Document, String> {
        let (mark, anchor) = (Mark::at(span), event.anchor_id());

        if depth > MOST_DEPTH {
            return fault(&mark, format!("nested deeper than the limit of {MOST_DEPTH} levels"));
        }
        let cost = match &event {
            Event::Scalar(text, ..) => VALUE_COST + text.len(),
            Event::MappingStart(..) => VALUE_COST + MAPPING_COST,
            _ => VALUE_COST,
        };
        self.budget.spend(cost).or_else(|limit| fault(&mark, limit))?;
        let node = match event {
            Event::Alias(anchor) => {
                let copy = self.copy(anchor, &mark, depth)?;
                Document {
                    value: copy.value,
                    mark: Mark {
                        children: copy.mark.children,
                        ..mark
                    },
                }
            }
            Event::Scalar(text, style, _, tag) => {
                let is_typed = match tag.as_ref().and_then(|tag| tag.core_suffix()) {
                    Some(suffix) => suffix != "str",
                    None => style == ScalarStyle::Plain && tag.is_none(),
                };
                Document {
                    value: if is_typed {
                        scalar::resolve(&text)
                    } else {
                        Value::String(text.into_owned())
                    },
                    mark,
                }
            }
            Event::SequenceStart(..) => self.sequence(mark, depth)?,
            Event::MappingStart(..) => self.mapping(mark, depth)?,
            _ => return fault(&mark, "not valid YAML: a value is missing"),
        };
        match anchor.filter(|anchor| *anchor != 0) {
            Some(anchor) => {
                self.anchors.insert(anchor, node);
                self.copy(anchor, &Mark::at(span), depth)
            }
            None => Ok(node),
        }
    }

    fn sequence(&mut self, mark: Mark, depth: usize) -> Result<Document, String> {
        let (mut items, mut marks) = (Vec::new(), Vec::new());
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => {
                    items.shrink_to_fit();
                    return Ok(Document {
                        value: Value::Array(items),
                        mark: Mark {
                            children: marks.into(),
                            ..mark
                        },
                    });
                }
                event => self.node(event, depth + 1)?,
            };
            items.push(item.value);
            marks.push(item.mark);
        }
    }

    fn mapping(&mut self, mark: Mark, depth: usize) -> Result<Document, String> {
        let mut entries = Entries::default();
        loop {
            let event = self.next()?;
            if event.0 == Event::MappingEnd {
                return Ok(entries.finish(mark));
            }
            let written = event
                .0
                .scalar()
                .filter(|(_, style)| *style == ScalarStyle::Plain)
                .map(|(text, _)| text);
            let is_merge = written == Some("<<");
            let is_retyped = written.is_some_and(
                |text| matches!(scalar::resolve(text), typed if !typed.is_string() && plain(&typed) != text),
            );
            let key = self.node(event, depth + 1)?;
            self.budget.keep_as_key();
            let event = self.next()?;
            let Document { value, mark: inner } = self.node(event, depth + 1)?;
            if is_merge {
                entries
                    .merge(value, inner)
                    .or_else(|message| fault(&key.mark, message))?;
                continue;
            }
            let name = match key.value {
                Value::String(name) => name,
                Value::Array(_) | Value::Object(_) => {
                    return fault(
                        &key.mark,
                        "a key is a list or a mapping. If this is a template, render it first",
                    );
                }
                other => plain(&other),
            };
            let end = if inner.line == key.mark.line && inner.children.is_empty() {
                inner.bytes.end
            } else {
                0
            };
            let bytes = key.mark.bytes.start..end.max(key.mark.bytes.end);
            entries.add(
                name,
                value,
                Mark {
                    bytes,
                    children: inner.children,
                    quirk: is_retyped.then_some(Quirk::RetypedKey),
                    ..key.mark
                },
            );
        }
    }
}

fn is_structural(event: &Event) -> bool {
    matches!(
        event,
        Event::StreamEnd | Event::DocumentStart(..) | Event::SequenceEnd | Event::MappingEnd
    )
}
