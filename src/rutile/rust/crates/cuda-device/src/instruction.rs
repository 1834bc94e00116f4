//! How this crate writes an instruction: as PTX for a GPU, and as its meaning for the CPU.

/// A value that fits the low bits of a `u64`, which is how the primitives take and give numbers.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

impl Word for () {
    #[inline]
    fn to_word(self) -> u64 {
        0
    }

    #[inline]
    fn from_word(_: u64) {}
}

macro_rules! words {
    ($($type:ty: |$value:ident| $to:expr, |$word:ident| $from:expr;)*) => {$(
        impl Word for $type {
            #[inline]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }

            #[inline]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

words! {
    bool: |value| value as u64, |word| word as u32 != 0;
    u16: |value| value as u64, |word| word as u16;
    u32: |value| value as u64, |word| word as u32;
    i32: |value| value as u32 as u64, |word| word as i32;
    u64: |value| value, |word| word;
    i64: |value| value as u64, |word| word as i64;
    f32: |value| value.to_bits() as u64, |word| f32::from_bits(word as u32);
    f64: |value| value.to_bits(), |word| f64::from_bits(word);
}

/// `ptx!(effects, constraints, template, operands..)` gives its one result, or `()`. After `[n]` it gives n words.
macro_rules! ptx {
    (@options pure) => { "" };
    (@options warp) => { "volatile,convergent" };
    (@options memory) => { "volatile,memory" };
    (@options barrier) => { "volatile,memory,convergent" };
    ([$count:expr] $effects:ident, $constraints:expr, $template:expr $(, $operand:expr)* $(,)?) => {{
        const TEXT: &str = concat!($constraints, "|", $crate::instruction::ptx!(@options $effects), "|", $template);
        let mut results = [0u64; $count];
        #[allow(unused_unsafe)]
        unsafe {
            $crate::sys::rutile_ptx(
                TEXT as *const str as *const u8,
                const { TEXT.len() },
                &raw mut results as *mut u64
                $(, $crate::instruction::Word::to_word($operand))*
            )
        };
        results
    }};
    ($effects:ident, $($rest:tt)*) => {
        $crate::instruction::Word::from_word($crate::instruction::ptx!([1] $effects, $($rest)*)[0])
    };
}

/// Defines pure functions that are one instruction each: `name(a: T, ..) -> R = constraints, template, meaning;`.
macro_rules! arithmetic {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $type:ty),*) -> $result:ty =
        $constraints:expr, $template:expr, $meaning:expr;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("`", $template, "`")]
        #[inline]
        pub fn $name($($operand: $type),*) -> $result {
            if $crate::sys::rutile_on_gpu() {
                $crate::instruction::ptx!(pure, $constraints, $template $(, $operand)*)
            } else {
                $meaning
            }
        }
    )*};
}

/// Defines functions that only order or await work which the CPU does at once: `name(a: T, ..) = effects, ..;`.
macro_rules! nothing_on_the_cpu {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $type:ty),*) =
        $effects:ident, $constraints:expr, $template:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name($($operand: $type),*) {
            if $crate::sys::rutile_on_gpu() {
                $crate::instruction::ptx!($effects, $constraints, $template $(, $operand)*)
            }
        }
    )*};
}

pub(crate) use {arithmetic, nothing_on_the_cpu, ptx};

/// What PTX takes for a pointer to shared memory.
#[inline]
pub fn shared<T>(pointer: *const T) -> u32 {
    crate::sys::rutile_shared_address(pointer as *const u8)
}
