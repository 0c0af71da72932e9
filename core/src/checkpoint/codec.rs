//! The three shapes that stored data is made of: postcard scalars, variants and structures.
//!
//! postcard does not describe itself, so nothing here is derived. A variant has a number that is
//! written out, and so has each field that may be absent. A later release adds numbers and never
//! changes one; an earlier release that meets a new number refuses it and does not misread it.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

/// Why stored bytes were refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Malformed(&'static str),
    /// A number that this release has no meaning for, and what it numbers.
    Unknown(&'static str, u32),
    Version(u32),
    Mode(String),
}

/// A value with a frozen encoding, of at least one byte.
pub(crate) trait Stored: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes a value off the front of `from`.
    fn take(from: &mut &[u8]) -> Result<Self, Flaw>;

    /// Reads a value that must fill `bytes`.
    fn take_all(mut bytes: &[u8]) -> Result<Self, Flaw> {
        let value = Self::take(&mut bytes)?;
        if bytes.is_empty() { Ok(value) } else { Err(Flaw::Malformed("it has bytes left over")) }
    }
}

const UNREADABLE: Flaw = Flaw::Malformed("a value is cut short or out of range");

macro_rules! scalars {
    ($($scalar:ty),*) => {$(
        impl Stored for $scalar {
            fn put(&self, out: &mut Vec<u8>) {
                let mut varint = [0; u128::BITS.div_ceil(7) as usize];
                out.extend_from_slice(postcard::to_slice(self, &mut varint).expect("it has room"));
            }

            fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
                let value;
                (value, *from) = postcard::take_from_bytes(from).map_err(|_| UNREADABLE)?;
                Ok(value)
            }
        }
    )*};
}

scalars!(bool, u8, i32, u32, u64, u128);

impl Stored for Duration {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_nanos().put(out);
    }

    fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
        const SECOND: u128 = 1_000_000_000;
        let nanos = u128::take(from)?;
        let seconds = u64::try_from(nanos / SECOND).map_err(|_| UNREADABLE)?;
        Ok(Self::new(seconds, (nanos % SECOND) as u32))
    }
}

impl<T: Stored> Stored for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
        bool::take(from)?.then(|| T::take(from)).transpose()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
        Ok((A::take(from)?, B::take(from)?))
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self, out);
    }

    fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
        // The list grows as items arrive, so a false count costs nothing.
        (0..u64::take(from)?).map(|_| T::take(from)).collect()
    }
}

impl Stored for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self.as_bytes(), out);
    }

    fn take(from: &mut &[u8]) -> Result<Self, Flaw> {
        Self::from_utf8(Stored::take(from)?).map_err(|_| Flaw::Malformed("a name is not UTF-8"))
    }
}

fn put_list<T: Stored>(items: &[T], out: &mut Vec<u8>) {
    (items.len() as u64).put(out);
    items.iter().for_each(|item| item.put(out));
}

/// Stores an enum as the number of its variant, and then that variant's values in order.
macro_rules! variants {
    ($name:ident, $what:literal {$(
        $code:literal => $variant:ident
        $(($($item:ident: $item_type:ty),*))?
        $({$($field:ident: $field_type:ty),*})?,
    )*}) => {
        impl $crate::checkpoint::codec::Stored for $name {
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                match self {$(
                    Self::$variant $(($($item),*))? $({$($field),*})? => {
                        u32::put(&$code, out);
                        $($(<$item_type>::put($item, out);)*)?
                        $($(<$field_type>::put($field, out);)*)?
                    }
                )*}
            }

            fn take(from: &mut &[u8]) -> Result<Self, $crate::checkpoint::codec::Flaw> {
                match u32::take(from)? {
                    $($code => Ok(Self::$variant
                        $(($(<$item_type as Stored>::take(from)?),*))?
                        $({$($field: <$field_type as Stored>::take(from)?),*})?
                    ),)*
                    code => Err($crate::checkpoint::codec::Flaw::Unknown($what, code)),
                }
            }
        }
    };
}

/// Stores a struct as its required fields in order, then each numbered field that is not zero,
/// false, empty or `None`, then a 0.
///
/// Every field must be listed with its type, so the compiler reports any change to the struct. A
/// new field takes a new number, and its absence must mean what older files meant.
macro_rules! structure {
    ($name:ident, $what:literal ($($required:ident: $required_type:ty),*) {
        $($code:literal => $field:ident: $field_type:ty,)*
    }) => {
        impl $crate::checkpoint::codec::Stored for $name {
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                let Self { $($required,)* $($field,)* } = self;
                $(<$required_type>::put($required, out);)*
                $(if *$field != <$field_type>::default() {
                    u32::put(&$code, out);
                    <$field_type>::put($field, out);
                })*
                out.push(0);
            }

            fn take(from: &mut &[u8]) -> Result<Self, $crate::checkpoint::codec::Flaw> {
                $(let $required = <$required_type as Stored>::take(from)?;)*
                $(let mut $field = <$field_type>::default();)*
                loop {
                    match u32::take(from)? {
                        0 => return Ok(Self { $($required,)* $($field,)* }),
                        $($code => $field = Stored::take(from)?,)*
                        code => return Err($crate::checkpoint::codec::Flaw::Unknown($what, code)),
                    }
                }
            }
        }
    };
}

pub(crate) use {structure, variants};
