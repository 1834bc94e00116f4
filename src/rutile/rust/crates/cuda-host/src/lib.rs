//! Typed launches.
