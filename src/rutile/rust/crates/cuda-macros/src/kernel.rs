//! `#[kernel]`, and the attributes that it reads.

use proc_macro::{Ident, Literal, Span, TokenStream, TokenTree};

use crate::body;
use crate::description::{describe, key_of};
use crate::function::{Attribute, Function, Parameter};
use crate::settings::{LAUNCH_ATTRIBUTES, Settings};
use crate::tokens::{
    Error, Result, ToTokens, code, compact_text, fail, generated_at, is_punct, is_word, list, plain_name, with_commas,
};

/// Replaces the arguments of an attribute that `#[kernel]` has read. Removing it would leave its import unused.
const ALREADY_READ: &str = "__read_by_kernel";

/// The function beside a kernel that declares an instance of it, and gives that instance's id.
pub fn declarer_of(kernel: &Ident) -> Ident {
    Ident::new(&format!("__rutile_kernel_{}", plain_name(kernel)), kernel.span())
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = match Function::parse(&list(item.clone())) {
        Ok(Some(function)) => function,
        Ok(None) => return beside(Error::new(Span::call_site(), "#[kernel] belongs on a function with a body"), item),
        Err(error) => return beside(error, item),
    };
    let key = key_of(&function);
    // After an error the kernel and its declarer are still made, so that no other errors follow from it.
    let (settings, error) = match checked_settings(&function, arguments) {
        Ok(settings) => (settings, None),
        Err(error) => (Settings::default(), Some(error.into_tokens())),
    };
    let declarations = declarations(&function, &settings, &key);
    for attribute in &mut function.attributes {
        if LAUNCH_ATTRIBUTES.contains(&attribute.name.as_str()) {
            let mark = Ident::new(ALREADY_READ, attribute.span);
            attribute.tokens = code!(attribute.span, "#[$path($mark)]", path = attribute.path, mark);
        }
    }
    function.attributes.retain(|attribute| attribute.name != "kernel");
    function.body = body::rewritten(&function.body, Some(&settings));
    code!(Span::call_site(), "$error $function $declarations", error, function, declarations)
}

/// One of [`LAUNCH_ATTRIBUTES`]. Above `#[kernel]` it runs first, so it moves to where `#[kernel]` will see it.
pub fn expand_launch_attribute(name: &str, arguments: TokenStream, item: TokenStream) -> TokenStream {
    if arguments.to_string() == ALREADY_READ {
        return item;
    }
    let (span, tokens) = (Span::call_site(), list(item.clone()));
    let (attributes, rest) = Attribute::split_off(&tokens);
    if !attributes.iter().any(|attribute| attribute.name == "kernel") {
        return beside(Error::new(span, format!("#[{name}] belongs on a #[kernel] function")), item);
    }
    let name = Ident::new(name, span);
    code!(span, "$attributes #[::cuda_device::$name($arguments)] $rest", attributes, name, arguments, rest)
}

/// The error, and the item too, so that its uses still resolve.
pub fn beside(error: Error, item: TokenStream) -> TokenStream {
    [error.into_tokens(), item].into_iter().collect()
}

fn checked_settings(function: &Function, arguments: TokenStream) -> Result<Settings> {
    if let Some(again) = function.attribute("kernel") {
        return fail(again.span, "#[kernel] is given twice");
    }
    let mut settings = Settings::of(function)?;
    settings.read_kernel_arguments(&list(arguments), function)?;
    if let Some(keyword) = function.qualifiers.iter().find(|token| is_word(token, "async")) {
        return fail(keyword.span(), "a kernel cannot be `async`");
    }
    if !["", "->()", "->!"].contains(&compact_text(&function.output).as_str()) {
        return fail(function.output[0].span(), "a kernel returns nothing: write results to a `DisjointSlice`");
    }
    for parameter in &function.parameters {
        check_parameter(parameter, function.is_unsafe)?;
    }
    Ok(settings)
}

