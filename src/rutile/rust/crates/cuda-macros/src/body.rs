//! What `#[kernel]` and `#[device]` change in a function's body: thread indices get a lifetime, and loops get unrolled.

use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

use crate::function::Attribute;
use crate::literals::integer_of;
use crate::settings::Settings;
use crate::tokens::{
    Result, Syntax, ToTokens, code, fail, find_outside_angles, flattened, generated_at, group_of, is_joined_to,
    is_punct, is_word, list, regroup, split_commas,
};

const INDEX_FUNCTIONS: [&str; 4] = ["index_1d", "index_2d", "index_2d_runtime", "warp_index"];

/// `settings` are a kernel's.
pub fn rewritten(body: &Group, settings: Option<&Settings>) -> Group {
    // With the body's own span the scope is an ordinary local, so rustc names the index that outlives it.
    let local = Ident::new("__rutile_scope", body.span_open());
    let mut rewriter = Rewriter { scope: local.clone(), uses_scope: false, edits: 0 };
    let tokens = rewriter.rewrite(&list(body.stream()), true);
    let span = generated_at(body.span_open());
    let context = settings.and_then(|settings| launch_context(settings, &local, span));
    let scope = (rewriter.uses_scope || context.is_some()).then(|| {
        let text = "#[allow(unused_imports)] use ::cuda_device::__private::{Within as _, WithinStated as _};
                    let $local = ::cuda_device::__private::Scope::open();";
        code!(span, text, local)
    });
    let changed = with_prologue(&tokens, code!(span, "$scope $context", scope, context));
    if rewriter.edits == 0 && scope.is_none() { body.clone() } else { regroup(body, changed) }
}

fn launch_context(settings: &Settings, scope: &Ident, span: Span) -> Option<TokenStream> {
    let name = settings.launch_context.as_ref()?;
    let contract = settings.contract.as_ref();
    let domain = match contract.and_then(|contract| contract.domain) {
        Some(axes) => format!("Domain{axes}"),
        None => "UnknownDomain".to_owned(),
    };
    let width = if contract.is_some_and(|contract| contract.has_u32_coordinates) { "U32" } else { "Native" };
    let markers = "::cuda_device::thread::__internal";
    let text = format!("let $name = & $scope.launch_context::<{markers}::{domain}, {markers}::{width}Coordinates>();");
    Some(code!(span, &text, name, scope))
}

/// Puts statements at the start of a block, where only inner attributes come before them.
fn with_prologue(block: &[TokenTree], prologue: TokenStream) -> TokenStream {
    let is_inner = |tokens: &&[TokenTree]| is_punct(&tokens[0], '#') && is_punct(&tokens[1], '!');
    let (attributes, statements) = block.split_at(3 * block.chunks_exact(3).take_while(is_inner).count());
    [attributes.to_tokens(), prologue, statements.to_tokens()].to_tokens()
}

struct Rewriter {
    scope: Ident,
    uses_scope: bool,
    edits: usize,
}

impl Rewriter {
    fn rewrite(&mut self, tokens: &[TokenTree], mut sees_scope: bool) -> Vec<TokenTree> {
        let mut tokens = tokens.to_vec();
        let outer_sees_scope = sees_scope;
        let mut at = 0;
        while at < tokens.len() {
            if is_punct(&tokens[at], '#') {
                if let Some(Err(error)) = self.unroll(&mut tokens, at) {
                    tokens.splice(at..at, error.into_tokens());
                }
            }
            // A function inside the body cannot see its locals.
            let is_named = |next: &TokenTree| group_of(next, Delimiter::Parenthesis).is_none();
            if is_word(&tokens[at], "fn") && tokens.get(at + 1).is_some_and(is_named) {
                sees_scope = false;
            }
            if let TokenTree::Group(group) = tokens[at].clone() {
                let edits_before = self.edits;
                let inside = self.rewrite(&list(group.stream()), sees_scope);
                // A group that is left alone keeps the spans of both of its brackets.
                if self.edits > edits_before {
                    tokens[at] = regroup(&group, inside.to_tokens()).into();
                }
                if group.delimiter() == Delimiter::Brace {
                    sees_scope = outer_sees_scope;
                }
            } else if let Some(arguments) = index_call_arguments(&tokens, at).filter(|_| sees_scope) {
                self.tie_to_scope(&mut tokens, at, arguments);
            } else if at > 0 && is_tile_call_with_width(&tokens[at - 1..]) {
                tokens[at] = Ident::new("tile_2d32_of_width", tokens[at].span()).into();
                self.edits += 1;
            }
            at += 1;
        }
        tokens
    }

    fn tie_to_scope(&mut self, tokens: &mut Vec<TokenTree>, name: usize, arguments: usize) {
        // With the user's own span, an error about the whole call points at it and not at the attribute.
        let span = tokens[name].span();
        if let Some(group) = group_of(&tokens[arguments], Delimiter::Parenthesis) {
            // `index_2d_runtime` is generic, so it would take a `&mut` slice for good.
            if let [width] = split_commas(&list(group.stream()), Syntax::Expressions)[..] {
                tokens[arguments] = regroup(group, code!(generated_at(span), "&($width)", width)).into();
            }
        }
        let mut scope = self.scope.clone();
        scope.set_span(scope.span().located_at(span));
        tokens.splice(arguments + 1..arguments + 1, code!(span, ".within(& $scope)", scope));
        self.uses_scope = true;
        self.edits += 1;
    }

