//! `cuda_launch!` and `cuda_launch_async!`, which launch a kernel with no check of its arguments' types.

use proc_macro::{Delimiter, Ident, Span, TokenStream, TokenTree};

use crate::function::Function;
use crate::kernel::declarer_of;
use crate::tokens::{
    Result, Syntax, ToTokens, code, fail, find_outside_angles, flattened, generated_at, group_of, is_punct, is_word,
    list, plain_name, span_of, split_commas, with_commas,
};

const FIELDS: [&str; 7] = ["kernel", "module", "config", "args", "stream", "cluster_dim", "cooperative"];
const LAZY_FIELDS: &[&str] = FIELDS.split_at(4).0;

pub fn expand(input: TokenStream, is_lazy: bool) -> TokenStream {
    launch(&list(input), is_lazy).unwrap_or_else(|error| error.into_tokens())
}

fn inferrer_of(kernel: &Ident) -> Ident {
    Ident::new(&format!("__rutile_infer_{}", plain_name(kernel)), kernel.span())
}

/// For a generic kernel: its declarer again, with the parameters' types to infer the generics from.
pub fn inferrer_item(function: &Function) -> TokenStream {
    let span = generated_at(function.name.span());
    let hints = function.parameters.iter().map(|each| code!(span, "_: ::core::marker::PhantomData<$ty>", ty = each.ty));
    code!(
        span,
        "#[doc(hidden)] #[allow(dead_code, deprecated, non_snake_case, private_interfaces, clippy::all)]
        $visibility fn $inferrer<$generics>($hints) -> [u64; 2] $where_clause { $declarer::<$arguments>() }",
        visibility = function.visibility,
        inferrer = inferrer_of(&function.name),
        generics = function.generic_declarations(),
        hints = with_commas(hints),
        where_clause = function.where_clause,
        declarer = declarer_of(&function.name),
        arguments = function.generic_arguments(),
    )
}

fn launch(input: &[TokenTree], is_lazy: bool) -> Result<TokenStream> {
    let span = generated_at(Span::call_site());
    let fields = fields(input, if is_lazy { LAZY_FIELDS } else { &FIELDS })?;
    let given = |key: &str| fields.iter().find(|field| field.0 == key).map(|field| field.1);
    let needed = |key: &str| given(key).map_or_else(|| fail(span, format!("the launch needs `{key}: ...`")), Ok);

    let written = match given("args") {
        Some([TokenTree::Group(group)]) if group.delimiter() == Delimiter::Bracket => list(group.stream()),
        Some(other) => return fail(span_of(other, span), "expected `args: [slice(a), slice_mut(b), value, ...]`"),
        None => Vec::new(),
    };
    let arguments = split_arguments(&written);
    let locals: Vec<_> = (0..arguments.len()).map(|at| Ident::new(&format!("argument_{at}"), span)).collect();
    let bindings = arguments.iter().zip(&locals).map(|(argument, local)| binding(argument, local, span));
    let addresses =
        with_commas(locals.iter().map(|local| code!(span, "::cuda_host::__private::untyped_argument(&$local)", local)));
    let id = kernel_id(&flattened(needed("kernel")?.to_vec()), &arguments, &locals, span)?;

    let text = match given("cluster_dim") {
        _ if is_lazy => "::cuda_host::AsyncKernelLaunch::__new($id, $config, &[$addresses])",
        Some(_) => "::cuda_core::__private::launch_in_clusters(&($stream), $id, $config, $cluster, &[$addresses])",
        None => "::cuda_core::__private::launch(&($stream), $id, $config, &[$addresses])",
    };
    let stream = if is_lazy { &[] } else { needed("stream")? };
    let call = code!(span, text, stream, id, config = needed("config")?, cluster = given("cluster_dim"), addresses);
    // The runtime launches cooperatively whenever the kernel needs it.
    let cooperative = given("cooperative").map(|flag| code!(span, "let _: bool = $flag;", flag));
    Ok(code!(
        span,
        "{ let _: &::cuda_core::CudaModule = &($module); $cooperative $bindings $call }",
        module = needed("module")?,
        cooperative,
        bindings = bindings.collect::<TokenStream>(),
        call,
    ))
}

