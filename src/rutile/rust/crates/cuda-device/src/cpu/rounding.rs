//! Floats narrower than `f64`, in each of PTX's rounding modes.

#[derive(Clone, Copy)]
pub enum Mode {
    Nearest,
    NearestAway,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The bits of the largest finite number. Those of infinity follow, unless it is followed by the only NaN.
    largest: u32,
}

pub const F32: Format = Format { exponent_bits: 8, fraction_bits: 23, largest: 0x7f7f_ffff };
pub const TF32: Format = Format { exponent_bits: 8, fraction_bits: 10, largest: 0x3_fbff };
pub const BF16: Format = Format { exponent_bits: 8, fraction_bits: 7, largest: 0x7f7f };
pub const F16: Format = Format { exponent_bits: 5, fraction_bits: 10, largest: 0x7bff };
pub const E5M2: Format = Format { exponent_bits: 5, fraction_bits: 2, largest: 0x7b };
pub const E4M3: Format = Format { exponent_bits: 4, fraction_bits: 3, largest: 0x7e };

#[inline]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    #[inline]
    fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    #[inline]
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    /// Ignores bits above the format's own.
    #[inline]
    pub fn widen(self, bits: u32) -> f64 {
        let (magnitude, nan) = (bits & (self.sign() - 1), self.sign() - 1);
        let above_least = (magnitude >> self.fraction_bits).saturating_sub(1);
        let value = if magnitude <= self.largest {
            let last_place = self.least_exponent() + above_least as i32 - self.fraction_bits as i32;
            (magnitude - (above_least << self.fraction_bits)) as f64 * power_of_two(last_place)
        } else if magnitude == self.largest + 1 && magnitude != nan {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() != 0 { -value } else { value }
    }

    /// A NaN becomes PTX's canonical one.
    #[inline]
    pub fn narrow(self, value: f64, mode: Mode) -> u32 {
        if value.is_nan() {
            return self.sign() - 1;
        }
        let (bits, is_negative) = (value.to_bits(), value.is_sign_negative());
        let exponent = (bits >> 52 & 0x7ff) as i32 - 1023;
        let significand = bits & ((1 << 52) - 1) | ((exponent > -1023) as u64) << 52;
        let above_least = exponent - self.least_exponent();
        let dropped = 52 - self.fraction_bits as i32 - if above_least < 0 { above_least } else { 0 };
        let dropped = if dropped > 60 { 60 } else { dropped };
        let (half, outwards) = (1u64 << (dropped - 1), (1u64 << dropped) - 1);
        let increment = match mode {
            Mode::Nearest => half - 1 + (significand >> dropped & 1),
            Mode::NearestAway => half,
            Mode::Down if is_negative => outwards,
            Mode::Up if !is_negative => outwards,
            _ => 0,
        };
        let field = if above_least > 0 { (above_least as u64) << self.fraction_bits } else { 0 };
        let magnitude = field + ((significand + increment) >> dropped);
        let limit = self.largest + (increment != 0 || exponent == 1024) as u32;
        (if magnitude > limit as u64 { limit } else { magnitude as u32 }) | if is_negative { self.sign() } else { 0 }
    }

    /// PTX's `.satfinite`.
    #[inline]
    pub fn finite(self, value: f64) -> f64 {
        let most = self.widen(self.largest);
        if value.abs() > most { most.copysign(value) } else { value }
    }

    /// PTX's `.ftz`.
    #[inline]
    pub fn flushed(self, bits: u32) -> u32 {
        if bits & (self.sign() - 1) < 1 << self.fraction_bits { bits & self.sign() } else { bits }
    }
}

/// PTX's `.relu`, which keeps a NaN.
#[inline]
pub fn relu(value: f64) -> f64 {
    if value <= 0.0 { 0.0 } else { value }
}

/// `a + b`, with its last bit set if it is inexact, so that narrowing it rounds as narrowing the exact sum would.
#[inline]
pub fn sum(a: f64, b: f64, mode: Mode) -> f64 {
    let total = a + b;
    let from_b = total - a;
    let error = (a - (total - from_b)) + (b - from_b);
    if total == 0.0 && matches!(mode, Mode::Down) {
        f64::from_bits((a.to_bits() | b.to_bits()) & 1 << 63)
    } else if error.abs() > 0.0 {
        f64::from_bits((total.to_bits() - ((error < 0.0) != (total < 0.0)) as u64) | 1)
    } else {
        total
    }
}
