//! Making tokens, taking them apart, and reporting errors at them.

use proc_macro::{Delimiter, Group, Ident, Literal, Spacing, Span, TokenStream, TokenTree};

pub type Result<T> = std::result::Result<T, Error>;

pub struct Error {
    pub span: Span,
    pub message: String,
}

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    /// Stands wherever an item, a statement or an expression can.
    pub fn into_tokens(self) -> TokenStream {
        code!(self.span, "compile_error! { $message }", message = Literal::string(&self.message))
    }
}

pub fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Error::new(span, message))
}

pub trait ToTokens {
    fn to_tokens(&self) -> TokenStream;
}

impl ToTokens for TokenStream {
    fn to_tokens(&self) -> TokenStream {
        self.clone()
    }
}

macro_rules! single_tokens {
    ($($kind:ty),*) => {$(
        impl ToTokens for $kind {
            fn to_tokens(&self) -> TokenStream {
                TokenTree::from(self.clone()).into()
            }
        }
    )*};
}
single_tokens!(TokenTree, Ident, Literal, Group);

impl ToTokens for usize {
    fn to_tokens(&self) -> TokenStream {
        Literal::usize_unsuffixed(*self).to_tokens()
    }
}

impl<T: ToTokens + ?Sized> ToTokens for &T {
    fn to_tokens(&self) -> TokenStream {
        (**self).to_tokens()
    }
}

impl<T: ToTokens> ToTokens for [T] {
    fn to_tokens(&self) -> TokenStream {
        self.iter().map(T::to_tokens).collect()
    }
}

impl<T: ToTokens> ToTokens for Vec<T> {
    fn to_tokens(&self) -> TokenStream {
        self[..].to_tokens()
    }
}

impl<T: ToTokens> ToTokens for Option<T> {
    fn to_tokens(&self) -> TokenStream {
        self.as_slice().to_tokens()
    }
}

/// `code!(span, "fn $name() { $body }", name, body = expression)`: the text's own tokens get the span, and those
/// that fill its holes keep theirs.
macro_rules! code {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($span:expr, $text:expr $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::tokens::fill($span, $text, &[$(
            (stringify!($name), $crate::tokens::ToTokens::to_tokens(&$crate::tokens::code!(@value $name $($value)?)))
        ),*])
    };
}
pub(crate) use code;

pub fn fill(span: Span, text: &str, holes: &[(&str, TokenStream)]) -> TokenStream {
    fill_stream(span, text.parse().expect("a template is made of whole tokens"), holes)
}

fn fill_stream(span: Span, template: TokenStream, holes: &[(&str, TokenStream)]) -> TokenStream {
    let mut parts = Vec::<TokenStream>::new();
    let mut tokens = template.into_iter();
    while let Some(mut token) = tokens.next() {
        if is_punct(&token, '$') {
            let name = tokens.next().map(|name| name.to_string()).unwrap_or_default();
            parts.push(holes.iter().find(|hole| hole.0 == name).expect("each hole has a value").1.clone());
            continue;
        }
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), fill_stream(span, group.stream(), holes)).into();
        }
        token.set_span(span);
        parts.push(token.into());
    }
    parts.into_iter().collect()
}

/// A span for generated code: errors point at `place`, lints stay quiet, and the user cannot name its locals.
pub fn generated_at(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// Each item, and a comma after each.
pub fn with_commas<T: ToTokens>(items: impl IntoIterator<Item = T>) -> TokenStream {
    items.into_iter().map(|item| code!(Span::call_site(), "$item,", item)).collect()
}

/// A group like `group`, with other contents.
pub fn regroup(group: &Group, contents: TokenStream) -> Group {
    let mut made = Group::new(group.delimiter(), contents);
    made.set_span(group.span());
    made
}

pub fn list(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

/// The tokens, with the invisible groups that `macro_rules!` puts around its fragments opened.
pub fn flattened(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<TokenTree> {
    let mut flat = Vec::new();
    for token in tokens {
        match group_of(&token, Delimiter::None) {
            Some(group) => flat.extend(flattened(group.stream())),
            None => flat.push(token),
        }
    }
    flat
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

pub fn group_of(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// The name, less any `r#`.
pub fn plain_name(name: &Ident) -> String {
    name.to_string().trim_start_matches("r#").to_owned()
}

pub fn span_of(tokens: &[TokenTree], otherwise: Span) -> Span {
    tokens.first().map_or(otherwise, TokenTree::span)
}

/// Whether the token at `at` is the second half of an operator that starts with `first`.
pub fn is_joined_to(tokens: &[TokenTree], at: usize, first: char) -> bool {
    at > 0 && matches!(&tokens[at - 1], TokenTree::Punct(p) if p.as_char() == first && p.spacing() == Spacing::Joint)
}

/// Where `<` opens a bracket.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// Everywhere.
    Types,
    /// Only at the start, or after `::`.
    Expressions,
}

/// The first place outside all angle brackets that `is_wanted`.
pub fn find_outside_angles(tokens: &[TokenTree], syntax: Syntax, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        if is_punct(token, '>') && is_joined_to(tokens, at, '-') {
            continue;
        }
        if depth == 0 && is_wanted(at) {
            return Some(at);
        }
        if is_punct(token, '<') && (syntax == Syntax::Types || depth > 0 || at == 0 || is_punct(&tokens[at - 1], ':')) {
            depth += 1;
        } else if is_punct(token, '>') && depth > 0 {
            depth -= 1;
        }
    }
    None
}

/// The parts between commas. A comma at the end adds none.
pub fn split_commas(mut tokens: &[TokenTree], syntax: Syntax) -> Vec<&[TokenTree]> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let end = find_outside_angles(tokens, syntax, |at| is_punct(&tokens[at], ',')).unwrap_or(tokens.len());
        parts.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    parts
}

/// The tokens as text, with a space only where two words meet.
pub fn compact_text(tokens: &[TokenTree]) -> String {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut text = String::new();
    for token in tokens {
        let piece = match token {
            TokenTree::Group(group) => {
                let inside = compact_text(&list(group.stream()));
                match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inside})"),
                    Delimiter::Bracket => format!("[{inside}]"),
                    Delimiter::Brace => format!("{{{inside}}}"),
                    Delimiter::None => inside,
                }
            }
            other => other.to_string(),
        };
        if text.ends_with(is_in_word) && piece.starts_with(is_in_word) {
            text.push(' ');
        }
        text.push_str(&piece);
    }
    text
}
