//! Numbers in a case file: a literal or a constant formula, checked against a range as it is read.

use super::{Constants, Formula};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use std::cell::RefCell;
use std::fmt;

thread_local! {
    /// Derived `Deserialize` code has no argument that could carry the constants.
    static CONSTANTS: RefCell<Constants> = RefCell::default();
}

/// Runs `read` with `constants` known to every number that it deserializes.
pub fn with_constants<T>(constants: &Constants, read: impl FnOnce() -> T) -> T {
    let outer = CONSTANTS.replace(constants.clone());
    let result = read();
    CONSTANTS.set(outer);
    result
}

/// Lends `read` the constants of the innermost [`with_constants`].
pub fn known_constants<T>(read: impl FnOnce(&Constants) -> T) -> T {
    CONSTANTS.with_borrow(read)
}

struct AnyNumber;

impl Visitor<'_> for AnyNumber {
    type Value = f64;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number or a constant formula")
    }
    fn visit_f64<E>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }
    fn visit_i64<E>(self, value: i64) -> Result<f64, E> {
        Ok(value as f64)
    }
    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        known_constants(|constants| Formula::constant(text, constants)).map_err(E::custom)
    }
}

macro_rules! number {
    ($name:ident($type:ty), $wanted:literal, $accepts:expr) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
        #[serde(transparent)]
        pub struct $name(pub $type);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = deserializer.deserialize_any(AnyNumber)?;
                let accepts: fn(f64) -> bool = $accepts;
                let refusal = || de::Error::custom(format!("must be {}, not {value:?}", $wanted));
                if value.is_finite() && accepts(value) { Ok(Self(value as $type)) } else { Err(refusal()) }
            }
        }
    };
}

/// Whether `value` is a whole number from 0 to 2^53, up to which an `f64` holds them all.
fn is_whole(value: f64) -> bool {
    value.fract() == 0.0 && (0.0..=(1u64 << 53) as f64).contains(&value)
}

number!(Finite(f64), "a finite number", |_| true);
number!(Positive(f64), "positive and finite", |value| value > 0.0);
number!(NonNegative(f64), "finite and not negative", |value| value >= 0.0);
number!(Whole(u64), "a whole number from 0 to 2^53", is_whole);
number!(Count(u64), "a whole number from 1 to 2^53", |value| is_whole(value) && value >= 1.0);
