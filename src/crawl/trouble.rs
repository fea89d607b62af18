//! Why a request for a page or for robots.txt got no answer to keep.

use crate::capture::Failure;

pub enum Trouble {
    Status(u16),
    Failed(Failure),
}

impl Trouble {
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => [408, 429, 500, 502, 503, 504].contains(status),
            Self::Failed(failure) => failure.is_transient(),
        }
    }

    /// Whether this is how a host that is away or overloaded looks.
    pub fn suggests_outage(&self) -> bool {
        match self {
            Self::Status(status) => [429, 502, 503, 504].contains(status),
            Self::Failed(failure) => {
                matches!(failure, Failure::Network { .. } | Failure::TimedOut { .. }) && self.may_pass()
            }
        }
    }
}
