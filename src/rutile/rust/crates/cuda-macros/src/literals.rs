//! The values of literal tokens.

use proc_macro::TokenTree;

use crate::tokens::flattened;

fn literal_text(tokens: &[TokenTree]) -> Option<String> {
    match &flattened(tokens.iter().cloned())[..] {
        [TokenTree::Literal(literal)] => Some(literal.to_string()),
        _ => None,
    }
}

/// The value, if the tokens are one integer literal.
pub fn integer_of(tokens: &[TokenTree]) -> Option<u64> {
    let text = literal_text(tokens)?.replace('_', "");
    let digits = text.split(['u', 'i']).next()?;
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| digits.starts_with(prefix));
    radix.map_or(digits.parse(), |(_, radix)| u64::from_str_radix(&digits[2..], radix)).ok()
}

/// The value, if the tokens are one string literal.
pub fn string_of(tokens: &[TokenTree]) -> Option<String> {
    let text = literal_text(tokens)?;
    if let Some(raw) = text.strip_prefix('r') {
        return Some(raw.trim_matches('#').strip_prefix('"')?.strip_suffix('"')?.to_owned());
    }
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?;
    let mut value = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        value.push_str(before);
        let (kind, after) = escape.split_at_checked(1)?;
        let from_hex = |digits: &str| char::from_u32(u32::from_str_radix(&digits.replace('_', ""), 16).ok()?);
        let character;
        (character, rest) = match kind {
            "n" => (Some('\n'), after),
            "r" => (Some('\r'), after),
            "t" => (Some('\t'), after),
            "0" => (Some('\0'), after),
            "x" => (from_hex(after.get(..2)?), &after[2..]),
            "u" => after.get(1..)?.split_once('}').map(|(digits, after)| (from_hex(digits), after))?,
            "\n" | "\r" => (None, after.trim_start_matches([' ', '\t', '\n', '\r'])),
            _ => (kind.chars().next(), after),
        };
        value.extend(character);
    }
    Some(value + rest)
}
