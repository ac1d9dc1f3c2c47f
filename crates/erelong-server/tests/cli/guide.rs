//! Runs the `console` examples of the guide, in order, and compares what they print.

use crate::shell::Shell;
use crate::support::Server;

const GUIDE: &str = include_str!("../../../../docs/guide.md");

/// Each command after a `$`, with the text below it.
fn examples(text: &str) -> Vec<(&str, &str)> {
    let blocks = text.split("```console").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let commands = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    commands.map(|example| example.split_once('\n').unwrap_or((example, ""))).collect()
}

/// The words of `text`, without what differs from run to run: instants, and on a real clock the seconds.
fn words(text: &str, clock_is_real: bool) -> Vec<&str> {
    let starts_with_digit = |word: &str| word.trim_start_matches('(').starts_with(|first: char| first.is_ascii_digit());
    let varies = |word: &&str| {
        let is_relative =
            ["in", "now", "ago"].contains(word) || (starts_with_digit(word) && word.ends_with(['s', 'm']));
        (starts_with_digit(word) && word.contains('Z')) || (clock_is_real && is_relative)
    };
    text.split_whitespace().filter(|word| !varies(word)).collect()
}

pub fn follow(text: &str, server: &Server, clock_is_real: bool) {
    let examples = examples(text);
    assert!(!examples.is_empty());
    for (command, expected) in examples {
        let printed = server.sh(&format!("exec 2>&1; {command}"));
        assert_eq!(printed.status.success(), !expected.starts_with("error: "), "{command}\n{}", printed.stdout);
        assert_eq!(
            words(&printed.stdout, clock_is_real),
            words(expected, clock_is_real),
            "{command}\n{}",
            printed.stdout
        );
    }
}

fn parts() -> (&'static str, &'static str) {
    GUIDE.split_once("--clock manual").unwrap()
}

#[test]
fn the_tour_prints_what_the_guide_shows() {
    follow(parts().0, &Server::start(), true);
}

#[test]
fn the_manual_clock_prints_what_the_guide_shows() {
    follow(parts().1, &Server::manual(), false);
}

#[test]
fn the_readme_prints_what_it_shows() {
    follow(include_str!("../../../../README.md"), &Server::start(), true);
}

#[test]
fn the_page_on_backups_prints_what_it_shows() {
    follow(include_str!("../../../../docs/backups.md"), &Server::start(), true);
}
