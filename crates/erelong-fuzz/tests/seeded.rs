//! Runs each target on its seeds and on seeded changes to them, so that none rots between runs of the fuzzer.

use erelong_fuzz::TARGETS;
use fastrand::Rng;

fn mutate(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut input, place) = (seed.to_vec(), random.usize(..seed.len()));
    match random.u8(..6) {
        0 => input.truncate(place),
        1 => drop(input.remove(place)),
        2 => input.insert(place, seed[random.usize(..seed.len())]),
        3 => input[place] = random.choice([0, 0x7F, 0x80, 0xFF]).unwrap(),
        _ => input[place] ^= 1 << random.u8(..8),
    }
    input
}

#[test]
fn every_target_accepts_its_seeds_and_takes_changes_to_them_without_a_panic() {
    let seed = std::env::var("ERELONG_SEED").map_or(1, |seed| seed.parse().expect("ERELONG_SEED is a number"));
    for &(name, prepare) in TARGETS {
        println!("{name}, with ERELONG_SEED={seed}");
        let (mut target, mut random) = (prepare(), Rng::with_seed(seed));
        // This one builds a store for each input.
        let is_slow = name == "restored_row";
        random.shuffle(&mut target.seeds);
        for seed in target.seeds.iter().take(if is_slow { 1 } else { usize::MAX }) {
            assert!((target.accepts)(seed), "{name} refuses its seed {}", seed.escape_ascii());
        }

        let inputs = target.seeds.iter().cycle().take(if is_slow { 12 } else { 300 });
        let outcomes = Vec::from_iter(
            inputs
                .map(|seed| (mutate(seed, &mut random), seed))
                .filter(|(input, seed)| input != *seed)
                .map(|(input, _)| (target.accepts)(&input)),
        );
        assert!(outcomes.contains(&false), "{name} refuses nothing");
        assert!(outcomes.contains(&true) || is_slow || name == "raft_log", "no change gets past the checks of {name}");
    }
}
