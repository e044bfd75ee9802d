//! A user's own distances. They are code, so a file holds only their names.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sain_core::{Error, ErrorKind, Result, Value};
use sain_metric::Distance;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

thread_local! {
    /// What [`Distances::supply`] offers to this thread's deserialisers, innermost last.
    static SUPPLIED: RefCell<Vec<OwnDistance>> = const { RefCell::new(Vec::new()) };
    /// The name that a deserialiser asked for in vain. Serde's own errors are only text.
    static WANTED: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Your own distances by name, for opening a repository or model that was saved with them.
///
/// ```
/// use sain_core::Value;
/// use sain_encode::{Distances, Metric};
///
/// let same_initial = |a: &Value, b: &Value| f64::from(a.to_string()[..1] != b.to_string()[..1]);
/// let saved = rmp_serde::to_vec_named(&Metric::new().named_distance("code", "initial", same_initial))?;
///
/// let open = || rmp_serde::from_slice::<Metric>(&saved).map_err(|error| sain_core::Error::External(error.into()));
/// assert!(open().is_err());
/// assert!(Distances::new().with("initial", same_initial).supply(open).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Distances(Vec<OwnDistance>);

impl Distances {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a distance under the name it was saved with. That is its criterion's name, unless it was
    /// [given another](crate::Metric::named_distance).
    pub fn with(mut self, name: impl Into<String>, distance: impl Distance + 'static) -> Self {
        self.0.push(OwnDistance::new(name.into(), distance));
        self
    }

    /// Runs `open`. Any metric that it deserialises on this thread takes its distances from these.
    pub fn supply<T>(&self, open: impl FnOnce() -> Result<T>) -> Result<T> {
        /// Withdraws the offer, even if `open` panics.
        struct Offer(usize);
        impl Drop for Offer {
            fn drop(&mut self) {
                SUPPLIED.with_borrow_mut(|supplied| supplied.truncate(self.0));
            }
        }
        let _offer = Offer(SUPPLIED.with_borrow(Vec::len));
        SUPPLIED.with_borrow_mut(|supplied| supplied.extend_from_slice(&self.0));
        WANTED.set(None);
        open().map_err(|error| WANTED.take().map_or(error, |name| unsupplied(&name)))
    }
}

fn unsupplied(name: &str) -> Error {
    let problem = format!("it was saved with a distance of your own, called {name:?}");
    Error::new(ErrorKind::External, problem, "open it from a program that supplies that distance")
}

#[derive(Clone)]
pub(crate) struct OwnDistance {
    name: String,
    code: Arc<dyn Distance>,
    faults: Arc<Faults>,
}

/// The answers outside [0, 1]: how many there were, and the bits of the last.
#[derive(Default)]
struct Faults {
    count: AtomicU64,
    last: AtomicU64,
}

impl OwnDistance {
    pub(crate) fn new(name: String, code: impl Distance + 'static) -> Self {
        Self { name, code: Arc::new(code), faults: Arc::default() }
    }

    /// The same code, with a count of faults of its own.
    pub(crate) fn fresh(&self) -> Self {
        Self { faults: Arc::default(), ..self.clone() }
    }

    /// An answer outside [0, 1] is counted as a fault, and 1 stands in until the work can stop.
    pub(crate) fn between(&self, a: &Value, b: &Value) -> f64 {
        let distance = self.code.distance(a, b);
        if (0.0..=1.0).contains(&distance) {
            return distance + 0.0;
        }
        self.faults.last.store(distance.to_bits(), Ordering::SeqCst);
        self.faults.count.fetch_add(1, Ordering::SeqCst);
        1.0
    }

    pub(crate) fn fault_count(&self) -> u64 {
        self.faults.count.load(Ordering::SeqCst)
    }

    pub(crate) fn fault(&self) -> Error {
        let last = f64::from_bits(self.faults.last.load(Ordering::SeqCst));
        let problem = format!("your distance {:?} returned {last}", self.name);
        Error::new(ErrorKind::External, problem, "make it return a number from 0 to 1, capping it if need be")
    }
}

impl fmt::Debug for OwnDistance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OwnDistance({:?})", self.name)
    }
}

impl PartialEq for OwnDistance {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Serialize for OwnDistance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for OwnDistance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let found = SUPPLIED.with_borrow(|all| all.iter().rfind(|own| own.name == name).map(Self::fresh));
        found.ok_or_else(|| {
            let error = serde::de::Error::custom(unsupplied(&name));
            WANTED.set(Some(name));
            error
        })
    }
}
