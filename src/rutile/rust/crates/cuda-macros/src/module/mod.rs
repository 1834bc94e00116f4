//! `#[cuda_module]`: a handle with a typed launch method for each kernel of a module.

mod contracts;
mod methods;
mod parameters;

use proc_macro::{Delimiter, Group, Ident, Literal, Span, TokenStream, TokenTree};

use crate::function::{Attribute, Function};
use crate::kernel::beside;
use crate::settings::Settings;
use crate::tokens::{
    Error, Syntax, ToTokens, code, find_outside_angles, flattened, generated_at, group_of, is_punct, is_word, list,
    plain_name, regroup,
};
use methods::Kernel;

const QUIET: &str = "#[allow(
    dead_code, deprecated, missing_docs, non_camel_case_types, non_snake_case, private_bounds, private_interfaces,
    redundant_lifetimes, unreachable_pub, unused_lifetimes, clippy::all, clippy::pedantic
)]";

const LOADERS: &str = "
    /// The module's kernels, on a context's device.
    $quiet pub fn load(context: &::cuda_host::__private::Arc<::cuda_core::CudaContext>)
        -> ::core::result::Result<LoadedModule, ::cuda_host::EmbeddedModuleError>
    { load_named(context, ::core::module_path!()) }
    $quiet pub fn load_named(context: &::cuda_host::__private::Arc<::cuda_core::CudaContext>, name: &str)
        -> ::core::result::Result<LoadedModule, ::cuda_host::EmbeddedModuleError>
    { ::cuda_host::load_embedded_module(context, name).map(LoadedModule) }
    /// The module's kernels, on the device of that ordinal.
    $quiet pub fn load_async(device_id: usize)
        -> ::core::result::Result<LoadedModule, ::cuda_host::cuda_async::error::DeviceError>
    { load_async_named(device_id, ::core::module_path!()) }
    $quiet pub fn load_async_named(device_id: usize, name: &str)
        -> ::core::result::Result<LoadedModule, ::cuda_host::cuda_async::error::DeviceError>
    { ::cuda_host::load_kernel_module_async(name, device_id).map(LoadedModule) }
    $quiet pub fn from_module(module: ::cuda_host::__private::Arc<::cuda_core::CudaModule>)
        -> ::core::result::Result<LoadedModule, ::cuda_core::DriverError>
    { ::core::result::Result::Ok(LoadedModule(module)) }";

const FROM_PARENT: &str = "
    pub fn from_parent(parent: &super::LoadedModule) -> ::core::result::Result<Self, ::cuda_core::DriverError>
    { ::core::result::Result::Ok(Self(parent.0.clone())) }";

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let tokens = flattened(item.clone());
    match inline_module(&tokens) {
        Some((head, body)) if arguments.is_empty() => {
            let body = with_handle(body, true).unwrap_or_else(|| body.clone());
            [head.to_tokens(), body.to_tokens()].to_tokens()
        }
        _ => {
            let message = "#[cuda_module] takes no arguments, and belongs on an inline module: `mod kernels { ... }`";
            beside(Error::new(Span::call_site(), message), item)
        }
    }
}

/// All that is before the braces, and the braces.
fn inline_module(item: &[TokenTree]) -> Option<(&[TokenTree], &Group)> {
    let [.., keyword, _, body] = item else { return None };
    let body = group_of(body, Delimiter::Brace).filter(|_| is_word(keyword, "mod"))?;
    Some((&item[..item.len() - 1], body))
}

/// A module's body with its `LoadedModule` added, or `None` for an inner module that has no use for one.
fn with_handle(body: &Group, is_root: bool) -> Option<Group> {
    let (mut items, mut kernels, mut setters) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_inner_handle = false;
    for item in split_items(&list(body.stream())) {
        let opened = if item.len() == 1 { flattened(item.to_vec()) } else { item.to_vec() };
        let (attributes, rest) = Attribute::split_off(&opened);
        let has = |name: &str| attributes.iter().any(|attribute| attribute.name == name);
        let mut tokens = item.to_tokens();
        if has("kernel") {
            // What is wrong with a kernel is for `#[kernel]` to report.
            let function = Function::parse(&opened).ok().flatten();
            kernels.extend(function.map(|function| (Settings::of(&function).unwrap_or_default(), function)));
        } else if has("constant") {
            setters.extend(constant_setters(&attributes, &flattened(rest.to_vec())));
        } else if let Some((head, inner)) = inline_module(&opened).filter(|_| !has("cuda_module")) {
            if let Some(inner) = with_handle(inner, false) {
                has_inner_handle = true;
                tokens = [head.to_tokens(), inner.to_tokens()].to_tokens();
            }
        }
        items.push(tokens);
    }
    if !is_root && !has_inner_handle && kernels.is_empty() && setters.is_empty() {
        return None;
    }
    items.push(handle(&kernels, &setters, is_root));
    Some(regroup(body, items.to_tokens()))
}

