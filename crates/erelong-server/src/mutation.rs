//! Seeded changes to valid input, for the tests of parsers that the fuzzer cannot link to.

use fastrand::Rng;

/// Changes, adds or drops a few bytes. Most new ones are among those that are `meaningful` to the parser.
pub fn mutated(random: &mut Rng, sound: &[u8], meaningful: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..random.u8(1..4) {
        let at = random.usize(..bytes.len());
        let byte = if random.u8(..4) == 0 { random.u8(..) } else { *random.choice(meaningful).unwrap() };
        match random.u8(..3) {
            0 => bytes[at] = byte,
            1 => bytes.insert(at, byte),
            _ => _ = bytes.remove(at),
        }
    }
    bytes
}
