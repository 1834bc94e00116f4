//! Lazy operations.