fn handle(kernels: &[(Settings, Function)], setters: &[TokenStream], is_root: bool) -> TokenStream {
    let span = generated_at(Span::call_site());
    let quiet = code!(span, QUIET);
    let taken: Vec<_> = kernels.iter().map(|(_, function)| plain_name(&function.name)).collect();
    let kernels: Vec<_> = kernels.iter().map(|(settings, function)| Kernel::new(function, settings, &taken)).collect();
    code!(
        span,
        "/// Launches this module's kernels.
        $quiet #[derive(::core::clone::Clone, ::core::fmt::Debug)]
        pub struct LoadedModule(::cuda_host::__private::Arc<::cuda_core::CudaModule>);
        $quiet impl LoadedModule {
            pub fn as_cuda_module(&self) -> &::cuda_host::__private::Arc<::cuda_core::CudaModule> { &self.0 }
            $from_parent $methods $setters
        }
        $loaders $companions",
        from_parent = (!is_root).then(|| code!(span, FROM_PARENT)),
        methods = kernels.iter().map(Kernel::methods).collect::<TokenStream>(),
        setters,
        loaders = is_root.then(|| code!(span, LOADERS, quiet)),
        companions = kernels.iter().map(|kernel| kernel.companions(&quiet)).collect::<TokenStream>(),
        quiet,
    )
}

/// Splits well enough to find kernels, constants and modules. Other items may come in several pieces.
fn split_items(mut tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let (attributes, rest) = Attribute::split_off(tokens);
        let is_end = |at: usize| is_punct(&rest[at], ';') || group_of(&rest[at], Delimiter::Brace).is_some();
        let last = match rest {
            [pound, _, _, ..] if is_punct(pound, '#') => Some(2), // an inner attribute
            [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::None && is_item(group) => Some(0),
            _ if attributes.iter().any(|attribute| ["kernel", "constant"].contains(&attribute.name.as_str())) => {
                find_outside_angles(rest, Syntax::Types, is_end)
            }
            _ => (0..rest.len()).find(|&at| is_end(at)),
        };
        let item;
        (item, tokens) = tokens.split_at(last.map_or(tokens.len(), |last| tokens.len() - rest.len() + last + 1));
        items.push(item);
    }
    items
}

/// Whether a fragment from `macro_rules!` is a whole item, rather than, say, a visibility.
fn is_item(fragment: &Group) -> bool {
    let last = flattened(fragment.stream()).pop();
    last.is_some_and(|last| is_punct(&last, ';') || group_of(&last, Delimiter::Brace).is_some())
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    attributes.iter().filter(|attribute| attribute.name == "cfg").map(ToTokens::to_tokens).collect()
}

/// `set_name` and `set_name_blocking`, for `static NAME: ConstantMemory<T> = ...`.
fn constant_setters(attributes: &[Attribute], item: &[TokenTree]) -> Option<TokenStream> {
    let keyword = item.iter().position(|token| is_word(token, "static"))?;
    let [TokenTree::Ident(name), colon, rest @ ..] = &item[keyword + 1..] else { return None };
    let equals = find_outside_angles(rest, Syntax::Types, |at| is_punct(&rest[at], '='));
    let ty = &rest[..equals.filter(|_| is_punct(colon, ':'))?];
    let (span, lower) = (generated_at(name.span()), plain_name(name).to_lowercase());
    Some(code!(
        span,
        "/// Sets the constant for the launches that follow on this stream.
        $conditions pub fn $set(&self, stream: &::cuda_core::CudaStream, value: &$value) -> $outcome {
            let path = ::core::concat!(::core::module_path!(), $suffix);
            unsafe { ::cuda_host::__private::set_constant(stream, path, value) }
        }
        /// Sets the constant, and waits until that is done.
        $conditions pub fn $blocking(&self, value: &$value) -> $outcome {
            let stream = self.0.context().default_stream();
            self.$set(&stream, value).and_then(|()| stream.synchronize())
        }",
        conditions = conditions(attributes),
        set = Ident::new(&format!("set_{lower}"), span),
        blocking = Ident::new(&format!("set_{lower}_blocking"), span),
        value = code!(span, "<$ty as ::cuda_host::__private::Wrapper>::Value", ty),
        outcome = code!(span, "::core::result::Result<(), ::cuda_core::DriverError>"),
        suffix = Literal::string(&format!("::{}", plain_name(name))),
    ))
}
