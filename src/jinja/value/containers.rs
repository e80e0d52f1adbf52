//! Lists and dicts. A clone is another name for the same container.
//!
//! A lock is held only while one container is read or changed, and never while other containers are
//! compared, printed or called. So a list may contain itself, or change while it is looped over.

use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use indexmap::{Equivalent, IndexMap};

use super::{Value, walk};
use crate::bail;
use crate::diagnostic::Result;

type Map = IndexMap<Value, Value, foldhash::fast::FixedState>;

/// Values behind a lock, which can be dropped however deeply they are nested.
#[derive(Default)]
pub(in crate::jinja) struct Shared<T: Default + 'static>(RwLock<T>);

impl<T: Default> Shared<T> {
    pub fn new(contents: T) -> Self {
        Self(RwLock::new(contents))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a holder that runs template code, which may come back for the same lock.
    pub fn try_write(&self) -> Option<RwLockWriteGuard<'_, T>> {
        match self.0.try_write() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

impl<T: Default> Drop for Shared<T> {
    fn drop(&mut self) {
        walk::release(std::mem::take(self.0.get_mut().unwrap_or_else(PoisonError::into_inner)));
    }
}

#[derive(Clone, Default)]
pub struct List(Arc<Shared<Vec<Value>>>);

impl List {
    pub fn new(items: Vec<Value>) -> Self {
        Self(Arc::new(Shared::new(items)))
    }

    pub fn push(&self, item: impl Into<Value>) {
        let item = item.into();
        self.write().push(item);
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.0.read().get(index).cloned()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.0.read().clone()
    }

    pub fn len(&self) -> usize {
        self.0.read().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(in crate::jinja) fn position(&self, needle: &Value) -> Option<usize> {
        match needle {
            // Comparing with these takes no lock.
            Value::Str(_) | Value::Int(_) | Value::None => {
                self.0.read().iter().position(|item| item == needle)
            }
            _ => self.to_vec().iter().position(|item| item == needle),
        }
    }

    pub(in crate::jinja) fn write(&self) -> RwLockWriteGuard<'_, Vec<Value>> {
        self.0.write()
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// Keeps its keys in the order in which they came.
#[derive(Clone, Default)]
pub struct Dict(Arc<Entries>);

#[derive(Default)]
struct Entries {
    map: Shared<Map>,
    /// Lets a loop notice that one key has gone and another has come.
    removals: AtomicUsize,
}

impl Dict {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.read().get(&TextKey(key)).cloned()
    }

    /// As `get`, with a key of any kind.
    pub fn lookup(&self, key: &Value) -> Option<Value> {
        self.read().get(key).cloned()
    }

    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>) {
        let key = key.into();
        let value = value.into();
        self.write().insert(key, value);
    }

    /// Refuses a key that could change later, as Python does.
    pub(in crate::jinja) fn try_insert(&self, key: Value, value: Value) -> Result<()> {
        if !key.is_hashable() {
            bail!("{} can change, so it cannot be a dict's key or a set's member", key.described());
        }
        self.insert(key, value);
        Ok(())
    }

    pub fn remove(&self, key: &Value) -> Option<Value> {
        let removed = key.is_hashable().then(|| self.write().shift_remove(key))??;
        self.0.removals.fetch_add(1, Relaxed);
        Some(removed)
    }

    pub(in crate::jinja) fn removals(&self) -> usize {
        self.0.removals.load(Relaxed)
    }

    pub fn keys(&self) -> Vec<Value> {
        self.read().keys().cloned().collect()
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.read().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn len(&self) -> usize {
        self.read().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(in crate::jinja) fn read(&self) -> RwLockReadGuard<'_, Map> {
        self.0.map.read()
    }

    pub(in crate::jinja) fn write(&self) -> RwLockWriteGuard<'_, Map> {
        self.0.map.write()
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl FromIterator<(Value, Value)> for Dict {
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(pairs: I) -> Self {
        let map = Shared::new(pairs.into_iter().collect());
        Self(Arc::new(Entries { map, removals: AtomicUsize::new(0) }))
    }
}

/// Finds a string key without making a `Value` of it.
struct TextKey<'a>(&'a str);

impl Hash for TextKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Value> for TextKey<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}
