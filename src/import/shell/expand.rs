//! From a word as it is written to the words that it stands for.

use brush_parser::ParserOptions;
use brush_parser::word::{self, Parameter, ParameterExpr, SpecialParameter, WordPiece, WordPieceWithSource};

use super::{Reader, Word, limits};

impl Reader {
    pub(super) fn expand_all(&mut self, words: &[String], line: usize) -> Result<Vec<Word>, String> {
        Ok(words
            .iter()
            .map(|word| self.expand(word, line, true))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    pub(super) fn expand(&mut self, raw: &str, line: usize, splits: bool) -> Result<Vec<Word>, String> {
        self.spend(limits::cost_of_word(raw).map_err(|limit| format!("line {line}: {limit}"))?)?;
        let pieces = word::parse(raw, &ParserOptions::default())
            .map_err(|_| format!("line {line} has a word that cannot be read"))?;
        let mut words = vec![Word::default()];
        self.add_pieces(raw, &pieces, line, splits, &mut words)?;
        if splits && (!raw.contains(['"', '\'']) || raw.contains('@')) {
            words.retain(|word| !word.text.is_empty());
        }
        Ok(words)
    }

    fn add_pieces(
        &mut self,
        raw: &str,
        pieces: &[WordPieceWithSource],
        line: usize,
        splits: bool,
        words: &mut Vec<Word>,
    ) -> Result<(), String> {
        for WordPieceWithSource {
            piece,
            start_index,
            end_index,
        } in pieces
        {
            let written = raw.get(*start_index..*end_index).unwrap_or(raw);
            let unresolved = || {
                vec![Word {
                    text: written.to_owned(),
                    unresolved: vec![written.to_owned()],
                }]
            };
            let literal = |text: &str| {
                vec![Word {
                    text: text.to_owned(),
                    unresolved: Vec::new(),
                }]
            };
            let parts = match piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => literal(text),
                WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => literal(text),
                WordPiece::EscapeSequence(text) => {
                    literal(text.get(1..).filter(|text| *text != "\n").unwrap_or_default())
                }
                WordPiece::TildeExpansion(_) => literal(written),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.add_pieces(raw, inner, line, false, words)?;
                    continue;
                }
                WordPiece::ParameterExpansion(expression) => {
                    self.value_of(expression, splits).unwrap_or_else(unresolved)
                }
                // The way to put a comment among continued lines.
                WordPiece::BackquotedCommandSubstitution(script) if script.trim_start().starts_with('#') => literal(""),
                WordPiece::CommandSubstitution(script) | WordPiece::BackquotedCommandSubstitution(script) => {
                    self.depth += 1;
                    self.read(script, Some(line))?;
                    self.leave_branch(1);
                    unresolved()
                }
                WordPiece::AnsiCQuotedText(_) | WordPiece::ArithmeticExpression(_) => unresolved(),
            };
            self.spend(parts.iter().map(Word::size).sum())?;
            let mut parts = parts.into_iter();
            if let (Some(last), Some(first)) = (words.last_mut(), parts.next()) {
                last.text += &first.text;
                last.unresolved.extend(first.unresolved);
            }
            words.extend(parts);
        }
        Ok(())
    }

    /// A default such as `${NAME:-value}` is not taken, since the environment may well set the name.
    fn value_of(&self, expression: &ParameterExpr, splits: bool) -> Option<Vec<Word>> {
        let (ParameterExpr::Parameter {
            parameter,
            indirect: false,
        }
        | ParameterExpr::UseDefaultValues {
            parameter,
            indirect: false,
            ..
        }
        | ParameterExpr::IndicateErrorIfNullOrUnset {
            parameter,
            indirect: false,
            ..
        }) = expression
        else {
            return None;
        };
        let value: &[Word] = match parameter {
            Parameter::Named(name)
            | Parameter::NamedWithAllIndices {
                name,
                concatenate: false,
            } => &self.variables.get(name)?.0,
            Parameter::Positional(number) => std::slice::from_ref(
                self.arguments
                    .as_ref()?
                    .get(usize::try_from(*number).ok()?.checked_sub(1)?)?,
            ),
            Parameter::Special(SpecialParameter::AllPositionalParameters { concatenate: false }) => {
                self.arguments.as_ref()?
            }
            _ => return None,
        };
        match value {
            [word] if word.text.is_empty() && !matches!(expression, ParameterExpr::Parameter { .. }) => None,
            [word] if splits && word.unresolved.is_empty() => Some(
                word.text
                    .split([' ', '\t', '\n'])
                    // More would be past the budget anyway.
                    .take(super::MOST_EXPANDED / 64 + 1)
                    .map(|text| Word {
                        text: text.to_owned(),
                        unresolved: Vec::new(),
                    })
                    .collect(),
            ),
            _ => Some(value.to_vec()),
        }
    }
}
