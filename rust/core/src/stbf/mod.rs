//! Spectro-temporal box filters and their selection by boosting (Ruvolo et al. 2010, section 2).

pub mod bins;
pub mod error;
pub mod filter;
mod gentle_boost;
pub mod integral;
pub mod responses;
pub mod scores;
mod summary;
mod tabu;
pub mod trainer;
