//! Runs each seed in a process of its own.
//!
//! tokio draws the order of `select!` and of wake-ups from the system's random source, as the store does its ids and
//! tokens. Only a new process under libfaketime has that source seeded. It also lets a crash leak all that a node held.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, thread};

use parking_lot::Mutex;
use tempfile::TempDir;

/// One seed, or the first and the last as in `1-2000`.
const SEEDS: &str = "ERELONG_SEEDS";
/// Tells a process that it runs one seed, and in which folder.
const FOLDER: &str = "ERELONG_SEED_FOLDER";
const FAILURES_MAX: usize = 10;
/// A seed takes about a second. One that spins without letting simulated time pass would never end.
const REAL_TIME_MAX: Duration = Duration::from_secs(300);

/// What to count in the stories, and how a story says it.
type Signs = &'static [(&'static str, &'static str)];

/// A kind of run.
pub struct Scenario {
    /// The test that runs it.
    test: &'static str,
    run: fn(u64, &Path),
    usual_seeds: RangeInclusive<u64>,
    /// What the usual seeds must meet between them, or they would prove little.
    landmarks: Signs,
}

pub const STORMS: Scenario =
    Scenario { test: "every_seed_keeps_the_promises", run: crate::run::run, usual_seeds: 1..=24, landmarks: LANDMARKS };

pub const FAILOVERS: Scenario = Scenario {
    test: "writes_resume_within_two_seconds_of_losing_the_leader",
    run: crate::failover::run,
    usual_seeds: 1..=12,
    landmarks: &[("crashes", "fault: Crash"), ("pauses", "fault: Pause"), ("cut links", "fault: Cut")],
};

const LANDMARKS: Signs = &[
    ("calls", " -> "),
    ("unknown outcomes", "-> UnknownOutcome"),
    ("spells of leading", "this node leads"),
    ("crashes", "fault: Crash"),
    ("pauses", "fault: Pause"),
    ("cut links", "fault: Cut"),
    ("clock jumps", "fault: Jump"),
    ("adopted shards", "adopted the shard"),
];

/// These are only counted, since a change to the code can take them out of a few seeds' way.
const RARITIES: Signs = &[("lost syncs", "was not synced"), ("snapshots", "receiving a snapshot")];

pub struct Run {
    pub story: String,
    pub has_passed: bool,
}

/// In a process that [`run_one`] started, runs the seed and exits.
fn run_if_child(scenario: &Scenario) {
    let Some(folder) = env::var_os(FOLDER) else { return };
    thread::spawn(|| {
        thread::sleep(REAL_TIME_MAX);
        panic!("it hangs");
    });
    (scenario.run)(*chosen(scenario).start(), Path::new(&folder));
    process::exit(0);
}

pub fn run_one(scenario: &Scenario, seed: u64) -> Run {
    let folder = TempDir::new_in("/dev/shm").unwrap();
    let output = Command::new("faketime")
        .args(["-m", "--exclude-monotonic", "-f", "+0"])
        // libfaketime's generator starts with zeros unless its seed has high bits set.
        .args(["env", &format!("FAKERANDOM_SEED={:#x}", fastrand::Rng::with_seed(seed).u64(1 << 63..) | 1)])
        .arg(env::current_exe().unwrap())
        .args(["--exact", scenario.test, "--ignored", "--nocapture", "--test-threads=1", "--quiet"])
        .env(SEEDS, seed.to_string())
        .env(FOLDER, folder.path())
        .output()
        .expect("faketime is installed");
    let story = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Run { has_passed: output.status.success() && story.contains(crate::run::PASSED), story }
}

/// Runs the chosen seeds on every core. A single seed prints its whole story.
pub fn run_all(scenario: &Scenario) {
    run_if_child(scenario);
    let seeds = chosen(scenario);
    let (left, failures, tally) = (Mutex::new(seeds.clone()), Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let next = || left.lock().next().filter(|_| failures.lock().len() < FAILURES_MAX);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let Run { story, has_passed } = run_one(scenario, seed);
                    if seeds.start() == seeds.end() {
                        println!("{story}");
                    }
                    if !has_passed {
                        failures.lock().push(report(scenario.test, seed, &story));
                    }
                    let signs = scenario.landmarks.iter().chain(RARITIES);
                    let counts = signs.map(|&(name, words)| (name, story.matches(words).count()));
                    for (name, count) in counts.chain([("seeds", 1)]) {
                        *tally.lock().entry(name).or_insert(0) += count;
                    }
                }
            });
        }
    });
    let (failures, tally) = (failures.into_inner(), tally.into_inner());
    println!("{tally:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(
        seeds != scenario.usual_seeds || scenario.landmarks.iter().all(|(name, _)| tally[name] > 0),
        "the seeds miss something: {tally:?}"
    );
}

fn report(test: &str, seed: u64, story: &str) -> String {
    let ending = story.rfind(crate::story::FAILED).map_or(story, |at| &story[at..]).trim_end();
    format!(
        "seed {seed} {ending}\nTo repeat it:\n  \
         {SEEDS}={seed} cargo test --workspace --all-features --test simulation -- --ignored --nocapture {test}"
    )
}

fn chosen(scenario: &Scenario) -> RangeInclusive<u64> {
    let Ok(seeds) = env::var(SEEDS) else { return scenario.usual_seeds.clone() };
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    let range = first.parse().and_then(|first| Ok(first..=last.parse()?)).ok().filter(|range| !range.is_empty());
    range.unwrap_or_else(|| panic!("{SEEDS} is {seeds:?}; give one seed, or a range such as 1-2000"))
}
