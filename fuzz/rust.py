"""Writes Rust programs that compute random expressions on the device and on the host, and print where those differ.

`python -m fuzz.rust FIRST COUNT` runs the programs of so many seeds, on the current device.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

INTEGERS, FLOATS = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"], ["f32", "f64"]
AGREED = "all agree\n"
IN_A_KERNEL = 24

_MAIN = """
const EDGES: [u64; 28] = [
    0, 1, 2, 7, 31, 32, 33, 63, 64, 65, 0x80, 0xff, 0x8000, 0xffff, 1 << 31, 0xffff_ffff, 1 << 32, (1 << 32) + 1,
    (1 << 32) + 33, 1 << 63, !0 >> 1, !0, !1, 0x3ff8 << 48, 0xc020_0000_3f00_0000, 0x7ff << 52, 0x7fc0_0000_7f80_0000,
    0x9e37_79b9_7f4a_7c15,
];

/// Any NaN is as good as another, but the sign of a zero counts.
fn agrees<T: Copy + PartialEq + Debug>(name: &str, f: fn([u64; 3]) -> T, inputs: &[[u64; 3]], words: Vec<u64>) -> bool {
    inputs.iter().zip(words).all(|(&input, word)| {
        let (found, wanted, mut bits) = (unsafe { *(&raw const word).cast::<T>() }, f(input), 0u64);
        unsafe { *(&raw mut bits).cast() = wanted };
        let is_same = bits == word || (found != found && wanted != wanted);
        if !is_same {
            println!("{name}({input:x?}) is {found:?}, not {wanted:?}");
        }
        is_same
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let (stream, module) = (context.default_stream(), kernels::load(&context)?);
    let inputs: Vec<_> = (0..28 * 28 * 28).map(|at| [1, 28, 28 * 28].map(|step| EDGES[at / step % 28])).collect();
    let (given, config) = (DeviceBuffer::from_host(&stream, &inputs)?, LaunchConfig::for_num_elems(28 * 28 * 28));
    let mut all = true;
    CHECKS
    if all {
        println!("all agree");
    }
    Ok(())
}
"""


class Expressions:
    """None panics, and none has a result that Rust leaves open, such as a fused product or the bits of a NaN."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def of(self, type, depth):
        if not depth:
            return f"({self.pick([self._argument] * 3 + [self._constant])(type)})"
        x, y, other = self.of(type, depth - 1), self.of(type, depth - 1), self.pick(INTEGERS + FLOATS)
        comparison = self.pick(["<", "<=", ">", ">=", "==", "!="])
        forms = [
            f"{self.of(other, depth - 1)} as {type}",
            f"{{ let (p, q) = ({x}, {y}); if p {comparison} q {{ p }} else {{ q }} }}",
            f"{{ let (p, q) = ({x}, 0 as {type}); if p {comparison} q {{ p }} else {{ q }} }}",
            f"if {self.of(other, depth - 1)} {comparison} {self.of(other, 0)} {{ {x} }} else {{ {y} }}",
            *(self._of_floats if type in FLOATS else self._of_integers)(type, x, y),
        ]
        return f"({self.pick(forms)})"

    def _argument(self, type):
        word = self.pick("abc")
        floats = {"f64": f"f64::from_bits({word})", "f32": f"f32::from_bits(({word} >> {self.pick([0, 32])}) as u32)"}
        return floats.get(type, f"{word} as {type}")

    def _constant(self, type):
        if type in FLOATS:
            return f"{self.pick(['0.0', '-0.0', '1.0', '-1.5', 'f64::NAN', 'f64::INFINITY'])} as {type}"
        return f"{self.pick([0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 127, 255, -1, -2, 2**31, 2**32])}i64 as {type}"

    def _of_floats(self, type, x, y):
        unary = (f"{x}.{name}()" for name in ("abs", "floor", "round", "sqrt", "trunc"))
        return [f"{x} / {y}", f"{x} % {y}", f"-{x}", f"{x}.mul_add({y}, {self.of(type, 0)})", *unary]

    def _of_integers(self, type, x, y):
        pick, bits, shift = self.pick, int(type[1:]), self.pick(["<<", ">>"])
        count, number = self.of(pick(["u64", "u32", "u16"]), 0), self.of(pick(FLOATS), 1)
        unary = ["wrapping_neg", "swap_bytes", "reverse_bits", *["wrapping_abs", "signum"] * (type[0] == "i")]
        return [
            f"{x} {pick('&|^')} {y}",
            f"{x}.{pick(['wrapping', 'saturating'])}_{pick(['add', 'sub', 'mul'])}({y})",
            f"{x}.checked_{pick(['div', 'rem', 'mul', 'add', 'rem_euclid'])}({y}).unwrap_or(5)",
            f"{x}.{pick(['wrapping_shl', 'wrapping_shr', 'rotate_left', 'rotate_right'])}({count} as u32)",
            f"{{ let n = {count}; if n < {bits} {{ {x} {shift} n }} else {{ 0 }} }}",
            f"{x} {shift} {count}.min({bits - 1})",
            f"{x}.{pick(['leading_zeros', 'trailing_zeros', 'count_ones'])}() as {type}",
            f"{x}.{pick(unary)}()",
            f"{x}.{pick(['min', 'max', 'abs_diff'])}({y}) as {type}",
            f"(({x} as i128).wrapping_mul({y} as i128) >> {bits}) as {type}",
            f"{{ let v = {number}; (if v.is_nan() {{ 1.5 }} else {{ v }}).to_bits() as {type} }}",
        ]


def program(seed, kernel_count):
    expressions, functions, kernels, checks = Expressions(seed), [], [], []
    for kernel in range(kernel_count):
        names = [f"f{kernel}_{at}" for at in range(IN_A_KERNEL)]
        for name in names:
            type = expressions.pick(INTEGERS + FLOATS)
            body = expressions.of(type, expressions.pick([1, 1, 2, 2, 3]))
            functions.append(f"fn {name}([a, b, c]: [u64; 3]) -> {type} {{ {body} }}")
        stores = " ".join(f"*(&raw mut row[{at}]).cast() = {name}(inputs[i.get()]);" for at, name in enumerate(names))
        kernels.append(
            f"#[kernel] pub fn k{kernel}(inputs: &[[u64; 3]], mut out: DisjointSlice<[u64; {IN_A_KERNEL}]>) {{"
            f" if let Some((row, i)) = out.get_mut_indexed() {{ unsafe {{ {stores} }} }} }}"
        )
        checks.append("let mut out = DeviceBuffer::zeroed(&stream, inputs.len())?;")
        checks.append(f"module.k{kernel}(&stream, config, &given, &mut out)?; let rows = out.to_host_vec(&stream)?;")
        for at, name in enumerate(names):
            checks.append(f'all &= agrees("{name}", {name}, &inputs, rows.iter().map(|row| row[{at}]).collect());')
    head = "#![allow(warnings, arithmetic_overflow)]", "use {cuda_core::*, cuda_device::*, std::fmt::Debug};"
    module = "#[cuda_module] mod kernels { use super::*;", *kernels, "}"
    return "\n".join([*head, *functions, *module, _MAIN.replace("CHECKS", "\n".join(checks))])


def run(seed, kernel_count, folder):
    """What the program prints, or why it failed."""
    (path := Path(folder, f"seed{seed}.rs")).write_text(program(seed, kernel_count), encoding="utf-8")
    result = subprocess.run([sys.executable, "-m", "rutile", "run", path], capture_output=True, text=True, timeout=600)
    return f"status {result.returncode}: {result.stderr}" if result.returncode else result.stdout


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    kept = tempfile.mkdtemp()
    findings = {seed: output for seed in range(first, first + count) if (output := run(seed, 12, kept)) != AGREED}
    sys.exit("".join(f"{kept}/seed{seed}.rs:\n{output}" for seed, output in findings.items()) or None)
