//! A compact reference to a part of a list.

/// A part of a list. It is half the size of a slice, and stays valid while the list grows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub length: u32,
}

impl Span {
    /// Appends `items` to `list`, and returns where they are.
    pub fn append<T: Copy>(list: &mut Vec<T>, items: &[T]) -> Span {
        let span = Span {
            start: list.len() as u32,
            length: items.len() as u32,
        };
        list.extend_from_slice(items);
        span
    }

    /// Returns this part of `list`.
    #[inline]
    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[self.start as usize..][..self.length as usize]
    }
}
