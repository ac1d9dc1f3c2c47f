//! A server that heard no notification would only be later, since it polls too. So this looks on the wire.

use super::pair::{FAR_END, Pair};
use crate::support::network::Network;
use crate::support::wait_until;

/// A `NotificationResponse` with its length, any process id, our channel and no payload.
fn has_a_notification(bytes: &[u8]) -> bool {
    bytes.array_windows::<18>().any(|it| it.starts_with(b"A\0\0\0\x11") && it.ends_with(b"erelong\0\0"))
}

#[track_caller]
fn assert_is_told_of_sends(pair: &Pair, network: &Network) {
    network.look_out_for(|hop, bytes| hop.from == FAR_END && has_a_notification(bytes));
    wait_until("a notification", || {
        pair.sql("select erelong.send('work', '1')");
        network.has_sprung()
    });
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_server_is_notified_of_sends_from_sql_also_after_the_database_restarts() {
    let (mut pair, network) = Pair::with_a_relay();
    assert_is_told_of_sends(&pair, &network);

    pair.database.kill();
    wait_until("the server to notice", || !pair.is_ready(0));
    pair.database.restart();

    assert_is_told_of_sends(&pair, &network);
}
