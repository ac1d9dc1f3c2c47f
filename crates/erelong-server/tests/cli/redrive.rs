use crate::shell::Shell;
use crate::support::Server;

#[test]
fn the_selected_dead_messages_start_again() {
    let server = Server::manual();
    for error in ["timeout", "bad address", "bad name"] {
        server.bury("mail", error);
    }
    server.sh("erelong redrive mail").fails(&["--all"]);
    server.sh("erelong redrive mail --all --dry-run").prints(&["Would redrive 3 dead messages in mail."]);
    assert_eq!(server.count("mail", "dead"), 3);

    server.sh("erelong redrive mail --error timeout").prints(&["Redrove 1 dead message in mail."]);
    assert_eq!(server.count("mail", "ready"), 1);
    assert_eq!(server.sh("erelong redrive mail --all --spread 1h --json").ok(), "{\"count\":2}\n");
    assert_eq!(server.count("mail", "dead"), 0);
    assert_ne!(server.count("mail", "scheduled"), 0);
}
