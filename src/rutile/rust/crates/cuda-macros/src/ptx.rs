//! `ptx_asm!`.

use proc_macro::{Delimiter, Ident, Literal, Span, TokenStream, TokenTree};

use crate::literals::string_of;
use crate::tokens::{
    Result, Syntax, ToTokens, code, compact_text, fail, flattened, generated_at, group_of, list, span_of, split_commas,
    with_commas,
};

const USAGE: &str = r#"expected `out("=r") x`, `inout("+r") x`, `in("r") x`, `clobber("memory")` or `options(..)`"#;
/// How long the text of a "C" operand may be.
const MOST_SPLICED_BYTES: usize = 256;

struct Operand {
    span: Span,
    /// `=`, `+` or nothing.
    access: &'static str,
    kind: char,
    expression: TokenStream,
}

impl Operand {
    /// How many operands of the primitive stand for it. A 128-bit one goes as two halves, and text as none.
    fn width(&self) -> usize {
        match self.kind {
            'C' => 0,
            'q' => 2,
            _ => 1,
        }
    }
}

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let tokens = list(input);
    let parts = split_commas(&tokens, Syntax::Expressions);
    let Some((template, parts)) = parts.split_first().filter(|(template, _)| !template.is_empty()) else {
        return fail(Span::call_site(), "ptx_asm! starts with its template, a string");
    };
    let (mut operands, mut flags) = (Vec::new(), Vec::new());
    for part in parts {
        parse_part(part, &mut operands, &mut flags)?;
    }
    let options = options_of(&flags, &operands)?;
    let constraints = operands.iter().flat_map(|operand| {
        vec![format!("{}{}", operand.access, if operand.kind == 'q' { 'l' } else { operand.kind }); operand.width()]
    });
    let header = format!("{}|{options}|", constraints.collect::<Vec<_>>().join(","));
    Ok(call(text_of(header, template, &operands)?, &operands))
}

fn parse_part(part: &[TokenTree], operands: &mut Vec<Operand>, flags: &mut Vec<(String, Span)>) -> Result<()> {
    let span = span_of(part, Span::call_site());
    let Some(inside) = part.get(1).and_then(|token| group_of(token, Delimiter::Parenthesis)) else {
        return fail(span, USAGE);
    };
    let (inside, expression) = (flattened(inside.stream()), &part[2..]);
    let (access, kinds) = match (compact_text(&part[..1]).as_str(), expression.is_empty()) {
        ("in", false) => ("", "hrlqfdnC"),
        ("out", false) => ("=", "hrlqfd"),
        ("inout", false) => ("+", "hrlqfd"),
        ("clobber", true) if string_of(&inside).is_some_and(|what| what == "memory" || what == "~{memory}") => {
            flags.push(("memory".to_owned(), span));
            return Ok(());
        }
        ("options", true) => {
            for option in split_commas(&inside, Syntax::Expressions) {
                let name = compact_text(option);
                if name != "register_only" && name != "may_diverge" {
                    return fail(span_of(option, span), "the options are `register_only` and `may_diverge`");
                }
                flags.push((name, span));
            }
            return Ok(());
        }
        _ => return fail(span, USAGE),
    };
    let constraint = string_of(&inside).unwrap_or_default();
    let Some(kind) = kinds.chars().find(|kind| constraint == format!("{access}{kind}")) else {
        let choices: Vec<_> = kinds.chars().map(|kind| format!("\"{access}{kind}\"")).collect();
        return fail(
            span_of(&inside, span),
            format!("the constraint of `{}` is one of {}", part[0], choices.join(", ")),
        );
    };
    if !access.is_empty() && operands.last().is_some_and(|last| last.access.is_empty()) {
        return fail(span, "`out` and `inout` operands come before `in` operands");
    }
    operands.push(Operand { span, access, kind, expression: expression.to_tokens() });
    Ok(())
}

fn options_of(flags: &[(String, Span)], operands: &[Operand]) -> Result<&'static str> {
    let find = |name: &str| flags.iter().find(|flag| flag.0 == name).map(|flag| flag.1);
    match (find("register_only"), find("may_diverge"), find("memory")) {
        (None, Some(span), _) => fail(span, "`may_diverge` goes with `register_only`"),
        (None, None, Some(_)) => Ok("volatile,memory,convergent"),
        (None, None, None) => Ok("volatile,convergent"),
        (Some(_), _, Some(span)) => fail(span, "PTX that is `register_only` cannot clobber memory"),
        (Some(span), ..) if operands.iter().all(|operand| operand.access.is_empty()) => {
            fail(span, "PTX that is `register_only` does nothing without an `out` operand")
        }
        (Some(_), None, None) => Ok("convergent"),
        (Some(_), Some(_), None) => Ok(""),
    }
}

