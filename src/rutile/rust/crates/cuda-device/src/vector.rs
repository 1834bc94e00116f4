//! Numbers in groups that are aligned to their size, so that one instruction loads or stores a group.

mod sealed {
    pub trait Sealed {}
}

/// Laid out as an array of `Element`.
pub trait Vector: Copy + sealed::Sealed {
    type Element;
}

macro_rules! vectors {
    ($($name:ident: [$type:ty; $count:literal] $bytes:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($bytes))]
        pub struct $name(pub [$type; $count]);

        impl sealed::Sealed for $name {}

        impl Vector for $name {
            type Element = $type;
        }

        impl $name {
            #[inline]
            pub const fn new(values: [$type; $count]) -> Self {
                Self(values)
            }

            #[inline]
            pub const fn splat(value: $type) -> Self {
                Self([value; $count])
            }

            #[inline]
            pub const fn to_array(self) -> [$type; $count] {
                self.0
            }

            #[inline]
            pub const fn as_slice(&self) -> &[$type] {
                &self.0
            }
        }
    )*};
}

vectors! {
    F32x2: [f32; 2] 8;
    F32x4: [f32; 4] 16;
    F64x2: [f64; 2] 16;
    U32x2: [u32; 2] 8;
    U32x4: [u32; 4] 16;
}

/// How many vectors the elements make, if they are aligned and leave none over.
#[inline]
fn count<V: Vector>(elements: &[V::Element]) -> Option<usize> {
    let bytes = size_of_val(elements);
    if (elements.as_ptr() as usize | bytes) & (size_of::<V>() - 1) == 0 { Some(bytes / size_of::<V>()) } else { None }
}

/// The elements as vectors, if they are aligned and leave none over.
#[inline]
pub fn as_vectors<V: Vector>(elements: &[V::Element]) -> Option<&[V]> {
    Some(unsafe { core::slice::from_raw_parts(elements.as_ptr() as *const V, count::<V>(elements)?) })
}

/// As [`as_vectors`].
#[inline]
pub fn as_vectors_mut<V: Vector>(elements: &mut [V::Element]) -> Option<&mut [V]> {
    let count = count::<V>(elements)?;
    Some(unsafe { core::slice::from_raw_parts_mut(elements.as_mut_ptr() as *mut V, count) })
}
