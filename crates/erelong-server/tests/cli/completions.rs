use crate::shell::Shell;
use crate::support::Server;

#[test]
fn each_shell_gets_a_script_that_knows_the_commands() {
    let server = Server::start();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        server.sh(&format!("erelong completions {shell}")).prints(&["reschedule", "until-empty"]);
    }
    let complete = "source <(erelong completions bash); COMP_WORDS=(erelong red); COMP_CWORD=1; _erelong erelong red";
    assert_eq!(server.sh(&format!("bash -c '{complete}; echo $COMPREPLY'")).ok(), "redrive\n");
}

#[test]
fn the_version_is_the_packages() {
    assert_eq!(Server::start().sh("erelong --version").ok(), concat!("erelong ", env!("CARGO_PKG_VERSION"), "\n"));
}
