//! Contexts, streams and buffers.
