//! The arguments of `#[launch_contract]`.

use proc_macro::{Delimiter, Span, TokenTree};

use crate::function::{Attribute, Function};
use crate::literals::integer_of;
use crate::tokens::{
    Error, Result, Syntax, compact_text, fail, flattened, group_of, is_punct, is_word, plain_name, span_of,
    split_commas,
};

const KEYS: &str = "`domain`, `coordinates`, `block`, `dynamic_shared`, `dynamic_shared_range`, \
                    `dynamic_shared_alignment`, `min_compute_capability` and `requires`";

pub struct Contract {
    pub span: Span,
    pub domain: Option<u64>,
    pub block: Option<[u64; 3]>,
    /// The least and the most bytes.
    pub dynamic_shared: Option<[u64; 2]>,
    pub dynamic_shared_alignment: u64,
    pub has_u32_coordinates: bool,
    /// 90 for (9, 0).
    pub capability: Option<u64>,
    /// Each like `a.len() >= n * 2`, with decimal literals.
    pub requires: Vec<String>,
}

impl Contract {
    pub fn parse(attribute: &Attribute, function: &Function) -> Result<Contract> {
        let mut contract = Contract {
            span: attribute.span,
            domain: None,
            block: None,
            dynamic_shared: None,
            dynamic_shared_alignment: 16,
            has_u32_coordinates: false,
            capability: None,
            requires: Vec::new(),
        };
        let mut seen = Vec::new();
        for entry in split_commas(&flattened(attribute.arguments.clone()), Syntax::Expressions) {
            let span = span_of(entry, attribute.span);
            if entry.len() < 3 || !is_punct(&entry[1], '=') {
                return fail(span, format!("expected `key = value`; the keys are {KEYS}"));
            }
            let key = entry[0].to_string();
            contract.read(&key, span, &entry[2..], function)?;
            let subject = key.trim_end_matches("_range").to_owned();
            if seen.contains(&subject) {
                return fail(span, format!("`{subject}` is given twice"));
            }
            seen.push(subject);
        }
        Ok(contract)
    }

    fn read(&mut self, key: &str, key_span: Span, value: &[TokenTree], function: &Function) -> Result<()> {
        let expected = |what: &str| Error::new(value[0].span(), format!("`{key}` is {what}"));
        match key {
            "domain" => {
                let axes = integer_of(value).filter(|axes| (1..=3).contains(axes));
                self.domain = Some(axes.ok_or(expected("1, 2 or 3"))?);
            }
            "coordinates" if value.len() == 1 && is_word(&value[0], "u32") => self.has_u32_coordinates = true,
            "coordinates" => return Err(expected("`u32`, or is left out")),
            "block" => {
                let is_block = |&[x, y, z]: &[u64; 3]| (1..=1024).contains(&(x * y).saturating_mul(z));
                let block = integers_of(value).filter(is_block);
                self.block = Some(block.ok_or(expected("`(x, y, z)` in integer literals, with 1 to 1024 threads"))?);
            }
            "dynamic_shared" => {
                let bytes = integer_of(value).filter(|&bytes| bytes <= u32::MAX.into());
                self.dynamic_shared = Some([bytes.ok_or(expected("a count of bytes, as a `u32` literal"))?; 2]);
            }
            "dynamic_shared_range" => {
                let range = integers_of(value).filter(|[least, most]| least <= most);
                self.dynamic_shared = Some(range.ok_or(expected("`(least, most)` bytes, in integer literals"))?);
            }
            "dynamic_shared_alignment" => {
                let alignment = integer_of(value).filter(|bytes| bytes.is_power_of_two() && *bytes <= u32::MAX.into());
                self.dynamic_shared_alignment = alignment.ok_or(expected("a power of two, as a `u32` literal"))?;
            }
            "min_compute_capability" => {
                let version = integers_of(value).filter(|[_, minor]| *minor < 10);
                let [major, minor] = version.ok_or(expected("`(major, minor)`, such as `(9, 0)`"))?;
                self.capability = Some(major * 10 + minor);
            }
            "requires" => {
                let relations = parenthesised(value).ok_or(expected("a list of comparisons, in parentheses"))?;
                for relation in split_commas(&relations, Syntax::Expressions) {
                    self.requires.push(relation_text(relation, span_of(relation, value[0].span()), function)?);
                }
            }
            _ => return fail(key_span, format!("#[launch_contract] has no `{key}`; its keys are {KEYS}")),
        }
        Ok(())
    }

