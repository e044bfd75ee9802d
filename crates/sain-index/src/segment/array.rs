//! Plain numbers in memory that vector code likes, and their stored form.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use serde::de::{self, DeserializeSeed, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const CACHE_LINE: usize = 64;
/// From this size, large pages spare both the faults of filling an array and the address misses of searching it.
const LARGE: usize = 1 << 20;
/// An array is stored in pieces that stay in cache while they are checked and copied.
const PIECE: usize = 1 << 18;

/// An array that starts at a cache line. It is stored as its length, and then its bytes in pieces.
pub(crate) struct Array<T> {
    memory: Memory,
    start: usize,
    size: usize,
    item: PhantomData<T>,
}

enum Memory {
    Heap(Vec<u8>),
    Pages(MmapMut),
}

impl<T: Pod> Array<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        let size = len * size_of::<T>();
        (size >= LARGE).then(|| Self::on_pages(size)).flatten().unwrap_or_else(|| {
            let bytes = vec![0u8; size + CACHE_LINE];
            Self {
                start: bytes.as_ptr().align_offset(CACHE_LINE),
                memory: Memory::Heap(bytes),
                size,
                item: PhantomData,
            }
        })
    }

    fn on_pages(size: usize) -> Option<Self> {
        let pages = MmapMut::map_anon(size).ok()?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Some(Self { memory: Memory::Pages(pages), start: 0, size, item: PhantomData })
    }

    pub(crate) fn of(items: &[T]) -> Self {
        let mut array = Self::zeroed(items.len());
        array.copy_from_slice(items);
        array
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let bytes: &[u8] = match &self.memory {
            Memory::Heap(bytes) => bytes,
            Memory::Pages(pages) => pages,
        };
        cast_slice(&bytes[self.start..][..self.size])
    }
}

impl<T: Pod> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes: &mut [u8] = match &mut self.memory {
            Memory::Heap(bytes) => bytes,
            Memory::Pages(pages) => pages,
        };
        cast_slice_mut(&mut bytes[self.start..][..self.size])
    }
}

impl<T: Pod> Clone for Array<T> {
    fn clone(&self) -> Self {
        Self::of(self)
    }
}

impl<T: Pod> Serialize for Array<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Piece<'a>(&'a [u8]);
        impl Serialize for Piece<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(self.0)
            }
        }
        let pieces = cast_slice::<T, u8>(self).chunks(PIECE);
        let mut list = serializer.serialize_seq(Some(1 + pieces.len()))?;
        list.serialize_element(&self.len())?;
        pieces.into_iter().try_for_each(|piece| list.serialize_element(&Piece(piece)))?;
        list.end()
    }
}

impl<'de, T: Pod> Deserialize<'de> for Array<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Pieces(PhantomData))
    }
}

struct Pieces<T>(PhantomData<T>);

impl<'de, T: Pod> Visitor<'de> for Pieces<T> {
    type Value = Array<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a length and pieces of bytes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Array<T>, A::Error> {
        let cut_short = || de::Error::custom("an array is cut short");
        let len: usize = list.next_element()?.ok_or_else(cut_short)?;
        // Pages cost nothing until they are written, and a damaged length fails here without ending the process.
        let array = match len.saturating_mul(size_of::<T>()) {
            ..LARGE => Some(Array::zeroed(len)),
            size => Array::on_pages(size),
        };
        let mut array = array.ok_or_else(|| de::Error::custom("an array does not fit in memory"))?;
        for piece in cast_slice_mut::<T, u8>(&mut array).chunks_mut(PIECE) {
            list.next_element_seed(Fill(piece))?.ok_or_else(cut_short)?;
        }
        Ok(array)
    }
}

struct Fill<'a>(&'a mut [u8]);

impl<'de> DeserializeSeed<'de> for Fill<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Fill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        if bytes.len() != self.0.len() {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        self.0.copy_from_slice(bytes);
        Ok(())
    }
}

/// A run of bytes for each row.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ragged {
    /// Where each row starts, and where the last one ends.
    offsets: Array<u64>,
    bytes: Array<u8>,
}

impl Ragged {
    pub(crate) fn new<'a>(count: usize, row: impl Fn(usize) -> &'a [u8]) -> Self {
        let mut offsets = Array::zeroed(count + 1);
        let ends: &mut [u64] = &mut offsets;
        (0..count).for_each(|at| ends[at + 1] = ends[at] + row(at).len() as u64);
        let mut bytes = Array::zeroed(ends[count] as usize);
        let all: &mut [u8] = &mut bytes;
        (0..count).for_each(|at| all[ends[at] as usize..ends[at + 1] as usize].copy_from_slice(row(at)));
        Self { offsets, bytes }
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// A row that is not there is empty.
    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        match self.offsets.get(row..row.saturating_add(2)) {
            Some(&[start, end]) => self.bytes.get(start as usize..end as usize).unwrap_or_default(),
            _ => &[],
        }
    }

    pub(crate) fn text(&self, row: usize) -> &str {
        str::from_utf8(self.get(row)).unwrap_or_default()
    }

    /// The same rows, with the sorted `erased` ones empty.
    pub(crate) fn without(&self, erased: &[u32]) -> Self {
        Self::new(
            self.len(),
            |row| if erased.binary_search(&(row as u32)).is_ok() { &[] } else { self.get(row) },
        )
    }
}