/// A constant `&[u8]`, for the primitive.
fn text_of(header: String, template: &[TokenTree], operands: &[Operand]) -> Result<TokenStream> {
    let span = generated_at(template[0].span());
    let Some(written) = string_of(template) else {
        if operands.iter().any(|operand| operand.width() != 1) {
            return fail(span, r#"with a "q" or "C" operand, the template is a string literal"#);
        }
        let header = Literal::string(&header);
        return Ok(code!(span, "::core::concat!($header, $template).as_bytes()", header, template));
    };
    let place_of = |number: usize| operands[..number].iter().map(Operand::width).sum::<usize>();
    let (before, after) = wide_moves(operands, place_of);
    let (mut text, mut pieces, mut capacity) = (header + &before, Vec::new(), 0);
    let mut rest = written.as_str();
    while let Some((plain, marked)) = rest.split_once('%') {
        text += plain;
        if let Some(remainder) = marked.strip_prefix('%') {
            (text, rest) = (text + "%%", remainder);
            continue;
        }
        rest = marked.trim_start_matches(|character: char| character.is_ascii_digit());
        let digits = &marked[..marked.len() - rest.len()];
        if digits.is_empty() {
            return fail(span, "`%` starts an operand's number: write a register of PTX with two, as in `%%laneid`");
        }
        let Some(number) = digits.parse::<usize>().ok().filter(|&number| number < operands.len()) else {
            return fail(span, format!("the template has `%{digits}`, but there is no such operand"));
        };
        match operands[number].kind {
            'q' => text += &format!("rutile_wide{number}"),
            'C' => {
                capacity += text.len() + MOST_SPLICED_BYTES;
                pieces.push(Literal::byte_string(std::mem::take(&mut text).as_bytes()).to_tokens());
                pieces.push(operands[number].expression.clone());
            }
            _ => text += &format!("%{}", place_of(number)),
        }
    }
    text = text + rest + &after;
    let last = Literal::byte_string(text.as_bytes());
    if pieces.is_empty() {
        return Ok(last.to_tokens());
    }
    let joined = "const { &::cuda_device::__private::Joined::<$capacity>::of(&[$pieces $last]) }.bytes()";
    Ok(code!(span, joined, capacity = capacity + text.len(), pieces = with_commas(pieces), last))
}

/// The PTX before and after the template, that joins and splits the halves of 128-bit operands.
fn wide_moves(operands: &[Operand], place_of: impl Fn(usize) -> usize) -> (String, String) {
    let (mut before, mut after) = (String::new(), String::new());
    for (number, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.kind == 'q') {
        let halves = format!("{{%{}, %{}}}", place_of(number), place_of(number) + 1);
        before += &format!(".reg .b128 rutile_wide{number};\n");
        if operand.access != "=" {
            before += &format!("mov.b128 rutile_wide{number}, {halves};\n");
        }
        if !operand.access.is_empty() {
            after += &format!("mov.b128 {halves}, rutile_wide{number};\n");
        }
    }
    if before.is_empty() { (before, after) } else { (format!("{{\n{before}"), format!("\n{after}}}")) }
}

/// It has no `unsafe` block, so that the user needs one.
fn call(text: TokenStream, operands: &[Operand]) -> TokenStream {
    let (mut reads, mut arguments, mut writes, mut results) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (number, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.kind != 'C') {
        let span = generated_at(operand.span);
        let local = |role: &str| Ident::new(&format!("__rutile_{role}{number}"), span);
        let (bits, mut place) = (local("bits"), operand.expression.clone());
        let is_wide = operand.kind == 'q';
        let register = format!(
            "::cuda_device::__private::Register::<'{}', {}>",
            operand.kind,
            if is_wide { "(u64, u64)" } else { "u64" }
        );
        let register = code!(span, &register);
        if operand.access == "+" {
            reads.push(code!(span, "let $pointer = &raw mut $place;", pointer = local("place"), place));
            place = code!(span, "* $pointer", pointer = local("place"));
        }
        if operand.access != "=" {
            reads.push(code!(span, "let $bits = $register::bits($place);", bits, register, place));
            arguments.push(code!(span, if is_wide { "$bits.0, $bits.1" } else { "$bits" }, bits));
        }
        if !operand.access.is_empty() {
            let text =
                if is_wide { "(__rutile_results[$at], __rutile_results[$at + 1])" } else { "__rutile_results[$at]" };
            let value = code!(span, text, at = results);
            if place.to_string() != "_" {
                writes.push(code!(span, "$place = $register::of_bits($value);", place, register, value));
            }
            results += operand.width();
        }
    }
    code!(
        Span::mixed_site(),
        "{
            $reads
            let __rutile_text: &[u8] = $text;
            let mut __rutile_results = [0u64; $results];
            ::cuda_device::sys::rutile_ptx(
                __rutile_text as *const [u8] as *const u8, __rutile_text.len(), &raw mut __rutile_results as *mut u64,
                $arguments
            );
            $writes
        }",
        reads,
        text,
        results,
        arguments = with_commas(arguments),
        writes,
    )
}
