//! The arguments of `gpu_printf!`. Each kind of field has a trait, so that the host can show whatever compiles.

use crate::sys::number;

macro_rules! classes {
    ($($class:ident $message:literal;)*) => {$(
        #[diagnostic::on_unimplemented(
            message = $message,
            note = "a `&str` takes `{{:s}}`, and a `char` `{{:c}}`"
        )]
        pub trait $class: Copy {
            /// One of [`number`], and the bits.
            fn shown(self) -> (u32, u64);
        }

        impl<T: $class> $class for &T {
            #[inline]
            fn shown(self) -> (u32, u64) {
                T::shown(*self)
            }
        }
    )*};
}

classes! {
    PrintNumber "gpu_printf! shows numbers and `bool`s, and `{Self}` is neither";
    PrintInteger "this field of gpu_printf! shows an integer, not `{Self}`";
    PrintBits "this field of gpu_printf! shows an integer or a pointer, not `{Self}`";
    PrintCharacter "this field of gpu_printf! shows a `char` or a `u8`, not `{Self}`";
    PrintFloat "this field of gpu_printf! shows a float, not `{Self}`";
}

macro_rules! shown {
    ($($class:ident)*: $type:ty, $generics:tt $number:ident |$value:ident| $bits:expr) => {
        $(shown!(@one $class $type, $generics $number |$value| $bits);)*
    };
    (@one $class:ident $type:ty, [$($generic:ident)?] $number:ident |$value:ident| $bits:expr) => {
        impl<$($generic)?> $class for $type {
            #[inline]
            fn shown(self) -> (u32, u64) {
                let $value = self;
                (number::$number, $bits as _)
            }
        }
    };
}

macro_rules! integers {
    ($($signed:ident $signed_number:ident $unsigned:ident $unsigned_number:ident;)*) => {$(
        shown!(PrintNumber PrintInteger PrintBits: $unsigned, [] $unsigned_number |value| value);
        shown!(PrintNumber PrintInteger: $signed, [] $signed_number |value| value as $unsigned);
        shown!(PrintBits: $signed, [] $unsigned_number |value| value as $unsigned);
    )*};
}

integers! {
    i8 I8 u8 U8;
    i16 I16 u16 U16;
    i32 I32 u32 U32;
    i64 I64 u64 U64;
    isize I64 usize U64;
}
shown!(PrintNumber PrintInteger PrintBits: bool, [] U8 |value| value);
shown!(PrintNumber PrintFloat: f32, [] F32 |value| value.to_bits());
shown!(PrintNumber PrintFloat: f64, [] F64 |value| value.to_bits());
shown!(PrintCharacter: char, [] U32 |value| value);
shown!(PrintCharacter: u8, [] U8 |value| value);
shown!(PrintNumber PrintBits: *const T, [T] U64 |value| value);
shown!(PrintNumber PrintBits: *mut T, [T] U64 |value| value);
