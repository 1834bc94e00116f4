//! The parts of a function item.

use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

use crate::tokens::{
    Result, Syntax, ToTokens, code, fail, find_outside_angles, flattened, group_of, is_joined_to, is_punct, is_word,
    list, regroup, span_of, split_commas, with_commas,
};

#[derive(Clone)]
pub struct Attribute {
    /// The last word of its path.
    pub name: String,
    pub span: Span,
    pub path: Vec<TokenTree>,
    /// What is in its parentheses, or after its `=`.
    pub arguments: Vec<TokenTree>,
    /// All of it, from the `#`.
    pub tokens: TokenStream,
}

impl Attribute {
    /// The outer attributes that the tokens start with, and the other tokens.
    pub fn split_off(mut tokens: &[TokenTree]) -> (Vec<Attribute>, &[TokenTree]) {
        let mut attributes = Vec::new();
        while let [pound, TokenTree::Group(brackets), rest @ ..] = tokens {
            if !is_punct(pound, '#') {
                break;
            }
            let mut path = flattened(brackets.stream());
            let is_in_path = |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(token, ':');
            let arguments = match &path.split_off(path.iter().take_while(is_in_path).count())[..] {
                [TokenTree::Group(group)] => list(group.stream()),
                other => other.get(1..).unwrap_or_default().to_vec(),
            };
            let name = path.last().map(TokenTree::to_string).unwrap_or_default();
            let span = path.last().map_or(brackets.span(), TokenTree::span);
            attributes.push(Attribute { name, span, path, arguments, tokens: tokens[..2].to_tokens() });
            tokens = rest;
        }
        (attributes, tokens)
    }
}

