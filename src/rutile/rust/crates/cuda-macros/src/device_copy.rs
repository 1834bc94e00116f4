//! `#[derive(DeviceCopy)]`.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::function::{Attribute, GenericKind, parse_generic};
use crate::tokens::{
    Result, Syntax, code, fail, find_outside_angles, generated_at, group_of, is_punct, is_word, list, span_of,
    split_commas, with_commas,
};

pub fn expand(item: TokenStream) -> Result<TokenStream> {
    let item = list(item);
    let is_keyword = |token: &TokenTree| ["struct", "union", "enum"].iter().any(|word| is_word(token, word));
    let Some([keyword, name, rest @ ..]) = item.iter().position(is_keyword).map(|at| &item[at..]) else {
        return fail(Span::call_site(), "`DeviceCopy` is derived for a struct or a union");
    };
    if is_word(keyword, "enum") {
        let advice = "if all bytes zero is one of its values, write `unsafe impl DeviceCopy`";
        return fail(name.span(), format!("`DeviceCopy` cannot be derived for an enum: {advice}"));
    }
    let after_generics = find_outside_angles(rest, Syntax::Types, |at| !is_punct(&rest[at], '<')).unwrap_or(rest.len());
    let (angled, body) = rest.split_at(after_generics);
    let (fields, where_clause) = match body {
        [first, tail @ .., _] if group_of(first, Delimiter::Parenthesis).is_some() => (field_types(first), tail),
        [head @ .., last] => (field_types(last), head),
        [] => (Vec::new(), body),
    };

    let (mut declarations, mut arguments) = (Vec::new(), Vec::new());
    for tokens in split_commas(if let [_, declared @ .., _] = angled { declared } else { &[] }, Syntax::Types) {
        let default_at = find_outside_angles(tokens, Syntax::Types, |at| is_punct(&tokens[at], '='));
        declarations.push(&tokens[..default_at.unwrap_or(tokens.len())]);
        let generic = parse_generic(tokens)?;
        arguments.push(if generic.kind == GenericKind::Lifetime {
            tokens[..2].to_vec()
        } else {
            vec![generic.name.into()]
        });
    }
    let mut bounds = vec![with_commas(split_commas(where_clause.get(1..).unwrap_or_default(), Syntax::Types))];
    bounds.extend(fields.iter().map(|ty| code!(span_of(ty, name.span()), "$ty: ::cuda_core::DeviceCopy,", ty)));
    Ok(code!(
        generated_at(name.span()),
        "#[automatically_derived]
        unsafe impl<$declarations> ::cuda_core::DeviceCopy for $name<$arguments> where $bounds Self: Copy {}",
        name,
        bounds,
        declarations = with_commas(declarations),
        arguments = with_commas(arguments),
    ))
}

fn field_types(body: &TokenTree) -> Vec<Vec<TokenTree>> {
    let TokenTree::Group(group) = body else { return Vec::new() };
    let fields = list(group.stream());
    let type_of = |field| match Attribute::split_off(field).1 {
        named if group.delimiter() == Delimiter::Brace => {
            named.iter().skip_while(|token| !is_punct(token, ':')).skip(1).cloned().collect()
        }
        [word, scope, ty @ ..] if is_word(word, "pub") && is_scope(scope) && !ty.is_empty() => ty.to_vec(),
        [word, ty @ ..] if is_word(word, "pub") => ty.to_vec(),
        [TokenTree::Group(visibility), ty @ ..] if is_visibility(visibility.stream()) && !ty.is_empty() => ty.to_vec(),
        ty => ty.to_vec(),
    };
    split_commas(&fields, Syntax::Types).into_iter().map(type_of).collect()
}

fn is_scope(token: &TokenTree) -> bool {
    group_of(token, Delimiter::Parenthesis).is_some()
}

/// As a `$vis` of `macro_rules!` gives it.
fn is_visibility(tokens: TokenStream) -> bool {
    tokens.into_iter().next().is_none_or(|token| is_word(&token, "pub"))
}
