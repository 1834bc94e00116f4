//! What the host passes for each kind of kernel parameter.
//!
//! The kind is read from the type's spelling. Generated code has rustc confirm it, so an alias cannot mislead.

use proc_macro::{Delimiter, Ident, Span, TokenStream, TokenTree};

use crate::function::Parameter;
use crate::tokens::{
    Syntax, ToTokens, code, compact_text, flattened, generated_at, group_of, is_punct, is_word, list, regroup,
    split_commas,
};

const PRIMITIVES: [&str; 13] =
    ["bool", "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"];
const SPACES_WITH_ROW_WIDTH: [&str; 2] = ["Runtime2DIndex", "RuntimeRowMajorTiles"];

/// How a launch method holds its buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Immediate,
    Borrowed,
    Owned,
}

impl Form {
    /// How long the launch may use its arguments.
    pub fn lifetime(self, span: Span) -> TokenStream {
        code!(span, if self == Form::Owned { "'static" } else { "'__launch" })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Uniform,
    Slice,
    MutableSlice,
    Disjoint,
    DisjointRows,
}

pub struct HostParameter<'a> {
    pub name: &'a Ident,
    kernel_type: &'a [TokenTree],
    kind: Kind,
    /// A buffer's element, or the type of a value.
    inner: Vec<TokenTree>,
    /// Names the type of an owned buffer.
    generic: Ident,
    span: Span,
}

impl<'a> HostParameter<'a> {
    pub fn new(position: usize, Parameter { name, ty, .. }: &'a Parameter) -> Self {
        let span = generated_at(name.span());
        let (kind, inner) = slice_of(ty).or_else(|| wrapper_of(ty)).unwrap_or((Kind::Value, ty.clone()));
        Self { name, kernel_type: ty, kind, inner, generic: Ident::new(&format!("__Buffer{position}"), span), span }
    }

    pub fn is_buffer(&self) -> bool {
        !matches!(self.kind, Kind::Value | Kind::Uniform)
    }

    /// The generic parameter that an owned launch has for it.
    pub fn owned_type(&self) -> Option<&Ident> {
        self.is_buffer().then_some(&self.generic)
    }

    /// `name: Type,`
    pub fn declaration(&self, form: Form) -> TokenStream {
        let text = match (self.kind, form) {
            (Kind::Value | Kind::Uniform, _) => "$name: $inner,",
            (_, Form::Owned) => "$name: $generic,",
            (Kind::DisjointRows, _) => "$name: impl ::cuda_host::__private::BorrowedRows<$inner> + '__launch,",
            (Kind::Slice, Form::Immediate) => "$name: &::cuda_core::DeviceBuffer<$inner>,",
            (_, Form::Immediate) => "$name: &mut ::cuda_core::DeviceBuffer<$inner>,",
            (Kind::Slice, Form::Borrowed) => "$name: &'__launch impl ::cuda_host::KernelSliceArg<Elem = $inner>,",
            (_, Form::Borrowed) => "$name: &'__launch mut impl ::cuda_host::KernelSliceArgMut<Elem = $inner>,",
        };
        self.fill(text, form)
    }

    /// Its part of the where clause. With `for`, a bound that is not met is an error only where the kernel is launched.
    pub fn bounds(&self, form: Form) -> TokenStream {
        let types = named_type(self.kernel_type).filter(|_| self.kind == Kind::Disjoint).map(|(_, types)| types);
        let space = types.and_then(|types| types.get(1).copied());
        let text = "for<'__any> $space: ::cuda_host::__private::WithoutRowWidth,";
        [self.own_bound(form), space.map(|space| code!(self.span, text, space))].to_tokens()
    }

    fn own_bound(&self, form: Form) -> Option<TokenStream> {
        let text = match (self.kind, form) {
            (Kind::Value, _) if PRIMITIVES.contains(&compact_text(&self.inner).as_str()) => return None,
            (Kind::Value | Kind::Uniform, _) => "for<'__any> $inner: ::cuda_host::KernelScalar + $lifetime,",
            (_, Form::Immediate | Form::Borrowed) => return None,
            (Kind::Slice, _) => {
                "$generic: ::cuda_host::KernelSliceArg<Elem = $inner> + ::core::marker::Send + 'static,"
            }
            (Kind::DisjointRows, _) => "$generic: ::cuda_host::__private::OwnedRows<$inner> + 'static,",
            _ => "$generic: ::cuda_host::KernelSliceArgMut<Elem = $inner> + ::core::marker::Send + 'static,",
        };
        Some(self.fill(text, form))
    }

