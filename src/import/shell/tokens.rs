//! The shell parser's tokenizer, made safe to call.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

use brush_parser::Token;

thread_local! {
    static IS_TOKENIZING: Cell<bool> = const { Cell::new(false) };
}

/// The library panics on some scripts that end inside both a substitution and a here-document. That is a syntax error
/// like any other, and is reported as one.
pub fn tokenize(script: &str) -> Result<Vec<Token>, String> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_TOKENIZING.get() {
                report(info);
            }
        }));
    });
    IS_TOKENIZING.set(true);
    let result = panic::catch_unwind(|| brush_parser::uncached_tokenize_str(script, &Default::default()));
    IS_TOKENIZING.set(false);
    match result {
        Ok(tokens) => tokens.map_err(|error| format!("not a shell script: {error}")),
        Err(_) => Err("not a shell script: a substitution or a here-document is not closed".to_owned()),
    }
}
