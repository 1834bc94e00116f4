//! The attributes and macros that `cuda_device` and `cuda_host` export.