fn fields<'a>(input: &'a [TokenTree], keys: &[&str]) -> Result<Vec<(String, &'a [TokenTree])>> {
    let mut fields = Vec::<(String, _)>::new();
    for field in split_commas(input, Syntax::Expressions) {
        let span = span_of(field, Span::call_site());
        match field {
            [key, colon, value @ ..]
                if is_punct(colon, ':') && !value.is_empty() && keys.contains(&&*key.to_string()) =>
            {
                if fields.iter().any(|earlier| earlier.0 == key.to_string()) {
                    return fail(span, format!("`{key}` is given twice"));
                }
                fields.push((key.to_string(), value));
            }
            _ => return fail(span, format!("expected `field: value`; the fields are {}", keys.join(", "))),
        }
    }
    Ok(fields)
}

/// Where a closure's body starts, if the tokens start with a closure.
fn closure_body(tokens: &[TokenTree]) -> Option<usize> {
    let open = usize::from(is_word(tokens.first()?, "move"));
    let after = tokens.get(open + 1..).filter(|_| is_punct(&tokens[open], '|'))?;
    Some(open + 2 + after.iter().position(|token| is_punct(token, '|'))?)
}

/// Splits at commas, but not at those between a closure's bars.
fn split_arguments(mut tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut arguments = Vec::new();
    while !tokens.is_empty() {
        let start = closure_body(tokens).unwrap_or(0);
        let rest = &tokens[start..];
        let comma = find_outside_angles(rest, Syntax::Expressions, |at| is_punct(&rest[at], ','));
        let end = start + comma.unwrap_or(rest.len());
        arguments.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    arguments
}

/// The buffer in `slice(buffer)` or `slice_mut(buffer)`, borrowed.
fn borrowed_buffer(argument: &[TokenTree], span: Span) -> Option<TokenStream> {
    let [word, buffer] = argument else { return None };
    let buffer = group_of(buffer, Delimiter::Parenthesis)?.stream();
    match word.to_string().as_str() {
        "slice" => Some(code!(span, "&($buffer)", buffer)),
        "slice_mut" => Some(code!(span, "&mut ($buffer)", buffer)),
        _ => None,
    }
}

fn binding(argument: &[TokenTree], local: &Ident, span: Span) -> TokenStream {
    let text =
        "let $local = $buffer; let $local = ::cuda_host::__private::Slice::new($local.cu_deviceptr(), $local.len());";
    match borrowed_buffer(argument, span) {
        Some(buffer) => code!(span, text, local, buffer),
        None => code!(span, "let $local = $argument;", local, argument),
    }
}

fn kernel_id(kernel: &[TokenTree], arguments: &[&[TokenTree]], locals: &[Ident], span: Span) -> Result<TokenStream> {
    let path_length =
        kernel.iter().position(|token| is_punct(token, '<')).map_or(kernel.len(), |at| at.saturating_sub(2));
    let ([module @ .., TokenTree::Ident(name)], generics) = kernel.split_at(path_length) else {
        return fail(span_of(kernel, span), "expected the path of a kernel, such as `kernels::scale::<f32>`");
    };
    let is_closure = |argument: &[TokenTree]| closure_body(&flattened(argument.to_vec())).is_some();
    let has_closure = arguments.iter().any(|argument| is_closure(argument));
    if has_closure || generics.iter().any(|token| is_word(token, "_")) {
        // Other values may stand for parameters of other types, as an address does for a pointer.
        let hints = arguments.iter().zip(locals).map(|(argument, local)| {
            let is_hint = if has_closure { is_closure(argument) } else { borrowed_buffer(argument, span).is_none() };
            code!(
                span,
                if is_hint { "::cuda_host::__private::type_of(&$local)" } else { "::core::marker::PhantomData" },
                local
            )
        });
        let inferrer = inferrer_of(name);
        Ok(code!(span, "$module $inferrer $generics($hints)", module, inferrer, generics, hints = with_commas(hints)))
    } else if generics.is_empty() {
        Ok(code!(span, "::cuda_device::__private::id_of(&$kernel)", kernel))
    } else {
        Ok([module.to_tokens(), declarer_of(name).to_tokens(), code!(span, "$generics()", generics)].to_tokens())
    }
}
