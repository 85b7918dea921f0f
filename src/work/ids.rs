//! Indices that say what they index.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

/// The number of one `Of`, from 0. The limits of a batch keep every list under 2^32.
pub(crate) struct Id<Of>(u32, PhantomData<fn() -> Of>);

impl<Of> Id<Of> {
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(index as u32, PhantomData)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

// These are written out, since deriving would ask the same of `Of`.
impl<Of> Copy for Id<Of> {}

impl<Of> Clone for Id<Of> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Of> Eq for Id<Of> {}

impl<Of> PartialEq for Id<Of> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<Of> Ord for Id<Of> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<Of> PartialOrd for Id<Of> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<Of> Hash for Id<Of> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<Of> fmt::Debug for Id<Of> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<Of> fmt::Display for Id<Of> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A `T` for each `Of`: `By<Task, bool>` has a flag for each task, and `By<Task>` is the tasks themselves.
pub(crate) struct By<Of, T = Of>(Vec<T>, PhantomData<fn() -> Of>);

impl<Of, T> By<Of, T> {
    pub fn repeat(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        vec![value; len].into()
    }

    /// The id that the next value will get.
    #[inline]
    pub fn next_id(&self) -> Id<Of> {
        Id::new(self.0.len())
    }

    #[inline]
    pub fn push(&mut self, value: T) -> Id<Of> {
        let id = self.next_id();
        self.0.push(value);
        id
    }

    /// Makes the value in its place, where [`Self::push`] would move it there.
    #[inline(always)]
    pub fn push_with(&mut self, make: impl FnOnce() -> T) -> Id<Of> {
        let id = self.next_id();
        self.0.extend(std::iter::once_with(make));
        id
    }

    #[inline]
    pub fn get(&self, id: Id<Of>) -> Option<&T> {
        self.0.get(id.index())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id<Of>> + ExactSizeIterator + Clone + use<Of, T> {
        (0..self.0.len()).map(Id::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Id<Of>, &T)> {
        self.ids().zip(&self.0)
    }

    pub fn map<'a, U>(&'a self, convert: impl FnMut(&'a T) -> U) -> By<Of, U> {
        self.0.iter().map(convert).collect()
    }

    pub fn swap(&mut self, a: Id<Of>, b: Id<Of>) {
        self.0.swap(a.index(), b.index());
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Makes it `len` copies of a value, in the memory that it has.
    pub fn refill(&mut self, value: T, len: usize)
    where
        T: Clone,
    {
        self.0.clear();
        self.0.resize(len, value);
    }
}

impl<Of, T> Index<Id<Of>> for By<Of, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id<Of>) -> &T {
        &self.0[id.index()]
    }
}

impl<Of, T> IndexMut<Id<Of>> for By<Of, T> {
    #[inline]
    fn index_mut(&mut self, id: Id<Of>) -> &mut T {
        &mut self.0[id.index()]
    }
}

impl<Of, T> Deref for By<Of, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<Of, T> DerefMut for By<Of, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<Of, T> From<Vec<T>> for By<Of, T> {
    fn from(values: Vec<T>) -> Self {
        Self(values, PhantomData)
    }
}

impl<Of, T> FromIterator<T> for By<Of, T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<Of, T> Default for By<Of, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<Of, T: Clone> Clone for By<Of, T> {
    fn clone(&self) -> Self {
        self.0.clone().into()
    }
}

impl<Of, T: fmt::Debug> fmt::Debug for By<Of, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
