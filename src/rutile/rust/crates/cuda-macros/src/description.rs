//! The JSON that tells the importer about a kernel.

use std::fmt::Display;

use proc_macro::{Literal, Span, TokenStream};

use crate::contract::Contract;
use crate::function::{Function, GenericKind};
use crate::literals::string_of;
use crate::settings::Settings;
use crate::tokens::{ToTokens, code, compact_text, list, plain_name};

/// Names the kernel among those of a build, by an FNV-1a hash of its tokens.
pub fn key_of(function: &Function) -> String {
    let text = compact_text(&list(function.to_tokens()));
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// A constant expression of type `&str`.
pub fn describe(function: &Function, settings: &Settings, name: &str, key: &str) -> TokenStream {
    let parameters = function.parameters.iter().map(|parameter| {
        let (name, ty) = (quoted(&plain_name(&parameter.name)), quoted(&compact_text(&parameter.ty)));
        format!(r#"{{"name": {name}, "type": {ty}}}"#)
    });
    let generics = function.types_and_consts().map(|generic| {
        format!(
            r#"{{"name": {}, "const": {}}}"#,
            quoted(&plain_name(&generic.name)),
            generic.kind == GenericKind::Const
        )
    });
    let fields = fields(&[
        ("name", quoted(name)),
        ("key", quoted(key)),
        ("unsafe", function.is_unsafe.to_string()),
        ("doc", quoted(&doc_of(function))),
        ("parameters", array(parameters)),
        ("generics", array(generics)),
        ("most_threads", or_null(settings.literal_most_threads())),
        ("cluster", or_null(settings.cluster.map(array))),
        ("cooperative", settings.is_cooperative.to_string()),
        ("contract", or_null(settings.contract.as_ref().map(contract_object))),
    ]);
    let (start, end) = (Literal::string(&format!(r#"{{{fields}, "module": ""#)), Literal::string(r#""}"#));
    code!(Span::call_site(), "::core::concat!($start, ::core::module_path!(), $end)", start, end)
}

fn contract_object(contract: &Contract) -> String {
    let fields = fields(&[
        ("domain", or_null(contract.domain)),
        ("block", or_null(contract.block.map(array))),
        ("dynamic_shared", or_null(contract.dynamic_shared.map(array))),
        ("dynamic_shared_alignment", contract.dynamic_shared_alignment.to_string()),
        ("coordinates_u32", contract.has_u32_coordinates.to_string()),
        ("capability", or_null(contract.capability)),
        ("requires", array(contract.requires.iter().map(|relation| quoted(relation)))),
    ]);
    format!("{{{fields}}}")
}

fn doc_of(function: &Function) -> String {
    let docs = function.attributes.iter().filter(|attribute| attribute.name == "doc");
    let lines: Vec<_> = docs.filter_map(|attribute| string_of(&attribute.arguments)).collect();
    lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn fields(pairs: &[(&str, String)]) -> String {
    pairs.iter().map(|(name, value)| format!(r#""{name}": {value}"#)).collect::<Vec<_>>().join(", ")
}

fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn or_null(value: Option<impl Display>) -> String {
    value.map_or("null".to_owned(), |value| value.to_string())
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
