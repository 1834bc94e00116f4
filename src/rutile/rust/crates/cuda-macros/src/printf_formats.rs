//! Reads the format of `gpu_printf!`, in Rust's syntax or in C's, into fields in Python's.

pub enum Piece {
    Text(String),
    Field(Field),
}

pub struct Field {
    /// A position, a name, or nothing for the next in turn.
    pub argument: String,
    pub class: Class,
    /// The fill and the alignment, if they were given.
    alignment: String,
    /// The sign, `#` and `0`.
    flags: String,
    width: String,
    /// The precision and the presentation.
    style: String,
}

/// What a field can show. Each but `Text` names a trait of `cuda_device::__private`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Number,
    Integer,
    Bits,
    Character,
    Float,
    Text,
}

impl Field {
    /// As `str.format` takes it.
    pub fn python(&self, class: Class) -> String {
        let Field { alignment, flags, width, style, .. } = self;
        if class == Class::Number && flags.is_empty() {
            // `str` gives a float its shortest digits.
            let alignment = if alignment.is_empty() && !width.is_empty() { ">" } else { alignment };
            return format!("{{!s:{alignment}{width}}}");
        }
        let flags = if class == Class::Text { "" } else { flags };
        format!("{{:{alignment}{flags}{width}{style}}}")
    }

    /// `spec` is flags, a width, a precision and a letter, as both syntaxes have them.
    fn parse(argument: &str, alignment: &str, spec: &str) -> Option<Field> {
        let (flags, rest) = split_while(spec, |character| "+- #0".contains(character));
        let (width, rest) = split_while(rest, |character| character.is_ascii_digit());
        let (precision, letter) = split_while(rest, |character| character == '.' || character.is_ascii_digit());
        let is_count = |digits: &str| digits.parse::<u16>().is_ok_and(|count| count <= 1000);
        let is_precision = precision.strip_prefix('.').is_some_and(is_count);
        if !(width.is_empty() || is_count(width)) || !(precision.is_empty() || is_precision) {
            return None;
        }
        let (class, presentation) = match (letter, is_precision) {
            ("f" | "F" | "e" | "E" | "g" | "G", _) => (Class::Float, letter),
            ("" | "?", true) => (Class::Float, "f"),
            ("" | "?", false) => (Class::Number, ""),
            ("s", _) => (Class::Text, ""),
            ("d" | "i", false) => (Class::Integer, "d"),
            ("u", false) => (Class::Bits, "d"),
            ("x" | "X" | "o" | "b", false) => (Class::Bits, letter),
            ("c", false) if !flags.contains(['+', ' ', '#']) => (Class::Character, letter),
            ("p", false) => (Class::Bits, "x"),
            _ => return None,
        };
        let alignment = if flags.contains('-') { "<" } else { alignment };
        let shown = [
            ('+', flags.contains('+')),
            (' ', flags.contains(' ') && !flags.contains('+')),
            ('#', flags.contains('#') && class != Class::Number || letter == "p"),
            ('0', flags.contains('0') && alignment.is_empty()),
        ];
        Some(Field {
            argument: argument.to_owned(),
            class,
            alignment: alignment.to_owned(),
            flags: shown.iter().filter(|flag| flag.1).map(|flag| flag.0).collect(),
            width: width.to_owned(),
            style: format!("{precision}{presentation}"),
        })
    }
}

fn split_while(text: &str, is_taken: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !is_taken(character)).unwrap_or(text.len()))
}

/// Fields like `{}`, `{name}` and `{:>8.2}`.
pub fn parse_braces(mut format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    loop {
        let (text, rest) = split_while(format, |character| character != '{' && character != '}');
        pieces.push(Piece::Text(text.to_owned()));
        if rest.is_empty() {
            return Ok(pieces);
        }
        if rest.starts_with("{{") || rest.starts_with("}}") {
            pieces.push(Piece::Text(rest[..1].to_owned()));
            format = &rest[2..];
            continue;
        }
        let field = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let inside;
        (inside, format) = field.ok_or("the format has a brace with no partner: write `{{` or `}}` to print one")?;
        let (argument, spec) = inside.split_once(':').unwrap_or((inside, ""));
        let sign = spec.char_indices().take(2).filter(|(_, character)| "<^>".contains(*character)).last();
        let (alignment, spec) = spec.split_at(sign.map_or(0, |(at, _)| at + 1));
        let field = Field::parse(argument.trim(), alignment, spec).filter(|_| !inside.contains('{'));
        pieces.push(Piece::Field(field.ok_or(format!("gpu_printf! has no format `{{{inside}}}`"))?));
    }
}

/// Fields like `%d` and `%8.2f`. Sizes such as `ll` are ignored, since the argument's type is known.
pub fn parse_percents(mut format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        pieces.push(Piece::Text(text.to_owned()));
        let (spec, rest) = split_while(rest, |character| "+- #.".contains(character) || character.is_ascii_digit());
        let mut rest = rest.trim_start_matches(['h', 'l', 'z']).chars();
        let spec = format!("{spec}{}", rest.next().unwrap_or('%'));
        format = rest.as_str();
        pieces.push(if spec == "%" {
            Piece::Text(spec)
        } else {
            let field = Field::parse("", if spec.ends_with('s') { ">" } else { "" }, &spec);
            Piece::Field(field.ok_or(format!("gpu_printf! has no format `%{spec}`"))?)
        });
    }
    pieces.push(Piece::Text(format.to_owned()));
    Ok(pieces)
}
