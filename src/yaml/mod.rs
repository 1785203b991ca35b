//! From YAML or JSON text to values with their positions, within limits.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::scalar;
use crate::text::{child_path, plain, quoted};

const MOST_DEPTH: usize = 64;
const MOST_NODES: usize = 1_000_000;
/// What anchors and aliases may copy in one file: a node counts as 64 bytes, plus its text.
const MOST_COPIED: usize = 32 << 20;

#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    pub mark: Mark,
}

/// Where a value is written. A mapping's entry starts at its key.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub line: usize,
    pub column: usize,
    pub bytes: Range<usize>,
    /// In the order of the value's own entries or items.
    pub children: Box<[Mark]>,
    /// Why not every reader would take the entry as it was meant.
    pub quirk: Option<Quirk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    RepeatedKey,
    /// A key such as `on` or `007`, which kubectl rewrites.
    RetypedKey,
    /// kubectl lets a later `<<` override the key; kustomize and the standard do not.
    BeforeMerge,
}

impl Mark {
    fn at(span: Span) -> Self {
        Self {
            line: span.start.line(),
            column: span.start.col() + 1,
            bytes: span.byte_range().unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Each child of `value`, which this marks, with its path.
    pub fn children<'a>(
        &'a self,
        value: &'a Value,
        path: &'a str,
    ) -> impl Iterator<Item = (String, &'a Value, &'a Mark)> {
        let entries = value
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, value)| (child_path(path, key), value));
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(move |(index, item)| (format!("{path}[{index}]"), item));
        entries
            .chain(items)
            .zip(&self.children)
            .map(|((path, value), mark)| (path, value, mark))
    }
}

impl Document {
    /// The field, or the nearest parent that is written.
    pub fn locate(&self, field: &str) -> &Mark {
        fn descend<'a>(value: &Value, mark: &'a Mark, path: &str, field: &str) -> &'a Mark {
            let leads_there = |path: &str| {
                field
                    .strip_prefix(path)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            };
            let next = mark
                .children(value, path)
                .enumerate()
                .find(|(_, (path, ..))| leads_there(path));
            next.map_or(mark, |(index, (path, value, _))| {
                descend(value, &mark.children[index], &path, field)
            })
        }
        descend(&self.value, &self.mark, "", field)
    }
}

/// An error starts with `line:column`.
pub fn parse(text: &str) -> Result<Vec<Document>, String> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        nodes: 0,
        copied: 0,
    };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(..), _) => {
                reader.nodes = 0;
                let first = reader.next()?;
                documents.extend(Some(reader.node(first, 0)?).filter(|document| !document.value.is_null()));
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Document>,
    nodes: usize,
    copied: usize,
}

fn fault<T>(mark: &Mark, message: impl std::fmt::Display) -> Result<T, String> {
    Err(format!("{}:{}: {message}", mark.line, mark.column))
}

/// What a copy costs, and how deep it is.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(size, depth): (usize, usize), (more, below): (usize, usize)| (size + more, depth.max(below + 1));
    match value {
        Value::Array(items) => items.iter().map(measure).fold((64, 0), add),
        Value::Object(entries) => entries
            .values()
            .map(measure)
            .fold((64 + entries.keys().map(String::len).sum::<usize>(), 0), add),
        scalar => (64 + scalar.as_str().map_or(0, str::len), 0),
    }
}

impl<'a> Reader<'a> {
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
        self.copied += size;
        if self.copied > MOST_COPIED || depth + height > MOST_DEPTH {
            return fault(
                mark,
                format!(
                    "aliases expand past the limit of {} MiB or {MOST_DEPTH} levels",
                    MOST_COPIED >> 20
                ),
            );
        }
        Ok(original.clone())
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Document, String> {
        let (mark, anchor) = (Mark::at(span), event.anchor_id());
        self.nodes += 1;
        if depth > MOST_DEPTH {
            return fault(&mark, format!("nested deeper than the limit of {MOST_DEPTH} levels"));
        } else if self.nodes > MOST_NODES {
            return fault(
                &mark,
                format!("one document has more than the limit of {MOST_NODES} values; split it"),
            );
        }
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
                return Ok(Document {
                    value: Value::Object(entries.values),
                    mark: Mark {
                        children: entries.marks.into(),
                        ..mark
                    },
                });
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

/// A mapping under construction.
#[derive(Default)]
struct Entries {
    values: Map<String, Value>,
    marks: Vec<Mark>,
    /// The keys that only a `<<` has given.
    merged: std::collections::HashSet<String>,
    /// Filled in only once a key comes up twice, which is rare.
    positions: HashMap<String, usize>,
}

impl Entries {
    fn position(&mut self, name: &str) -> Option<usize> {
        self.values.get(name)?;
        let known = self.positions.len();
        if !self.positions.contains_key(name) {
            self.positions.extend(self.values.keys().cloned().zip(0..).skip(known));
        }
        self.positions.get(name).copied()
    }

    fn add(&mut self, name: String, value: Value, mark: Mark) {
        match self.position(&name) {
            Some(index) if self.merged.remove(&name) => self.marks[index] = mark,
            Some(index) => {
                self.marks[index] = Mark {
                    quirk: Some(Quirk::RepeatedKey),
                    ..mark
                }
            }
            None => self.marks.push(mark),
        }
        self.values.insert(name, value);
    }

    fn merge(&mut self, value: Value, mark: Mark) -> Result<(), String> {
        let entries = match value {
            Value::Array(items) => {
                return items
                    .into_iter()
                    .zip(mark.children)
                    .try_for_each(|(item, mark)| self.merge(item, mark));
            }
            Value::Object(entries) => entries,
            other => {
                return Err(format!(
                    "<< takes a mapping or a list of them, not {}",
                    quoted(&plain(&other))
                ));
            }
        };
        for ((name, value), mark) in entries.into_iter().zip(mark.children) {
            match self.position(&name) {
                Some(index) if !self.merged.contains(&name) && self.values[&name] != value => {
                    self.marks[index].quirk = Some(Quirk::BeforeMerge)
                }
                Some(_) => {}
                None => {
                    self.merged.insert(name.clone());
                    self.add(name, value, mark);
                }
            }
        }
        Ok(())
    }
}
