/// At most `most` evenly spaced positions among `count`.
///
/// ```
/// assert!(sain_core::evenly(10, 4).eq([0, 2, 5, 7]));
/// ```
pub fn evenly(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |at| at * count / taken)
}
