//! Exit codes, and how an error gets one.

use std::fmt::Display;
use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done,
    /// A page failed, a graph is invalid, or scans differ.
    Found,
    Signal(i32),
}

/// Bad usage, or input that cannot be used. Nothing was started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub trait OrUsage<T> {
    fn or_usage(self) -> Result<T, Usage>;
}

impl<T, E: Display> OrUsage<T> for Result<T, E> {
    fn or_usage(self) -> Result<T, Usage> {
        self.map_err(|error| Usage(error.to_string()))
    }
}

impl Exit {
    pub fn found_if(is_found: bool) -> Self {
        if is_found { Self::Found } else { Self::Done }
    }
}

pub fn report(outcome: anyhow::Result<Exit>) -> ExitCode {
    ExitCode::from(match outcome {
        Ok(Exit::Done) => 0,
        Ok(Exit::Found) => 1,
        Ok(Exit::Signal(number)) => 128 + number as u8,
        Err(error) => {
            super::log::say_always(&format!("error: {error}"));
            if error.is::<Usage>() || matches!(error.downcast_ref(), Some(crate::fleet::QueueError::Usage(_))) {
                2
            } else {
                3
            }
        }
    })
}
