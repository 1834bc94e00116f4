//! What a kernel's attributes say.

use proc_macro::{Ident, TokenStream, TokenTree};

use crate::contract::Contract;
use crate::function::{Attribute, Function, GenericKind};
use crate::literals::integer_of;
use crate::tokens::{Result, Syntax, ToTokens, fail, flattened, is_punct, is_word, span_of, split_commas};

/// The attributes that `#[kernel]` reads.
pub const LAUNCH_ATTRIBUTES: [&str; 4] = ["launch_bounds", "launch_contract", "cluster_launch", "cooperative_launch"];

#[derive(Default)]
pub struct Settings {
    /// Constant expressions, which may mention the generics.
    pub most_threads: Option<TokenStream>,
    pub least_blocks: Option<TokenStream>,
    pub cluster: Option<[u64; 3]>,
    pub is_cooperative: bool,
    pub contract: Option<Contract>,
    /// The name in `#[kernel(launch_context = name)]`.
    pub launch_context: Option<Ident>,
    /// The types in `#[kernel(f32, i32)]`.
    pub listed_types: Vec<Vec<TokenTree>>,
}

impl Settings {
    pub fn literal_most_threads(&self) -> Option<u64> {
        self.most_threads.clone().and_then(|most| integer_of(&flattened(most)))
    }

    /// Reads the function's attributes, with `#[kernel]` if it is still among them.
    pub fn of(function: &Function) -> Result<Settings> {
        let mut settings = Settings::default();
        for (position, attribute) in function.attributes.iter().enumerate() {
            let name = attribute.name.as_str();
            match name {
                "kernel" => settings.read_kernel_arguments(&attribute.arguments, function)?,
                "launch_bounds" => settings.read_bounds(attribute)?,
                "launch_contract" => settings.contract = Some(Contract::parse(attribute, function)?),
                "cluster_launch" => settings.cluster = Some(read_cluster(attribute)?),
                "cooperative_launch" if attribute.arguments.is_empty() => settings.is_cooperative = true,
                "cooperative_launch" => return fail(attribute.span, "#[cooperative_launch] takes no arguments"),
                _ => continue,
            }
            if function.attributes[..position].iter().any(|earlier| earlier.name == name) {
                return fail(attribute.span, format!("#[{name}] is given twice"));
            }
        }
        if let Some(contract) = &settings.contract {
            contract.check_against(settings.literal_most_threads(), settings.cluster)?;
        }
        Ok(settings)
    }

    pub fn read_kernel_arguments(&mut self, arguments: &[TokenTree], function: &Function) -> Result<()> {
        for argument in split_commas(arguments, Syntax::Types) {
            let span = span_of(argument, function.name.span());
            match &flattened(argument.iter().cloned())[..] {
                // It only permits leaving checks out. They stay, so that a safe kernel is safe.
                [flag] if is_word(flag, "unchecked_indexing") => {}
                [key, equals, TokenTree::Ident(name)] if is_word(key, "launch_context") && is_punct(equals, '=') => {
                    if self.launch_context.replace(name.clone()).is_some() {
                        return fail(span, "`launch_context` is given twice");
                    }
                    if function.parameters.iter().any(|parameter| parameter.name.to_string() == name.to_string()) {
                        return fail(name.span(), format!("`{name}` is already the name of a parameter"));
                    }
                }
                tokens => {
                    let has_one_type = function.types_and_consts().map(|generic| generic.kind).eq([GenericKind::Type]);
                    if !has_one_type || tokens.is_empty() || tokens.get(1).is_some_and(|token| is_punct(token, '=')) {
                        let message = "#[kernel] takes `launch_context = name`, `unchecked_indexing`, \
                                       and, if the kernel has just one type parameter, a list of types";
                        return fail(span, message);
                    }
                    self.listed_types.push(tokens.to_vec());
                }
            }
        }
        Ok(())
    }

    fn read_bounds(&mut self, attribute: &Attribute) -> Result<()> {
        let bounds = split_commas(&attribute.arguments, Syntax::Expressions);
        if !(1..=2).contains(&bounds.len()) || bounds.iter().any(|bound| bound.is_empty()) {
            let message = "expected #[launch_bounds(max_threads)] or #[launch_bounds(max_threads, min_blocks)]";
            return fail(attribute.span, message);
        }
        if integer_of(bounds[0]).is_some_and(|threads| !(1..=1024).contains(&threads)) {
            return fail(bounds[0][0].span(), "a block has from 1 to 1024 threads");
        }
        self.most_threads = Some(bounds[0].to_tokens());
        self.least_blocks = bounds.get(1).map(ToTokens::to_tokens);
        Ok(())
    }
}

fn read_cluster(attribute: &Attribute) -> Result<[u64; 3]> {
    let message = "#[cluster_launch] takes from one to three positive integer literals";
    let extents = split_commas(&attribute.arguments, Syntax::Expressions);
    if !(1..=3).contains(&extents.len()) {
        return fail(attribute.span, message);
    }
    let mut shape = [1; 3];
    for (extent, tokens) in shape.iter_mut().zip(extents) {
        match integer_of(tokens) {
            Some(value @ 1..=0xffff_ffff) => *extent = value,
            _ => return fail(span_of(tokens, attribute.span), message),
        }
    }
    Ok(shape)
}