fn check_parameter(Parameter { attributes, name, ty, .. }: &Parameter, is_unsafe: bool) -> Result<()> {
    if let Some(condition) = attributes.iter().find(|attribute| attribute.name == "cfg") {
        return fail(condition.span, "a kernel's parameter cannot have #[cfg]: put it on the whole kernel");
    }
    let is_mutable_reference = match &ty[..] {
        [and, quote, _, word, ..] if is_punct(quote, '\'') => is_punct(and, '&') && is_word(word, "mut"),
        [and, word, ..] => is_punct(and, '&') && is_word(word, "mut"),
        _ => false,
    };
    if is_mutable_reference && !is_unsafe {
        let message = format!(
            "every thread would hold the same `{}` in `{name}`: \
             take a `DisjointSlice`, which gives each thread its own elements, or make the kernel an `unsafe fn`",
            compact_text(ty)
        );
        return fail(ty[0].span(), message);
    }
    Ok(())
}

/// The declarer, and what keeps instances alive in the device pass.
fn declarations(function: &Function, settings: &Settings, key: &str) -> TokenStream {
    let span = generated_at(function.name.span());
    let (name, declarer) = (plain_name(&function.name), declarer_of(&function.name));
    let json = describe(function, settings, &name, key);
    let mut items = vec![declarer_item(function, settings, &json)];
    let mut kept = Vec::new();
    if function.types_and_consts().next().is_none() {
        kept.push(declarer.to_tokens());
    } else {
        let text = "|| unsafe { ::cuda_device::sys::rutile_generic($json.as_ptr(), const { $json.len() }); [0; 2] }";
        kept.push(code!(span, text, json));
        items.push(crate::launch::inferrer_item(function));
        let listed = settings.listed_types.iter().map(ToTokens::to_tokens);
        for arguments in listed.chain(requested_instances(key)) {
            kept.push(code!(span, "$declarer::<$arguments>", declarer, arguments));
        }
    }
    items.push(kept_alive(span, &kept));
    items.to_tokens()
}

/// Keeps functions of type `fn() -> [u64; 2]` in the device pass, though nothing calls them.
pub fn kept_alive(span: Span, functions: &[TokenStream]) -> TokenStream {
    let statics = functions
        .iter()
        .map(|function| code!(span, "{ #[used] static __RUTILE_KEPT: fn() -> [u64; 2] = $function; }", function));
    let text = "#[allow(unexpected_cfgs)] const _: () = { #[cfg(rutile_device)] { $statics } };";
    code!(span, text, statics = statics.collect::<TokenStream>())
}

fn declarer_item(function: &Function, settings: &Settings, json: &TokenStream) -> TokenStream {
    let span = generated_at(function.name.span());
    let parameters = function.parameters.iter().enumerate().map(|(position, parameter)| {
        let span = generated_at(parameter.name.span());
        code!(span, "::cuda_device::__private::rutile_parameter($position)", position)
    });
    let none = || TokenTree::from(Literal::u32_unsuffixed(0)).into();
    code!(
        span,
        "#[doc(hidden)]
        #[allow(dead_code, deprecated, non_snake_case, unexpected_cfgs, unused_lifetimes, clippy::all)]
        $visibility fn $declarer < $generics >() -> [u64; 2] $where_clause {
            let __rutile_id = ::cuda_device::__private::id_of(& $instance);
            let __rutile_bounds: (u32, u32) = const { ($most_threads, $least_blocks) };
            #[cfg(rutile_device)]
            unsafe {
                ::cuda_device::sys::rutile_kernel(
                    __rutile_id[0], __rutile_id[1], $json.as_ptr(), const { $json.len() },
                    || { $instance($parameters) }, __rutile_bounds.0, __rutile_bounds.1,
                )
            };
            __rutile_id
        }",
        visibility = function.visibility,
        declarer = declarer_of(&function.name),
        generics = function.generic_declarations(),
        where_clause = function.where_clause,
        instance = code!(span, "$name::<$arguments>", name = function.name, arguments = function.generic_arguments()),
        json,
        parameters = with_commas(parameters),
        most_threads = settings.most_threads.clone().unwrap_or_else(none),
        least_blocks = settings.least_blocks.clone().unwrap_or_else(none),
    )
}

/// The generic arguments that a launch from Python has asked for, by a line `KEY=f32, 4`.
fn requested_instances(key: &str) -> Vec<TokenStream> {
    let lines = std::env::var("RUTILE_INSTANCES").unwrap_or_default();
    lines.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.parse().ok()).collect()
}
