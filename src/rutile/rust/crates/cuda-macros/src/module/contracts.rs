//! What a kernel with a `#[launch_contract]` gets besides.
//!
//! The runtime checks every contract itself. These checks come first so that a program can match on what was broken.

use proc_macro::{Ident, Literal, TokenStream, TokenTree};

use super::methods::Kernel;
use super::parameters::Form;
use crate::function::GenericKind;
use crate::tokens::{ToTokens, code, is_punct, list, plain_name, regroup, with_commas};

impl Kernel<'_> {
    fn marker_name(&self) -> Ident {
        Ident::new(&format!("__{}_CudaKernel", plain_name(&self.function.name)), self.span)
    }

    /// The type that ties a `PreparedLaunch` to one instance of this kernel.
    pub fn marker(&self) -> TokenStream {
        code!(self.span, "$name<$arguments>", name = self.marker_name(), arguments = self.function.generic_arguments())
    }

    pub fn marker_item(&self, quiet: &TokenStream) -> Option<TokenStream> {
        self.settings.contract.as_ref()?;
        let generics = self.function.types_and_consts().map(|generic| match generic.kind {
            GenericKind::Const => generic.declaration.clone(),
            _ => code!(self.span, "$name: ?::core::marker::Sized", name = generic.name),
        });
        Some(code!(
            self.span,
            "#[doc(hidden)] $quiet $head struct $name<$generics>(::core::marker::PhantomData<fn($types)>);",
            quiet,
            head = self.head(),
            name = self.marker_name(),
            generics = with_commas(generics),
            types = self.for_each_type("&$name,"),
        ))
    }

    /// `prepare_NAME`, and `prepare_NAME_for`, which takes a value of each type parameter, as closures have no names.
    pub fn preparing_methods(&self) -> TokenStream {
        let (function, span) = (self.function, self.span);
        let Some(contract) = &self.settings.contract else { return TokenStream::new() };
        let numbers = |values: &[u64]| with_commas(values.iter().map(|&value| Literal::u64_unsuffixed(value)));
        let optional = |value: Option<TokenStream>| match value {
            Some(value) => code!(span, "::core::option::Option::Some($value)", value),
            None => code!(span, "::core::option::Option::None"),
        };
        let tuple = |values: &[u64]| code!(span, "($values)", values = numbers(values));
        let body = code!(
            span,
            "::cuda_core::PreparedLaunch::__new(
                self.0.context(), $id, config.into(), $name, $block, $threads, $shared,
            )",
            id = self.id(),
            name = self.name_literal(),
            block = optional(contract.block.map(|block| tuple(&block))),
            threads = optional(self.settings.most_threads.clone()),
            shared = optional(contract.dynamic_shared.map(|range| tuple(&range))),
        );
        let config = match contract.domain {
            Some(axes) => code!(span, &format!("::cuda_core::LaunchConfig{axes}D")),
            None => code!(span, "impl ::core::convert::Into<::cuda_core::LaunchConfig>"),
        };
        let method = |name: Ident, witnesses: TokenStream| {
            code!(
                span,
                "/// Checks a launch's shape against the kernel's contract.
                $head fn $name<$generics>(&self, $witnesses config: $config)
                    -> ::core::result::Result<::cuda_core::PreparedLaunch<$marker>, ::cuda_core::LaunchContractError>
                    $where_clause { $body }",
                head = self.head(),
                name,
                generics = function.generic_declarations(),
                witnesses,
                config,
                marker = self.marker(),
                where_clause = function.where_clause,
                body,
            )
        };
        let witnesses = self.for_each_type("_: &$name,");
        let plain = self.derived_name("prepare_", "").map(|name| method(name, TokenStream::new()));
        let inferring = self.derived_name("prepare_", "_for").filter(|_| !witnesses.is_empty());
        [plain, inferring.map(|name| method(name, witnesses))].to_tokens()
    }

    fn for_each_type(&self, text: &str) -> TokenStream {
        let types = self.function.generics.iter().filter(|generic| generic.kind == GenericKind::Type);
        types.map(|generic| code!(self.span, text, name = generic.name)).collect()
    }

    /// A statement for each of `requires`, which returns if it does not hold.
    pub fn requirement_checks(&self, form: Form) -> TokenStream {
        let relations = self.settings.contract.iter().flat_map(|contract| &contract.requires);
        let checks = relations.filter_map(|relation| {
            let operator = relation.split(' ').find(|word| word.starts_with(['<', '>', '=', '!']))?;
            let (left, right) = relation.split_once(operator)?;
            Some(code!(
                self.span,
                "::cuda_host::__private::require($name, $relation, $left, $right, |a, b| a $operator b)?;",
                name = self.name_literal(),
                relation = Literal::string(relation),
                left = self.exact(left.parse().ok()?, form),
                right = self.exact(right.parse().ok()?, form),
                operator = code!(self.span, operator),
            ))
        });
        checks.collect()
    }

    /// One side of a relation, in arithmetic that cannot wrap.
    fn exact(&self, side: TokenStream, form: Form) -> TokenStream {
        let exact = |term: TokenStream| code!(self.span, "::cuda_host::__private::Exact::of($term as i128)", term);
        let (tokens, mut parts, mut at) = (list(side), Vec::new(), 0);
        while let Some(token) = tokens.get(at) {
            let is_length = tokens.get(at + 1).is_some_and(|next| is_punct(next, '.'));
            let named = self.parameters.iter().find(|parameter| plain_name(parameter.name) == token.to_string());
            parts.push(match (token, named) {
                (_, Some(named)) if is_length => {
                    exact(code!(self.span, "$packed.length()", packed = named.packed(form)))
                }
                (_, Some(named)) => exact(named.name.to_tokens()),
                (TokenTree::Literal(_), _) => exact(code!(self.span, &format!("{token}u64"))),
                (TokenTree::Group(group), _) => regroup(group, self.exact(group.stream(), form)).to_tokens(),
                _ => token.to_tokens(),
            });
            at += if is_length { ["a", ".", "len", "()"].len() } else { 1 };
        }
        parts.to_tokens()
    }
}
