//! A store of another format, or one in use, is refused before any file changes.

use crate::files::{Image, edit, refusal};
use crate::recorder::{Due, Recorder};
use crate::support::Server;

#[test]
fn a_store_of_another_format_is_refused_untouched() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);
    server.kill();
    // A torn tail, which any recovery would cut.
    edit(&server.data().join("fjall/0.jnl"), |bytes| bytes.extend([1, 2, 3]));
    let image = Image::of(&server);

    for (offset, byte, reason) in [
        (0, b'X', "is not the identity record of an Erelong store"),
        (8, 2, "has format epoch 2"),
        (8, 0, "has format epoch 0"),
        (12, 2, "has reader contract 2"),
        (12, 0, "has reader contract 0"),
    ] {
        edit(&server.data().join("identity"), |bytes| bytes[offset] = byte);
        let log = refusal(&mut server);
        assert!(log.contains(&format!("identity {reason}")), "{log}");
        image.restore(&mut server);
    }
    server.restart();
    recorder.verdict().assert_sound();
}

#[test]
fn a_second_server_on_a_directory_is_refused_and_the_first_goes_on() {
    let first = Server::manual();
    let recorder = Recorder::new(first.client(), "work");
    recorder.send(Due::Now);
    let before = Image::of(&first);

    let log = Server::launch().manual_clock().data(first.data()).refused();
    assert!(log.contains("is in use by another Erelong"), "{log}");
    assert!(Image::of(&first) == before);

    recorder.send(Due::Now);
    recorder.verdict().assert_sound();
}
