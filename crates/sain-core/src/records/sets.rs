use crate::Labels;

/// Items numbered from 0, in sets that can be joined: a union-find.
///
/// ```
/// let mut sets = sain_core::DisjointSets::new(4);
/// sets.join(3, 1);
/// assert_eq!((sets.root(3), sets.numbered()), (1, vec![0, 1, 2, 1]));
/// ```
#[derive(Clone, Debug)]
pub struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    /// Each of `count` items in a set of its own.
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    /// The lowest item of the set that holds `item`.
    ///
    /// # Panics
    /// If there is no such item.
    pub fn root(&mut self, mut item: usize) -> usize {
        while self.parents[item] != item {
            self.parents[item] = self.parents[self.parents[item]];
            item = self.parents[item];
        }
        item
    }

    /// Makes one set of those that hold `a` and `b`.
    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// Joins the items that have the same label. A missing label joins nothing.
    pub fn join_equal(&mut self, labels: &Labels) {
        let mut firsts = vec![None; labels.levels().len()];
        for item in 0..labels.len() {
            if let Some(code) = labels.code(item) {
                self.join(item, *firsts[code].get_or_insert(item));
            }
        }
    }

    /// Each item's set, numbered from 0 in the order of first appearance.
    pub fn numbered(mut self) -> Vec<usize> {
        let (mut numbers, mut count) = (Vec::with_capacity(self.parents.len()), 0);
        for item in 0..self.parents.len() {
            let root = self.root(item);
            numbers.push(if root == item { count } else { numbers[root] });
            count += usize::from(root == item);
        }
        numbers
    }
}