    /// Refuses a contract that no launch could meet.
    pub fn check_against(&self, most_threads: Option<u64>, cluster: Option<[u64; 3]>) -> Result<()> {
        let threads = self.block.map_or(1, |block| block.iter().product());
        if let Some(most) = most_threads.filter(|&most| threads > most) {
            return fail(self.span, format!("the block has {threads} threads, but #[launch_bounds] allows {most}"));
        }
        let axes = self.domain.unwrap_or(3) as usize;
        for (what, shape) in [("block", self.block), ("cluster", cluster)] {
            if shape.is_some_and(|shape| shape[axes..].iter().any(|&extent| extent != 1)) {
                return fail(self.span, format!("the {what} has more axes than `domain = {axes}` allows"));
            }
        }
        Ok(())
    }
}

fn parenthesised(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    let [only] = tokens else { return None };
    Some(flattened(group_of(only, Delimiter::Parenthesis)?.stream()))
}

/// A tuple of `u32` literals.
fn integers_of<const N: usize>(tokens: &[TokenTree]) -> Option<[u64; N]> {
    let inside = parenthesised(tokens)?;
    let parts = split_commas(&inside, Syntax::Expressions).into_iter();
    let values = parts.map(|part| integer_of(part).filter(|&value| value <= u32::MAX.into()));
    values.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn relation_text(tokens: &[TokenTree], span: Span, function: &Function) -> Result<String> {
    let is_comparing = |token: &&TokenTree| "<>=!".chars().any(|character| is_punct(token, character));
    let start = tokens.iter().take_while(|token| !is_comparing(token)).count();
    let end = start + tokens[start..].iter().take_while(is_comparing).count();
    let operator = compact_text(&tokens[start..end]);
    if !["<", "<=", "==", "!=", ">=", ">"].contains(&operator.as_str()) {
        return fail(span, "each of `requires` is one comparison, such as `a.len() >= n * 2`");
    }
    let (left, right) = (sum_text(&tokens[..start], span, function)?, sum_text(&tokens[end..], span, function)?);
    Ok(format!("{left} {operator} {right}"))
}

fn sum_text(mut tokens: &[TokenTree], span: Span, function: &Function) -> Result<String> {
    let grammar = "`requires` compares integer literals, integer parameters and `slice.len()`, joined by + - and *";
    let mut text = String::new();
    loop {
        let end = tokens.iter().take_while(|token| !"+-*".chars().any(|sign| is_punct(token, sign))).count();
        let term = &tokens[..end];
        if let Some(value) = integer_of(term) {
            text += &value.to_string();
        } else if let Some(inside) = parenthesised(term) {
            text += &format!("({})", sum_text(&inside, span, function)?);
        } else if let [TokenTree::Ident(name), method @ ..] = term {
            let (plain, method) = (plain_name(name), compact_text(method));
            if !function.parameters.iter().any(|parameter| plain_name(&parameter.name) == plain) {
                return fail(name.span(), format!("`{}` has no parameter `{name}`", function.name));
            }
            if !["", ".len()"].contains(&method.as_str()) {
                return fail(name.span(), grammar);
            }
            text += &(plain + &method);
        } else {
            return fail(span_of(term, span), grammar);
        }
        let Some(sign) = tokens.get(end) else { return Ok(text) };
        text += &format!(" {sign} ");
        tokens = &tokens[end + 1..];
    }
}
