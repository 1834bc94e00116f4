//! One kernel's launch methods.

use proc_macro::{Ident, Literal, Span, TokenStream};

use super::conditions;
use super::parameters::{Form, HostParameter};
use crate::function::Function;
use crate::kernel::declarer_of;
use crate::settings::Settings;
use crate::tokens::{Syntax, ToTokens, code, generated_at, plain_name, split_commas, with_commas};

pub struct Kernel<'a> {
    pub function: &'a Function,
    pub settings: &'a Settings,
    pub parameters: Vec<HostParameter<'a>>,
    pub span: Span,
    /// The names of the module's kernels.
    taken: &'a [String],
}

/// What says a launch's shape.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Raw,
    Prepared,
    /// Raw, for a kernel with a contract.
    Unchecked,
}

impl<'a> Kernel<'a> {
    pub fn new(function: &'a Function, settings: &'a Settings, taken: &'a [String]) -> Self {
        let parameters =
            function.parameters.iter().enumerate().map(|(at, each)| HostParameter::new(at, each)).collect();
        Self { function, settings, parameters, span: generated_at(function.name.span()), taken }
    }

    pub fn methods(&self) -> TokenStream {
        let shapes =
            if self.settings.contract.is_some() { &[Shape::Prepared, Shape::Unchecked][..] } else { &[Shape::Raw] };
        let mut methods = vec![self.preparing_methods()];
        for &shape in shapes {
            methods.extend([Form::Immediate, Form::Borrowed, Form::Owned].map(|form| self.method(form, shape)));
        }
        methods.to_tokens()
    }

    /// The items that stand beside the kernel, outside the handle.
    pub fn companions(&self, quiet: &TokenStream) -> TokenStream {
        let function = self.function;
        let naming = self.derived_name("", "_ptx_name").filter(|_| function.types_and_consts().next().is_some());
        let naming = naming.map(|naming| {
            code!(
                self.span,
                "/// A name for one instance of the kernel.
                $quiet $head fn $naming<$generics>() -> &'static str $where_clause {
                    ::cuda_host::__private::instance_name($name, $id)
                }",
                quiet,
                head = self.head(),
                naming,
                generics = function.generic_declarations(),
                where_clause = function.where_clause,
                name = self.name_literal(),
                id = self.id(),
            )
        });
        [naming, self.marker_item(quiet)].to_tokens()
    }

    /// The kernel's `#[cfg]`s and visibility.
    pub fn head(&self) -> TokenStream {
        [conditions(&self.function.attributes), self.function.visibility.clone()].to_tokens()
    }

    pub fn id(&self) -> TokenStream {
        let declarer = declarer_of(&self.function.name);
        code!(self.span, "$declarer::<$arguments>()", declarer, arguments = self.function.generic_arguments())
    }

    pub fn name_literal(&self) -> Literal {
        Literal::string(&plain_name(&self.function.name))
    }

    /// Gives `None` if another kernel has that name, as `copy_async` may beside `copy`.
    pub fn derived_name(&self, prefix: &str, suffix: &str) -> Option<Ident> {
        let name = format!("{prefix}{}{suffix}", plain_name(&self.function.name));
        (!self.taken.contains(&name)).then(|| Ident::new(&name, self.span))
    }

    fn method(&self, form: Form, shape: Shape) -> TokenStream {
        let (function, span) = (self.function, self.span);
        let Some(name) = self.method_name(form, shape) else { return TokenStream::new() };
        let each = || self.parameters.iter();
        let owned_types: Vec<_> =
            each().filter_map(HostParameter::owned_type).filter(|_| form == Form::Owned).collect();
        let written_bounds = split_commas(function.where_clause.get(1..).unwrap_or_default(), Syntax::Types);
        let (output, body) = self.output_and_body(form, shape, &owned_types);
        code!(
            span,
            "$docs #[inline] $head $unsafety fn $name<'__launch, $generics $owned_types>(
                &self, $stream config: $config, $parameters
            ) -> $output where $written_bounds $bounds { $body }",
            docs = function
                .attributes
                .iter()
                .filter(|each| each.name == "doc" && form == Form::Immediate)
                .collect::<Vec<_>>(),
            head = self.head(),
            unsafety = (function.is_unsafe || shape == Shape::Unchecked).then(|| code!(span, "unsafe")),
            name,
            generics = function.generic_declarations(),
            owned_types = with_commas(&owned_types),
            stream = (form == Form::Immediate).then(|| code!(span, "stream: &::cuda_core::CudaStream,")),
            config = match shape {
                Shape::Prepared => code!(span, "&::cuda_core::PreparedLaunch<$marker>", marker = self.marker()),
                _ => code!(span, "::cuda_core::LaunchConfig"),
            },
            parameters = each().map(|parameter| parameter.declaration(form)).collect::<TokenStream>(),
            output,
            written_bounds = with_commas(written_bounds),
            bounds = each().map(|parameter| parameter.bounds(form)).collect::<TokenStream>(),
            body,
        )
    }

    fn method_name(&self, form: Form, shape: Shape) -> Option<Ident> {
        let holding = match form {
            Form::Immediate if shape != Shape::Unchecked => return Some(self.function.name.clone()),
            Form::Immediate => "",
            Form::Borrowed => "_async",
            Form::Owned => "_async_owned",
        };
        self.derived_name("", &format!("{holding}{}", if shape == Shape::Unchecked { "_unchecked" } else { "" }))
    }

    fn output_and_body(&self, form: Form, shape: Shape, owned_types: &[&Ident]) -> (TokenStream, TokenStream) {
        let (span, is_prepared) = (self.span, shape == Shape::Prepared);
        let (output, call) = match form {
            Form::Immediate => ("()", "unsafe { ::cuda_core::__private::launch(stream, $launch) }?"),
            Form::Borrowed => (
                "::cuda_host::AsyncKernelLaunch<'__launch>",
                "unsafe { ::cuda_host::AsyncKernelLaunch::__new($launch) }",
            ),
            Form::Owned => (
                "::cuda_host::OwnedAsyncKernelLaunch<$types>",
                "{
                    let launch = unsafe { ::cuda_host::AsyncKernelLaunch::__new($launch) };
                    ::cuda_host::OwnedAsyncKernelLaunch::new(launch, $buffers)
                }",
            ),
        };
        let arguments = self.parameters.iter().map(|parameter| {
            code!(span, "::cuda_host::__private::argument(&$packed)", packed = parameter.packed(form))
        });
        let config = code!(span, if is_prepared { "config.config()" } else { "config" });
        let launch =
            code!(span, "$id, $config, &[$arguments]", id = self.id(), config, arguments = with_commas(arguments));
        let buffers: Vec<_> = self.parameters.iter().filter(|each| each.is_buffer()).map(|each| each.name).collect();
        let output = code!(span, output, types = one_or_tuple(span, owned_types));
        let call = code!(span, call, launch, buffers = one_or_tuple(span, &buffers));

        let checks = if is_prepared { self.requirement_checks(form) } else { TokenStream::new() };
        if is_prepared && form != Form::Immediate && checks.is_empty() {
            return (output, call);
        }
        let error = code!(span, if is_prepared { "LaunchContractError" } else { "DriverError" });
        (
            code!(span, "::core::result::Result<$output, ::cuda_core::$error>", output, error),
            code!(span, "$checks ::core::result::Result::Ok($call)", checks, call),
        )
    }
}

fn one_or_tuple(span: Span, items: &[&Ident]) -> TokenStream {
    match items {
        [only] => only.to_tokens(),
        _ => code!(span, "($items)", items = with_commas(items)),
    }
}
