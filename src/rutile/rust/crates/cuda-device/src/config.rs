//! Types that only name the choices of a generic kernel, so that a library can group them in a trait of its own.

use core::marker::PhantomData;

/// One set of choices.
pub trait Policy: 'static {
    const ID: PolicyId;
}

/// A name for a policy that its author picks, and that stays the same from build to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct PolicyId([u64; 2]);

impl PolicyId {
    pub const fn new(namespace: u64, value: u64) -> Self {
        Self([namespace, value])
    }

    pub const fn namespace(self) -> u64 {
        self.0[0]
    }

    pub const fn value(self) -> u64 {
        self.0[1]
    }
}

pub trait Shape: 'static {
    const RANK: u8;
    /// Those past the rank are 1.
    const EXTENTS: [usize; 3];
    /// The product of the extents, unless it overflows.
    const ELEMENTS: Option<usize>;
}

const fn product([x, y, z]: [usize; 3]) -> Option<usize> {
    if let Some(area) = x.checked_mul(y) { area.checked_mul(z) } else { None }
}

macro_rules! shapes {
    ($($shape:ident<$($extent:ident),*> $rank:literal $extents:expr;)*) => {$(
        pub enum $shape<$(const $extent: usize),*> {}

        impl<$(const $extent: usize),*> $shape<$($extent),*> {
            $(pub const $extent: usize = $extent;)*
        }

        impl<$(const $extent: usize),*> Shape for $shape<$($extent),*> {
            const RANK: u8 = $rank;
            const EXTENTS: [usize; 3] = $extents;
            const ELEMENTS: Option<usize> = product($extents);
        }
    )*};
}

shapes! {
    Shape1<D0> 1 [D0, 1, 1];
    Shape2<D0, D1> 2 [D0, D1, 1];
    Shape3<D0, D1, D2> 3 [D0, D1, D2];
}

macro_rules! choices {
    ($($doc:literal $kind:ident: $($choice:ident)*;)*) => {$(
        #[doc = $doc]
        pub trait $kind: 'static {}
        $(
            pub enum $choice {}
            impl $kind for $choice {}
        )*
    )*};
}

choices! {
    "The order of a tile's elements." Layout: RowMajor ColumnMajor;
    "Where a tile is kept." MemorySpace: Global Shared Register TensorMemory;
    "The threads that work together." Scope: Thread Warp WarpGroup Block Cluster;
    "An operation, which a library names." AtomKind: ;
}

macro_rules! descriptions {
    ($($doc:literal $name:ident $spec:ident { $($parameter:ident $part:ident: $bound:ident),* })*) => {$(
        #[doc = $doc]
        pub struct $name<$($parameter: $bound),*>($(PhantomData<fn() -> $parameter>),*);

        #[doc = concat!("The parts of [`", stringify!($name), "`].")]
        pub trait $spec: 'static {
            $(type $part: $bound;)*
        }

        impl<$($parameter: $bound),*> $spec for $name<$($parameter),*> {
            $(type $part = $parameter;)*
        }
    )*};
}

descriptions! {
    "Describes a tile, and holds none of it."
    Tile TileSpec { S Shape: Shape, L Layout: Layout, M MemorySpace: MemorySpace, Q Scope: Scope }
    "Describes an operation, and does none of it."
    Atom AtomSpec { K Kind: AtomKind, S Shape: Shape, Q Scope: Scope }
}
