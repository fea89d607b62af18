//! How sure the builder is of an answer. Every edge from an actor is drawn from one of these.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribution<T> {
    /// The browser or the page said so, or nothing else fits.
    Known(T),
    /// Others fit too.
    Likeliest(T),
    Unknown,
}

impl<T> Attribution<T> {
    /// Takes the candidates with the likeliest first.
    pub fn among(candidates: impl IntoIterator<Item = T>) -> Self
    where
        T: PartialEq,
    {
        let mut candidates = candidates.into_iter();
        match candidates.next() {
            None => Self::Unknown,
            Some(first) if candidates.all(|other| other == first) => Self::Known(first),
            Some(first) => Self::Likeliest(first),
        }
    }

    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Known(answer) | Self::Likeliest(answer) => Some(answer),
            Self::Unknown => None,
        }
    }

    pub fn doubted(self) -> Self {
        match self {
            Self::Known(answer) => Self::Likeliest(answer),
            other => other,
        }
    }

    /// An answer that rests on another is no surer than that one.
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Attribution<U>) -> Attribution<U> {
        match self {
            Self::Known(answer) => next(answer),
            Self::Likeliest(answer) => next(answer).doubted(),
            Self::Unknown => Attribution::Unknown,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Attribution<U> {
        self.and_then(|answer| Attribution::Known(change(answer)))
    }

    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::Unknown) { other() } else { self }
    }
}