    /// If an `#[unroll]` is among the attributes that start at `at`, moves it into its loop, as a call.
    fn unroll(&mut self, tokens: &mut Vec<TokenTree>, at: usize) -> Option<Result<()>> {
        let (attributes, _) = Attribute::split_off(&tokens[at..]);
        let position = attributes.iter().position(|attribute| attribute.name == "unroll")?;
        tokens.splice(at + 2 * position..at + 2 * position + 2, []);
        self.edits += 1;
        let result = mark_loop(&mut tokens[at + 2 * (attributes.len() - 1)..], &attributes[position]);
        if at == tokens.len() {
            tokens.extend(code!(Span::call_site(), ";"));
        }
        Some(result)
    }
}

fn mark_loop(tokens: &mut [TokenTree], unroll: &Attribute) -> Result<()> {
    let Some(at) = loop_body(tokens) else { return fail(unroll.span, "#[unroll] belongs on a loop") };
    if integer_of(&unroll.arguments) == Some(0) {
        return fail(unroll.span, "a loop cannot be unrolled 0 times: #[unroll] alone unrolls all of it");
    }
    let span = generated_at(unroll.span);
    let times = if unroll.arguments.is_empty() { code!(span, "0") } else { unroll.arguments.to_tokens() };
    // On the host the same function may run as ordinary Rust.
    let text = "#[allow(unexpected_cfgs, clippy::unnecessary_cast)] {
        let __rutile_times = const { ($times) as u32 };
        #[cfg(rutile_device)]
        ::cuda_device::sys::rutile_unroll(__rutile_times);
    };";
    if let TokenTree::Group(body) = &tokens[at] {
        let block = if body.delimiter() == Delimiter::None { vec![body.clone().into()] } else { list(body.stream()) };
        let mut marked = Group::new(Delimiter::Brace, with_prologue(&block, code!(span, text, times)));
        marked.set_span(body.span());
        tokens[at] = marked.into();
    }
    Ok(())
}

/// Where the body is, of the loop that the tokens start with.
fn loop_body(tokens: &[TokenTree]) -> Option<usize> {
    let is_labelled = is_punct(flattened(tokens.first().cloned()).first()?, '\'');
    let start = if is_labelled { tokens.iter().position(|token| is_punct(token, ':'))? + 1 } else { 0 };
    let keyword = tokens.get(start)?.to_string();
    let mut pattern_end = match keyword.as_str() {
        "loop" => return Some(start + 1).filter(|&at| at < tokens.len()),
        "for" => Some("in"),
        "while" => None,
        _ => return None,
    };
    // Each `if` or `match` in the header has a block of its own, and so has whatever stands where an operand must.
    let (mut other_blocks, mut generics_end) = (0, 0);
    for at in start + 1..tokens.len() {
        let (token, before) = (&tokens[at], &tokens[at - 1]);
        if at < generics_end {
            continue;
        } else if is_punct(token, '<') && is_punct(before, ':') {
            generics_end = at + find_outside_angles(&tokens[at..], Syntax::Types, |after| after > 0)?;
        } else if let Some(end) = pattern_end {
            let is_range = is_joined_to(tokens, at, '.');
            pattern_end = pattern_end.filter(|_| is_range || token.to_string() != end);
        } else if is_word(token, "let") {
            pattern_end = Some("=");
        } else if is_word(token, "if") || is_word(token, "match") {
            other_blocks += 1;
        } else if is_block(token) {
            let is_last = !matches!(tokens.get(at + 1), Some(next) if is_block(next) || is_punct(next, '.'));
            let ends_operand = at == generics_end || is_punct(before, '.') && is_last;
            let is_operand = matches!(before, TokenTree::Punct(sign) if !ends_operand && sign.as_char() != '?')
                || ["while", "in", "unsafe", "const", "else", "match", "if"].iter().any(|word| is_word(before, word));
            match (is_operand, other_blocks) {
                (true, _) => {}
                (false, 0) => return Some(at),
                (false, _) => other_blocks -= 1,
            }
        }
    }
    None
}

fn is_block(token: &TokenTree) -> bool {
    match group_of(token, Delimiter::None) {
        Some(fragment) => matches!(&list(fragment.stream())[..], [only] if is_block(only)),
        None => group_of(token, Delimiter::Brace).is_some(),
    }
}

/// If a call of one of [`INDEX_FUNCTIONS`] has its name at `at`, where its arguments are.
fn index_call_arguments(tokens: &[TokenTree], at: usize) -> Option<usize> {
    let name = INDEX_FUNCTIONS.into_iter().find(|name| is_word(&tokens[at], name))?;
    let is_ours = match &tokens[..at] {
        [.., module, _, _] if is_joined_to(tokens, at - 1, ':') => {
            is_word(module, "thread") || is_word(module, "cuda_device")
        }
        [.., dot] if is_punct(dot, '.') && !is_joined_to(tokens, at - 1, '.') => false,
        // Programs often have a `warp_index` of their own.
        _ => name != "warp_index",
    };
    let rest = tokens.get(at + 1..).filter(|_| is_ours)?;
    let generics = match rest {
        [_, _, open, ..] if is_joined_to(rest, 1, ':') && is_punct(open, '<') => {
            find_outside_angles(rest, Syntax::Types, |at| at > 2)?
        }
        _ => 0,
    };
    // An index that is only read cannot escape.
    let is_only_read = matches!(rest.get(generics + 1..)?, [dot, get, ..] if is_punct(dot, '.') && is_word(get, "get"));
    group_of(&rest[generics], Delimiter::Parenthesis).filter(|_| !is_only_read).map(|_| at + 1 + generics)
}

/// `tile_2d32_rt` also has an `unsafe` form, which takes the row width. Rust needs another name for that.
fn is_tile_call_with_width(tokens: &[TokenTree]) -> bool {
    let [dot, name, TokenTree::Group(arguments), ..] = tokens else { return false };
    let count = || split_commas(&list(arguments.stream()), Syntax::Expressions).len();
    is_punct(dot, '.') && is_word(name, "tile_2d32_rt") && count() == 2
}
