//! `gpu_printf!`.

use proc_macro::{Ident, Literal, Span, TokenStream, TokenTree};

use crate::literals::string_of;
use crate::printf_formats::{Class, Field, Piece, parse_braces, parse_percents};
use crate::tokens::{
    Error, Result, Syntax, ToTokens, code, fail, flattened, generated_at, is_punct, list, span_of, split_commas,
};

/// As many as one record of the print buffer holds.
const MOST_FIELDS: usize = 64;

struct Argument {
    name: Option<String>,
    expression: Vec<TokenTree>,
    is_used: bool,
}

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let tokens = list(input);
    let parts = split_commas(&tokens, Syntax::Expressions);
    let span = span_of(&flattened(tokens.first().cloned()), Span::call_site());
    let Some(format) = parts.first().and_then(|format| string_of(format)) else {
        return fail(span, "gpu_printf! starts with its format, a string literal");
    };
    let mut arguments = parts[1..].iter().map(|part| argument_of(part, span)).collect::<Result<Vec<_>>>()?;
    let pieces = pieces_of(&format, !arguments.is_empty()).map_err(|message| Error::new(span, message))?;

    let (mut text, mut fields, mut next) = (String::new(), Vec::new(), 0);
    for piece in &pieces {
        match piece {
            Piece::Text(plain) => text += &plain.replace('{', "{{").replace('}', "}}"),
            Piece::Field(field) => {
                let position = position_of(field, &mut arguments, &mut next, span)?;
                let expression = &arguments[position].expression;
                let is_text = field.class == Class::Number && string_of(expression).is_some();
                let class = if is_text { Class::Text } else { field.class };
                text += &field.python(class);
                fields.push((position, class, expression[0].span()));
                arguments[position].is_used = true;
            }
        }
    }
    if let Some(unused) = arguments.iter().find(|argument| !argument.is_used) {
        return fail(unused.expression[0].span(), "the format has no field for this argument");
    }
    if fields.len() > MOST_FIELDS {
        return fail(span, format!("one gpu_printf! shows at most {MOST_FIELDS} values"));
    }
    Ok(call(&text, &arguments, &fields))
}

fn argument_of(tokens: &[TokenTree], format: Span) -> Result<Argument> {
    let (name, expression) = match tokens {
        [TokenTree::Ident(name), equals, rest @ ..]
            if is_punct(equals, '=') && rest.first().is_some_and(|token| !is_punct(token, '=')) =>
        {
            (Some(name.to_string()), rest)
        }
        [] => return fail(format, "expected an argument between the commas"),
        _ => (None, tokens),
    };
    Ok(Argument { name, expression: expression.to_vec(), is_used: false })
}

/// A format is in C's syntax if it has arguments but no field in Rust's.
fn pieces_of(format: &str, has_arguments: bool) -> std::result::Result<Vec<Piece>, String> {
    let has_field = |pieces: &Vec<Piece>| pieces.iter().any(|piece| matches!(piece, Piece::Field(_)));
    let braces = parse_braces(format);
    if !has_arguments || braces.as_ref().is_ok_and(has_field) {
        return braces;
    }
    match parse_percents(format) {
        Ok(pieces) if has_field(&pieces) => Ok(pieces),
        Err(message) if braces.is_ok() => Err(message),
        _ => braces,
    }
}

/// Which argument a field shows. A name that none has is a variable's, which becomes one.
fn position_of(field: &Field, arguments: &mut Vec<Argument>, next: &mut usize, format: Span) -> Result<usize> {
    let name = &field.argument;
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
        let position =
            if name.is_empty() { std::mem::replace(next, *next + 1) } else { name.parse().unwrap_or(usize::MAX) };
        let is_given = arguments.get(position).is_some_and(|argument| argument.name.is_none());
        return if is_given { Ok(position) } else { fail(format, "the format has a field with no argument") };
    }
    if let Some(position) = arguments.iter().position(|argument| argument.name.as_ref() == Some(name)) {
        return Ok(position);
    }
    let is_name = name.chars().all(|character| character.is_alphanumeric() || character == '_');
    let expression = match is_name.then(|| name.parse().map(list)) {
        Some(Ok(mut tokens)) if tokens.len() == 1 => {
            tokens[0].set_span(format);
            tokens
        }
        _ => return fail(format, format!("`{name}` is not a name or a position: pass an expression as an argument")),
    };
    arguments.push(Argument { name: Some(name.clone()), expression, is_used: false });
    Ok(arguments.len() - 1)
}

/// The arguments are evaluated once each, in order, and outside the `unsafe` block.
fn call(text: &str, arguments: &[Argument], fields: &[(usize, Class, Span)]) -> TokenStream {
    let span = Span::mixed_site();
    let local = |position: usize, span: Span| Ident::new(&format!("__rutile_value{position}"), generated_at(span));
    let values = arguments.iter().enumerate().map(|(position, Argument { expression, .. })| {
        code!(span, "let $value = $expression;", value = local(position, span), expression)
    });
    let operands = fields.iter().map(|&(position, class, place)| {
        let text = if class == Class::Text {
            ", ::cuda_device::sys::number::TEXT, <str>::as_ptr($value), <str>::len($value)".to_owned()
        } else {
            let shown = format!("::cuda_device::__private::Print{class:?}::shown($value)");
            format!(", {shown}.0, {shown}.1")
        };
        code!(generated_at(place), &text, value = local(position, place))
    });
    code!(
        span,
        "{ $values unsafe { ::cuda_device::sys::rutile_print($text.as_ptr(), $length $operands) }; $count }",
        values = values.collect::<TokenStream>(),
        length = text.len(),
        text = Literal::byte_string(text.as_bytes()),
        operands = operands.collect::<TokenStream>(),
        count = Literal::i32_suffixed(fields.len() as i32).to_tokens(),
    )
}
