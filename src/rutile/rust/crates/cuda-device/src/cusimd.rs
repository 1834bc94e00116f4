//! A few numbers that travel together.

use core::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct CuSimd<T, const N: usize>([T; N]);

pub type Float2 = CuSimd<f32, 2>;
pub type Float4 = CuSimd<f32, 4>;

macro_rules! named {
    ($($name:ident $at:literal)*) => {$(
        #[inline]
        pub fn $name(&self) -> T {
            self.get::<$at>()
        }
    )*};
}

impl<T: Copy, const N: usize> CuSimd<T, N> {
    #[inline]
    pub const fn new(values: [T; N]) -> Self {
        Self(values)
    }

    #[inline]
    pub fn to_array(self) -> [T; N] {
        self.0
    }

    #[inline]
    pub fn get<const AT: usize>(&self) -> T {
        const { assert!(AT < N, "this `CuSimd` has no such element") };
        self.0[AT]
    }

    #[inline]
    pub fn at(&self, index: usize) -> T {
        self.0[index]
    }

    named!(x 0 y 1 z 2 w 3);

    #[inline]
    pub fn xy(&self) -> (T, T) {
        (self.x(), self.y())
    }
}

impl<T, const N: usize> Index<usize> for CuSimd<T, N> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

impl<T, const N: usize> IndexMut<usize> for CuSimd<T, N> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index]
    }
}
