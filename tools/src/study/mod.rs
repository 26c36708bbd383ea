//! A comparison of codes over seeds, after the study of Blake et al.
//!
//! [`runs`] lists what is trained → [`measure`] scores each model → [`summary`] has the table and the plots.

pub mod measure;
pub mod runs;
pub mod summary;
