//! The shell parser's tokenizer, made safe to call.

use brush_parser::Token;

/// The library panics on some scripts that end inside both a substitution and a here-document. That is a syntax error
/// like any other, and is reported as one.
pub fn tokenize(script: &str) -> Result<Vec<Token>, String> {
    match crate::panics::expected(|| brush_parser::uncached_tokenize_str(script, &Default::default())) {
        Some(tokens) => tokens.map_err(|error| format!("not a shell script: {error}")),
        None => Err("not a shell script: a substitution or a here-document is not closed".to_owned()),
    }
}
