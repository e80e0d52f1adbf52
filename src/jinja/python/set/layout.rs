//! Where CPython keeps the members of a set, which is the order in which it gives them.
//!
//! That order is the same on every run only for numbers, and tuples of them.

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use crate::jinja::Value;
use crate::jinja::value::walk;

const LEAST_SLOTS: usize = 8;
/// How many neighbours of a taken slot are tried before a jump.
const NEIGHBOURS: usize = 9;
/// The prime modulo which numbers are hashed.
const MODULUS: i128 = (1 << 61) - 1;

/// Python's `hash()`, if it does not vary from run to run.
pub fn stable_hash(value: &Value) -> Option<u64> {
    let hash = match value {
        Value::Int(number) => (number % MODULUS) as i64,
        Value::Tuple(items) => return walk::inside(value, || tuple_hash(items))?,
        _ => {
            let (numerator, denominator) = value.as_exact()?.to_fraction()?;
            let modulus = BigInt::from(MODULUS);
            let size = (numerator.abs() * denominator.modinv(&modulus)? % &modulus).to_i64()?;
            if numerator.is_negative() { -size } else { size }
        }
    };
    Some(if hash == -1 { -2 } else { hash }.cast_unsigned())
}

/// Rounds of xxHash, as Python has them.
fn tuple_hash(items: &[Value]) -> Option<u64> {
    const PRIME_1: u64 = 0x9E37_79B1_85EB_CA87;
    const PRIME_2: u64 = 0xC2B2_AE3D_27D4_EB4F;
    const PRIME_5: u64 = 0x27D4_EB2F_1656_67C5;
    const LENGTH_SALT: u64 = PRIME_5 ^ 3_527_539;
    let mixed = items.iter().try_fold(PRIME_5, |mixed, item| {
        let sum = mixed.wrapping_add(stable_hash(item)?.wrapping_mul(PRIME_2));
        Some(sum.rotate_left(31).wrapping_mul(PRIME_1))
    })?;
    Some(mixed.wrapping_add(items.len() as u64 ^ LENGTH_SALT))
}

#[derive(Clone)]
enum Slot {
    Empty,
    Vacated,
    Taken(u64, Value),
}

#[derive(Clone)]
pub struct Layout {
    slots: Vec<Slot>,
    taken: usize,
    vacated: usize,
    /// Where `pop` goes on from.
    cursor: usize,
}

impl Default for Layout {
    fn default() -> Layout {
        Layout { slots: vec![Slot::Empty; LEAST_SLOTS], taken: 0, vacated: 0, cursor: 0 }
    }
}

impl Layout {
    pub fn members(&self) -> Vec<Value> {
        let member = |slot: &Slot| match slot {
            Slot::Taken(_, member) => Some(member.clone()),
            _ => None,
        };
        self.slots.iter().filter_map(member).collect()
    }

    fn mask(&self) -> usize {
        self.slots.len() - 1
    }

    /// The slots to try for a hash, without end.
    fn probes(&self, hash: u64) -> impl Iterator<Item = usize> + use<> {
        let mask = self.mask();
        let jump = move |&(index, rest): &(usize, u64)| {
            let rest = rest >> 5;
            Some(((index * 5 + 1).wrapping_add(rest as usize) & mask, rest))
        };
        std::iter::successors(Some((hash as usize & mask, hash)), jump).flat_map(
            move |(index, _)| {
                index..=index + if index + NEIGHBOURS <= mask { NEIGHBOURS } else { 0 }
            },
        )
    }

    fn is_crowded_by(&self, more: usize) -> bool {
        (self.taken + self.vacated + more) * 5 >= self.mask() * 3
    }

    /// `member` must not be there yet.
    pub fn insert(&mut self, hash: u64, member: Value) {
        self.place(hash, member);
        if self.is_crowded_by(0) {
            self.grow();
        }
    }

    fn place(&mut self, hash: u64, member: Value) {
        let mut reusable = None;
        for index in self.probes(hash) {
            match self.slots[index] {
                Slot::Taken(..) => {}
                Slot::Vacated => reusable = Some(index),
                Slot::Empty => {
                    self.slots[reusable.unwrap_or(index)] = Slot::Taken(hash, member);
                    self.vacated -= usize::from(reusable.is_some());
                    self.taken += 1;
                    return;
                }
            }
        }
    }

    fn grow(&mut self) {
        self.rebuild(self.taken * if self.taken > 50_000 { 2 } else { 4 });
    }

    fn rebuild(&mut self, more_than: usize) {
        let size = (more_than + 1).next_power_of_two().max(LEAST_SLOTS);
        let old = std::mem::replace(&mut self.slots, vec![Slot::Empty; size]);
        (self.taken, self.vacated) = (0, 0);
        for slot in old {
            if let Slot::Taken(hash, member) = slot {
                self.place(hash, member);
            }
        }
    }

    /// Before the members of a set or the keys of a dict are added.
    pub fn reserve(&mut self, more: usize) {
        if self.is_crowded_by(more) {
            self.rebuild((self.taken + more) * 2);
        }
    }

    /// Whether `other`'s members, added to this, would be copied slot for slot.
    pub fn can_copy(&self, other: &Layout) -> bool {
        self.taken + self.vacated == 0 && other.vacated == 0 && self.mask() == other.mask()
    }

    pub fn copy_slots(&mut self, other: &Layout) {
        *self = Layout { cursor: self.cursor, ..other.clone() };
    }

    pub fn remove(&mut self, hash: u64, member: &Value) {
        let found = (self.probes(hash))
            .take_while(|index| !matches!(self.slots[*index], Slot::Empty))
            .find(|index| matches!(&self.slots[*index], Slot::Taken(_, known) if known == member));
        if let Some(index) = found {
            self.slots[index] = Slot::Vacated;
            self.taken -= 1;
            self.vacated += 1;
        }
    }

    /// After many members have been removed at once.
    pub fn tidy(&mut self) {
        if self.vacated > self.mask() / 4 {
            self.grow();
        }
    }

    /// The member that `pop` takes.
    pub fn next_to_pop(&mut self) -> Option<Value> {
        let mask = self.mask();
        (0..=mask).map(|step| (self.cursor + step) & mask).collect::<Vec<_>>().into_iter().find_map(
            |index| {
                let Slot::Taken(_, member) = &self.slots[index] else { return None };
                self.cursor = index + 1;
                Some(member.clone())
            },
        )
    }
}