impl ToTokens for Attribute {
    fn to_tokens(&self) -> TokenStream {
        self.tokens.clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum GenericKind {
    Lifetime,
    Type,
    Const,
}

#[derive(Clone)]
pub struct Generic {
    pub kind: GenericKind,
    /// A lifetime's has no apostrophe.
    pub name: Ident,
    /// As between the angle brackets, with its bounds.
    pub declaration: TokenStream,
}

#[derive(Clone)]
pub struct Parameter {
    pub attributes: Vec<Attribute>,
    pub pattern: Vec<TokenTree>,
    /// What the pattern binds, or `argument_N` if it is more than a name.
    pub name: Ident,
    /// With any invisible group around the whole of it opened.
    pub ty: Vec<TokenTree>,
}

#[derive(Clone)]
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: TokenStream,
    /// `const`, `unsafe`, `extern "C"` and so on, and `fn`.
    pub qualifiers: Vec<TokenTree>,
    pub is_unsafe: bool,
    pub name: Ident,
    /// Each `impl Trait` in a parameter's type has become one of these, after those that were written.
    pub generics: Vec<Generic>,
    pub parameters: Vec<Parameter>,
    /// From the `->`, or empty.
    pub output: Vec<TokenTree>,
    /// From the `where`, or empty.
    pub where_clause: Vec<TokenTree>,
    pub body: Group,
}

impl Function {
    /// Gives `None` for an item that is not a function with a body.
    pub fn parse(item: &[TokenTree]) -> Result<Option<Function>> {
        let item = opened(item);
        let (attributes, rest) = Attribute::split_off(&item);
        let Some(keyword) = rest.iter().position(|token| is_word(token, "fn")) else { return Ok(None) };
        let mut qualifiers = flattened(rest[..=keyword].iter().cloned());
        let is_restricted = qualifiers.get(1).is_some_and(|token| group_of(token, Delimiter::Parenthesis).is_some());
        let visibility_length = if is_word(&qualifiers[0], "pub") { 1 + usize::from(is_restricted) } else { 0 };
        let visibility = qualifiers.drain(..visibility_length).collect();
        let [name, signature @ .., body] = &rest[keyword + 1..] else { return Ok(None) };
        let [TokenTree::Ident(name), TokenTree::Group(body)] = &flattened([name.clone(), body.clone()])[..] else {
            return Ok(None);
        };
        let is_list = |at: usize| group_of(&signature[at], Delimiter::Parenthesis).is_some();
        let Some(list_at) = find_outside_angles(signature, Syntax::Types, is_list) else { return Ok(None) };
        let (angled, [TokenTree::Group(parentheses), tail @ ..]) = signature.split_at(list_at) else { return Ok(None) };

        let declared = if let [_, declared @ .., _] = angled { declared } else { &[] };
        let mut generics =
            split_commas(declared, Syntax::Types).into_iter().map(parse_generic).collect::<Result<Vec<_>>>()?;
        let mut parameters = Vec::new();
        for tokens in split_commas(&list(parentheses.stream()), Syntax::Types) {
            parameters.push(parse_parameter(tokens, parameters.len(), &mut generics)?);
        }
        let (output, where_clause) = tail.split_at(tail.iter().position(|t| is_word(t, "where")).unwrap_or(tail.len()));
        Ok(Some(Function {
            attributes,
            visibility,
            is_unsafe: qualifiers.iter().any(|token| is_word(token, "unsafe")),
            qualifiers,
            name: name.clone(),
            generics,
            parameters,
            output: output.to_vec(),
            where_clause: where_clause.to_vec(),
            body: body.clone(),
        }))
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// The generics that tell instances apart, which lifetimes do not.
    pub fn types_and_consts(&self) -> impl Iterator<Item = &Generic> {
        self.generics.iter().filter(|generic| generic.kind != GenericKind::Lifetime)
    }

    /// `'a, T: Copy, const N: usize,`
    pub fn generic_declarations(&self) -> TokenStream {
        with_commas(self.generics.iter().map(|generic| &generic.declaration))
    }

    /// `T, N,`
    pub fn generic_arguments(&self) -> TokenStream {
        with_commas(self.types_and_consts().map(|generic| &generic.name))
    }
}

impl ToTokens for Function {
    fn to_tokens(&self) -> TokenStream {
        let Function { attributes, visibility, qualifiers, name, output, where_clause, body, .. } = self;
        let parameters = with_commas(self.parameters.iter().map(|Parameter { attributes, pattern, ty, .. }| {
            code!(span_of(pattern, name.span()), "$attributes $pattern : $ty", attributes, pattern, ty)
        }));
        let head = code!(name.span(), "$attributes $visibility $qualifiers", attributes, visibility, qualifiers);
        let tail = code!(name.span(), "($parameters) $output $where_clause", parameters, output, where_clause);
        let generics = self.generic_declarations();
        code!(name.span(), "$head $name < $generics > $tail $body", head, name, generics, tail, body)
    }
}

fn opened(tokens: &[TokenTree]) -> Vec<TokenTree> {
    match tokens {
        [TokenTree::Group(group)] if group.delimiter() == Delimiter::None => opened(&list(group.stream())),
        _ => tokens.to_vec(),
    }
}

pub fn parse_generic(tokens: &[TokenTree]) -> Result<Generic> {
    let (kind, name) = match &flattened(Attribute::split_off(tokens).1.iter().cloned())[..] {
        [mark, TokenTree::Ident(name), ..] if is_punct(mark, '\'') => (GenericKind::Lifetime, name.clone()),
        [mark, TokenTree::Ident(name), ..] if is_word(mark, "const") => (GenericKind::Const, name.clone()),
        [TokenTree::Ident(name), ..] => (GenericKind::Type, name.clone()),
        _ => return fail(span_of(tokens, Span::call_site()), "expected a generic parameter"),
    };
    Ok(Generic { kind, name, declaration: tokens.to_tokens() })
}

fn parse_parameter(tokens: &[TokenTree], position: usize, generics: &mut Vec<Generic>) -> Result<Parameter> {
    let (attributes, tokens) = Attribute::split_off(tokens);
    let span = span_of(tokens, Span::call_site());
    let is_in_path = |at: usize| at < tokens.len() && is_punct(&tokens[at], ':') && is_joined_to(tokens, at, ':');
    let is_colon = |at: usize| is_punct(&tokens[at], ':') && !is_in_path(at) && !is_in_path(at + 1);
    let colon = find_outside_angles(tokens, Syntax::Types, is_colon);
    let Some(colon) = colon.filter(|&colon| !tokens[..colon].iter().any(|token| is_word(token, "self"))) else {
        return fail(span, "a kernel is a free function, whose parameters are each `name: Type`");
    };
    let pattern = tokens[..colon].to_vec();
    let mut words = flattened(pattern.clone());
    words.retain(|token| !is_word(token, "mut") && !is_word(token, "ref"));
    let name = match &words[..] {
        [TokenTree::Ident(name)] if name.to_string() != "_" => name.clone(),
        _ => Ident::new(&format!("argument_{position}"), span),
    };
    Ok(Parameter { attributes, pattern, name, ty: name_impl_traits(&opened(&tokens[colon + 1..]), generics) })
}

/// Replaces each `impl Trait` with a new generic parameter, because an instance is named by all of its types.
fn name_impl_traits(mut ty: &[TokenTree], generics: &mut Vec<Generic>) -> Vec<TokenTree> {
    let mut named = Vec::new();
    while let [token, rest @ ..] = ty {
        ty = rest;
        if is_word(token, "impl") {
            let is_end = |at: usize| [',', '>', ';'].iter().any(|&end| is_punct(&rest[at], end));
            let bounds;
            (bounds, ty) = rest.split_at(find_outside_angles(rest, Syntax::Types, is_end).unwrap_or(rest.len()));
            let bounds = name_impl_traits(bounds, generics);
            let name = Ident::new(&format!("Impl{}", generics.len()), token.span());
            let declaration = code!(token.span(), "$name : $bounds", name, bounds);
            named.push(name.clone().into());
            generics.push(Generic { kind: GenericKind::Type, name, declaration });
        } else if let TokenTree::Group(group) = token {
            named.push(regroup(group, name_impl_traits(&list(group.stream()), generics).to_tokens()).into());
        } else {
            named.push(token.clone());
        }
    }
    named
}
