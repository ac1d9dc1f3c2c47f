use crate::shell::Shell;
use crate::support::Server;

fn with_one_dead_and_two_ready() -> Server {
    let server = Server::start();
    server.bury("mail", "timeout");
    server.sh("erelong send mail 1; erelong send mail 2").ok();
    server
}

#[test]
fn nothing_goes_without_a_selector_and_a_yes() {
    let server = with_one_dead_and_two_ready();
    server.sh("erelong purge mail --yes").fails(&["--all"]);
    server.sh("erelong purge mail --error '' --yes").fails(&["--error"]);
    server.sh("erelong purge mail --id '' --yes").fails(&["--id"]);
    server.sh("echo y | erelong purge mail --all").fails(&["would purge 3 messages", "--yes"]);
    server.sh("erelong purge mail --status ready --dry-run --yes").prints(&["Would purge 2 messages from mail."]);
    assert_eq!(server.messages("mail").len(), 3);

    server.sh("erelong purge mail --status dead --yes").prints(&["Purged 1 message from mail."]);
    assert_eq!(server.sh("erelong purge mail --all --yes --json").ok(), "{\"count\":2}\n");
}

/// util-linux's `script` gives the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_it_counts_and_asks() {
    let server = with_one_dead_and_two_ready();
    let answer = |answer| server.sh(&format!("echo {answer} | script -qec 'erelong purge mail --all' /dev/null"));
    for refusal in ["n", ""] {
        let ran = answer(refusal);
        crate::shell::has_all(&ran.stdout, &["Purge 3 messages from mail?", "nothing was purged"]);
        assert!(!ran.status.success());
    }
    assert_eq!(server.messages("mail").len(), 3);
    answer("y").prints(&["Purged 3 messages"]);
    assert_eq!(server.messages("mail").len(), 0);
}
