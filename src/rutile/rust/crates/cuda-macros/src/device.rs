//! `#[device]` and `#[constant]`.

use proc_macro::{Delimiter, Literal, Span, TokenStream, TokenTree};

use crate::body;
use crate::kernel::{beside, kept_alive};
use crate::tokens::{Error, ToTokens, code, flattened, generated_at, group_of, is_word, list, plain_name};

/// Any function can run on the device. This gives its body what a kernel's has.
pub fn expand_device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut tokens = list(item.clone());
    let has_word = |word: &str| tokens.iter().any(|token| is_word(token, word));
    if !arguments.is_empty() || !(has_word("fn") || has_word("extern")) {
        let message = "#[device] takes no arguments, and belongs on a function or an `extern` block";
        return beside(Error::new(Span::call_site(), message), item);
    }
    if has_word("fn") {
        let last = flattened(tokens.pop());
        tokens.extend(last.iter().map(|token| match group_of(token, Delimiter::Brace) {
            Some(body) => body::rewritten(body, None).into(),
            None => token.clone(),
        }));
    }
    tokens.to_tokens()
}

pub fn expand_constant(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let tokens = flattened(item.clone());
    let after_keyword = tokens.iter().skip_while(|token| !is_word(token, "static")).nth(1);
    let name = match after_keyword {
        Some(TokenTree::Ident(name)) if name.to_string() != "mut" && arguments.is_empty() => name,
        _ => {
            let message = "#[constant] takes no arguments, and belongs on a `static NAME: ConstantMemory<T>`";
            return beside(Error::new(Span::call_site(), message), item);
        }
    };
    let span = generated_at(name.span());
    let suffix = Literal::string(&format!("::{}", plain_name(name)));
    let path = code!(span, "::core::concat!(::core::module_path!(), $suffix)", suffix);
    let text = "|| unsafe {
        ::cuda_device::sys::rutile_constant($path.as_ptr(), const { $path.len() }, (&raw const $name).cast());
        [0; 2]
    }";
    let kept = kept_alive(span, &[code!(span, text, path, name)]);
    let text = "$item $kept const _: fn() = || { let _: &::cuda_device::ConstantMemory<_> = & $name; };";
    code!(span, text, item, kept, name)
}