    /// An expression that is laid out as the kernel's own parameter.
    pub fn packed(&self, form: Form) -> TokenStream {
        let text = match (self.kind, form) {
            (Kind::Value, _) => "$name",
            (Kind::Uniform, _) => "::cuda_host::__private::uniform::<$kernel_type>($name)",
            (Kind::DisjointRows, Form::Owned) => "::cuda_host::__private::owned_rows::<$kernel_type>(&$name)",
            (Kind::DisjointRows, _) => "::cuda_host::__private::rows::<$kernel_type>(&$name)",
            (Kind::Disjoint, Form::Owned) => "::cuda_host::__private::disjoint::<$kernel_type>(&$name)",
            (Kind::Disjoint, _) => "::cuda_host::__private::disjoint::<$kernel_type>(&*$name)",
            (_, Form::Owned) => "::cuda_host::__private::slice(&$name)",
            _ => "::cuda_host::__private::slice(&*$name)",
        };
        self.fill(text, form)
    }

    fn fill(&self, text: &str, form: Form) -> TokenStream {
        let Self { name, kernel_type, generic, .. } = self;
        let lifetime = form.lifetime(self.span);
        let inner = with_lifetime(&self.inner, &lifetime);
        code!(self.span, text, name, kernel_type, generic, inner, lifetime)
    }
}

/// `&[T]` or `&mut [T]`.
fn slice_of(ty: &[TokenTree]) -> Option<(Kind, Vec<TokenTree>)> {
    let [and, between @ .., last] = &flattened(ty.to_vec())[..] else { return None };
    let element = list(group_of(last, Delimiter::Bracket).filter(|_| is_punct(and, '&'))?.stream());
    let between = if between.first().is_some_and(|token| is_punct(token, '\'')) { between.get(2..)? } else { between };
    match between {
        _ if element.iter().any(|token| is_punct(token, ';')) => None,
        [] => Some((Kind::Slice, element)),
        [word] if is_word(word, "mut") => Some((Kind::MutableSlice, element)),
        _ => None,
    }
}

/// `DisjointSlice<T, Space>` or `Uniform<T>`.
fn wrapper_of(ty: &[TokenTree]) -> Option<(Kind, Vec<TokenTree>)> {
    let (name, types) = named_type(ty)?;
    let has_row_width = |space: &[TokenTree]| {
        named_type(&flattened(space.to_vec())).is_some_and(|(name, _)| SPACES_WITH_ROW_WIDTH.contains(&name.as_str()))
    };
    let kind = match (name.as_str(), &types[..]) {
        ("DisjointSlice", [_, space]) if has_row_width(space) => Kind::DisjointRows,
        ("DisjointSlice", [_, ..]) => Kind::Disjoint,
        ("Uniform", [_]) => Kind::Uniform,
        _ => return None,
    };
    Some((kind, types[0].to_vec()))
}

/// The last word of a path, and its generic arguments other than lifetimes.
fn named_type(ty: &[TokenTree]) -> Option<(String, Vec<&[TokenTree]>)> {
    let is_in_path = |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(token, ':');
    let (path, angled) = ty.split_at(ty.iter().take_while(is_in_path).count());
    let mut arguments = if let [_, inside @ .., _] = angled { split_commas(inside, Syntax::Types) } else { Vec::new() };
    arguments.retain(|argument| argument.first().is_some_and(|token| !is_punct(token, '\'')));
    Some((path.iter().rfind(|token| !is_punct(token, ':'))?.to_string(), arguments))
}

/// The type, with this lifetime for each that is left out, so that a lazy launch cannot outlive what it refers to.
fn with_lifetime(mut ty: &[TokenTree], lifetime: &TokenStream) -> TokenStream {
    let mut parts = Vec::new();
    while let [token, rest @ ..] = ty {
        ty = rest;
        match (token, rest) {
            (_, [name, rest @ ..]) if is_punct(token, '\'') && is_word(name, "_") => {
                parts.push(lifetime.clone());
                ty = rest;
            }
            (_, [next, ..]) if is_punct(token, '&') && !is_punct(next, '\'') => {
                parts.extend([token.to_tokens(), lifetime.clone()]);
            }
            // What a function's signature leaves out is its own.
            _ if ["fn", "Fn", "FnMut", "FnOnce"].iter().any(|word| is_word(token, word)) => {
                parts.extend([token.to_tokens(), rest.to_tokens()]);
                break;
            }
            (TokenTree::Group(group), _) => {
                parts.push(regroup(group, with_lifetime(&list(group.stream()), lifetime)).to_tokens());
            }
            _ => parts.push(token.to_tokens()),
        }
    }
    parts.to_tokens()
}
